#' ellboost: gradient boosted trees on GPUs and CPUs
#'
#' Train with [ellboost()], then use [predict()][predict.ellboost]. [ell_batches()] streams data
#' that is larger than memory, as do [ell_csv()], [ell_arrow()] and [ell_dbi()], and [ell_data()]
#' bins a table once for many fits. [ell_mpi()] shares the rows among several GPUs or machines.
#' [ell_importance()] and [plot()][plot.ellboost] show what a model has learnt. It can also be used
#' from [tidymodels][ell_parsnip] and [mlr3][ell_mlr3].
#' `vignette("ellboost")` works through an analysis, and `vignette("explaining")` explains a model.
#'
#' @section Options:
#' * `ellboost.threads`: the number of threads when neither the `threads` argument nor the
#'   environment variable `ELLBOOST_THREADS` gives one. The default is every usable core.
#' * `ellboost.instruction_set`: one of `ell_info()$instruction_sets`, in place of the best.
#' * `ellboost.progress`: whether long work shows a progress bar. The default is `interactive()`.
#' * `ellboost.mpi_patience`: the seconds for which a rank that has failed waits for the others to
#'   notice, before it aborts the job. The default is 20.
#'
#' None of them changes a model or a prediction.
#'
#' @section Conditions:
#' Errors have the class `ellboost_error`, and one of `ellboost_error_input`, `_memory`, `_device`,
#' `_storage`, `_model` and `_internal`. Warnings have the class `ellboost_warning`.
#'
#' @aliases ellboost-package NULL
#' @useDynLib ellboost, .registration = TRUE
#' @importFrom Rcpp evalCpp
#' @importFrom stats predict
#' @keywords internal
"_PACKAGE"

`%||%` <- function(x, fallback) if (is.null(x)) fallback else x
