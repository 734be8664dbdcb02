for (family in c("gaussian", "binomial", "several")) {
  test_that(paste("monotone", family, "trees equal the naive learner's"), {
    for (seed in 1:6) {
      withr::local_seed(seed)
      problem <- random_problem(family)
      settings <- random_settings()
      settings$max_depth <- sample(3:5, 1)
      if (seed %% 2 == 0) settings$max_leaves <- sample(4:8, 1)
      control <- random_control()
      control$monotone <- c(real = sample(-1:1, 1), whole = sample(c(-1, 1), 1))
      if (seed %% 3 == 0) control$max_step <- 0.6
      if (seed > 4) control$interactions <- list(c("real", "whole"), c("whole", "many"))
      expect_naive_trees(problem, settings, control, info = seed)
    }
  })
}

test_that("trees with limited interactions equal the naive learner's", {
  for (seed in 1:12) {
    withr::local_seed(seed)
    problem <- random_problem(c("gaussian", "binomial", "multinomial", "several")[seed %% 4 + 1])
    settings <- utils::modifyList(random_settings(), list(max_depth = 4))
    if (seed %% 3 == 0) settings$max_leaves <- 6
    sets <- replicate(sample(0:3, 1), sample(names(problem$x), sample(3, 1)), simplify = FALSE)
    control <- list(interactions = sets, vector_leaves = seed %in% 6:7)
    expect_naive_trees(problem, settings, control, info = seed)
  }
})

test_that("bounds and gains are those of hand arithmetic", {
  # The root's children have means of -3 and 3, so the cell of 1 is held at their midpoint.
  table <- data.frame(x = c(0, 0, 1, 1), z = c(0, 1, 0, 1), y = c(-7, 1, 3, 3))
  fit <- ellboost(
    y ~ ., table,
    rounds = 1, learning_rate = 1, lambda = 0, control = ell_control(monotone = c(x = 1))
  )
  expect_identical(predict(fit, table), c(-7, 0, 3, 3))
  expect_equal(ell_trees(fit)$gain, c(36, 31, NA, NA, NA))
})

test_that("refitted leaves that overlap are held apart", {
  # The mean sign rises with x, but the median does not.
  table <- data.frame(x = rep(1:3, c(4, 3, 5)), y = rep(c(-1, -9, 1, 2), c(4, 2, 1, 5)))
  medians <- function(...) {
    fit <- fit_means(ellboost, y ~ ., table, family = "absolute", control = ell_control(...))
    predict(fit, data.frame(x = 1:3))
  }
  expect_equal(medians(), c(-1, -9, 2))
  expect_equal(medians(monotone = c(x = 1)), c(-5, -5, 2))
})

test_that("a missing value may lie anywhere", {
  table <- data.frame(x = c(NA, 1, 2), y = c(9, 0, 3))
  fit <- fit_means(ellboost, y ~ x, table, control = ell_control(monotone = c(x = 1)))
  expect_equal(predict(fit, table), table$y)
})

test_that("a model is monotone on a dense grid, in every kind of column", {
  withr::local_seed(1)
  rows <- 3000
  grids <- list(
    number = c(-Inf, seq(-4, 4, length.out = 600), Inf), day = .Date(-5:105),
    flag = c(FALSE, TRUE), grade = ordered(letters[8:1], letters[8:1])
  )
  monotone <- c(number = 1, day = -1, flag = -1, grade = 1)
  x <- data.frame(
    number = rnorm(rows), day = .Date(sample(100, rows, TRUE)), flag = runif(rows) < 0.5,
    grade = sample(grids$grade, rows, TRUE), free = rnorm(rows), kind = gl(6, 1, rows)
  )
  y <- with(x, {
    number + 2 * sin(3 * number + free) + cos(unclass(day) / 9) + flag * free +
      sin(as.integer(grade) * as.integer(kind)) + rnorm(rows)
  })
  x[] <- lapply(x, function(column) replace(column, runif(rows) < 0.1 + 0.2 * (y > 2), NA))
  worst_rise <- function(name, fit) {
    grid <- x[rep(1:25, each = length(grids[[name]])), ]
    grid[[name]] <- rep(grids[[name]], 25)
    min(monotone[[name]] * diff(matrix(predict(fit, grid, "link"), length(grids[[name]]))))
  }
  worst_rises <- function(..., control = ell_control(monotone = monotone, colsample_node = 0.9)) {
    fit <- ellboost(x, ..., rounds = 15, learning_rate = 0.5, control = control)
    vapply(names(grids), worst_rise, 0, fit)
  }
  expect_true(all(worst_rises(y, control = ell_control()) < 0))
  expect_gte(min(worst_rises(y, max_depth = 10, lambda = 0)), 0)
  expect_gte(min(worst_rises(y > 0, max_leaves = 40, max_depth = Inf, max_bin = 1000)), 0)
  expect_gte(min(worst_rises(cbind(y, -y), subsample = 0.5, colsample = 0.7, alpha = 1)), 0)
  expect_gte(min(worst_rises(y, family = "absolute", max_depth = 8)), 0)
  expect_gte(min(worst_rises(y, family = ell_quantile(c(0.1, 0.9)))), 0)
})

