skip_if_not_installed("bit64")

big <- function(...) bit64::as.integer64(c(...))

# Each value has an outcome of its own.
one_group_each <- function(x) {
  data.frame(x = rep(x, each = 10), y = rep(10 * seq_along(x), each = 10))
}

test_that("neighbours stay distinct beside values of any size, in any order", {
  columns <- list(
    big("1700000000000000001", "1", "2"),
    big("0", "1700000000000000001", "1700000000000000002"),
    big("-1700000000000000002", "-1700000000000000001", "-1", "0", "3999999999999999999"),
    big("9007199254740991", "9007199254740992", "9007199254740993", "9007199254740994"),
    big("3999999999999999999", "4000000000000000000", "4000000000000000001", "4000000000000000002"),
    big("9223372036854775807", "9223372036854775806", "1", "2", "-9223372036854775807"),
    big("6000000000000000001", "6000000000000000002", NA, "5", "6")
  )
  for (x in columns) {
    expect_means(one_group_each(x))
    expect_means(one_group_each(rev(x)))
  }
})

test_that("the model does not depend on the batches, or on the type of small values", {
  table <- one_group_each(big(NA, "1", "2", "1700000000000000001", "7000000000000000001", "3"))
  expected <- ellboost(y ~ x, table, rounds = 2)
  batches <- cut_rows(table, 10)
  batches[[1]]$x <- NA_integer_
  batches[[2]]$x <- 1L
  batches[[6]]$x <- 3
  for (batches in list(batches, cut_rows(table, 1))) {
    expect_same_fit(ellboost(y ~ x, source_of(batches), rounds = 2), expected)
  }

  small <- one_group_each(c(-2^53, -3, 0, 4, 2^53))
  expected <- ellboost(y ~ x, small, rounds = 100)
  small$x <- big("-9007199254740992", "-3", "0", "4", "9007199254740992")[small$y / 10]
  expect_same_fit(ellboost(y ~ x, small, rounds = 100), expected)
})

test_that("a large value in a row of weight zero changes nothing", {
  table <- cbind(one_group_each(big("9000000000000000000", "1", "2")), w = rep(0:1, c(10, 20)))
  fits <- lapply(list(table, table[-(1:10), ]), function(data) ell_data(y ~ x, data, weights = w))
  expect_identical(fits[[1]][c("schema", "cuts")], fits[[2]][c("schema", "cuts")])
})

test_that("values from the whole range keep their order, and cuts are on their scale", {
  withr::local_seed(1)
  x <- sort(c(runif(9000, -9.2e18, 9.2e18), round(runif(1000, -1e3, 1e3))))
  table <- data.frame(x = big(x), y = sin(seq_along(x) / 500))[sample(length(x)), ]
  binned <- ell_data(y ~ x, table)
  fit <- ellboost(binned, rounds = 3)
  expect_same_fit(ellboost(y ~ x, source_of(cut_rows(table, 999)), rounds = 3), fit)
  expect_identical(predict(fit, table), training_margins(binned, fit, "cpu"))
  expect_identical(predict(fit, data.frame(x = x)), predict(fit, data.frame(x = big(x))))

  plain <- ell_data(y ~ x, transform(table, x = as_plain_double(x)))
  # Both cut between the same two entries of the sketch, at different points of the gap.
  expect_lte(max(abs(findInterval(x, ell_cuts(fit)$cut) - findInterval(x, ell_cuts(plain)$cut))), 1)
  expect_true(all(stats::na.omit(ell_trees(fit)$threshold) %in% ell_cuts(fit)$cut))
})

test_that("doubles at prediction are compared with the thresholds that are shown", {
  fit <- fit_means(ellboost, y ~ x, one_group_each(big("1", "2", "1700000000000000001")))
  cuts <- ell_cuts(fit)$cut
  expect_identical(cuts[1], 1.5)
  x <- c(-Inf, -1e300, 1.4, 1.5, cuts[2] - 256, cuts[2], 1e300, Inf)
  expect_close(predict(fit, data.frame(x = x)), c(10, 10, 10, 20, 20, 30, 30, 30))
})

test_that("large values survive terms, matrices, text files and `ell_save()`", {
  table <- one_group_each(big("1", "2", "1700000000000000001", "1700000000000000002"))
  expect_close(predict(fit_means(ellboost, y ~ I(x - 1), table), table), table$y)

  path <- withr::local_tempfile()
  data.table::fwrite(table, path)
  fit <- fit_means(ellboost, y ~ x, ell_csv(path, batch_rows = 10))
  expect_same_fit(fit, fit_means(ellboost, y ~ x, table))
  expect_close(predict(fit, ell_csv(path, batch_rows = 10)), table$y)

  saved <- withr::local_tempfile()
  ell_save(ell_data(y ~ x, table, ref = fit), saved)
  expect_same_fit(fit_means(ellboost, ell_load(saved)), fit)

  x <- structure(c(big(rep(1, 40)), table$x), dim = c(40, 2))
  expect_close(predict(fit_means(ellboost, x, table$y), x), table$y)
})

