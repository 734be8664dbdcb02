test_that("levels match by label", {
  table <- three_levels()
  expect_means(table, 20, data.frame(x = factor("c")))
  expect_means(table, c(20, 0), data.frame(x = factor(c("c", "a"), c("c", "b", "a"))))
  expect_means(table, c(20, 10), data.frame(x = c("c", "b")))
  expect_means(three_levels(ordered(c("a", "b", "c"))), c(20, 0), data.frame(x = c("c", "a")))
})

test_that("unseen levels are missing, with one warning for the call", {
  table <- cbind(three_levels(), other = "k")
  newdata <- data.frame(x = c("a", "new", "c", "newer", NA), other = c("k", "k", "k", "k", "j"))
  forms <- local_forms(cbind(newdata, y = 0))
  for (route in routes_for(table)) {
    fit <- fit_means(route, table)
    for (data in forms) {
      result <- with_warnings(predict(fit, data))
      expect_length(result$warnings, 1)
      expect_match(result$warnings, "`x` (2 rows), `other` (1 row)", fixed = TRUE)
      expect_close(result$value[c(1, 3)], c(0, 20))
      expect_identical(result$value[c(2, 4)], result$value[c(5, 5)])
    }
  }
  for (data in forms) {
    result <- with_warnings(fit_means(ellboost, y ~ ., table, valid = data))
    expect_length(result$warnings, 1)
    expect_match(result$warnings, "`x` (2 rows), `other` (1 row)", fixed = TRUE)
  }
  expect_silent(predict(fit, data.frame(x = factor("a", c("a", "declared")), other = "k")))
})

test_that("batches can each have some of the levels", {
  table <- three_levels()
  batches <- lapply(cut_rows(table, 45), droplevels)
  expect_identical(levels(batches[[2]]$x), c("b", "c"))
  for (source in local_sources(batches)) {
    fit <- fit_means(ellboost, y ~ x, source, valid = source, metric = "mae")
    expect_close(predict(fit, source), table$y)
    expect_lt(fit$log$value, 1e-3)
    expect_same_fit(fit, fit_means(ellboost, y ~ x, table))
  }
})

test_that("codes follow UTF-8 bytes, for factors and text in any encoding", {
  labels <- c("b", "\u00e9", "B", "a", "", "NA")
  text <- data.frame(x = rep(labels, 10), y = rep(1:6, 10))
  fit <- ellboost(y ~ x, text, rounds = 3)
  expect_identical(fit$schema$levels[[1]], c("", "B", "NA", "a", "b", "\u00e9"))

  factors <- transform(text, x = factor(x, c(labels, "unused")))
  expect_same_fit(ellboost(y ~ x, factors, rounds = 3), fit)

  text$x[2] <- iconv(text$x[2], "UTF-8", "latin1")
  expect_same_fit(ellboost(y ~ x, text, rounds = 3), fit)
  expect_identical(predict(fit, text), predict(fit, factors))
})

test_that("text without a declared encoding keeps its bytes in the C locale", {
  table <- two_groups(c("a", rawToChar(as.raw(c(0xc3, 0xa9)))))
  fit <- withr::with_locale(c(LC_CTYPE = "C"), ellboost(y ~ x, table, rounds = 100))
  expect_identical(fit$schema$levels[[1]], c("a", "\u00e9"))
})

test_that("an NA level is missing", {
  table <- three_levels(factor(c("a", NA, "c")))
  fit <- ellboost(y ~ x, table, rounds = 3)
  table$x <- addNA(table$x)
  expect_same_fit(ellboost(y ~ x, table, rounds = 3), fit)
  expect_silent(predict(fit, table))
})

test_that("rows of weight zero affect neither levels nor cuts", {
  table <- cbind(three_levels(), z = 1:90, w = 1)
  padded <- rbind(data.frame(x = "absent", y = 99, z = 0.5, w = 0), table)
  expected <- ellboost(y ~ ., table, weights = w, rounds = 2)
  for (route in training_routes) {
    fit <- expect_silent(route(padded, rounds = 2))
    expect_identical(fit[c("schema", "cuts")], expected[c("schema", "cuts")])
  }
})

test_that("beyond 255 levels, the rarest share a code", {
  labels <- sprintf("L%03d", 1:300)
  table <- data.frame(x = c(labels, labels[201:300]), y = rep(c(0, 10, 0), c(154, 46, 200)))
  # The last 100 are commonest, and ties among the rest go to the first 154.
  for (route in training_routes) {
    fit <- fit_means(route, table)
    expect_identical(fit$schema$codes[[1]], c(0:153, rep(254L, 46), 154:253))
    expect_close(expect_silent(predict(fit, table)), table$y)
  }
  expect_identical(ellboost(y ~ x, table[1:255, ], rounds = 1)$schema$codes[[1]], 0:254)
})

