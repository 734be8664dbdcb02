numeric_problem <- function(rows = 300) {
  withr::local_seed(1)
  x <- matrix(round(rnorm(rows * 4), 2), rows, dimnames = list(NULL, c("a", "b c", "d", "e")))
  y <- exp((x[, 1] + x[, 2] * x[, 3]) / 2)
  list(x = replace(x, sample(length(x), rows / 2), NA), y = y, class = findInterval(y, c(0.7, 1.4)))
}

test_that("we predict as XGBoost does, for each objective", {
  skip_without_xgboost()
  with(numeric_problem(), {
    for (objective in c(
      "reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror",
      "count:poisson", "reg:gamma", "reg:tweedie", "survival:cox"
    )) {
      expect_imported(train_xgboost(x, y, objective = objective), x)
    }
    for (objective in c(
      "binary:logistic", "reg:logistic", "binary:logitraw", "rank:ndcg", "rank:map", "rank:pairwise"
    )) {
      expect_imported(train_xgboost(x, y > 1, objective = objective), x)
    }
    for (objective in c("reg:squarederror", "binary:logistic", "count:poisson")) {
      expect_imported(train_xgboost(x, cbind(y > 1, y > 2) + 0, objective = objective), x)
    }
    times <- xgboost::xgb.DMatrix(x, label_lower_bound = y, label_upper_bound = y, nthread = 1)
    expect_imported(train_xgboost(data = times, objective = "survival:aft"), x)
    band <- train_xgboost(x, y, objective = "reg:quantileerror", quantile_alpha = c(0.1, 0.9))
    expect_identical(colnames(predict(expect_imported(band, x), x)), c("q0.1", "q0.9"))
    hard <- train_xgboost(x, class, objective = "multi:softmax", num_class = 3)
    expect_equal(as.integer(predict(imported(hard), x, "class")) - 1, c(predict(hard, x)))
    hinge <- train_xgboost(x, y > 1, objective = "binary:hinge")
    expect_refusal(imported(hinge), "\"binary:hinge\" cannot be imported", "model")
    expect_refusal(imported(train_xgboost(x, y, booster = "gblinear")), "gblinear", "model")
  })
})

test_that("we predict and explain as XGBoost does, for each shape of forest", {
  skip_without_xgboost()
  with(numeric_problem(), {
    classify <- function(...) {
      train_xgboost(x, class, objective = "multi:softprob", num_class = 3, ...)
    }
    expect_imported(classify(num_parallel_tree = 3, subsample = 0.5), x)
    expect_imported(classify(multi_strategy = "multi_output_tree"), x)
    expect_imported(classify(booster = "dart", rate_drop = 0.5), x)
    best_first <- train_xgboost(unname(x), y, grow_policy = "lossguide", max_depth = 0)
    expect_imported(best_first, unname(x))

    pruned <- train_xgboost(x, y, tree_method = "exact", gamma = 1)
    expect_match(rawToChar(xgboost::xgb.save.raw(pruned, "json")), "\"num_deleted\":\"[1-9]")
    fit <- expect_imported(pruned, x)
    expect_float_equal(predict(fit, x, "shap"), predict(pruned, x, predcontrib = TRUE))
    theirs <- xgboost::xgb.model.dt.tree(pruned)
    ours <- ell_trees(fit)
    expect_float_equal(sort(ours$cover), sort(theirs$Cover))
    expect_float_equal(sort(ours$gain), sort(theirs$Gain[theirs$Feature != "Leaf"]))

    stopped <- xgboost::xgb.train(
      list(nthread = 1, eta = 1, num_parallel_tree = 2), xgboost::xgb.DMatrix(x[1:200, ], y[1:200]),
      50, list(rest = xgboost::xgb.DMatrix(x[-(1:200), ], y[-(1:200)])),
      verbose = 0, early_stopping_rounds = 3
    )
    fit <- expect_imported(stopped, x)
    expect_identical(fit$best_round, fit$settings$rounds - 3L)
  })
})

test_that("a threshold parts the doubles as rounding to a float does", {
  as_float <- function(x) readBin(writeBin(x, raw(), size = 4), "double", length(x), size = 4)
  withr::local_seed(1)
  floats <- as_float(c(0, 2^c(-149, -126, 0, 24), 2^128 - 2^104, rlnorm(500, sdlog = 20)))
  floats <- c(floats, -floats, Inf)
  thresholds <- double_thresholds(floats)
  expect_true(all(as_float(thresholds) >= floats))
  expect_true(all(as_float(engine_next_doubles(thresholds, -1L)) < floats))
  expect_identical(double_thresholds(-Inf), -Inf)
})

test_that("an absent sparse entry is missing, as in XGBoost", {
  skip_without_xgboost()
  skip_if_not_installed("Matrix")
  with(numeric_problem(), {
    sparse <- Matrix::Matrix(replace(x, is.na(x), 0), sparse = TRUE)
    sparse@x[1:20] <- 0
    fit <- expect_imported(train_xgboost(sparse, y), sparse)
    expect_gt(max(abs(predict(fit, sparse) - predict(fit, as.matrix(sparse)))), 0.1)
  })
})

test_that("categories without labels are codes, unless `levels` names them", {
  skip_without_xgboost()
  withr::local_seed(1)
  table <- data.frame(x = rnorm(900), f = factor(sample(c(400:1, NA, NA), 900, TRUE), 400:1))
  y <- table$x + (table$f %in% c(1:9, 300:330, NA))
  booster <- train_xgboost(table, y, max_depth = 2, rounds = 3)
  codes <- cbind(x = c(table$x, 0, 0, 0), f = c(as.integer(table$f) - 1, -1, 5000, 99.5))
  fit <- expect_imported(booster, codes)
  expect_refusal(predict(fit, table), "Give the labels as `levels`")

  fit <- imported(booster, levels = list(f = levels(table$f)))
  expect_float_equal(predict(fit, transform(table, f = as.character(f))), predict(booster, table))
  expect_refusal(imported(booster, levels = list(x = "a")), "no categorical feature")
  expect_refusal(imported(booster, levels = list(f = c("a", "b"))), "too few", "model")
  expect_refusal(imported(train_xgboost(table, rnorm(900), rounds = 30)), "limit is 255", "model")
})