test_that("what cannot be told apart is an error", {
  x <- big("5000000000000000000", "9000000000000000001", "7", "9000000000000000002")
  expect_refusal_on_routes(one_group_each(x), "Column `x` has 9000000000000000002 in row 31")

  batches <- list(one_group_each(c(1e18, 2e18)), one_group_each(big("1700000000000000001")))
  expect_refusal(ellboost(y ~ x, source_of(batches)), "`x` has doubles beyond 2^53 in batch 1")
  expect_refusal(ellboost(y ~ x, source_of(rev(batches))), "doubles beyond 2^53 in batch 2")
})

test_that("terms treat small values as doubles, and do not round large ones unasked", {
  doubles <- one_group_each(c(-3, -1, 1, 2, 5))
  small <- transform(doubles, x = big(x))
  formulas <- c(y ~ I(x + 0.5), y ~ I(x >= 1.5), y ~ I(x %/% 2), y ~ I(x %% 2), y ~ I(x < Inf))
  for (formula in c(formulas, y ~ abs(x), y ~ pmin(x, 1.5))) {
    expect_same_fit(ellboost(formula, small, rounds = 2), ellboost(formula, doubles, rounds = 2))
  }

  large <- one_group_each(big("1700000000000000001", "1700000000000000002"))
  formulas <- c(y ~ abs(x), y ~ ifelse(x > 0, x, 0), y ~ I(x * 1), y ~ I(x + 0.5), y ~ trimws(x))
  for (formula in formulas) expect_refusal(ellboost(formula, large), "would round integer64")
  expect_close(predict(fit_means(ellboost, y ~ I(x %% 2), large), large), large$y)
  expect_silent(ellboost(y ~ abs(as.double(x)) + log(x), large, rounds = 100))
})

test_that("outcomes and weights treat small values as doubles, in memory and from a source", {
  doubles <- data.frame(a = 1:20, v = rep(0:9, 2) + 0)
  d <- transform(doubles, v = big(v))
  formulas <- c(
    I(v + 0.5) ~ a, I(v >= 1.5) ~ a, I((v - 5) %/% 2) ~ a, I(v * 0.25) ~ a, I(0.5 / (v + 1)) ~ a,
    ifelse(v > 2, v, 0.5) ~ a, exp(v) ~ a, pmin(v, 2.5) ~ a, v %in% c(1, 2) ~ a, factor(v + 5) ~ a
  )
  for (formula in formulas) {
    fit <- function(data) ellboost(formula, data, weights = v * 0.25 + 0.5, rounds = 2)
    expect_same_fit(fit(d), fit(doubles))
    expect_same_fit(fit(source_of(cut_rows(d, 7))), fit(doubles))
  }
  expect_same_fit(
    ellboost(rev(d$v + 0.5) ~ a, d, rounds = 100), ellboost(rev(v + 0.5) ~ a, doubles, rounds = 100)
  )
})

test_that("an outcome in memory may hold large values", {
  d <- data.frame(x = rep(1:2, each = 10), v = big("1700000000000000000") + rep(1:2, each = 10))
  expect_same_fit(
    ellboost(I(abs(v) * 2 - min(v) * 2) ~ x, d, rounds = 100),
    ellboost(I(2 * x - 2) ~ x, d, rounds = 100)
  )
})

test_that("operators are exact in each row, whichever rows come with it", {
  d <- data.frame(v = big("-5", "7", "1700000000000000001", "-1700000000000000002"), y = 1:4)
  d$k <- c(1.5, -2, 10, 10)
  d$divisor <- -2
  value <- function(expr) as.character(evaluate_term(substitute(expr), list2env(d), 4L))
  expect_identical(value(v %% 2), c("1", "1", "1", "0"))
  expect_identical(value(v %% divisor), c("-1", "-1", "-1", "0"))
  expect_identical(value(v %/% 10), c("-1", "0", "170000000000000000", "-170000000000000001"))
  expect_identical(value(v %% k), c("1", "-1", "1", "8"))
  for (formula in c(y ~ I(v %% 2), y ~ I(v %/% -3), y ~ I(v %% k), y ~ I(v > k), y ~ I(v < Inf))) {
    expect_same_fit(
      ellboost(formula, source_of(cut_rows(d, 2)), rounds = 100), ellboost(formula, d, rounds = 100)
    )
  }
})

test_that("large values can be scaled by a fraction", {
  d <- one_group_each(big("1700000000000000000", "1700000001000000000"))
  expect_close(predict(fit_means(ellboost, y ~ I(x * 1e-9), d), d), d$y)
  expect_close(predict(fit_means(ellboost, y ~ I(1e-9 * x), d), d), d$y)
})
