# The constant at which the gradients of a loss written in R cancel, to ten digits.
# `sums_at(constant)` gives the sums of the gradients, of their sizes and of the Hessians. Each call
# costs more than a tree.

balance_tolerance <- 1e-10

# NULL if none is found. As in `glm()`, the search starts at the link of the mean: the `centre`. The
# identity is also the link of those who state none, so with that it starts at zero. A loss that
# ignores far outliers has no gradient far from the outcomes, and there it is led toward the centre.
balancing_constant <- function(sums_at, link, mean_outcome, mean_offset) {
  delayedAssign("centre", link_of_mean(link, mean_outcome) - mean_offset)
  start <- if (link == "identity") 0 else centre
  slope <- function(constant) {
    sums <- sums_at(constant)
    if (sums[2L] == 0) {
      return(constant - centre)
    }
    if (isTRUE(abs(sums[1L]) <= balance_tolerance * sums[2L])) 0 else sums[1L]
  }
  attempt <- function(search) unless_refused(suppressWarnings(search))
  attempt(newton_root(sums_at, start)) %||% attempt(root_of(slope, start))
}

link_of_mean <- function(link, mean) {
  value <- suppressWarnings(switch(link, log = log(mean), logit = stats::qlogis(mean), mean))
  if (is.finite(value)) value else 0
}

root_of <- function(rising, start) {
  tryCatch(
    stats::uniroot(rising, start + c(-1, 1), extendInt = "upX", tol = 1e-300)$root,
    error = function(e) if (!identical(conditionCall(e)[[1L]], quote(stats::uniroot))) stop(e)
  )
}

# A Hessian may be only a rough one, and the function may fail far away. So steps are short unless
# the loss has proved quadratic, and the search gives up unless each halves the imbalance.
newton_root <- function(sums_at, constant) {
  imbalance <- change <- expected <- NA
  for (calls in 1:8) {
    sums <- sums_at(constant)
    is_quadratic <- isTRUE(abs(sums[1L] - expected) <= 1e-6 * abs(change))
    before <- imbalance
    imbalance <- if (all(is_quadratic, sums[2L] == 0)) 0 else abs(sums[1L]) / sums[2L]
    if (isTRUE(imbalance <= balance_tolerance)) {
      return(constant)
    }
    step <- -sums[1L] / sums[3L]
    has_stalled <- !is_quadratic & isTRUE(imbalance > before / 2)
    if (any(has_stalled, !is.finite(step * imbalance))) break
    # This step will gain at least as much as the last one did.
    if (isTRUE(imbalance^2 / before <= balance_tolerance)) {
      return(constant + step)
    }
    if (!is_quadratic) step <- max(min(step, 4), -4)
    constant <- constant + step
    change <- step * sums[3L]
    expected <- sums[1L] + change
  }
  NULL
}
