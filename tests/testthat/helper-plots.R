# Runs `code` on a device of its own. Gives its `value`, all the `text` that it wrote, and the
# `calls` that it made to the graphics engine, named by their routines.
drawn <- function(code, width = 7, height = 5) {
  grDevices::png(tempfile(), width, height, units = "in", res = 20)
  on.exit(grDevices::dev.off())
  grDevices::dev.control("enable")
  value <- withVisible(code)
  testthat::expect_false(value$visible)
  calls <- lapply(grDevices::recordPlot()[[1L]], function(entry) as.list(entry[[2L]]))
  names(calls) <- vapply(calls, function(call) if (is.list(call[[1L]])) call[[1L]]$name else "", "")
  text <- c(
    lapply(calls[names(calls) == "C_text"], `[[`, 3L),
    lapply(calls[names(calls) == "C_mtext"], `[[`, 2L)
  )
  list(value = value$value, text = unlist(text, use.names = FALSE), calls = calls)
}

# Every type of column, with an effect of each on `y`.
shop_table <- function(rows = 300) {
  withr::local_seed(3)
  shop <- data.frame(
    price = replace(exp(rnorm(rows)), seq(5, rows, by = 10), NA),
    town = sample(c("Ayr", "Bath", "Cork", NA), rows, replace = TRUE),
    size = ordered(sample(c("S", "M", "L"), rows, replace = TRUE), c("S", "M", "L")),
    day = as.Date("2024-01-01") + sample(0:199, rows, replace = TRUE),
    sale = runif(rows) < 0.3,
    constant = 1
  )
  shop$y <- ifelse(is.na(shop$price), 3, log(shop$price)) + 2 * (shop$town %in% "Bath") +
    as.integer(shop$size) + 4 * (shop$day >= "2024-04-01") + shop$sale + rnorm(rows, sd = 0.1)
  shop
}

shop_batches <- function(table, batch) {
  pieces <- split(table, batch)
  counted_source(length(pieces), function(i) pieces[[i]])
}
