features_of <- function(...) ell_data(...)$schema$name

abcy <- data.frame(a = 1:4, b = c(2, 1, 4, 3), c = c(1, 1, 2, 2), y = c(1, 2, 4, 8))

test_that("the formula and the data can come in any order", {
  expected <- ellboost(y ~ ., abcy, rounds = 100)
  expect_same_fit(ellboost(data = abcy, formula = y ~ ., rounds = 100), expected)
  expect_same_fit(ellboost(abcy, formula = y ~ ., rounds = 100), expected)
  expect_same_fit(abcy |> ellboost(y ~ ., data = _, rounds = 100), expected)
  expect_same_fit(ellboost(ell_data(data = abcy, formula = y ~ .), rounds = 100), expected)
  expect_same_fit(ellboost(y = abcy$y, x = abcy[1:3], rounds = 100), expected)
  expect_refusal(ellboost(abcy, y ~ .), "Put the formula first")
})

test_that("terms are added and removed from left to right", {
  expect_identical(features_of(y ~ ., abcy), c("a", "b", "c"))
  expect_identical(features_of(y ~ c + a + c + 1, abcy), c("c", "a"))
  expect_identical(features_of(y ~ . - b, abcy), c("a", "c"))
  expect_identical(features_of(y ~ . - (a + c), abcy), "b")
  expect_identical(features_of(y ~ -a + ., abcy), c("a", "b", "c"))
  expect_identical(features_of(y ~ . - a + log(a), abcy), c("b", "c", "log(a)"))
  expect_identical(features_of(y ~ a + log(b) - log(b) - c, abcy), "a")
})

test_that("a dot leaves out the outcome, and bare weights and offsets", {
  expect_identical(features_of(log(y / a) ~ ., abcy), c("b", "c"))
  expect_identical(features_of(abcy$y ~ ., abcy), c("a", "b", "c"))
  expect_identical(features_of(y ~ ., abcy, weights = a, offset = b), "c")
  expect_identical(features_of(y ~ . + offset(b), abcy), c("a", "c"))
  expect_identical(features_of(y ~ ., abcy, weights = 1 / a), c("a", "b", "c"))
  expect_identical(features_of(y ~ . + a, abcy, weights = a), c("b", "c", "a"))
})

test_that("a dot leaves out the outcome however it is reached", {
  d <- abcy
  m <- as.matrix(d)
  nameless <- unname(m)
  held <- list(d = d, name = "y")
  name <- "y"
  copy <- d$y
  one <- d["y"]
  dt <- data.table::as.data.table(d)
  formulas <- c(
    d[["y"]] ~ ., d$y ~ ., d$"y" ~ ., d[, "y"] ~ ., d["y"] ~ ., d[[4]] ~ ., d[, 4] ~ .,
    d[, ncol(d)] ~ ., d[, -(1:3)] ~ ., d[, names(d) == "y"] ~ ., d[[name]] ~ ., d[[held$name]] ~ .,
    d[, "y", drop = TRUE] ~ ., d[4:1, "y"] ~ ., d[4:1, ][["y"]] ~ ., d[["y"]][4:1] ~ .,
    log(d[["y"]]) ~ ., d[, 4] > 2 ~ ., factor(d[[name]]) ~ ., m[, "y"] ~ ., as.matrix(d)[, 4] ~ .,
    nameless[, 4] ~ ., held$d[["y"]] ~ ., held[["d"]]$y ~ ., getElement(d, "y") ~ .,
    with(d, log(y)) ~ ., copy ~ ., log(copy) ~ ., one ~ ., dt[["y"]] ~ ., dt[, y] ~ .,
    dt[, "y"] ~ ., dt[, ..name] ~ ., y + seq_len(nrow(d)) ~ ., sapply(1:4, \(i) d[i, "y"]) ~ .
  )
  # As in a user's session: within a package, a data.table is indexed like a data frame.
  session <- list2env(as.list(environment()), parent = globalenv())
  for (formula in formulas) {
    environment(formula) <- session
    for (data in list(d, m, dt)) {
      expect_identical(features_of(formula, data), c("a", "b", "c"), info = deparse1(formula))
    }
  }
  expect_identical(features_of(rowSums(d[c("a", "y")]) ~ ., d), c("b", "c"))
  expect_identical(features_of(d[["y"]] / d[["a"]] ~ . + a, d), c("b", "c", "a"))
  expect_identical(features_of(d[["y"]] ~ ., d[1:3]), c("a", "b", "c"))
  expect_identical(features_of(d[["y"]] ~ ., cbind(d, twin = d$y)), c("a", "b", "c", "twin"))
  expect_identical(features_of(rev(copy + 1) ~ ., d[1:3]), c("a", "b", "c"))
  expect_same_fit(ellboost(d[["y"]] ~ ., d, rounds = 100), ellboost(y ~ ., d, rounds = 100))
  expect_refusal(ellboost(d[["y"]] ~ ., source_of(list(d))), "does not come from a column")
})

