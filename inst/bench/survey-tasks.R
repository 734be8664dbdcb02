# The tasks of the survey. Each takes a package's `verbs` and a `size` of 1 or 10, prepares what it
# needs, and gives the work to time.

numbers <- function(rows, columns) {
  x <- matrix(runif(rows * columns), rows, dimnames = list(NULL, paste0("x", seq_len(columns))))
  telling <- x[, seq_len(min(columns, 8)), drop = FALSE]
  list(x = x, y = sin(6 * x[, 1]) + rowSums(telling^2) + rnorm(rows))
}

labels <- function(rows, columns, levels, as = identity) {
  codes <- replicate(columns, sample(levels, rows, replace = TRUE), simplify = FALSE)
  x <- list2DF(lapply(codes, function(code) as(paste0("level", code))))
  list(x = setNames(x, paste0("x", seq_len(columns))), y = codes[[1]] %% 3 + rnorm(rows))
}

sparse <- function(rows) {
  x <- Matrix::rsparsematrix(rows, 1000, 0.01)
  list(x = x, y = as.vector(x %*% rnorm(1000)))
}

usual <- function(size) numbers(1e4 * size, 20)
as_frame <- function(rows) data.frame(rows$x, y = rows$y)
new_file <- function(ending = ".ubj") tempfile(fileext = ending)

# `prepare(verbs, size)` gives the arguments of the verb.
task <- function(verb, prepare) {
  function(verbs, size) {
    if (is.null(verbs[[verb]])) {
      return(NULL)
    }
    arguments <- prepare(verbs, size)
    function() do.call(verbs[[verb]], arguments)
  }
}

fitting <- function(draw, verb = "fit") task(verb, function(verbs, size) draw(size))

using <- function(draw, verb = "predict") {
  task(verb, function(verbs, size) {
    rows <- draw(size)
    first <- seq_len(min(length(rows$y), 5e3))
    list(verbs$fit(rows$x[first, ], rows$y[first], rounds = 30), rows$x)
  })
}

long_model <- function(verbs, size) do.call(verbs$fit, c(usual(0.2), rounds = 30 * size))
inspecting <- function(verb) task(verb, function(...) list(long_model(...)))
binned_rows <- function(verbs, size) do.call(verbs$bin, usual(5 * size))

# LightGBM does not write binned data over a file, so each run has its own.
saving <- function(verb, make, ...) {
  function(verbs, size) {
    if (is.null(verbs[[verb]])) {
      return(NULL)
    }
    object <- make(verbs, size)
    function() verbs[[verb]](object, new_file(...))
  }
}

loading <- function(verb, saver, make, ...) {
  task(verb, function(verbs, size) {
    path <- new_file(...)
    verbs[[saver]](make(verbs, size), path)
    list(path)
  })
}

written_by <- function(write, ending) {
  function(size) {
    path <- new_file(ending)
    write(as_frame(usual(size)), path)
    list(path)
  }
}

real_table <- function(name, package, outcome) {
  function(verbs, size) {
    table <- as.data.frame(get(data(list = name, package = package, envir = environment())))
    table <- table[!is.na(table[[outcome]]), ]
    names(table) <- make.names(replace(names(table), names(table) == outcome, "y"), TRUE)
    function() verbs$fit_formula(table, rounds = 2 * size)
  }
}

survey_tasks <- list(
  tiny_fits = function(verbs, size) {
    table <- setNames(iris, c("y", names(iris)[-1]))
    function() for (i in seq_len(100 * size)) verbs$predict(verbs$fit_formula(table), table[-1])
  },
  fit_matrix = fitting(usual),
  fit_narrow = fitting(function(size) numbers(1e5 * size, 1)),
  fit_wide = fitting(function(size) c(numbers(200, 500 * size), rounds = 2)),
  fit_wide_formula = fitting(function(size) {
    list(as_frame(numbers(50, 1e3 * size)), rounds = 2)
  }, "fit_formula"),
  fit_text = fitting(function(size) labels(2e4 * size, 8, 100)),
  fit_identifiers = fitting(function(size) labels(5e3 * size, 1, 5e3 * size)),
  fit_factors = fitting(function(size) labels(300, 100 * size, 4, factor)),
  fit_sparse = fitting(function(size) c(sparse(5e3 * size), rounds = 5)),
  fit_batches = fitting(function(size) {
    list(replicate(10 * size, as_frame(usual(0.1)), simplify = FALSE))
  }, "fit_batches"),
  fit_csv = fitting(written_by(data.table::fwrite, ".csv"), "fit_csv"),
  fit_parquet = fitting(written_by(arrow::write_parquet, ".parquet"), "fit_parquet"),
  fit_query = fitting(function(size) {
    db <- DBI::dbConnect(RSQLite::SQLite(), ":memory:")
    DBI::dbWriteTable(db, "rows", as_frame(usual(size)))
    list(db, "SELECT * FROM rows")
  }, "fit_query"),
  pd_speech = real_table("pd_speech", "modeldata", "class"),
  leaf_id_flavia = real_table("leaf_id_flavia", "modeldata", "species"),
  taxi = real_table("taxi", "modeldata", "tip"),
  txhousing = real_table("txhousing", "ggplot2", "median"),
  bin = fitting(usual, "bin"),
  early_stop = fitting(usual, "watch"),
  cv = fitting(function(size) usual(size / 2), "cv"),
  continue = task("continue", function(verbs, size) c(list(long_model(verbs, 1)), usual(size))),
  predict_matrix = using(usual),
  predict_text = using(function(size) labels(2e4 * size, 8, 100)),
  predict_factors = using(function(size) labels(300, 100 * size, 4, factor)),
  predict_sparse = using(function(size) sparse(5e3 * size)),
  predict_stored = function(verbs, size) {
    stored <- serialize(long_model(verbs, size), NULL)
    row <- numbers(1, 20)$x
    function() verbs$predict(unserialize(stored), row)
  },
  leaves = using(usual, "leaves"),
  shap = using(function(size) usual(size / 20), "shap"),
  importance = inspecting("importance"),
  trees = inspecting("trees"),
  save = saving("save", long_model),
  load = loading("load", "save", long_model),
  save_binned = saving("save_binned", binned_rows),
  load_binned = loading("load_binned", "save_binned", binned_rows),
  to_json = saving("to_json", long_model, ".json"),
  from_json = loading("from_json", "to_json", long_model, ".json"),
  cuts = task("cuts", function(verbs, size) list(do.call(verbs$bin, numbers(1e3, 100 * size)))),
  summary = inspecting("summary"),
  plot = inspecting("plot")
)
