# Families and XGBoost's objectives.

# The `objective` of the file, with the parameters that XGBoost's versions insist on.
xgboost_objective <- function(model) {
  given <- model[["family_parameters"]]
  objective <- function(name, ...) {
    as_text <- function(x) if (is.character(x)) x else as_parameter(x)
    c(list(name = name), lapply(list(...), lapply, as_text))
  }
  plain <- function(name) objective(name, reg_loss_param = list(scale_pos_weight = 1))
  switch(model$family,
    multinomial = objective(
      "multi:softprob", softmax_multiclass_param = list(num_class = length(model$classes))
    ),
    gamma = plain("reg:gamma"),
    tweedie = objective(
      "reg:tweedie", tweedie_regression_param = list(tweedie_variance_power = given$power)
    ),
    absolute = objective("reg:absoluteerror"),
    huber = objective(
      "reg:pseudohubererror", pseudo_huber_param = list(huber_slope = min(given$delta, 1e38))
    ),
    quantile = objective("reg:quantileerror", quantile_loss_param = list(
      quantile_alpha = paste0("[", paste(as_parameter(given$tau), collapse = ","), "]")
    )),
    cox = objective("survival:cox"),
    aft = objective("survival:aft", aft_loss_param = list(
      aft_loss_distribution = given$distribution, aft_loss_distribution_scale = given$scale
    )),
    rank = objective(
      if (given$method == "pairwise") "rank:pairwise" else "rank:ndcg",
      lambdarank_param = list(
        lambdarank_pair_method = "topk", lambdarank_num_pair_per_sample = min(given$top, 1e8)
      )
    ),
    switch(family_of(model)$link,
      logit = plain("binary:logistic"),
      log = objective("count:poisson", poisson_regression_param = list(max_delta_step = 0.7)),
      plain("reg:squarederror")
    )
  )
}

# The family that predicts as an `objective` with so many `outputs` does.
family_of_objective <- function(objective, outputs) {
  name <- json_string(objective, "name")
  parameter <- function(group, name, ...) json_parameter(json_at(objective, group), name, ...)
  aft <- json_at(objective, "aft_loss_param")
  refuse <- function(...) {
    ell_abort("model", paste0("XGBoost's objective ", quoted(name), " cannot be imported", ...))
  }
  wanted <- switch(name,
    "reg:squarederror" = , "reg:linear" = list("gaussian"),
    "binary:logistic" = , "reg:logistic" = list(if (outputs > 1L) "multilabel" else "binomial"),
    "multi:softprob" = , "multi:softmax" = list("multinomial"),
    "count:poisson" = list("poisson"),
    "reg:gamma" = list("gamma"),
    "reg:tweedie" = list(
      "tweedie", power = parameter("tweedie_regression_param", "tweedie_variance_power", 1.5)
    ),
    "reg:absoluteerror" = list("absolute"),
    "reg:pseudohubererror" = list(
      "huber", delta = parameter("pseudo_huber_param", "huber_slope", 1)
    ),
    "reg:quantileerror" = list(
      "quantile", tau = parameter("quantile_loss_param", "quantile_alpha")
    ),
    "reg:expectileerror" = {
      if (outputs > 1L) refuse(" with several levels: ellboost lacks the link that orders them.")
      list("expectile", tau = parameter("expectile_loss_param", "expectile_alpha"))
    },
    "survival:cox" = list("cox"),
    "survival:aft" = list(
      "aft", distribution = json_string(aft, "aft_loss_distribution"),
      scale = json_parameter(aft, "aft_loss_distribution_scale")
    ),
    "rank:ndcg" = , "rank:map" = list("rank", method = "lambdamart"),
    "rank:pairwise" = list("rank", method = "pairwise"),
    "reg:squaredlogerror" = , "reg:normal" = ,
    "binary:logitraw" = list("custom", link = "identity"),
    refuse(": ellboost has no family that predicts as it does.")
  )
  nearest_family(wanted[[1L]], wanted[-1L], outputs)
}

# XGBoost allows parameters and numbers of outputs that our families do not. Only the link matters.
nearest_family <- function(name, parameters, outputs) {
  family <- tryCatch(find_family(name, parameters), ellboost_error_input = function(e) NULL)
  names <- if (outputs > 1L) seq_len(outputs)
  if (!is.null(family) && count_outputs(family, names, names) == outputs) {
    return(family)
  }
  link <- if (name == "custom") "identity" else find_family(name)$link
  custom_family(if (link == "sorted") "identity" else link, outputs)
}

# `base_score` is on the scale of the response, except for the softmax.
intercept_of_score <- function(score, link, outputs) {
  if (!length(score) %in% c(1L, outputs)) abort_json("`base_score` does not fit the outputs")
  score <- engine_floats(score)
  intercept <- suppressWarnings(switch(link, log = log(score), logit = stats::qlogis(score), score))
  if (!all(is.finite(intercept))) abort_json("`base_score` is out of range")
  rep_len(intercept, outputs)
}
