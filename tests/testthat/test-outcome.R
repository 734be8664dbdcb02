test_that("the family follows the outcome, and the intercept is its best constant", {
  outcomes <- list(
    list(c(1, 1, 1, 5), "gaussian", NULL, 2),
    list(c(TRUE, FALSE, FALSE, FALSE), "binomial", c("FALSE", "TRUE"), 0.25),
    list(c("no", "Yes", "no", "no"), "binomial", c("Yes", "no"), 0.75),
    list(factor(c(1, 1, 1, 2), 2:1), "binomial", c("2", "1"), 0.75),
    list(c("c", "a", "b", "c"), "multinomial", c("a", "b", "c"), c(0.25, 0.25, 0.5))
  )
  for (outcome in outcomes) {
    table <- data.frame(x = 1, y = rep(outcome[[1]], each = 10))
    for (route in training_routes) {
      fit <- route(table, rounds = 1)
      expect_identical(fit$family, outcome[[2]])
      expect_identical(fit$classes, outcome[[3]])
      expect_close(as.vector(predict(fit, table[1, ])), outcome[[4]])
    }
  }
})

test_that("a binomial tree takes one Newton step", {
  # From probability 1/2, each row has gradient 1/2 and Hessian 1/4.
  table <- two_groups(y = c(FALSE, TRUE))
  for (route in routes_for(table)) {
    expect_close(predict(fit_means(route, table), data.frame(x = 1:2)), plogis(c(-2, 2)))
  }
})

test_that("a family can be named or be one of R's", {
  table <- two_groups(y = c(0, 1))
  expected <- ellboost(y ~ x, two_groups(y = c(FALSE, TRUE)), rounds = 3)
  for (family in list("binomial", binomial, binomial())) {
    fit <- ellboost(y ~ x, table, family = family, rounds = 3)
    expect_identical(fit$forest, expected$forest)
  }
  expect_identical(predict(fit, data.frame(x = 1:2), "class"), factor(0:1))
  expect_same_fit(
    ellboost(y ~ x, two_groups(y = c(FALSE, TRUE)), family = gaussian(), rounds = 100),
    ellboost(y ~ x, table, rounds = 100)
  )
  expect_refusal(ellboost(y ~ x, table, family = binomial("probit")), "probit link")
  expect_refusal(ellboost(y ~ x, table, family = Gamma()), "cannot be Gamma with the inverse")
  expect_refusal(ellboost(y ~ x, table, family = "normal"), "`family` must be one of")
})

test_that("a family that does not suit the outcome is refused", {
  expect_refusal_on_routes(two_groups(y = c("a", "b")), "must be numeric", family = "gaussian")
  expect_refusal_on_routes(two_groups(), "must be a factor", family = "multinomial")
  three <- data.frame(x = 1:9, y = c("a", "b", "c"))
  expect_refusal_on_routes(three, "must have two classes", family = "binomial")
  expect_refusal_on_routes(two_groups(y = 1:2), "in row 51", family = "binomial")
  expect_refusal(
    training_routes$batches(two_groups(y = 1:2), family = "binomial"), "(row 2 of batch 8)"
  )
  expect_refusal_on_routes(two_groups(y = c("a", "a")), "two classes or more")
  expect_refusal_on_routes(two_groups(y = Sys.Date() + 0:1), "must be a vector of numbers")
})

test_that("unused levels stay as classes, but not in a binomial model", {
  table <- two_groups(y = factor(c("z", "b"), c("unused", "z", "b")))
  pair <- ellboost(y ~ x, droplevels(table), rounds = 5)
  for (route in training_routes) {
    expect_same_fit(route(table, family = "binomial", rounds = 5), pair)

    fit <- route(table, rounds = 5)
    expect_identical(colnames(predict(fit, table)), c("unused", "z", "b"))
    expect_identical(predict(fit, table, "class"), table$y)
    expect_lt(max(predict(fit, table)[, "unused"]), 0.01)
  }
})

test_that("classes are merged across batches, and an ordered outcome stays ordered", {
  table <- data.frame(x = 1:90, y = ordered(rep(c("z", "m", "a"), each = 30), c("z", "m", "a")))
  fit <- ellboost(y ~ x, source_of(lapply(cut_rows(table, 45), droplevels)), rounds = 5)
  expect_same_fit(fit, ellboost(y ~ x, table, rounds = 5))
  expect_identical(predict(fit, table, "class"), table$y)

  numbered <- data.frame(x = 1:30, y = rep(c(10, 2, 1), each = 10))
  fit <- ellboost(factor(y) ~ x, source_of(cut_rows(numbered, 10)), rounds = 1)
  expect_identical(fit$classes, c("1", "2", "10"))

  changing <- list(two_groups(), two_groups(y = c("a", "b")))
  expect_refusal(ellboost(y ~ x, source_of(changing)), "`y` is a factor or text in batch 2")
})

