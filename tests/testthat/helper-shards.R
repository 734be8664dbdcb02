# What each rank does in test-mpi-data.R. A case gives what it `found`, and what it `expected` from
# binning the same rows in one process.

# With `own`, this rank's shard is binned from that, and not from its `rows` of `table`.
shard_case <- function(table, rows, comm, formula = y ~ ., own = table[rows, , drop = FALSE], ...) {
  bin <- function(data, ...) do.call(ell_data, list(formula, data, device = "cpu", ...))
  compare_shard(bin(own, comm = comm, ...), bin(table, ...), rows)
}

compare_shard <- function(shard, whole, rows) {
  parts <- c("schema", "cuts", "outcome", "terms", "layout", "symbol_bits", "weighted")
  describe <- function(binned, rows, total) {
    omits_zero <- if (binned$layout == "sparse") binned$blanks$zero >= binned$blanks$missing
    c(binned[parts], list(
      omits_zero = omits_zero, group = binned[["group"]][rows], total = total,
      symbols = symbols_of(binned)[rows, , drop = FALSE]
    ))
  }
  list(
    found = describe(shard, seq_len(shard$rows), sum(shard$rank_rows)),
    expected = describe(whole, rows, whole$rows)
  )
}

# Sorted, so that each rank lacks levels and classes that others have.
sorted_table <- function(rows = 600) {
  table <- mixed_table(rows)
  table$many <- sprintf("level %d", (seq_len(rows) * 7) %% 400)
  table$late <- ifelse(seq_len(rows) > 0.9 * rows, table$number, NA)
  table$y <- cut(table$y, 4, c("z", "m", "b", "a"))
  table[order(table$grade, table$y), ]
}

# Loading Matrix takes a second, so few ranks do.
in_own_form <- function(x, comm) if (comm$rank == 1L && comm$size != 3L) as_sparse(x) else x

table_cases <- function(comm, shares) {
  table <- sorted_table()
  rows <- shard_rows(nrow(table), comm, shares)
  mine <- table[rows, ]
  turned <- if (comm$rank == which.max(shares > 0) - 1L) mine else mine[rev(names(mine))]
  weighted <- cbind(table, w = rep(c(0, 1.5), c(100, 500)), id = seq_len(600) %/% 7 %% 50)
  x <- blank_matrix(600, rep(c(9, 200), 20), blank = 0.9)
  y <- as.double(seq_len(600))
  bin <- function(x) ell_data(x, y[rows], comm = comm)
  reloaded <- function(x) {
    ell_save(bin(x), path <- tempfile())
    together(comm, as_shard(ell_load(path), comm))
  }
  whole <- ell_data(y ~ ., table)
  model <- ellboost(whole, rounds = 1)
  list(
    frame = shard_case(table, rows, comm),
    few_bins = shard_case(table, rows, comm, max_bin = 5),
    turned = shard_case(table, rows, comm, own = turned, storage = ell_storage("mmap")),
    source = shard_case(table, rows, comm, own = source_of(cut_rows(mine, 50), rewinds = FALSE)),
    text_classes = shard_case(table, rows, comm, factor(text %in% "fig") ~ log(count + 1) + day),
    outcomes = shard_case(table, rows, comm, cbind(count, count^2) ~ number + offset(count / 2)),
    weighted = shard_case(weighted, rows, comm, weights = quote(w), group = quote(id)),
    ref = shard_case(table, rows, comm, ref = whole),
    model = shard_case(table, rows, comm, own = source_of(cut_rows(mine, 50)), ref = model),
    matrix = compare_shard(bin(x[rows, 1:5]), ell_data(x[, 1:5], y), rows),
    loaded = compare_shard(reloaded(x[rows, 1:5]), ell_data(x[, 1:5], y), rows),
    loaded_sparse = compare_shard(reloaded(x[rows, ]), ell_data(x, y), rows),
    sparse = compare_shard(bin(in_own_form(x[rows, ], comm)), ell_data(x, y), rows)
  )
}

# Columns whose reading depends on what came before, on three ranks.
type_cases <- function(comm) {
  rows <- 4L * comm$rank + 1:4
  table <- data.frame(wait = as.difftime(30 * 1:12, units = "mins"), y = 1:12)
  bases <- bit64::as.integer64(c("5", "5000000000000000001", "5000000000000900001"))
  table$big <- bases[rep(1:3, each = 4)] + 1:12
  table$size <- ordered(c(1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4), labels = c("S", "M", "L", "XL"))
  table$day <- .Date(c(rep(NA, 4), 1:8))
  mine <- droplevels(table[rows, ])
  if (comm$rank == 0L) mine$day <- NA
  if (comm$rank > 0L) units(mine$wait) <- "hours"
  list(
    types = shard_case(table, rows, comm, own = source_of(list(mine), rewinds = FALSE)),
    blank_input = shard_case(table, rows, comm, y ~ weekdays(day), own = mine)
  )
}

csv_case <- function(files, comm, formula = y ~ .) {
  bin <- function(files, ...) ell_data(formula, ell_csv(files, batch_rows = 2), ...)
  shard <- suppressWarnings(bin(ell_deal(files, comm), comm = comm))
  rows <- sum(shard$rank_rows[seq_len(comm$rank)]) + seq_len(shard$rows)
  compare_shard(shard, suppressWarnings(bin(files)), rows)
}

