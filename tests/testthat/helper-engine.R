# Direct routes into the engine, and tables large enough to reach all its paths.

# Where ELLBOOST_REQUIRE_GPU is set, a missing GPU is a failure.
skip_without_gpu <- function() {
  problem <- engine_gpus()$problem
  if (nzchar(problem) && nzchar(Sys.getenv("ELLBOOST_REQUIRE_GPU"))) stop(problem)
  testthat::skip_if(nzchar(problem), problem)
}

# Replaces one of the package's own objects until `env` ends.
local_internal <- function(name, value, env = parent.frame()) {
  old <- utils::getFromNamespace(name, "ellboost")
  withr::defer(utils::assignInNamespace(name, old, "ellboost"), env)
  utils::assignInNamespace(name, value, "ellboost")
}

run_on <- function(device) new_run(check_hardware(device, 2), wants_gpu = FALSE)

matrix_columns <- function(x) {
  width <- ncol(x)
  list(
    rows = nrow(x), vectors = if (isS4(x)) list(x@x, x@i, x@p) else list(x),
    sparse_index = if (isS4(x)) 2:3, vector = rep(1L, width), column = seq_len(width),
    scale = rep(1, width), origin = rep(0, width), anchor = rep(NA_real_, width),
    codes = vector("list", width), keys = vector("list", width)
  )
}

# For each column, a matrix of values, the most weight below each, and the least through it.
sketch_summaries <- function(x, weights = NULL, device = "cpu", batch_rows = nrow(x)) {
  run <- run_on(device)
  sketch <- engine_sketch_new(ncol(x), 256L, storage_for_engine(ell_storage()))
  on.exit(engine_free(sketch))
  for (first in seq(1, nrow(x), by = batch_rows)) {
    rows <- first:min(first + batch_rows - 1, nrow(x))
    engine_sketch_push(sketch, matrix_columns(x[rows, , drop = FALSE]), weights[rows], run)
  }
  stats::setNames(engine_sketch_summaries(sketch, run), colnames(x))
}

training_margins <- function(binned, fit, device) {
  settings <- fit$settings
  trainer <- new_trainer(binned, family_of(fit), settings, fit$seed, run_on(device))
  on.exit(trainer$close())
  trainer$grow(rates_of(settings, seq_len(settings$rounds)), more = FALSE)
  drop(trainer$margins(0L))
}

awkward_streams <- function(rows) {
  withr::local_seed(rows)
  cbind(
    uniform = runif(rows, -1, 1),
    sorted = seq_len(rows) / 7,
    reversed = -seq_len(rows) / 7,
    heavy_tailed = rcauchy(rows)^3,
    mostly_duplicate = ifelse(runif(rows) < 0.95, -999, rnorm(rows)),
    mostly_zero = ifelse(runif(rows) < 0.9, 0, rnorm(rows)),
    repeated = as.double(rpois(rows, 2000)),
    infinite = sample(c(-Inf, Inf, Inf, NA, NaN, -0, 1e-320, 1e308), rows, replace = TRUE),
    sawtooth = seq_len(rows) %% 16385 + 0.5
  )
}

# Every kind of column, in more than one group of 32, with a real-valued `score` to learn.
varied_table <- function(rows, missing = 0.1) {
  streams <- awkward_streams(rows)
  withr::local_seed(7)
  table <- data.frame(streams, matrix(rnorm(rows * 26), rows))
  table$few <- factor(sample(letters[1:5], rows, replace = TRUE))
  table$many <- sprintf("level %d", rgeom(rows, 0.01))
  table$grade <- ordered(sample(6, rows, replace = TRUE))
  table$flag <- runif(rows) < 0.3
  score <- 2 * table$uniform * table$flag + sin(nchar(table$many) + as.integer(table$few)) +
    table$X26 + table$mostly_zero + rnorm(rows)
  table[] <- lapply(table, function(column) replace(column, runif(rows) < missing, NA))
  list(x = table, score = score)
}

exact_ranks <- function(x, weights, values) {
  order <- order(x, na.last = NA)
  running <- c(0, cumsum(weights[order]))
  list(
    below = running[findInterval(values, x[order], left.open = TRUE) + 1],
    through = running[findInterval(values, x[order]) + 1],
    total = running[length(running)]
  )
}

# All but the best, which every other test uses.
other_instruction_sets <- function() engine_host()$instruction_sets[-1L]
