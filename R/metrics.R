# The metrics that judge a validation set.

# Gives a list of metrics. Each has a `name`, whether to `maximize` it, and either what the `engine`
# needs to compute it or, if it is written in R, its `measure`.
check_metrics <- function(metric, family) {
  if (inherits(metric, "ell_metric")) metric <- list(metric)
  metrics <- lapply(metric %||% "rmse", function(one) {
    if (inherits(one, "ell_metric")) {
      return(unclass(one))
    }
    name <- check_choice(one, "metric", "rmse")
    list(name = name, maximize = FALSE, engine = list(kind = name))
  })
  unname(metrics)
}
