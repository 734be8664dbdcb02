#' Learn to rank the rows of each group
#'
#' A `family` for [ellboost()] that puts the rows of each `group` in the order of a numeric outcome,
#' their relevance. The prediction is a score, and only its order within a group has a meaning.
#'
#' The loss is a sum over pairs of rows in one group that differ in relevance: the log loss of the
#' more relevant row's lead in score. A pair counts in a round only if either row is then among the
#' group's first `top`, so a round's time grows with the rows times `top`. Rows with equal scores
#' are taken in their order in the data.
#'
#' A group's rows need not be next to each other. They must have one weight, which is the group's;
#' rows with a weight of zero are left out. Unless `max_step` is set in [ell_control()], a leaf's
#' step is capped at 2. The default metric is NDCG: see [ell_metrics]. Training sorts the rows, so
#' it takes at most 2^31 - 1 of them, and about 100 bytes for each.
#'
#' @param method `"lambdamart"` weighs each pair by the change in NDCG if its rows swapped places,
#'   and needs a relevance from 0 to 100. `"pairwise"` weighs the pairs equally.
#' @param top A whole number, or `Inf` for all pairs.
#' @return An object of class `ell_family`.
#' @references Burges, C. J. C. (2010). *From RankNet to LambdaRank to LambdaMART: An Overview*.
#'   Microsoft Research Technical Report MSR-TR-2010-82.
#' @examples
#' # Which days of each month have the most ozone?
#' days <- na.omit(airquality)
#' fit <- ellboost(
#'   I(Ozone %/% 30) ~ Solar.R + Wind + Temp, data = days,
#'   family = ell_rank(), group = Month, rounds = 10, min_child_weight = 0.1, threads = 2
#' )
#' head(days[order(days$Month, -predict(fit, days, threads = 2)), ])
#' @export
ell_rank <- function(method = "lambdamart", top = 32) {
  family_object("rank", method = method, top = top)
}

rank_family <- function(method = "lambdamart", top = 32) {
  method <- check_choice(method, "method", c("lambdamart", "pairwise"))
  top <- check_count_or_inf(top, "top", 1L, .Machine$integer.max)
  check <- function(binned, refuse) {
    require_one_number(binned, refuse)
    if (is.null(binned[["group"]])) refuse("needs a `group`, within which its rows are ranked.")
    if (method == "lambdamart") refuse_kinds(binned, refuse, "negative", "0 or more")
  }
  joint <- list(kind = method, top = as.integer(min(top, .Machine$integer.max)))
  family <- new_family(
    "rank", check,
    parameters = list(method = method, top = top), loss = "given", engine = list(joint = joint),
    metric = "ndcg", max_step = 2
  )
  c(family, list(uses_groups = TRUE))
}
