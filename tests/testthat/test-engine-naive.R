for (family in c("gaussian", "binomial", "multinomial", "several")) {
  test_that(paste(family, "trees equal the naive learner's"), {
    for (seed in 1:15) {
      withr::local_seed(seed)
      problem <- random_problem(family)
      settings <- random_settings()
      expect_naive_trees(problem, settings, random_control(), info = seed)
    }
  })
}

for (family in c("multinomial", "several")) {
  test_that(paste(family, "trees with vector leaves equal the naive learner's"), {
    for (seed in 1:15) {
      withr::local_seed(seed)
      problem <- random_problem(family)
      settings <- random_settings()
      control <- c(random_control(), vector_leaves = TRUE)
      # Levels of one class would tie in their order, without some smoothing.
      control$level_smoothing <- max(control$level_smoothing, 0.5)
      expect_naive_trees(problem, settings, control, info = seed)
    }
  })
}

test_that("the inverse links agree with R's over the whole range", {
  offset <- c(seq(-700, 700, length.out = 2001), seq(-3, 3, length.out = 2001))
  table <- data.frame(x = 0, y = c(TRUE, FALSE), shift = 0)
  fit <- ellboost(y ~ x + offset(shift), table, rounds = 1, min_child_weight = 0)
  chances <- predict(fit, data.frame(x = 0, shift = offset))
  expect_lt(max(abs(chances / plogis(offset) - 1)), 4 * .Machine$double.eps)
})

test_that("light rows keep their precision beside heavy ones", {
  withr::local_seed(1)
  table <- data.frame(x = rep(1:4, c(300, 300, 300, 100)), w = rep(c(1, 1e9), c(900, 100)))
  table$y <- c(0.1, 0.7, -2.3, 0.4)[table$x]
  fit <- fit_means(ellboost, y ~ x, table, weights = w)
  expect_equal(predict(fit, table), table$y, tolerance = 1e-4)
})

test_that("training that diverges is an error", {
  expect_refusal(ellboost(y ~ x, two_groups(), learning_rate = 1e3, rounds = 500), "diverged")
})

test_that("a noisy factor with many levels does not crowd out a weak signal", {
  withr::local_seed(1)
  table <- data.frame(x = runif(6000), id = sprintf("%d", sample(250, 6000, replace = TRUE)))
  truth <- 0.4 * sin(9 * table$x)
  table$y <- truth + rnorm(6000)
  error <- function(...) {
    fit <- ellboost(y ~ ., table, rounds = 30, max_depth = 3, control = ell_control(...))
    sqrt(mean((predict(fit, table) - truth)^2))
  }
  expect_lt(error(), 0.1)
  expect_gt(error(level_penalty = 0), 0.15)
})