test_that("codes are read from a CSV file, and are not exported as other codes", {
  skip_without_xgboost()
  table <- data.frame(f = factor(rep(letters[1:5], 20)))
  booster <- train_xgboost(table, table$f %in% c("c", "e"))
  path <- local_csv(list(f = as.integer(table$f) - 1L))
  expect_float_equal(predict(imported(booster), ell_csv(path)), predict(booster, table))
  expect_refusal(ell_to_xgboost(imported(booster), local_json()), "no labels for `f`")
  labelled <- imported(booster, levels = list(f = levels(table$f)))
  expect_float_equal(served_by_xgboost(labelled, table), predict(booster, table))
})

# Python's XGBoost 3.5.1 wrote this, with labels of text and of integers, and predicted the table.
kept_json <- function() {
  skip_if_not_installed("jsonlite")
  test_path("fixtures", "xgboost-3.5.json")
}

kept_table <- function() {
  utils::read.csv(test_path("fixtures", "xgboost-3.5.csv"), na.strings = "", encoding = "UTF-8")
}

test_that("a kept model predicts what XGBoost did, and is a model like any other", {
  fit <- ell_from_xgboost(kept_json())
  table <- kept_table()
  expect_float_equal(expect_silent(predict(fit, table)), table$prediction)
  expect_identical(predict(fit, transform(table, size = factor(size))), predict(fit, table))
  as_text <- transform(table, size = ifelse(is.na(size), NA, sprintf("%e", size)))
  expect_identical(predict(fit, as_text), predict(fit, table))
  expect_warning(predict(fit, transform(table, size = 7)), "`size`", class = "ellboost_warning")
  expect_setequal(ell_trees(fit)$feature, c("x", "fruit", "size", NA))
  expect_output(print(fit), "binomial model of XGBoost's label (binary:logistic)", fixed = TRUE)
  path <- local_json()
  ell_save(fit, path)
  expect_identical(ell_load(path), fit)
  ell_to_xgboost(fit, path)
  expect_identical(ell_from_xgboost(path)$forest$threshold, fit$forest$threshold)
  expect_refusal(update(fit, table, 1), "cannot be trained further")
  expect_refusal(ell_data(prediction ~ ., table, ref = fit), "cannot be a `ref`")
})

test_that("a model without covers shows what it can, and refuses the rest", {
  path <- local_json()
  writeLines(gsub("sum_hessian|loss_changes", "unread", readLines(kept_json(), warn = FALSE)), path)
  expect_warning(fit <- ell_from_xgboost(path), "no covers", class = "ellboost_warning")
  table <- kept_table()
  expect_refusal(predict(fit, table, "shap"), "no covers", "model")
  expect_refusal(plot(fit), "no covers", "model")
  expect_output(print(summary(fit)), "feature  count")
  expect_setequal(names(drawn(plot(fit, "partial", table))$value), c("x", "fruit", "size"))
})

test_that("a file in the manner of version 1.0 is read", {
  skip_if_not_installed("jsonlite")
  path <- local_json()
  writeLines(con = path, '{"learner": {"objective": {"name": "reg:logistic"},
    "learner_model_param": {"base_score": "0.250000", "num_class": "0", "num_feature": "2"},
    "gradient_booster": {"name": "gbtree", "model": {"tree_info": [0], "trees": [{"id": 0,
      "left_children": [2, -1, -1], "right_children": [1, -1, -1], "split_indices": [1, 0, 0],
      "default_left": [true, false, false], "split_conditions": [0.1, 2, -1],
      "loss_changes": [5, NaN, 0], "sum_hessian": [3, 1, 2]}]}}}}')
  x <- cbind(0, c(0.09, 0.1, NA))
  expect_equal(predict(ell_from_xgboost(path), x), plogis(qlogis(0.25) + c(-1, 2, -1)))
})

test_that("what is not a sound model is an error", {
  text <- readLines(kept_json(), warn = FALSE)
  path <- local_json()
  refused <- function(content, message) {
    writeBin(if (is.raw(content)) content else charToRaw(content), path)
    expect_refusal(ell_from_xgboost(path), message, "model")
  }
  first <- function(name, value) {
    sub(paste0("(\"", name, "\":\\[)[^],]*"), paste0("\\1", value), text)
  }
  refused(c(charToRaw("{L"), raw(7), as.raw(7), charToRaw("learner")), "UBJSON")
  for (content in c("", substr(text, 1, 900), strrep("[", 1e6))) refused(content, "not whole JSON")
  refused("[{\"nodeid\": 0}]", "a dump")
  refused(first("left_children", 2), "two parents")
  refused(first("left_children", 0), "`left_children`")
  refused(first("right_children", 99), "`right_children`")
  refused(first("split_indices", 3), "`split_indices`")
  refused(first("tree_info", 1), "`tree_info`")
  refused(first("sum_hessian", "1,1"), "`sum_hessian`")
  refused(first("categories_sizes", 1e6), "`categories_sizes`")
  refused(sub("num_class\":\"0", "num_class\":\"2000000000", text), "`tree_info`")
  expect_refusal(ell_from_xgboost(paste0(path, "-absent")), "Could not read", "storage")
})
