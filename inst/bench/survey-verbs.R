# What each package's users call, at equal settings. A verb that a package lacks is absent.

ellboost_verbs <- function(threads) {
  boost <- function(with, ..., rounds = 20) {
    with(..., rounds = rounds, learning_rate = 0.1, threads = threads, device = "cpu")
  }
  fit <- function(...) boost(ellboost::ellboost, ...)
  use <- function(type) {
    function(model, x) predict(model, x, type, device = "cpu", threads = threads)
  }
  list(
    fit = fit,
    fit_formula = function(table, ...) fit(y ~ ., table, ...),
    fit_batches = function(tables) {
      done <- 0
      read <- function() if (done < length(tables)) tables[[done <<- done + 1]]
      fit(y ~ ., ellboost::ell_batches(read, function() done <<- 0))
    },
    fit_csv = function(path) fit(y ~ ., ellboost::ell_csv(path)),
    fit_parquet = function(path) fit(y ~ ., ellboost::ell_arrow(path)),
    fit_query = function(db, query) fit(y ~ ., ellboost::ell_dbi(db, query)),
    bin = function(x, y) ellboost::ell_data(x, y, threads = threads, device = "cpu"),
    watch = function(x, y) fit(x, y, valid = list(x = x, y = y), early_stop = 20),
    cv = function(x, y) boost(ellboost::ell_cv, x, y, folds = 5),
    continue = function(model, x, y) {
      update(model, list(x = x, y = y), rounds = 20, threads = threads, device = "cpu")
    },
    predict = use("response"), leaves = use("leaf"), shap = use("shap"),
    importance = ellboost::ell_importance, trees = ellboost::ell_trees,
    save = ellboost::ell_save, load = ellboost::ell_load,
    save_binned = ellboost::ell_save, load_binned = ellboost::ell_load,
    to_json = function(model, path) suppressWarnings(ellboost::ell_to_xgboost(model, path)),
    from_json = ellboost::ell_from_xgboost,
    cuts = ellboost::ell_cuts, summary = summary,
    plot = function(model) plot(model, "importance")
  )
}

# The peers have no formulas or sources, so their users read the whole table and split it.
with_table_verbs <- function(verbs) {
  fit <- function(table, ...) verbs$fit(as.data.frame(table)[names(table) != "y"], table$y, ...)
  c(verbs, list(
    fit_formula = fit,
    fit_batches = function(tables) fit(data.table::rbindlist(tables)),
    fit_csv = function(path) fit(data.table::fread(path)),
    fit_parquet = function(path) fit(arrow::read_parquet(path)),
    fit_query = function(db, query) fit(DBI::dbGetQuery(db, query))
  ))
}

with_factors <- function(x) {
  is_text <- if (is.data.frame(x)) vapply(x, is.character, NA)
  if (any(is_text)) x[is_text] <- lapply(x[is_text], factor)
  x
}

xgboost_verbs <- function(threads) {
  settings <- function(y) {
    c(
      list(nthread = threads, eta = 0.1, max_depth = 6),
      if (nlevels(y) == 2) list(objective = "binary:logistic"),
      if (nlevels(y) > 2) list(objective = "multi:softprob", num_class = nlevels(y))
    )
  }
  bin <- function(x, y, as = xgboost::xgb.QuantileDMatrix, ...) {
    if (inherits(x, "dgCMatrix")) as <- xgboost::xgb.DMatrix
    as(with_factors(x), label = as.double(y) - is.factor(y), nthread = threads, ...)
  }
  fit <- function(x, y, rounds = 20, ...) xgboost::xgb.train(settings(y), bin(x, y), rounds, ...)
  with_table_verbs(list(
    fit = fit, bin = bin,
    watch = function(x, y) {
      binned <- bin(x, y)
      xgboost::xgb.train(
        settings(y), binned, 20, list(valid = bin(x, y, ref = binned)),
        early_stopping_rounds = 20, verbose = 0
      )
    },
    cv = function(x, y) {
      xgboost::xgb.cv(settings(y), bin(x, y, xgboost::xgb.DMatrix), 20, 5, verbose = FALSE)
    },
    continue = function(model, x, y) fit(x, y, xgb_model = model),
    predict = function(model, x) predict(model, with_factors(x)),
    leaves = function(model, x) predict(model, x, predleaf = TRUE),
    shap = function(model, x) predict(model, x, predcontrib = TRUE),
    importance = xgboost::xgb.importance, trees = xgboost::xgb.model.dt.tree,
    save = xgboost::xgb.save, load = xgboost::xgb.load,
    to_json = xgboost::xgb.save, from_json = xgboost::xgb.load
  ))
}

lightgbm_verbs <- function(threads) {
  settings <- function(y) {
    list(
      objective = if (nlevels(y) == 0) "l2" else if (nlevels(y) == 2) "binary" else "multiclass",
      num_class = if (nlevels(y) > 2) nlevels(y) else 1, num_threads = threads, max_depth = 6,
      num_leaves = 64, min_data_in_leaf = 1, min_sum_hessian_in_leaf = 1, lambda_l2 = 1,
      verbose = -1
    )
  }
  coded <- function(x) if (is.data.frame(x)) data.matrix(x) else x
  gather <- function(x, y) {
    categories <- if (is.data.frame(x)) names(x)[!vapply(x, is.numeric, NA)]
    lightgbm::lgb.Dataset(
      coded(x), settings(y),
      free_raw_data = FALSE,
      label = as.double(y) - is.factor(y), categorical_feature = if (length(categories)) categories
    )
  }
  fit <- function(x, y, rounds = 20, ...) {
    lightgbm::lgb.train(settings(y), gather(x, y), rounds, ...)
  }
  use <- function(type) {
    function(model, x) predict(model, coded(x), type, params = list(num_threads = threads))
  }
  with_table_verbs(list(
    fit = fit,
    bin = function(x, y) lightgbm::lgb.Dataset.construct(gather(x, y)),
    watch = function(x, y) {
      fit(x, y, valids = list(valid = gather(x, y)), early_stopping_rounds = 20, verbose = -1)
    },
    cv = function(x, y) lightgbm::lgb.cv(settings(y), gather(x, y), 20, 5, verbose = -1),
    continue = function(model, x, y) fit(x, y, init_model = model),
    predict = use("response"), leaves = use("leaf"), shap = use("contrib"),
    importance = lightgbm::lgb.importance, trees = lightgbm::lgb.model.dt.tree,
    save = lightgbm::lgb.save, load = lightgbm::lgb.load,
    save_binned = lightgbm::lgb.Dataset.save,
    load_binned = function(path) {
      lightgbm::lgb.Dataset.construct(lightgbm::lgb.Dataset(path, list(verbose = -1)))
    }
  ))
}

survey_verbs <- list(ellboost = ellboost_verbs, xgboost = xgboost_verbs, lightgbm = lightgbm_verbs)
