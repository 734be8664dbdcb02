# Ranking within groups.

# The pairs that count at `link`, the more relevant row first, and the weight of each.
naive_pairs <- function(method, top, y, link, weights, group) {
  do.call(rbind, lapply(split(which(weights > 0), group[weights > 0]), function(rows) {
    rows <- rows[order(-link[rows])]
    at <- which(outer(y[rows], y[rows], `>`), arr.ind = TRUE)
    at <- at[pmin(at[, 1], at[, 2]) <= top, , drop = FALSE]
    change <- vapply(seq_len(nrow(at)), function(pair) {
      swapped <- replace(rows, at[pair, ], rows[rev(at[pair, ])])
      abs(naive_dcg(y[swapped], Inf) - naive_dcg(y[rows], Inf))
    }, 0)
    size <- if (method == "pairwise") change * 0 + 1 else change / naive_dcg(-sort(-y[rows]), top)
    data.frame(better = rows[at[, 1]], worse = rows[at[, 2]], weight = weights[rows[1]] * size)
  }))
}

test_that("gradients and Hessians are those of the pairs' loss", {
  set.seed(1)
  group <- sample(rep(1:5, c(1, 2, 7, 25, 5)))
  y <- sample(c(0, 0, 1, 2.5, 3), 40, TRUE) * (group != 5)
  weights <- c(1, 2, 3, 9, 1)[group] * (seq_along(y) > 2)
  for (method in c("pairwise", "lambdamart")) {
    for (top in c(3, Inf)) {
      link <- round(rnorm(40), 1)
      pairs <- naive_pairs(method, top, y, link, weights, group)
      loss <- function(link) sum(pairs$weight * log1p(exp(link[pairs$worse] - link[pairs$better])))
      found <- joint_gradients(ell_rank(method, top), y, link, weights, group)
      expect_derivatives_of(loss, link, found)
      p <- plogis(link[pairs$worse] - link[pairs$better])
      sign <- outer(pairs$worse, 1:40, `==`) - outer(pairs$better, 1:40, `==`)
      expect_equal(found$g, colSums(sign * pairs$weight * p), tolerance = 1e-6)
      expect_equal(found$h, colSums(sign^2 * pairs$weight * p * (1 - p)), tolerance = 1e-6)
    }
  }
})

test_that("ranking learns the order within groups, whatever their levels", {
  set.seed(2)
  table <- data.frame(a = runif(2000), b = runif(2000), query = sample(100, 2000, TRUE))
  table$y <- floor(4 * table$a * table$b) + table$query %% 3
  for (method in c("pairwise", "lambdamart")) {
    train <- function(rounds, ...) {
      ellboost(y ~ a + b, table, family = ell_rank(method), group = query, rounds = rounds, ...)
    }
    fit <- train(30, valid = 0.3)
    expect_identical(unique(fit$log$metric), "ndcg")
    expect_gt(fit$log$value[30], 0.99)
    expect_identical(update(train(2), table, rounds = 2)$forest, train(4)$forest)
  }
})

test_that("what cannot be ranked is refused", {
  x <- matrix(1:4)
  refused <- function(y, text, group = c(1, 1, 2, 2), ...) {
    expect_refusal(ellboost(x, y, family = ell_rank(), group = group, rounds = 1, ...), text)
  }
  refused(1:4, "needs a `group`", group = NULL)
  refused(1:4, "`group`", valid = list(x = x, y = 1:4))
  refused(c(1, -1, 0, 1), "in row 2")
  refused(c(1, 101, 0, 1), "from 0 to 100")
  refused(letters[1:4], "must be numeric")
  refused(c(1, 1, 0, 0), "nothing to rank")
  refused(1:4, "equal `weights`", weights = 1:4)
  refused(1:4, "no outcome above zero", valid = list(x = x, y = double(4), group = 1:4))
  expect_refusal(ell_rank("listwise"), "`method`")
  expect_refusal(ell_rank(top = 0), "`top`")
})
