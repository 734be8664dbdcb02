# The synthetic tables of the benchmarks, and their files.
#
# A dense table is a file of doubles, by column. One of several tiles stores only the first: the
# others are its columns in other orders, and so have other outcomes. A sparse table is the three
# vectors of its compressed columns. The outcomes of each family are in a file beside the table's.

# Each turns a block of uniform columns into the columns that the engines see.
column_kinds <- list(
  uniform = identity,
  # Log-normal, and every second column is zero in nine rows of ten.
  skewed = function(u) exp(2 * qnorm(u)) * (col(u) %% 2 == 1 | u > 0.9),
  # From 2 to 8 distinct values.
  few_values = function(u) floor(u * (2 + col(u) %% 7)),
  missing = function(u) replace(u, runif(length(u)) < 0.2, NaN)
)

sparse_density <- 0.02

# Two dozen smooth interactions keep the trees full to their last level.
interactions <- function(u) {
  lapply(0:23, function(term) {
    partner <- (7 * term + 3) %% ncol(u)
    sin(3 * (term %% 3 + 1) * u[, term + 1]) * (u[, partner + 1] - 0.3)
  })
}

draw_events <- function(log_odds) {
  as.double(runif(length(log_odds)) < plogis(log_odds - mean(log_odds)))
}

draw_outcome <- function(u) draw_events(Reduce(`+`, interactions(u)))

# Each output mixes the interactions in its own way.
mixtures <- function(u, outputs) do.call(cbind, interactions(u)) %*% cos(outer(1:24, 1:outputs))

draw_amounts <- function(u, outputs) exp(mixtures(u, 1) / 2) * rgamma(nrow(u), 2, 2)

# Times and statuses. About a third are censored.
draw_lifetimes <- function(u, outputs) {
  failure <- exp(mixtures(u, 1) / 2 + rnorm(nrow(u)))
  end <- exp(0.65 + rnorm(nrow(u)))
  cbind(pmin(failure, end), failure <= end)
}

draw_grades <- function(u, outputs) findInterval(mixtures(u, 1) + rnorm(nrow(u)), 0:3 * 0.75) + 0

outcome_kinds <- list(
  poisson = function(u, outputs) as.double(rpois(nrow(u), draw_amounts(u))),
  tweedie = function(u, outputs) draw_amounts(u) * (runif(nrow(u)) < 0.5),
  gamma = draw_amounts, huber = draw_amounts, absolute = draw_amounts, quantile = draw_amounts,
  quantiles = draw_amounts, expectile = draw_amounts, cox = draw_lifetimes, aft = draw_lifetimes,
  pairwise = draw_grades, lambdamart = draw_grades,
  written = function(u, outputs) draw_outcome(u),
  multilabel = function(u, outputs) (mixtures(u, outputs) > rlogis(nrow(u) * outputs)) + 0,
  binomial = function(u, outputs) draw_outcome(u),
  gaussian = function(u, outputs) mixtures(u, outputs) + rnorm(nrow(u) * outputs),
  multinomial = function(u, outputs) {
    max.col(mixtures(u, outputs) - log(rexp(nrow(u) * outputs)), "first") - 1
  }
)

outcome_path <- function(path, family) paste0(path, ".", family)

turned <- function(columns, turns) (seq_len(columns) - 1 + 3 * turns) %% columns + 1

# `block` is a list of columns. A batch costs nothing to hand over, and no memory that could be
# taken for the engine's.
batch_of <- function(block, turns) {
  list2DF(setNames(block[turned(length(block), turns)], paste0("x", seq_along(block))))
}

# A batch for each of `turns`, with its vector of `outcomes`.
turning_source <- function(block, outcomes, turns) {
  done <- 0
  read <- function() {
    if (done == length(turns)) {
      return(NULL)
    }
    done <<- done + 1
    list(x = batch_of(block, turns[done]), y = outcomes[[done]])
  }
  ellboost::ell_batches(read, function() done <<- 0)
}

# Writes `x` after the `first` rows of a file whose columns have `rows` doubles each.
write_at <- function(x, path, first, rows) {
  x <- as.matrix(x)
  output <- file(path, "r+b")
  on.exit(close(output))
  for (j in seq_len(ncol(x))) {
    seek(output, 8 * ((j - 1) * rows + first), rw = "write")
    writeBin(x[, j], output)
  }
}

