# The cases of the speed benchmarks. Those of one `table` share its rows.

# `outputs` counts classes or targets. `tiles` is explained in tables.R.
speed_case <- function(rows, columns, depth, kind = "uniform", ..., tiles = 1, topic = NULL) {
  size <- if (rows < 1e6) paste0(rows / 1e3, "k") else paste0(rows / 1e6, "M")
  table <- paste0(size, "x", columns, if (kind != "uniform") paste0("_", kind))
  case <- list(
    name = paste(c(table, topic), collapse = "_"), table = table, rows = rows, columns = columns,
    kind = kind, tiles = tiles, family = "binomial", outputs = 1, depth = depth, leaves = Inf,
    subsample = 1, colsample = 1
  )
  setNames(list(modifyList(case, list(...))), case$name)
}

shape_cases <- function(rows, long_rows, tiles, sparse_rows) {
  c(
    speed_case(rows, 64, depth = 6, family = "multinomial", outputs = 10, topic = "classes"),
    speed_case(rows, 64, depth = 6, family = "gaussian", outputs = 8, topic = "targets"),
    speed_case(rows, 64, depth = Inf, leaves = 255, topic = "leaves"),
    speed_case(rows, 64, depth = 12, topic = "deep"),
    speed_case(long_rows, 128, depth = 8, "missing", tiles = tiles),
    speed_case(long_rows, 128, depth = 8, subsample = 0.2, tiles = tiles, topic = "rows"),
    speed_case(long_rows, 128, depth = 8, colsample = 0.1, tiles = tiles, topic = "columns"),
    speed_case(sparse_rows, 2000, depth = 8, "sparse")
  )
}

# Those that both peers have. Each takes its default parameters.
family_cases <- function(rows) {
  outputs <- c(
    poisson = 1, gamma = 1, tweedie = 1, huber = 1, absolute = 1, quantile = 1, multilabel = 4
  )
  do.call(c, lapply(names(outputs), function(name) {
    speed_case(rows, 32, depth = 6, family = name, outputs = outputs[[name]], topic = name)
  }))
}

speed_cases <- list(
  cpu = c(
    speed_case(1e4, 32, depth = 6),
    speed_case(1e5, 32, depth = 6),
    speed_case(1e6, 64, depth = 6),
    speed_case(4e6, 28, depth = 8),
    speed_case(1e5, 512, depth = 8)
  ),
  gpu = c(
    speed_case(1e5, 32, depth = 6),
    speed_case(1e6, 64, depth = 6),
    speed_case(1e6, 64, depth = 6, "skewed"),
    speed_case(1e6, 64, depth = 6, "few_values"),
    speed_case(11e6, 28, depth = 8),
    speed_case(1e7, 128, depth = 8),
    speed_case(1e6, 1024, depth = 8)
  ),
  "cpu-shapes" = shape_cases(2e5, long_rows = 5e5, tiles = 1, sparse_rows = 2e5),
  "gpu-shapes" = shape_cases(1e6, long_rows = 1e7, tiles = 10, sparse_rows = 1e6),
  "cpu-families" = family_cases(1e6),
  "gpu-families" = family_cases(4e6)
)

# An engine runs a case again until `repeat_seconds` have passed.
speed_runs <- list(
  cpu = list(rounds = 30, repeat_seconds = 3),
  gpu = list(rounds = 50, repeat_seconds = 1),
  "cpu-shapes" = list(rounds = 15, repeat_seconds = 3),
  "gpu-shapes" = list(rounds = 20, repeat_seconds = 0),
  "cpu-families" = list(rounds = 15, repeat_seconds = 3),
  "gpu-families" = list(rounds = 20, repeat_seconds = 0)
)
