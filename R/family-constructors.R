#' Families: the losses that a model can minimise
#'
#' The `family` of [ellboost()] is a name, one of R's families, or the result of one of these
#' functions. A name alone takes the function's defaults.
#'
#' | `family` | outcome | response | loss of a row |
#' |---|---|---|---|
#' | `"gaussian"` | numbers, in one or more columns | the mean | squared error |
#' | `"binomial"` | two classes, or numbers from 0 to 1 | a probability | log loss |
#' | `"multinomial"` | a factor or text | a probability for each class | log loss |
#' | `"multilabel"` | several columns, logical or from 0 to 1 | a probability for each | log loss |
#' | `"poisson"`, `ell_tweedie()` | numbers, 0 or more | the mean, by the log link | deviance |
#' | `"gamma"` | numbers above 0 | the mean, by the log link | deviance |
#' | `"absolute"` | numbers | the median | absolute error |
#' | `ell_quantile()` | numbers | a quantile for each `tau` | pinball loss |
#' | `ell_huber()` | numbers | a robust centre | Huber's loss |
#' | `ell_expectile()` | numbers | an expectile for each `tau` | lopsided squared error |
#' | `ell_aft()` | [survival::Surv()] times above 0 | a time | negative log-likelihood |
#' | [`"cox"`][ell_cox] | right-censored times | a relative hazard | partial likelihood |
#' | [ell_rank()] | numbers, with a `group` | a score | log loss of its pairs |
#'
#' With several outputs, a row's loss is their mean. The intercept is the best constant beside the
#' offset. An outcome outside the family's range is an error that names the first such row.
#'
#' R's [gaussian()], [binomial()], [poisson()], `Gamma(link = "log")` and their quasi forms mean the
#' same as the names. Other links are refused.
#'
#' @section Bounded steps:
#' Where a class is rare or counts differ hugely, Newton's step can overshoot by any amount. Unless
#' `max_step` is set in [ell_control()], a leaf's step on the link is capped at 10 for the log
#' losses; at 2 for Poisson, Tweedie and gamma; and at 3 or 2 times `scale` for logistic or extreme
#' errors in `ell_aft()`. The other families have no cap.
#'
#' @section Proportions:
#' For successes out of several trials, set `family = "binomial"`, and give their share as the
#' outcome and the trials as `weights`. Except in [ell_data()], which does not know the family,
#' `cbind(successes, failures)` means the same.
#'
#' @section Robust losses:
#' Huber's loss is half the squared error up to `delta`, and straight beyond it. A row beyond it
#' counts as `delta / abs(error)` of a row toward `min_child_weight` and against `lambda`.
#'
#' For absolute error and quantiles, a tree is grown on the signs of the errors. Each leaf is then
#' set to the weighted quantile of the residuals of all its rows, sampled or not, as by [quantile()]
#' with `type = 2`. So `lambda` and `alpha` affect only the splits. Leaves that would break a
#' `monotone` constraint are then drawn together until it holds.
#'
#' Several levels give a matrix with columns named like `q0.1` or `e0.1`. Each row of the response
#' is sorted, so levels never cross. The link is left as the trees give it.
#'
#' @section Survival times:
#' In an accelerated failure time model, the logarithm of the time is the link plus `scale` times a
#' random error. Times can be right-, left- or interval-censored. The response is `exp(link)`, as
#' for [survival::survreg()], and `predict(type = "survival")` gives the chance of outliving given
#' times.
#'
#' With a source, the status in a formula's `Surv()` must be logical, or 0 and 1: write
#' `Surv(time, status == 2)` for the coding 1 and 2, which one batch alone may not reveal.
#'
#' @param power The variance is proportional to the mean to this power, above 1 and below 2.
#' @param delta The size of error at which the loss turns straight. `NULL` means 1.345 times the
#'   [mad()] of the outcome less the offset, with weights.
#' @param tau Up to 100 levels, above 0 and below 1, in rising order.
#' @param distribution Of the error: `"normal"`, `"logistic"` or `"extreme"`, for log-normal,
#'   log-logistic or Weibull times.
#' @param scale The scale of the error, from 0.001 to 1000. It is not estimated.
#' @return An object of class `ell_family`. A model keeps its name as `family`, and its parameters
#'   as `family_parameters`.
#' @examples
#' fit <- ellboost(breaks ~ ., data = warpbreaks, family = poisson(), rounds = 20, threads = 2)
#' predict(fit, warpbreaks[c(1, 54), ], threads = 2)
#'
#' band <- ell_quantile(c(0.1, 0.9))
#' fit <- ellboost(dist ~ speed, data = cars, family = band, rounds = 20, threads = 2)
#' predict(fit, data.frame(speed = c(10, 20)), threads = 2)
#'
#' for (family in list(ell_tweedie(1.5), ell_huber(10), ell_expectile(0.9))) {
#'   fit <- ellboost(dist ~ speed, data = cars, family = family, rounds = 20, threads = 2)
#'   print(predict(fit, data.frame(speed = c(10, 20)), threads = 2))
#' }
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' fit <- ellboost(
#'   survival::Surv(time, status) ~ age + sex + ph.ecog, data = survival::lung,
#'   family = ell_aft("extreme", scale = 0.75), rounds = 20, max_depth = 2, threads = 2
#' )
#' predict(fit, head(survival::lung), type = "survival", times = c(180, 365), threads = 2)
#' @name ell_families
NULL

#' @rdname ell_families
#' @export
ell_tweedie <- function(power = 1.5) family_object("tweedie", power = power)

#' @rdname ell_families
#' @export
ell_huber <- function(delta = NULL) family_object("huber", delta = delta)

#' @rdname ell_families
#' @export
ell_quantile <- function(tau = 0.5) family_object("quantile", tau = tau)

#' @rdname ell_families
#' @export
ell_expectile <- function(tau = 0.5) family_object("expectile", tau = tau)

#' @rdname ell_families
#' @export
ell_aft <- function(distribution = "normal", scale = 1) {
  family_object("aft", distribution = distribution, scale = scale)
}
