# Every column helps, so a tree splits on whichever it is given.
additive_table <- function(rows = 2000, columns = 8) {
  withr::local_seed(1)
  x <- as.data.frame(matrix(runif(rows * columns), rows))
  list(x = x, y = rowSums(x) + rnorm(rows, sd = 0.1))
}

sampled_fit <- function(problem, ..., control = list(), seed = 1) {
  withr::local_seed(seed)
  do.call(ellboost, c(problem, list(..., control = do.call(ell_control, control))))
}

# The trees of a fit that learns next to nothing differ only by their draws.
redrawn_trees <- function(problem, ...) ell_trees(sampled_fit(problem, learning_rate = 1e-9, ...))

count_features <- function(trees, ...) {
  splits <- trees[!is.na(trees$feature), ]
  groups <- split(splits$feature, as.data.frame(splits)[c(...)], drop = TRUE)
  unname(lengths(lapply(groups, unique)))
}

# A tree with a leaf for each row that it sees fits those rows, and no others.
drawn_rows <- function(y, ...) {
  x <- data.frame(row = seq_along(y))
  fit <- fit_means(sampled_fit, list(x = x, y = y), max_depth = 100, ...)
  abs(predict(fit, x) - y) < 1e-3
}

test_that("a sampled tree is the naive learner's on the rows that were drawn", {
  problem <- additive_table(200, 3)
  drawn <- drawn_rows(1:200, subsample = 0.4)
  for (y in list(problem$y, cbind(problem$y, problem$x$V1^2), cut(problem$y, 3))) {
    withr::local_seed(1)
    settings <- list(rounds = 1, max_depth = 3, subsample = 0.4)
    expect_naive_trees(list(x = problem$x, y = y), settings, drawn = drawn)
  }
})

test_that("each round draws its share of the rows afresh", {
  trees <- redrawn_trees(additive_table(), rounds = 200, max_depth = 1, subsample = 0.3)
  rows <- trees$cover[trees$node == 1]
  expect_equal(mean(rows), 600, tolerance = 0.01)
  expect_equal(sd(rows), sqrt(2000 * 0.3 * 0.7), tolerance = 0.2)
})

test_that("sampling by gradient draws its share, and favours the rows that are fitted worst", {
  y <- c(-1, 1) * c(1:180 / 100, 1:20 + 50)
  drawn <- vapply(1:40, function(seed) {
    drawn_rows(y, subsample = 0.25, control = list(sampling = "gradient"), seed = seed)
  }, logical(200))
  expect_equal(mean(drawn), 0.25, tolerance = 0.05)
  expect_true(all(drawn[181:200, ]))
  expect_gt(mean(drawn[101:180, ]), 2 * mean(drawn[1:50, ]))
})

test_that("sampling by gradient has no bias, and less noise than uniform sampling", {
  withr::local_seed(1)
  x <- data.frame(side = rep(0:1, each = 2000))
  problem <- list(x = x, y = rlnorm(4000, x$side, 1.5))
  right_leaves <- function(...) {
    trees <- redrawn_trees(problem, rounds = 400, max_depth = 1, lambda = 0, subsample = 0.2, ...)
    trees[trees$node == 3, ]
  }
  leaves <- right_leaves(control = list(sampling = "gradient"))
  residuals <- problem$y[x$side == 1] - mean(problem$y)
  expect_equal(mean(leaves$cover), 2000, tolerance = 0.015)
  expect_equal(1e9 * mean(leaves$value * leaves$cover), sum(residuals), tolerance = 0.015)
  expect_lt(sd(leaves$value), 0.6 * sd(right_leaves()$value))
})

test_that("trees, levels and nodes draw their shares of the columns", {
  trees <- function(...) redrawn_trees(additive_table(), rounds = 30, max_depth = 5, ...)
  by_tree <- trees(colsample = 0.4)
  expect_identical(count_features(by_tree, "tree"), rep(3L, 30))
  expect_setequal(by_tree$feature, c(NA, paste0("V", 1:8)))
  expect_identical(count_features(trees(colsample = 1e-9), "tree"), rep(1L, 30))

  by_level <- trees(control = list(colsample_level = 0.25))
  expect_identical(max(count_features(by_level, "tree", "depth")), 2L)
  expect_gt(max(count_features(by_level, "tree")), 4)

  by_node <- trees(control = list(colsample_node = 0.125))
  expect_gt(max(count_features(by_node, "tree", "depth")), 6)
  shares <- prop.table(table(by_node$feature))
  expect_lt(max(abs(shares - 1 / 8)), 0.04)

  nested <- trees(colsample = 0.5, control = list(colsample_level = 0.5, colsample_node = 0.5))
  expect_identical(max(count_features(nested, "tree")), 4L)
  expect_identical(max(count_features(nested, "tree", "depth")), 2L)
})

