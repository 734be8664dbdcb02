#' A source that reads a database query
#'
#' Runs a query through the DBI package, and fetches its rows a batch at a time.
#'
#' Training runs the query once, and keeps the columns for its second pass in a temporary file (see
#' `dir` in [ell_storage()]). Where the disk lacks room for that, it runs the query twice; the rows
#' may then come in another order, but must be the same rows. Give an `ORDER BY` for a model that
#' can be reproduced exactly, and for predictions in a known order.
#'
#' A `SELECT` is narrowed to the columns that the formula or the model needs, by making it a
#' subquery. A database may ignore the order of a subquery, so a query with `ORDER BY` is sent as it
#' is, like any other statement: name only the needed columns in it.
#'
#' Whether the result is held whole in memory is up to the driver. RSQLite's is not. For DuckDB, a
#' stream from `duckdb::duckdb_fetch_record_batch()` can be given to [ell_arrow()] instead.
#'
#' @param connection An open connection from [DBI::dbConnect()]. It is left open.
#' @param query A statement in SQL that returns rows.
#' @param batch_rows The most rows in a batch.
#' @param ... Must be empty.
#' @param params Values for the query's placeholders, as for [DBI::dbBind()].
#' @return A source, of class `ell_batches`.
#' @seealso [ell_csv()], [ell_arrow()], [ell_batches()]
#' @examplesIf requireNamespace("RSQLite", quietly = TRUE)
#' connection <- DBI::dbConnect(RSQLite::SQLite(), ":memory:")
#' DBI::dbWriteTable(connection, "quakes", quakes)
#' deep <- ell_dbi(connection, "SELECT * FROM quakes WHERE depth > ?", params = list(100))
#' fit <- ellboost(mag ~ depth + stations, data = deep, rounds = 20, threads = 2)
#' head(predict(fit, deep, threads = 2))
#' DBI::dbDisconnect(connection)
#' @export
ell_dbi <- function(connection, query, batch_rows = 65536, ..., params = NULL) {
  check_no_dots(...length(), ...names())
  require_package("DBI", "`ell_dbi()`")
  if (missing(connection)) connection <- NULL
  if (missing(query)) query <- NULL
  if (!inherits(connection, "DBIConnection")) {
    abort_argument("connection", "the result of `DBI::dbConnect()`", connection)
  }
  if (!is_string(query)) abort_argument("query", "one statement in SQL", query)
  reader <- dbi_reader(connection, query, check_count(batch_rows, "batch_rows"), params)
  new_source(reader, "a database query", is_dear = TRUE)
}

dbi_reader <- function(connection, query, batch_rows, params) {
  force(params)
  force(batch_rows)
  sql <- result <- NULL
  list(
    prepare = function(request) sql <<- narrow_query(connection, query, params, request),
    reset = function() {
      result <<- DBI::dbSendQuery(connection, sql)
      if (!is.null(params)) DBI::dbBind(result, params)
    },
    read = function() {
      batch <- DBI::dbFetch(result, n = batch_rows)
      if (nrow(batch) > 0L) batch
    },
    close = function() {
      if (!is.null(result) && DBI::dbIsValid(result)) DBI::dbClearResult(result)
      result <<- NULL
    }
  )
}

narrow_query <- function(connection, query, params, request) {
  inner <- sub("[;[:space:]]+$", "", query)
  has <- function(pattern) grepl(pattern, inner, ignore.case = TRUE, perl = TRUE)
  if (!has("^\\s*select\\b") || has(";|\\border\\s+by\\b")) {
    return(query)
  }
  from <- paste0(" FROM (\n", inner, "\n) ellboost_rows") # the query may end with a comment
  empty <- paste0("SELECT *", from, " WHERE 0 = 1")
  present <- names(DBI::dbGetQuery(connection, empty, params = params))
  needed <- needed_columns(request, present)
  # A subquery renames a second `x` to `x:1` or `x_1`, which would hide that the name is ambiguous.
  may_repeat <- sub("[:_][0-9]+$", "", grep("[:_][0-9]+$", present, value = TRUE))
  if (length(needed) == length(present) || any(may_repeat %in% needed)) {
    return(query)
  }
  paste0("SELECT ", paste(DBI::dbQuoteIdentifier(connection, needed), collapse = ", "), from)
}
