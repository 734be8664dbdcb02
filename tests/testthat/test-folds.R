folds_for <- function(y, count = 5L, stratify = NULL, group = NULL, seed = 1L) {
  binned <- ell_data(matrix(as.double(seq_len(NROW(y)))), y, group = group)
  draw_folds(binned, find_family(default_family(binned$outcome)), count, seed, stratify)
}

# The most by which two folds differ in their counts of a stratum.
imbalance <- function(strata, fold) max(apply(table(strata, fold), 1, function(n) diff(range(n))))

test_that("folds are equal in size, and in classes, events and quantiles", {
  withr::local_seed(1)
  class <- sample(c("a", "b", "c"), 503, TRUE, c(0.8, 0.18, 0.02))
  expect_lte(imbalance(class, folds_for(class)), 1)
  expect_lte(imbalance(rep(1, 503), folds_for(class)), 1)
  expect_gt(imbalance(class, folds_for(class, stratify = FALSE)), 1)
  labels <- cbind(a = class == "b", b = runif(503) < 0.1)
  expect_lte(imbalance(paste(labels[, 1], labels[, 2]), folds_for(labels)), 1)

  y <- rexp(500)
  tenth <- ceiling(rank(y) / 50)
  expect_gt(imbalance(tenth, folds_for(y)), 1)
  expect_equal(imbalance(tenth, folds_for(y, stratify = TRUE)), 0)
  for (rare in list(y > 4, y < 4)) {
    expect_lte(imbalance(rare, folds_for(rare + 0, stratify = TRUE)), 1)
  }
  skip_if_not_installed("survival")
  expect_lte(imbalance(y > 2, folds_for(survival::Surv(runif(500), y > 2))), 1)
  expect_error(
    ell_cv(matrix(y), survival::Surv(y, y > 2), folds = y > 1), "Fold TRUE leaves no event",
    class = "ellboost_error_input"
  )
})

test_that("groups stay whole, and are spread by size and by their rarest class", {
  withr::local_seed(2)
  group <- sample(rep(1:60, 1:60))
  y <- group %% 6 == 0 & runif(length(group)) < 0.8
  for (stratify in c(TRUE, FALSE)) {
    fold <- folds_for(y, stratify = stratify, group = group)
    expect_identical(fold, fold[match(group, group)])
    expect_lt(imbalance(rep(1, length(y)), fold), 0.3 * length(y) / 5)
    expect_false(identical(fold, folds_for(y, stratify = stratify, group = group, seed = 2L)))
  }
  fold <- folds_for(y, group = group)
  expect_equal(tabulate(fold[y][!duplicated(group[y])]), rep(2, 5))
})

test_that("a share keeps the classes in proportion", {
  binned <- ell_data(Species ~ ., iris)
  for (seed in 1:3) {
    held <- hold_out_rows(binned, find_family("multinomial"), 0.2, seed)
    expect_equal(tabulate(iris$Species[held]), c(10, 10, 10))
  }
})
