# The forms that a table can take besides a data frame. Each `holds()` only some columns exactly,
# and `make()` gives data that lasts until `env` ends.

is_plain <- function(x, types) !is.object(x) && is.null(dim(x)) && typeof(x) %in% types

has_nan <- function(x) is.double(x) && !is.object(x) && any(is.nan(x))

# A file keeps the labels of a factor, but neither their order nor those that are unused.
is_like_text <- function(x) {
  is.character(x) || identical(x, factor(as.character(x)))
}

survives_csv <- function(x) {
  if (is_like_text(x)) {
    return(all(grepl("^[[:alpha:]]", x[!is.na(x)])))
  }
  inherits(x, c("Date", "POSIXct", "integer64")) || is_plain(x, c("logical", "integer")) ||
    is_plain(x, "double") && !has_nan(x) && identical(x, as.double(as.character(x)))
}

is_installed <- function(package) requireNamespace(package, quietly = TRUE)

batch_size <- function(table) max(2, ceiling(nrow(table) / 2))

is_numbers <- function(x) is_plain(x, c("integer", "double"))

survives_parquet <- function(x) {
  is.atomic(x) && is.null(dim(x)) && is_installed("arrow") && arrow::arrow_with_parquet()
}

survives_database <- function(x) {
  (is_like_text(x) || is_numbers(x) && !has_nan(x)) && is_installed("RSQLite")
}

parquet_form <- function(table, env) ell_arrow(local_parquet(table, env), batch_size(table))

database_form <- function(table, env) {
  connection <- DBI::dbConnect(RSQLite::SQLite())
  withr::defer(DBI::dbDisconnect(connection), env)
  # `dbWriteTable()` takes ten times as long.
  columns <- unname(lapply(table, as.vector))
  types <- c(integer = "INTEGER", double = "REAL", character = "TEXT")
  fields <- paste(quoted(names(table)), types[vapply(columns, typeof, "")], collapse = ", ")
  DBI::dbExecute(connection, paste("CREATE TABLE cases (", fields, ")"))
  marks <- toString(rep("?", length(columns)))
  DBI::dbExecute(connection, paste("INSERT INTO cases VALUES (", marks, ")"), columns)
  ell_dbi(connection, "SELECT * FROM cases", batch_size(table))
}

table_forms <- list(
  matrix = list(holds = is_numbers, make = function(table, env) as.matrix(table)),
  sparse = list(
    holds = function(x) is_numbers(x) && is_installed("Matrix"),
    make = function(table, env) `colnames<-`(as_sparse(as.matrix(table)), names(table))
  ),
  csv = list(
    holds = survives_csv,
    make = function(table, env) ell_csv(local_csv(table, na = "NA", env = env), batch_size(table))
  ),
  parquet = list(holds = survives_parquet, make = parquet_form),
  database = list(holds = survives_database, make = database_form)
)

forms_holding <- function(table) {
  Filter(function(form) all(vapply(table, form$holds, NA)), table_forms)
}

# `table` in every form that holds it.
local_forms <- function(table, env = parent.frame()) {
  c(
    list(frame = table, batches = source_of(cut_rows(table, batch_size(table)))),
    lapply(forms_holding(table), function(form) form$make(table, env))
  )
}

# The `training_routes`, and one through each form that holds `table`.
routes_for <- function(table) {
  c(training_routes, lapply(forms_holding(table), function(form) {
    function(table, ...) {
      by_formula(ellboost, form$make(table, environment()), "w" %in% names(table), ...)
    }
  }))
}

# Sources whose batches or files are the `pieces`, in every form that holds them.
local_sources <- function(pieces, env = parent.frame()) {
  forms <- forms_holding(pieces[[1L]])
  sources <- lapply(forms[names(forms) %in% c("matrix", "sparse")], function(form) {
    source_of(lapply(pieces, form$make))
  })
  if (!is.null(forms$csv)) sources$csv <- ell_csv(vapply(pieces, local_csv, "", env = env))
  if (!is.null(forms$parquet)) sources$parquet <- ell_arrow(vapply(pieces, local_parquet, "", env))
  c(list(batches = source_of(pieces)), sources)
}