# The different sets of features on the paths from a root to a leaf.
features_on_paths <- function(fit) {
  forest <- fit$forest
  below <- function(start, node, path) {
    feature <- forest$feature[start + node + 1]
    if (feature < 0) {
      return(list(sort(path)))
    }
    path <- union(path, fit$schema$name[feature + 1])
    left <- forest$left[start + node + 1]
    c(below(start, left, path), below(start, left + 1, path))
  }
  unique(unlist(lapply(utils::head(forest$tree_start, -1), below, 0, NULL), recursive = FALSE))
}

test_that("no path has features that share no set, and other columns are used alone", {
  withr::local_seed(1)
  x <- matrix(rnorm(2000 * 6), 2000, dimnames = list(NULL, letters[1:6]))
  y <- rowSums(x) + x[, 1] * x[, 2] + x[, 2] * x[, 3] + x[, 1] * x[, 3] + x[, 4] * x[, 5]
  paths <- function(sets, ...) {
    control <- ell_control(interactions = sets)
    fit <- ellboost(x, y, rounds = 30, learning_rate = 0.5, max_depth = 4, control = control, ...)
    vapply(features_on_paths(fit), paste, "", collapse = "")
  }
  # The pairs allow no path with all three, and the last lies in a second word of bits.
  sets <- c(rep(list(c("a", "b")), 64), list(c("b", "c"), c("a", "c")))
  for (found in list(paths(sets), paths(sets, colsample = 0.6, max_leaves = 9))) {
    expect_setequal(setdiff(found, c("a", "b", "c")), c("ab", "bc", "ac", "d", "e", "f"))
  }
  expect_setequal(paths(list()), letters[1:6])
})

test_that("constraints that rule nothing out change nothing", {
  forest <- function(...) ellboost(mpg ~ ., mtcars, rounds = 5, control = ell_control(...))$forest
  expect_identical(forest(monotone = c(wt = 0), interactions = list(names(mtcars)[-1])), forest())
})

test_that("constraints that cannot hold are refused", {
  for (bad in list(c(a = 2), c(a = NA_real_), c(a = "1"), list(a = 1), c(a = TRUE))) {
    expect_refusal(ell_control(monotone = bad), "`monotone` must be")
  }
  for (bad in list(1, c(a = 1, -1), c(a = 1, a = -1))) {
    expect_refusal(ell_control(monotone = bad), "a different name for each")
  }
  for (bad in list(c("a", "b"), list(1:2), list(c("a", NA)), list(character()))) {
    expect_refusal(ell_control(interactions = bad), "`interactions` must be")
  }
  fit <- function(formula, ...) ellboost(formula, iris, rounds = 1, control = ell_control(...))
  expect_refusal(fit(Sepal.Width ~ ., monotone = c(age = 1)), "not a feature: `age`")
  expect_refusal(fit(Sepal.Width ~ ., interactions = list("age")), "not a feature: `age`")
  expect_refusal(fit(Sepal.Width ~ ., monotone = c(Species = 1)), "unordered factor or text")
  expect_refusal(fit(Species ~ ., monotone = c(Petal.Width = 1)), "multinomial")
  expect_refusal(
    fit(cbind(Sepal.Width, Sepal.Length) ~ ., monotone = c(Petal.Width = 1), vector_leaves = TRUE),
    "vector_leaves"
  )
})

test_that("constraints are printed", {
  control <- ell_control(
    monotone = c(wt = -1, hp = -1, qsec = 1), interactions = list(c("wt", "hp"), "am")
  )
  expect_output(print(control), "interactions: +\\(wt, hp\\), \\(am\\)")
  expect_output(
    print(ellboost(mpg ~ ., mtcars, rounds = 1, control = control)),
    "rising in qsec; falling in wt, hp; interactions: (wt, hp), (am)",
    fixed = TRUE
  )
})
