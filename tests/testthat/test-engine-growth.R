count_leaves <- function(fit) {
  trees <- ell_trees(fit)
  as.vector(tapply(is.na(trees$feature), trees$tree, sum))
}

for (family in c("gaussian", "binomial", "multinomial", "several")) {
  test_that(paste(family, "best-first trees equal those grown one leaf at a time"), {
    for (seed in 1:8) {
      withr::local_seed(seed)
      problem <- random_problem(family)
      settings <- random_settings()
      settings$max_depth <- sample(c(3, 4, Inf, Inf), 1)
      settings$max_leaves <- sample(2:min(12, 2^settings$max_depth), 1)
      is_vector <- family %in% c("multinomial", "several") && seed %% 2 == 0
      # Small nodes have levels of one class, which without smoothing would tie in their order.
      control <- list(level_penalty = sample(0:2, 1), vector_leaves = is_vector)
      expect_naive_trees(problem, settings, control, info = seed)
    }
  })
}

test_that("a weak split holds back the strong ones below it", {
  withr::local_seed(1)
  x <- expand.grid(a = 0:1, b = 0:1, c = 0:1, d = 1:8, copy = 1:2)[1:4]
  # Where `a` is 1, `b` and `c` matter only together. Where it is 0, `d` gains a little each time.
  y <- ifelse(x$a == 1, 50 + 10 * xor(x$b, x$c) + 0.7 * x$b, x$d^1.1) + rnorm(128, sd = 0.01)
  splits_on_c <- vapply(2:14, function(leaves) {
    settings <- list(rounds = 1, max_leaves = leaves, max_depth = Inf, lambda = 0)
    "c" %in% ell_trees(expect_naive_trees(list(x = x, y = y), settings, info = leaves))$feature
  }, NA)
  expect_identical(splits_on_c[c(1:4, 13)], c(FALSE, FALSE, FALSE, FALSE, TRUE))
})

test_that("of equal gains, the older leaf is split first", {
  x <- expand.grid(a = 0:1, b = 0:1, copy = 1:5)[1:2]
  fit <- fit_means(ellboost, x, 64 * x$a + 2 * x$b, max_leaves = 3)
  expect_close(predict(fit, x[1:4, ]), c(0, 65, 2, 65))
})

test_that("a chain is as deep as it has splits", {
  withr::local_seed(1)
  problem <- list(x = as.data.frame(diag(30)), y = rexp(30))
  for (depth in c(Inf, 17)) {
    settings <- list(rounds = 1, max_leaves = 25, max_depth = depth, lambda = 0)
    fit <- expect_naive_trees(problem, settings)
    expect_equal(max(ell_trees(fit)$depth), min(depth, 24))
  }
})

test_that("a tree that needs more depth than there is gives an error", {
  x <- diag(1030)
  chain <- function(...) fit_means(ellboost, x, as.double(1:1030), device = "cpu", ...)
  expect_refusal(chain(max_leaves = 1026, max_depth = Inf), "reached a depth of 1024")
  expect_identical(count_leaves(chain(max_leaves = 1025, max_depth = Inf)), 1025L)
  expect_identical(count_leaves(chain(max_leaves = 1026, max_depth = 1024)), 1025L)
})

test_that("a limit that is not reached leaves the depth-wise tree", {
  table <- mixed_table(500)
  forest <- function(...) ellboost(y ~ ., table, rounds = 3, ...)$forest
  expect_identical(forest(max_leaves = 16, max_depth = 4), forest(max_depth = 4))
  expect_identical(forest(max_leaves = 255), forest())
  expect_identical(
    forest(max_leaves = .Machine$integer.max, max_depth = Inf), forest(max_depth = 100)
  )
})

test_that("a large tree has its leaves, and holds the smaller trees", {
  data <- varied_table(5000)
  grow <- function(leaves) {
    ellboost(data$x, data$score, rounds = 1, max_leaves = leaves, max_depth = Inf)
  }
  gains <- function(fit) fit$forest$gain[fit$forest$feature >= 0]
  fits <- lapply(c(31, 255, 256), grow)
  expect_identical(vapply(fits, count_leaves, 0L), c(31L, 255L, 256L))
  expect_true(all(gains(fits[[1]]) %in% gains(fits[[2]])))
  expect_true(all(gains(fits[[2]]) %in% gains(fits[[3]])))
})

test_that("a tree needs one limit or the other", {
  table <- two_groups()
  expect_refusal(ellboost(y ~ x, table, max_depth = Inf), "finite unless `max_leaves` is")
})