# Each block of rows has a seed of its own, so the table does not depend on `cores`.
write_dense <- function(cases, path, cores) {
  table <- cases[[1]]
  by_family <- cases[!duplicated(vapply(cases, `[[`, "", "family"))]
  file.create(path, outcome_path(path, vapply(by_family, `[[`, "", "family")))
  tile_rows <- table$rows / table$tiles
  block_rows <- 2^22 %/% table$columns
  write_block <- function(first) {
    set.seed(first)
    u <- runif(min(block_rows, tile_rows - first) * table$columns)
    dim(u) <- c(length(u) / table$columns, table$columns)
    write_at(column_kinds[[table$kind]](u), path, first, tile_rows)
    for (tile in seq_len(table$tiles) - 1) {
      columns <- if (tile == 0) u else u[, turned(ncol(u), tile), drop = FALSE]
      for (case in by_family) {
        y <- outcome_kinds[[case$family]](columns, case$outputs)
        write_at(y, outcome_path(path, case$family), tile * tile_rows + first, table$rows)
      }
    }
    TRUE
  }
  firsts <- seq(0, tile_rows - 1, by = block_rows)
  # writeBin() only warns when the disk is full.
  written <- parallel::mclapply(
    firsts, function(first) tryCatch(write_block(first), warning = conditionMessage),
    mc.cores = cores
  )
  failures <- Filter(Negate(isTRUE), written)
  if (length(failures)) stop("Could not write ", path, ": ", failures[[1]], call. = FALSE)
}

# Every column bears on the outcome, and the earlier ones most.
write_sparse <- function(table, path) {
  set.seed(1)
  rows <- lapply(seq_len(table$columns), function(j) {
    draws <- runif(1.2 * sparse_density * table$rows + 100)
    at <- cumsum(ceiling(log(draws) / log1p(-sparse_density)))
    as.integer(at[at <= table$rows])
  })
  log_odds <- double(table$rows)
  output <- file(path, "wb")
  on.exit(close(output))
  writeBin(c(0L, cumsum(lengths(rows))), output)
  for (at in rows) writeBin(at - 1L, output)
  for (j in seq_along(rows)) {
    at <- rows[[j]]
    values <- runif(length(at))
    log_odds[at] <- log_odds[at] + (-1)^j * 30 / (j + 10) * values
    writeBin(values, output)
  }
  writeBin(draw_events(log_odds), outcome_path(path, "binomial"))
}

# Writes the table that `cases` share into a temporary folder of its own, and returns its path.
write_table <- function(cases, cores) {
  path <- file.path(tempfile(), "table")
  dir.create(dirname(path))
  if (cases[[1]]$kind == "sparse") {
    write_sparse(cases[[1]], path)
  } else {
    write_dense(cases, path, cores)
  }
  path
}

# A matrix, dense or sparse, or the first of several tiles as a data frame.
read_table <- function(job) {
  input <- file(job$path, "rb")
  on.exit(close(input))
  if (job$kind == "sparse") {
    starts <- readBin(input, "integer", job$columns + 1)
    rows <- readBin(input, "integer", max(starts))
    return(methods::new(
      methods::getClass("dgCMatrix", where = asNamespace("Matrix")),
      p = starts, i = rows, x = readBin(input, "double", max(starts)),
      Dim = as.integer(c(job$rows, job$columns))
    ))
  }
  if (job$tiles > 1) {
    read_column <- function(j) readBin(input, "double", job$rows / job$tiles)
    return(batch_of(lapply(seq_len(job$columns), read_column), 0))
  }
  x <- readBin(input, "double", as.double(job$rows) * job$columns)
  dim(x) <- c(job$rows, job$columns)
  x
}

read_outcome <- function(job) {
  path <- outcome_path(job$path, job$family)
  y <- readBin(path, "double", file.size(path) / 8)
  switch(job$family,
    cox = ,
    aft = survival::Surv(head(y, job$rows), tail(y, job$rows)),
    multilabel = ,
    gaussian = matrix(y, job$rows),
    multinomial = factor(as.integer(y), seq_len(job$outputs) - 1L),
    y
  )
}

first_rows <- function(x, rows) {
  rows <- seq_len(min(rows, NROW(x)))
  if (is.null(dim(x))) x[rows] else x[rows, ]
}

groups_of <- function(job, rows) if (job$group_rows > 0) (seq_len(rows) - 1L) %/% job$group_rows

levels_of <- function(job) scan(text = as.character(job$levels), quiet = TRUE)

# For predict.R, in memory. XGBoost reads floats, so that is what the numbers are.
prediction_table <- function(case) {
  set.seed(1)
  if (case$kind == "diamonds") {
    table <- as.data.frame(ggplot2::diamonds)
    table[2:4] <- lapply(table[2:4], factor, ordered = FALSE)
    return(list(x = table[names(table) != "price"], y = log(table$price)))
  }
  draw <- function(count) round(runif(count) * 2^20) / 2^20
  if (case$kind == "sparse") {
    x <- Matrix::rsparsematrix(case$rows, case$columns, sparse_density, rand.x = draw)
    return(list(x = x, y = draw_events(as.vector(x %*% rnorm(case$columns)))))
  }
  u <- matrix(draw(case$rows * case$columns), case$rows)
  y <- if (case$classes > 1) outcome_kinds$multinomial(u, case$classes) else draw_outcome(u)
  list(x = column_kinds[[case$kind]](u), y = y)
}
