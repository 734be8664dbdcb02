test_that("a cap bounds the leaves before the learning rate, and leaves the splits alone", {
  table <- data.frame(x = rep(1:3, each = 4), y = rep(c(-10, 1, 9), each = 4))
  fit <- function(cap) {
    ellboost(
      y ~ x, table,
      rounds = 1, learning_rate = 0.5, lambda = 0, control = ell_control(max_step = cap)
    )
  }
  expect_identical(predict(fit(2), data.frame(x = 1:3)), c(-1, 0.5, 1))
  expect_identical(predict(fit(Inf), data.frame(x = 1:3)), c(-5, 0.5, 4.5))
  expect_identical(fit(2)$forest$gain, fit(NULL)$forest$gain)
  expect_output(print(fit(2)), "constraints: +steps up to 2")
})

test_that("capped trees equal the naive learner's", {
  for (seed in 1:8) {
    withr::local_seed(seed)
    problem <- random_problem(c("gaussian", "binomial", "multinomial", "several")[seed %% 4 + 1])
    control <- list(max_step = runif(1, 0.2, 0.8), vector_leaves = seed %in% 2:3)
    expect_naive_trees(problem, random_settings(), control, info = seed)
  }
})

test_that("a cap must be a positive number", {
  for (cap in list(0, -1, NA_real_, "1", c(1, 2), double())) {
    expect_refusal(ell_control(max_step = cap), "`max_step` must be")
  }
})
