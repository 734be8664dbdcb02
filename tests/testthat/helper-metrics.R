# Metrics and joint losses by their definitions, in quadratic time or worse.

naive_auc <- function(y, score, w) {
  wins <- (outer(score, score, `>`) + outer(score, score, `>=`)) / 2
  sum(outer(w * y, w * (1 - y)) * wins) / sum(w * y) / sum(w * (1 - y))
}

naive_pr_auc <- function(y, score, w) {
  precision <- vapply(score, function(s) stats::weighted.mean(y[score >= s], w[score >= s]), 0)
  stats::weighted.mean(precision, w * y)
}

all_orders <- function(x) {
  if (length(x) == 1L) {
    return(matrix(x))
  }
  do.call(rbind, lapply(seq_along(x), function(i) cbind(x[i], all_orders(x[-i]))))
}

naive_dcg <- function(y, top) sum(utils::head((2^y - 1) / log2(seq_along(y) + 1), top))

naive_ndcg <- function(y, top) naive_dcg(y, top) / naive_dcg(sort(y, decreasing = TRUE), top)

naive_ap <- function(y, top) {
  sum(utils::head((y > 0) * cumsum(y > 0) / seq_along(y), top)) / min(sum(y > 0), top)
}

# The mean of `judge()` over every order of a group's rows in which the scores do not rise.
naive_over_groups <- function(judge, top, y, score, w, group) {
  groups <- Filter(function(rows) any(y[rows] > 0), split(which(w > 0), group[w > 0]))
  values <- vapply(groups, function(rows) {
    orders <- all_orders(rows)
    is_ranked <- apply(orders, 1L, function(order) !is.unsorted(-score[order]))
    mean(apply(orders[is_ranked, , drop = FALSE], 1L, function(order) judge(y[order], top)))
  }, 0)
  stats::weighted.mean(values, vapply(groups, function(rows) w[rows[1L]], 0))
}

# The engine's gradients and Hessians where the link is `link`.
joint_gradients <- function(family, y, link, weights, group = NULL, device = "cpu") {
  binned <- ell_data(matrix(0, length(link)), y, weights = weights, offset = link, group = group)
  engine <- family_for_engine(check_family(family))
  engine_joint_gradients(binned$pointer, engine, as.integer(binned[["group"]]), run_on(device))
}

# By central differences. The engine's are floats.
expect_derivatives_of <- function(loss, link, found) {
  step <- 1e-3
  moved <- function(by) vapply(seq_along(link), function(i) loss(replace(link, i, link[i] + by)), 0)
  above <- moved(step)
  below <- moved(-step)
  expect_equal(found$g, (above - below) / (2 * step), tolerance = 1e-6)
  expect_equal(found$h, (above - 2 * loss(link) + below) / step^2, tolerance = 1e-5)
}