test_that("a bad outcome is an error that names its first row", {
  for (bad in c(NA, NaN, Inf, -Inf)) {
    table <- two_groups()
    table$y[c(45, 60)] <- bad
    expect_refusal_on_routes(table, paste("must be finite, but is", bad, "in row 45"))
  }
  expect_refusal(training_routes$batches(table), "in row 45 (row 3 of batch 7)")
  for (y in list(c(TRUE, NA), c("a", NA), factor(c("a", NA)), addNA(factor(c("a", NA))))) {
    expect_refusal_on_routes(two_groups(y = y), "in row 51")
  }
  expect_refusal(ellboost(diag(3), 1:2), "has 2 values, but the data has 3 rows")
  expect_refusal(ellboost(diag(3)), "The outcome `y` is absent")
})

test_that("predictions scale with the outcome", {
  for (size in c(1e-4, 1e21)) {
    table <- two_groups(y = c(0, size))
    for (route in routes_for(table)) {
      fit <- fit_means(route, table)
      expect_close(predict(fit, data.frame(x = 1:2)) / size, c(0, 1))
    }
  }
})

test_that("one huge outcome does not blur the ordinary rows", {
  table <- rbind(two_groups(), data.frame(x = 3, y = 1e12))
  for (route in routes_for(table)) {
    fit <- route(table, rounds = 50, learning_rate = 1, lambda = 0)
    expect_close(predict(fit, data.frame(x = 1:2)), c(0, 10))
  }
})

test_that("weights give weighted means", {
  table <- data.frame(x = c(1, 1, 2, 2), y = c(0, 4, 10, 20), w = c(3L, 1L, 1L, 4L))
  expect_means(table, c(1, 1, 18, 18))
  expect_means(cbind(two_groups(), w = c(1e6, rep(1, 99))))
})

test_that("bad weights are an error that names their first row", {
  for (bad in c(-1, NA, Inf)) {
    table <- cbind(two_groups(), w = 1)
    table$w[c(45, 60)] <- bad
    expect_refusal_on_routes(table, paste("not negative, but is", bad, "in row 45"))
  }
  expect_refusal_on_routes(cbind(two_groups(), w = 0), "all zero, from row 1 to row 100")
  expect_refusal_on_routes(cbind(two_groups(), w = "1"), "must be numeric")
  expect_refusal(ellboost(y ~ x, two_groups(), weights = 1:3), "`weights` has 3 values")
})

test_that("a bad outcome or weight is named by its row in every form, and in validation", {
  table <- cbind(two_groups(y = c(0, 1)), w = 1)
  faults <- list(
    list("y", NA, "gaussian"), list("y", Inf, "gaussian"), list("y", -1, "poisson"),
    list("y", 2, "binomial"), list("w", -1, "gaussian"), list("w", NA, "gaussian")
  )
  complaint <- function(data, ...) {
    tryCatch(ellboost(y ~ x, data, weights = w, rounds = 1, ...), ellboost_error = conditionMessage)
  }
  for (fault in faults) {
    bad <- table
    bad[c(45, 60), fault[[1]]] <- fault[[2]]
    forms <- local_forms(bad)
    expect_match(vapply(forms, complaint, "", family = fault[[3]]), "in row 45")
    validating <- function(form) complaint(table, family = fault[[3]], valid = form)
    expect_match(vapply(forms, validating, ""), "^In `valid`.*in row 45")
  }
  weightless <- local_forms(transform(table, w = 0))
  expect_match(vapply(weightless, complaint, ""), "all zero")
  expect_match(vapply(weightless, function(form) complaint(table, valid = form), ""), "all zero")
})

test_that("weights too small to split give a warning", {
  table <- cbind(two_groups(), w = 1e-3)
  for (route in routes_for(table)) {
    expect_warning(route(table, rounds = 2), "min_child_weight", class = "ellboost_warning")
  }
  expect_warning(ell_cv(y ~ x, table, weights = w, rounds = 2), "min_child_weight")
})
