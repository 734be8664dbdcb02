# The cases of the speed benchmarks. Those of one `table` share its rows.

usual_case <- list(
  family = "binomial",
  outputs = 1, # classes or targets
  levels = "0.5", # of quantiles or expectiles, with spaces between
  group_rows = 0, # so many consecutive rows are ranked together
  leaves = Inf, subsample = 1, colsample = 1, colsample_node = 1, dropout = 0, learning_rate = 0.1,
  decay = 1, # of the learning rate, each round
  monotone = 0, # the link rises with so many of the first columns
  set_size = 0, # so many consecutive columns may interact
  max_step = 0, # or 0 for the engine's own
  forest = FALSE, # one round, with a tree for each of the suite's rounds
  metric = "none", # measured after each round, on the `valid` share of the rows or on the `folds`
  valid = 0, folds = 0,
  lacking = "none" # the peer that does not have this
)

# `tiles` is explained in tables.R.
speed_case <- function(rows, columns, depth, kind = "uniform", ..., tiles = 1, topic = NULL) {
  size <- if (rows < 1e6) paste0(rows / 1e3, "k") else paste0(rows / 1e6, "M")
  table <- paste0(size, "x", columns, if (kind != "uniform") paste0("_", kind))
  case <- list(
    name = paste(c(table, topic), collapse = "_"), table = table, rows = rows, columns = columns,
    kind = kind, tiles = tiles, depth = depth
  )
  setNames(list(modifyList(c(case, usual_case), list(...))), case$name)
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

family_cases <- function(rows) {
  case <- function(name, ...) speed_case(rows, 32, depth = 6, family = name, ..., topic = name)
  c(
    case("poisson"), case("gamma"), case("tweedie"), case("huber"), case("absolute"),
    case("quantile"),
    case("quantiles", outputs = 3, levels = "0.1 0.5 0.9"),
    case("expectile", levels = "0.8", lacking = "lightgbm"),
    case("multilabel", outputs = 4),
    case("cox", lacking = "lightgbm"),
    case("aft", lacking = "lightgbm"),
    case("pairwise", group_rows = 100, lacking = "lightgbm"),
    case("lambdamart", group_rows = 100),
    case("written")
  )
}

control_cases <- function(rows) {
  case <- function(name, ...) speed_case(rows, 32, depth = 6, ..., topic = name)
  c(
    case("plain"),
    case("valid_auc", metric = "auc", valid = 0.25),
    case("valid_loss", metric = "logloss", valid = 0.25),
    case("monotone", monotone = 8),
    case("interactions", set_size = 8),
    case("max_step", max_step = 0.3),
    case("dropout", dropout = 0.1),
    case("forest", forest = TRUE, learning_rate = 1, subsample = 0.63, colsample_node = 0.5),
    case("schedule", learning_rate = 0.2, decay = 0.9),
    case("cv", metric = "logloss", folds = 5)
  )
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
  "cpu-families" = family_cases(3e5),
  "gpu-families" = family_cases(4e6),
  "cpu-controls" = control_cases(3e5),
  "gpu-controls" = control_cases(4e6)
)

# An engine runs a case again until `repeat_seconds` have passed.
speed_runs <- list(
  cpu = list(rounds = 30, repeat_seconds = 3),
  gpu = list(rounds = 50, repeat_seconds = 1),
  "cpu-shapes" = list(rounds = 15, repeat_seconds = 3),
  "gpu-shapes" = list(rounds = 20, repeat_seconds = 0),
  "cpu-families" = list(rounds = 20, repeat_seconds = 2),
  "gpu-families" = list(rounds = 20, repeat_seconds = 0),
  "cpu-controls" = list(rounds = 20, repeat_seconds = 2),
  "gpu-controls" = list(rounds = 20, repeat_seconds = 0)
)
