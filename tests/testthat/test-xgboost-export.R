exported_table <- function(rows = 300) {
  table <- mixed_table(rows)
  table$amount <- exp(table$y / 4)
  table$class <- factor(findInterval(table$y, c(4, 6)), 2:0, c("top", "middle", "bottom"))
  table
}

fit_to_export <- function(outcome, ..., level_penalty = 0, control = list()) {
  formula <- eval(bquote(.(substitute(outcome)) ~ number + count + flag + text + grade + day))
  control <- do.call(ell_control, c(control, level_penalty = level_penalty))
  ellboost(formula, exported_table(), ..., rounds = 4, control = control)
}

test_that("XGBoost predicts as we do, for each family", {
  skip_without_xgboost()
  skip_if_not_installed("survival")
  squares <- function(y, link) list(gradient = link - y, hessian = 1)
  families <- list(
    "gaussian", "poisson", "gamma", "tweedie", "absolute", "huber", "quantile", "expectile",
    ell_loss(squares), ell_loss(squares, "log"), ell_loss(squares, "logit")
  )
  fits <- c(lapply(families, function(family) fit_to_export(amount, family = family)), list(
    fit_to_export(y > 5), fit_to_export(class), fit_to_export(cbind(y, amount)),
    fit_to_export(cbind(a = y > 4, b = y > 6)),
    fit_to_export(survival::Surv(amount, y > 3), family = "cox"),
    fit_to_export(survival::Surv(amount, y > 3), family = ell_aft("extreme", 0.5)),
    fit_to_export(round(amount), family = "rank", group = rep(1:10, 30), min_child_weight = 0.01)
  ))
  for (fit in fits) expect_served(fit, exported_table())
})

test_that("XGBoost predicts as we do, for each shape of forest", {
  skip_without_xgboost()
  table <- exported_table()
  for (control in list(
    list(vector_leaves = TRUE), list(parallel_trees = 3), list(dropout = 0.5),
    list(vector_leaves = TRUE, parallel_trees = 2)
  )) {
    expect_served(fit_to_export(class, subsample = 0.7, control = control), table)
  }
  stopped <- ellboost(y ~ number + day, table, learning_rate = 0.9, valid = 0.3, early_stop = 3)
  expect_lt(stopped$best_round, stopped$settings$rounds)
  expect_served(stopped, table)

  fit <- fit_to_export(y)
  expect_true(all(c("text", "grade", "day") %in% ell_trees(fit)$feature))
  expect_float_equal(served_by_xgboost(fit, table, predcontrib = TRUE), predict(fit, table, "shap"))
})

test_that("XGBoost's R package takes factors as the help page says", {
  skip_without_xgboost()
  fit <- ellboost(breaks ~ ., warpbreaks, rounds = 4, control = ell_control(level_penalty = 0))
  path <- local_json()
  codes <- ell_to_xgboost(fit, path)
  table <- data.frame(Map(factor, warpbreaks[-1], split(codes$level, codes$feature)[c(2, 1)]))
  booster <- xgboost::xgb.load(path)
  xgboost::xgb.model.parameters(booster) <- list(nthread = 1)
  for (data in list(xgboost::xgb.DMatrix(table, nthread = 1), data.matrix(table) - 1)) {
    expect_float_equal(predict(booster, data), predict(fit, warpbreaks))
  }
})

test_that("splits that part only the missing values are kept", {
  skip_without_xgboost()
  for (x in list(c(1, NA), c("a", NA), ordered(c("a", NA)))) {
    table <- two_groups(x)
    expect_float_equal(served_by_xgboost(fit_means(ellboost, y ~ x, table), table), table$y)
  }
})

test_that("levels that share a code are exported, and come back", {
  skip_without_xgboost()
  withr::local_seed(1)
  table <- data.frame(x = sprintf("l%03d", c(rep(1:254, 4), 255:600)))
  table$y <- ifelse(table$x > "l254", 1, rnorm(600)[factor(table$x)])
  table$x[1:20] <- NA
  fit <- ellboost(y ~ x, table, rounds = 8, control = ell_control(level_penalty = 0))
  expect_served(fit, table)
  path <- local_json()
  expect_identical(ell_to_xgboost(fit, path)$code, 0:599)
  expect_float_equal(predict(ell_from_xgboost(path), table), predict(fit, table))
})