# Eleven blocks in all. Gives the cuts from each form of the same shard.
merged_cuts <- function(comm, shares, device = "cpu") {
  stream <- long_streams()
  rows <- shard_rows(nrow(stream$x), comm, shares)
  x <- stream$x[rows, , drop = FALSE]
  y <- double(length(rows))
  cuts <- function(...) ell_data(..., device = device, comm = comm)$cuts
  list(
    plain = cuts(x, y),
    weighted = cuts(x, y, weights = stream$weights[rows]),
    batched = cuts(matrix_source(x, y, 30000), storage = ell_storage(host_bytes = 4e7)),
    sparse = cuts(in_own_form(x, comm), y)
  )
}

long_streams <- function(rows = 170000) {
  x <- awkward_streams(rows)[, c("uniform", "sorted", "reversed", "heavy_tailed", "mostly_zero")]
  list(x = unname(x), weights = withr::with_seed(2, rexp(rows)) * seq(1, 4, length.out = rows))
}

# Each of these ends in an error, on three ranks of which rank 1 is at fault if only one is.
mismatch_cases <- function(comm, table = mixed_table(60), is_odd = comm$rank == 1L) {
  with_column <- function(name, value) if (is_odd) `[[<-`(table, name, value = value) else table
  bin <- function(data, formula = y ~ ., ...) error_of(ell_data(formula, data, comm = comm, ...))
  fit <- function(...) error_of(ellboost(y ~ ., table, comm = comm, ...))
  far <- bit64::as.integer64(c("5000000000000000001", "6000000000000000001", "6000000000000000002"))
  wait <- as.difftime(table$count, units = if (is_odd) "days" else "hours")
  list(
    lacking = bin(with_column("day", NULL)),
    extra = bin(if (is_odd) with_column("more", 1) else endless_source(table)),
    type = bin(with_column("count", "many")),
    outcome = bin(with_column("y", "a")),
    order = bin(with_column("grade", ordered(table$grade, c("high", "mid", "low")))),
    far = bin(cbind(table, big = far[rep(comm$rank + 1L, 60)])),
    units = bin(cbind(table, wait), y ~ as.numeric(wait)),
    constant = bin(table, y ~ log(count + comm$rank)),
    outcome_constant = bin(table, y > comm$rank ~ count),
    outcomes_constant = bin(table, cbind(y, count %in% 0:comm$rank) ~ number),
    weights_constant = error_of(
      eval(quote(ell_data(y ~ ., table, weights = count + comm$rank, comm = comm)))
    ),
    weights = bin(table, weights = if (is_odd) rep(1, 60)),
    no_weight = bin(table, weights = double(60)),
    no_rows = bin(table[0, ]),
    group = bin(table, group = if (is_odd) rep("a", 60) else 1:60),
    poly = bin(table, y ~ poly(count, 2)),
    centred = bin(table, y - mean(y) ~ count),
    outside = bin(table, scale(table$y) ~ count),
    ranked = bin(table, rank(y) ~ count),
    max_bin = bin(table, max_bin = 10 + is_odd),
    ref = bin(table, ref = ell_data(y ~ ., table[1:(50 + is_odd), ])),
    binned = error_of(ellboost(ell_data(y ~ ., table[1:(50 + is_odd), ]), comm = comm)),
    setting = fit(rounds = 2 + is_odd),
    folds = error_of(ell_cv(y ~ ., table, rounds = 2, folds = if (is_odd) 1 else 2, comm = comm)),
    valid = fit(rounds = 2, valid = if (is_odd) table),
    valid_rows = fit(rounds = 2, valid = with_column("y", NA_real_))
  )
}

failure_cases <- function(comm, table = mixed_table(60), is_odd = comm$rank == 1L) {
  bin <- function(odd, usual = table, ...) {
    error_of(ell_data(y ~ ., if (is_odd) odd else usual, comm = comm, ...))
  }
  failing <- function(on_read, fail) {
    reads <- 0
    ell_batches(
      function() if ((reads <<- reads + 1) == on_read) fail() else if (reads %% 3 != 0) table,
      function() NULL
    )
  }
  interrupt <- function() {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(5)
  }
  list(
    device = bin(table, device = if (is_odd) "cuda:99" else "cpu"),
    argument = bin(ell_csv("absent.csv")),
    first_argument = error_of(ell_data(if (is_odd) stop("No x.") else table, table$y, comm = comm)),
    batch = bin(source_of(list(table, replace(table, "y", Inf))), endless_source(table)),
    second_pass = bin(failing(5, function() stop("Disk on fire."))),
    memory = bin(table, storage = ell_storage(host_bytes = if (is_odd) 1000)),
    interrupt = tryCatch(
      bin(failing(2, interrupt), endless_source(table)),
      interrupt = function(e) "interrupted"
    )
  )
}

# A rank that reads this stops only by hearing of another's failure.
endless_source <- function(table) ell_batches(function() table, function() NULL)