test_that("an ordered factor splits in its order", {
  sizes <- c("small", "medium", "large")
  table <- data.frame(x = ordered(rep(sizes, c(20, 30, 30)), sizes))
  table$y <- 10 * (table$x == "medium")
  for (route in routes_for(table)) {
    fit <- fit_means(route, table, max_depth = 1)
    expect_close(predict(fit, data.frame(x = sizes)), c(6, 6, 0))
  }
  table$x <- factor(table$x, ordered = FALSE)
  fit <- fit_means(ellboost, y ~ x, table, max_depth = 1)
  expect_close(predict(fit, data.frame(x = sizes)), c(0, 10, 0))
})

test_that("the order of levels is merged across batches", {
  table <- three_levels(ordered(c("low", "mid", "high"), c("low", "mid", "high")))
  rows <- list(c(1:15, 61:75), c(31:45, 76:90), c(16:30, 46:60))
  batches <- lapply(rows, function(i) droplevels(table[i, ]))
  expect_same_fit(
    ellboost(y ~ x, source_of(batches), rounds = 100),
    ellboost(y ~ x, table[unlist(rows), ], rounds = 100)
  )

  batches[[3]]$x <- ordered(batches[[3]]$x, c("high", "mid", "low"))
  expect_refusal(ellboost(y ~ x, source_of(batches)), "order of the levels of column `x`")
  batches[[3]]$x <- as.character(batches[[3]]$x)
  expect_refusal(ellboost(y ~ x, source_of(batches)), "`x` is a factor or text in batch 3")
})

test_that("an unused ordered level goes with a neighbour", {
  table <- two_groups(ordered(c("b", "d"), letters[1:5]))
  expect_means(table, c(0, 0, 0, 10, 10), data.frame(x = letters[1:5]))
})

test_that("ordered levels are pooled by their rows when bins run short", {
  codes <- function(counts, max_bin) {
    table <- data.frame(x = ordered(rep(seq_along(counts), counts)), y = 0)
    ell_data(y ~ x, table, max_bin = max_bin)$schema$codes[[1]]
  }
  expect_identical(codes(rep(5, 6), 4), c(0L, 0L, 1L, 1L, 2L, 2L))
  expect_identical(codes(c(1000, rep(5, 6)), 5), c(0L, 1L, 1L, 2L, 2L, 3L, 3L))
  expect_identical(codes(rep(5, 3), 4), 0:2)
  expect_identical(codes(rep(5, 3), 2), c(0L, 0L, 0L))
})

test_that("many levels in many small batches give the model that memory does", {
  withr::local_seed(1)
  labels <- c(paste0("id", 1:1500), "caf\u00e9", iconv("caf\u00e9", "UTF-8", "latin1"), NA, "NA")
  table <- data.frame(x = c(sample(labels, 1800, replace = TRUE), rev(labels)[1:4]))
  table$y <- rnorm(nrow(table))
  source <- source_of(cut_rows(table, 20))
  fit <- ellboost(y ~ x, table, rounds = 2)
  expect_same_fit(ellboost(y ~ x, source, rounds = 2), fit)
  expect_identical(predict(fit, source), predict(fit, table))
})

test_that("a level finder agrees with `match()` however often it is asked", {
  raw <- "caf\xe9"
  Encoding(raw) <- "bytes"
  levels <- c(paste0("id", 1:500), "caf\u00e9", "", "NA", raw)
  find <- new_level_finder(list(levels))
  asked <- c("id7", NA, "new", "", "NA", "caf\u00e9", raw)
  found <- replicate(40, find(asked, 1L), simplify = FALSE)
  expect_identical(unique(found), list(c(7L, NA, NA, 502L, 503L, 501L, 504L)))
})

test_that("an interrupt is noticed between the steps on many labels", {
  skip_on_cran()
  labels <- character(2e5)
  stopped_in <- tryCatch(
    {
      interruptible({
        tools::pskill(Sys.getpid(), tools::SIGINT)
        labels
      })
      is_late <- TRUE
      Sys.sleep(1)
    },
    interrupt = function(e) if (exists("is_late")) "a later call" else "the step"
  )
  expect_identical(stopped_in, "the step")
})