test_that("decimals and common values stay on their side of a cut", {
  skip_without_xgboost()
  withr::local_seed(1)
  rows <- 40000
  x <- replace(rnorm(rows), runif(rows) < 0.3, 1 / 3)
  table <- data.frame(
    imputed = x, floor = pmax(rnorm(rows), -log(2)), cap = pmin(rnorm(rows), log(3)),
    tenths = round(rnorm(rows, sd = 30), 1), scaled = c(scale(rgeom(rows, 0.2) + (x > 2) * x))
  )
  table$y <- with(table, (x == 1 / 3) + (floor == -log(2)) + (cap == log(3)) + sin(tenths) + scaled)
  fit <- ellboost(y ~ ., table, rounds = 5, max_depth = 8, learning_rate = 1)
  expect_float_equal(expect_silent(served_by_xgboost(fit, table)), predict(fit, table))
})

test_that("a split that floats cannot keep is named", {
  skip_if_not_installed("jsonlite")
  export <- function(x) ell_to_xgboost(fit_means(ellboost, y ~ x, two_groups(x)), local_json())
  for (x in list(c(20180131, 20180132), .POSIXct(1.6e9 + c(0, 30)), 1 + c(0, 1e-10), 1:2 * 1e60)) {
    expect_warning(export(x), "splits of `x`", class = "ellboost_warning")
  }
  for (x in list(1:2, c(0.1, 0.2), log(2:3), c(1, Inf), .Date(18000:18001), c(1000.01, 1000.02))) {
    expect_silent(export(x))
  }
})

test_that("what XGBoost must be given is said, and is then enough", {
  skip_without_xgboost()
  table <- exported_table()
  fit <- ellboost(count ~ log(amount) + offset(y / 9), table, family = "poisson", rounds = 4)
  given <- list("log(amount)" = log(table$amount))
  served <- with_warnings(served_by_xgboost(fit, given, base_margin = table$y / 9))
  expect_float_equal(served$value, predict(fit, table))
  expect_match(served$warnings[1], "values of `log(amount)`", fixed = TRUE)
  expect_match(served$warnings[2], "offset \\(y/9\\): give it to XGBoost as `base_margin`")

  for (family in list(ell_quantile(c(0.45, 0.5)), ell_expectile(c(0.45, 0.5)))) {
    fit <- fit_to_export(y, family = family)
    expect_warning(served <- served_by_xgboost(fit, table), "sort each row")
    expect_float_equal(t(apply(served, 1, sort)), predict(fit, table))
  }
})

test_that("names and labels stay text", {
  skip_if_not_installed("jsonlite")
  labels <- c("\u4e2d\u6587", "a \"b\", [1]", "\u00e9\\")
  names <- c("\u5217 \"1\" [2, 3] </ \\", "y")
  table <- stats::setNames(three_levels(labels), names)
  path <- local_json()
  codes <- ell_to_xgboost(fit_means(ellboost, y ~ ., table), path)
  expect_identical(as.list(codes), list(
    feature = rep(names[1], 3), level = labels[c(2, 3, 1)], code = 0:2
  ))
  expect_close(predict(ell_from_xgboost(path), table), table$y)
  skip_without_xgboost()
  expect_identical(as_utf8(xgboost::getinfo(xgboost::xgb.load(path), "feature_name")), names[1])
})

test_that("a faulty export is refused, and writes nothing", {
  skip_if_not_installed("jsonlite")
  path <- local_json()
  fit <- fit_means(ellboost, y ~ x, two_groups(y = c(0, 1e40)))
  expect_refusal(ell_to_xgboost(fit, path), "too large")
  expect_refusal(ell_to_xgboost(iris, path), "`fit`")
  expect_refusal(ell_to_xgboost(fit, sub("json$", "ubj", path)), "`path` cannot end in")
  expect_false(file.exists(path))
})
