drivers <- list(RSQLite = function() RSQLite::SQLite(), duckdb = function() duckdb::duckdb())

# SQLite has neither dates nor logicals.
rows <- cbind(file_table()[c("number", "count", "text", "y")], id = 1:120)
names(rows)[2L] <- "a \"count\""

local_database <- function(package, env = parent.frame()) {
  testthat::skip_if_not_installed(package)
  connection <- suppressMessages(DBI::dbConnect(drivers[[package]]()))
  withr::defer(DBI::dbDisconnect(connection, shutdown = TRUE), env)
  DBI::dbWriteTable(connection, "sales", rows)
  connection
}

for (package in names(drivers)) {
  test_that(paste("a query gives the model of its rows, with", package), {
    connection <- local_database(package)
    expected <- fit_small(rows, y ~ . - id)
    queries <- c(
      "SELECT * FROM sales;", "select * from sales -- all", "SELECT * FROM sales ORDER BY id",
      "WITH s AS (SELECT * FROM sales) SELECT * FROM s"
    )
    for (query in queries) {
      source <- ell_dbi(connection, query, 7)
      expect_same_fit(fit_small(source, y ~ . - id), expected)
      expect_identical(predict(expected, source), predict(expected, rows))
    }
    source <- ell_dbi(connection, "SELECT * FROM sales WHERE id > ?", 50, params = list(20))
    expect_same_fit(fit_small(source, y ~ text), fit_small(rows[21:120, ], y ~ text))
    source <- ell_dbi(connection, "SELECT * FROM sales ORDER BY id DESC", 50)
    expect_identical(predict(expected, source, keep = "id")$id, 120:1)
  })

  test_that(paste("only the needed columns are fetched, once, with", package), {
    skip_without_disk()
    connection <- local_database(package)
    watched <- watch_source(ell_dbi(connection, "SELECT * FROM sales", 60))
    fit <- fit_small(watched$source, y ~ text)
    predict(fit, watched$source)
    expect_identical(watched$seen(), rep(list(c("text", "y"), "text"), each = 2))
  })

  test_that(paste("a needed name that a query repeats is an error, with", package), {
    source <- ell_dbi(local_database(package), "SELECT 0 AS id, * FROM sales")
    expect_refusal(fit_small(source, y ~ id), "Column `id` is duplicated")
    expect_refusal(predict(fit_small(rows, y ~ id), source), "Column `id` is duplicated")
    expect_same_fit(fit_small(source, y ~ text), fit_small(rows, y ~ text))
  })

  test_that(paste("a query run twice may change its order, with", package), {
    storage <- ell_storage("host", dir = withr::local_tempdir())
    unlink(storage$dir, recursive = TRUE)
    query <- "SELECT * FROM sales ORDER BY random()"
    connection <- local_database(package)
    watched <- watch_source(ell_dbi(connection, query, 60))
    expect_same_fit(fit_small(watched$source, storage = storage), fit_small(rows))
    expect_length(watched$seen(), 4)
  })

  test_that(paste("a failure leaves the connection ready for use, with", package), {
    connection <- local_database(package)
    expect_refusal(fit_small(ell_dbi(connection, "SELECT * FROM nowhere")), "nowhere")
    expect_refusal(fit_small(ell_dbi(connection, "SELECT * FROM sales", 7), number ~ y), "finite")
    expect_refusal(fit_small(ell_dbi(connection, "SELECT * FROM sales WHERE id < 0")), "no rows")
    expect_silent(DBI::dbGetQuery(connection, "SELECT 1"))
    expect_refusal(ell_dbi(connection, 1), "`query` must be")
    expect_refusal(ell_dbi("sales.db", "SELECT 1"), "`connection` must be")
  })
}