test_that("a dot warns beside an outcome whose columns are unknown", {
  d <- abcy
  score <- function(table) log(table$y)
  for (formula in c(score(d) ~ ., score(d[4:1, ]) ~ ., rowSums(d) ~ . - y)) {
    result <- with_warnings(features_of(formula, d))
    expect_length(result$warnings, 1L)
    expect_match(result$warnings, "Cannot tell which columns")
    expect_identical(result$value, c("a", "b", "c", if (!is.call(formula[[3L]])) "y"))
  }
  expect_identical(expect_silent(features_of(score(d) ~ a + b, d)), c("a", "b"))
})

test_that("a dot keeps the columns behind a model's output or a statistic", {
  d <- abcy
  g <- glm(y ~ a, data = d)
  fit <- ellboost(y ~ ., d, rounds = 2)
  teacher <- function(table) predict(g, table)
  mu <- as.list(colMeans(d))
  limits <- lapply(d, range)
  s <- cov(d)
  formulas <- c(
    I(y - predict(g, d)) ~ ., predict(fit, d) ~ . - y, residuals(g) ~ . - y, I(y - fitted(g)) ~ .,
    predict(fit, d[1:3]) ~ . - y, I(y - teacher(d)) ~ ., rstandard(g) ~ . - y, log(g$y) ~ .,
    I(y - mu[["a"]]) ~ ., I(y - mu$a) ~ ., I(y / s["a", "a"]) ~ ., I(y - d[1, "a"]) ~ .,
    I(y - d$a[1]) ~ ., I(y / diff(limits[["a"]])) ~ ., I(y - colMeans(d)[["a"]]) ~ .,
    I(y / cov(d)["a", "a"]) ~ ., I(y - coef(g)["a"]) ~ .
  )
  for (formula in formulas) {
    features <- expect_silent(features_of(formula, d))
    expect_identical(features, c("a", "b", "c"), info = deparse1(formula))
  }
  expect_identical(features_of(I(y - mu$a) ~ ., source_of(list(d))), c("a", "b", "c"))
  i <- 1
  expect_identical(features_of(sapply(1:4, \(i) log(d[i, "y"])) ~ ., d), c("a", "b", "c"))
  expect_identical(features_of(log(d[["y"]][1:3]) ~ ., d[1:3, ]), c("a", "b", "c"))
})

test_that("the outcome is evaluated once", {
  d <- abcy
  once <- function(x) {
    calls <<- calls + 1
    x
  }
  outcome <- function(table) once(table$y)
  for (formula in c(outcome(d) ~ ., log(once(d)[["y"]]) ~ ., d[[once("y")]] ~ ., once(d)$y ~ .)) {
    calls <- 0
    expect_identical(features_of(formula, d), c("a", "b", "c"), info = deparse1(formula))
    expect_identical(calls, 1)
  }
  calls <- 0
  a <- d$a
  ell_data(outcome(d) ~ a)
  expect_identical(calls, 1)
})