test_that("columns are drawn in proportion to their weights", {
  problem <- additive_table(300, 4)
  draws <- list(
    list(colsample = 0.25), list(control = list(colsample_level = 0.25)),
    list(control = list(colsample_node = 0.25))
  )
  for (draw in draws) {
    draw$control$column_weights <- c(V3 = 6, V1 = 2)
    trees <- do.call(redrawn_trees, c(list(problem, rounds = 1000, max_depth = 1), draw))
    expect_lt(max(abs(prop.table(table(trees$feature)) - c(0.2, 0.1, 0.6, 0.1))), 0.04)
  }
})

test_that("a column of weight zero is as good as absent", {
  problem <- additive_table(300, 20)
  weights <- rep(c(0, 1e300, 0, 0, 1e299), 4)
  fit <- sampled_fit(problem, rounds = 3, control = list(column_weights = weights))
  without <- ellboost(problem$x[weights > 0], problem$y, rounds = 3)
  expect_identical(ell_trees(fit), ell_trees(without))
})

test_that("`set.seed()` fixes the draws, and each setting changes them", {
  problem <- additive_table(500)
  variants <- list(
    list(), list(subsample = 0.5), list(subsample = 0.5, control = list(sampling = "gradient")),
    list(colsample = 0.5), list(control = list(colsample_level = 0.5)),
    list(control = list(colsample_node = 0.5)),
    list(colsample = 0.5, control = list(column_weights = c(V1 = 100, V2 = 0.01)))
  )
  forests <- function(seed) {
    lapply(variants, function(variant) {
      do.call(sampled_fit, c(list(problem, rounds = 5, seed = seed), variant))$forest
    })
  }
  first <- forests(1)
  expect_identical(anyDuplicated(first), 0L)
  expect_identical(forests(1), first)
  expect_identical(mapply(identical, forests(2), first), c(TRUE, rep(FALSE, 6)))
})

test_that("a sample that is too light gives the intercept, and a warning", {
  for (sampling in c("uniform", "gradient")) {
    expect_warning(
      fit <- sampled_fit(
        as_parts(two_groups()),
        rounds = 3, lambda = 0, subsample = 1e-12, control = list(sampling = sampling)
      ),
      "raise `subsample`"
    )
    expect_identical(predict(fit, data.frame(x = 1:2)), c(5, 5))
  }
  # Some of these rounds draw no rows, but others split.
  expect_silent(sampled_fit(as_parts(two_groups()), rounds = 30, subsample = 0.02))
})

test_that("sampling settings that are bad or have no effect are refused", {
  bad <- list(
    sampling = list("goss", NA), colsample_level = list(0, 1.5), colsample_node = list(-1, NULL),
    column_weights = list(-1, c(1, NA), "1", double(), c(a = 1, 2), c(a = 1, a = 2)),
    vector_leaves = list(1, NA)
  )
  for (name in names(bad)) {
    for (value in bad[[name]]) {
      arguments <- stats::setNames(list(value), name)
      expect_refusal(do.call(ell_control, arguments), paste0("`", name, "` must be"))
    }
  }
  fit <- function(...) sampled_fit(additive_table(20, 2), rounds = 100, control = list(...))
  expect_refusal(fit(sampling = "gradient"), "no effect unless `subsample`")
  expect_refusal(fit(column_weights = 1:2), "`column_weights` has no effect")
  expect_refusal(fit(column_weights = 0:2), "has 3 values and no names, but the data has 2")
  expect_refusal(fit(column_weights = c(V9 = 0)), "not a feature: `V9`")
  expect_refusal(fit(column_weights = c(0, 0)), "leaves no feature")
})