test_that("faulty formulas are refused", {
  refused <- function(formula, text) expect_refusal(ellboost(formula, abcy), text)
  refused(y ~ . - typo, "Cannot remove `typo`")
  refused(y ~ a + typo, "Column `typo` is absent")
  refused(y ~ log(typo), "typo")
  refused(typo ~ a, "typo")
  for (formula in c(y ~ a:b, y ~ a * b, y ~ .^2, y ~ a / b, y ~ a %in% b)) {
    refused(formula, "Trees find interactions themselves")
  }
  refused(y ~ a - 1, "intercept")
  refused(y ~ 0 + a, "intercept")
  refused(y ~ a + "b", "must be a column or a call")
  refused(y ~ . - (a - b), "within a removed part")
  refused(y ~ 1, "no features")
  refused(y ~ a + y, "cannot also be a feature")
  refused(~a, "with an outcome on its left")
  expect_refusal(ellboost(formula = "y ~ a", data = abcy), "must be a formula")
  expect_refusal(ellboost(y ~ ., diag(2)), "needs column names")
})

test_that("variables outside the data are found where the formula was made", {
  expected <- ellboost(y ~ a + log(b), abcy, rounds = 100)
  formula <- with(abcy, y ~ a + log(b))
  expect_same_fit(ellboost(formula, rounds = 100), expected)
  expect_same_fit(ellboost(formula, abcy["a"], rounds = 100), expected)
  fit <- ellboost(formula, as.matrix(abcy[c("y", "b")]), rounds = 100)
  expect_identical(predict(fit, abcy), predict(expected, abcy))
  expect_refusal(predict(fit, abcy["b"]), "Column `a` is absent")
  expect_refusal(ellboost(formula, source_of(list(abcy[c("y", "b")]))), "Column `a` is absent")
})

test_that("weights are found in the data, then with the caller, then with the formula", {
  expected <- ellboost(abcy["b"], abcy$y, weights = abcy$a, rounds = 100)
  a <- rep(100, 4)
  expect_same_fit(ellboost(y ~ b, abcy, weights = a, rounds = 100), expected)
  wrapper <- function(formula, own) ellboost(formula, abcy, weights = own, rounds = 100)
  expect_same_fit(wrapper(y ~ b, 1:4), expected)
  expect_same_fit(wrapper(y ~ b, NULL), ellboost(y ~ b, abcy, rounds = 100))
  expect_same_fit(
    ellboost(with(list(far = 1:4), y ~ b), abcy, weights = far, rounds = 100), expected
  )
  expect_refusal(ellboost(y ~ b, abcy, weights = nowhere), "Cannot use `weights`")
})

test_that("the outcome and the weights can be anything in memory, but not on a source", {
  expected <- ellboost(abcy["b"], cumsum(abcy$y), weights = 4:1, rounds = 100)
  expect_same_fit(ellboost(cumsum(y) ~ b, abcy, weights = rev(a), rounds = 100), expected)

  source <- source_of(cut_rows(abcy, 3))
  expect_same_fit(
    ellboost(log(y) ~ b, source, weights = 2 * a, rounds = 100),
    ellboost(log(y) ~ b, abcy, weights = 2 * a, rounds = 100)
  )
  expect_refusal(ellboost(cumsum(y) ~ b, source), "`cumsum` is not known to work row by row")
  expect_refusal(ellboost(y ~ b, source, weights = a / sum(a)), "depends on all the rows")
  expect_refusal(ellboost(y ~ b, source, weights = 1:4), "must come from the columns")
})

test_that("wide tables and long formulas work", {
  columns <- 12000L
  x <- matrix(0, 4, columns, dimnames = list(NULL, paste0("v", seq_len(columns))))
  x[3:4, columns] <- 1
  table <- cbind(as.data.frame(x), y = c(0, 0, 10, 10))
  fit <- fit_means(ellboost, y ~ ., table)
  expect_close(predict(fit, x), table$y)
  expect_same_fit(fit_means(ellboost, x, table$y), fit)
  long <- Reduce(function(sum, name) call("+", sum, name), lapply(colnames(x), as.symbol))
  expect_same_fit(fit_means(ellboost, eval(call("~", quote(y), long)), table), fit)
})
