#' Predict from a model
#'
#' Gives one prediction for each row of `newdata`, in order, rows with missing values included.
#'
#' Columns are matched by name, and others are ignored. If `newdata` or the training matrix has no
#' column names, they are matched by position; a model with computed terms or offsets needs names.
#' A column must have the type it had in training, but all kinds of numbers count as one type, and
#' so do factors and text. Levels are matched by label.
#' A level that training did not see is treated as missing, with a warning. Where training had no
#' missing values, they follow the heavier side of the split.
#'
#' @section SHAP values:
#' These are exact Shapley values, on the scale of the link. Where a feature is left out, each split
#' on it sends a row both ways, in proportion to the children's `cover` in [ell_trees()], as in
#' path-dependent TreeSHAP. The last column, `(baseline)`, is the link
#' with every feature left out, and includes any offset, so each row sums to its link.
#'
#' An interaction is shared equally between `[, i, j]` and `[, j, i]`. The diagonal has what is left
#' of each feature's value, so that `[, i, ]` sums to it.
#'
#' @param object A model from [ellboost()].
#' @param newdata A data frame, a dense or sparse matrix, or a source such as [ell_csv()] or
#'   [ell_batches()].
#' @param type `"response"` for the mean or the probabilities, `"link"` for the sum of the
#'   intercept, the offset and the trees, `"class"` for the most probable class,
#'   `"survival"` for a survival model's chance of outliving each of `times`, `"leaf"` for the leaf
#'   that a row reaches in each tree, `"shap"` for each feature's part in the link, or
#'   `"interaction"` for each pair's. [ell_families] gives each family's response.
#' @param ... Must be empty.
#' @param rounds How many of the first rounds to use. The default is the model's `best_round`.
#' @param times For `type = "survival"`, the times. The result is a matrix with a column for each.
#' @param offset For a model whose offset did not come from columns: one value for each row, or one
#'   for all. The batches of a source can bring their own instead.
#' @param keep The names of columns of `newdata`, such as an identifier, to return beside the
#'   predictions. [ell_csv()] gives them as text, unless the model or its `types` says otherwise.
#' @param each A function that is called with the result for each batch that has rows, in order.
#'   Nothing is then accumulated, so `newdata` can be of any size. A table in memory is one batch.
#' @param device As for [ellboost()]. `"auto"` takes a GPU where it should be faster for this model,
#'   these rows and the `threads`, counting the time to start one if none has been used yet. Both
#'   devices give identical results. Up to 32 MB of a GPU's memory and 24 MB of the host's, for all
#'   models together, are kept for the next call until R has collected garbage twice.
#' @inheritParams ellboost
#' @return For `"class"`, a factor. Otherwise a numeric vector or a matrix with a named column for
#'   each class of a multinomial model, or for each of several outcomes. A binomial response is the
#'   probability of the second class.
#'
#'   For `"leaf"`, an integer matrix with a column for each tree, of the `node` in [ell_trees()].
#'   For `"shap"`, a matrix of rows by features, and for `"interaction"` an array of rows by
#'   features by features. With several classes or outcomes, both have one more dimension for those.
#'
#'   With `keep`, a data.table of those columns followed by `prediction`, or by the matrix's
#'   columns. With `each`, the number of rows, invisibly.
#' @examples
#' train <- seq(1, 150, by = 2)
#' fit <- ellboost(Species ~ ., data = iris[train, ], rounds = 20, threads = 2)
#' head(predict(fit, iris[-train, ], threads = 2))
#' table(predict(fit, iris[-train, ], type = "class", threads = 2), iris$Species[-train])
#' predict(fit, iris[c(2, 52, 102), ], type = "shap", threads = 2)[, , "virginica"]
#'
#' # From one file to another, a batch at a time
#' files <- tempfile(c("flowers", "scores"), fileext = ".csv")
#' write.csv(cbind(id = 1:150, iris), files[1])
#' predict(
#'   fit, ell_csv(files[1], batch_rows = 50),
#'   keep = "id", each = function(scores) data.table::fwrite(scores, files[2], append = TRUE),
#'   threads = 2
#' )
#' head(read.csv(files[2]))
#' unlink(files)
#' @export
predict.ellboost <- function(object, newdata, type = "response", ..., rounds = NULL, times = NULL,
                             offset = NULL, keep = NULL, each = NULL, device = "auto",
                             threads = NULL) {
  check_no_dots(...length(), ...names())
  ready <- ready_model(object, rounds)
  type <- prediction_type(type, ready, times)
  if (missing(newdata)) abort_input("`newdata` is needed: a model does not keep its training data.")
  if (!is.null(offset)) {
    check_offset_given(TRUE, ready$model$terms, new_place())
    if (!is.atomic(offset)) abort_argument("offset", "numeric", offset)
  }
  if (!is.null(keep)) check_keep(keep, type)
  hardware <- check_hardware(device, threads)
  is_simple <- is.null(offset) && is.null(keep) && is.null(each)
  plain <- if (is_simple) plain_columns(newdata, ready$plain)
  if (!is.null(plain)) {
    progress <- new_progress("Predicting", plain$rows)
    on.exit(progress$close())
    return(type$shape(compute_batch(type, plain, NULL, hardware, progress, rows_before = 0)))
  }

  prepare_to_predict(newdata, ready$model, hardware, keep)
  if (is.null(check_optional_function(each, "each"))) {
    return(predict_all(ready$model, newdata, offset, type, keep, hardware))
  }
  hand_on <- function(values, kept) each(with_kept(type$shape(values), kept))
  invisible(predict_batches(ready$model, newdata, offset, type, keep, hardware, hand_on))
}

predict_all <- function(model, newdata, offset, type, keep, hardware) {
  pieces <- tables <- list()
  rows <- 0
  predict_batches(model, newdata, offset, type, keep, hardware, function(values, kept) {
    rows <<- rows + nrow(values)
    check_numbered_rows(rows, "`predict()`", " For more, give it `each`.")
    pieces[[length(pieces) + 1L]] <<- values
    tables[[length(tables) + 1L]] <<- kept
  })
  values <- if (length(pieces) == 1L) pieces[[1L]] else do.call(rbind, c(list(type$none()), pieces))
  with_kept(type$shape(values), bind_kept(tables, keep, newdata))
}

check_keep <- function(keep, type) {
  if (!is.character(keep) || length(keep) == 0L || anyNA(keep)) {
    abort_argument("keep", "the names of one or more columns", keep)
  }
  empty <- type$shape(type$none())
  if (length(dim(empty)) > 2L) {
    abort_input("`keep` needs a result with columns, but this one is an array.")
  }
  names <- c(keep, names(result_columns(empty)))
  if (anyDuplicated(names) > 0L) {
    abort_input("`keep` would give two columns named ", ticked(names[anyDuplicated(names)]), ".")
  }
}

# Calls `take(values, kept)` for each batch, with the matrix that the `type` computes, and the
# columns to keep. Returns the number of rows.
predict_batches <- function(model, newdata, offset, type, keep, hardware, take) {
  unseen <- 0
  find_levels <- new_level_finder(model$schema$levels)
  progress <- new_progress("Predicting", if (is_source(newdata)) NA else NROW(newdata))
  on.exit(progress$close())

  total <- each_batch(newdata, function(batch, place) {
    parts <- prediction_parts(batch, offset, place)
    rows <- nrow(parts$x)
    if (rows == 0L) {
      if (!is_source(newdata)) locate_variables(parts$x, model$terms, place)
      return(0)
    }
    check_offset_given(!is.null(parts$offset), model$terms, place)
    features <- read_features(parts$x, model$terms, place, counts = FALSE)
    view <- view_features(features, model$schema, find_levels, place, any_labels = TRUE)
    offsets <- sum_offsets(list(features$offset, parts$offset), rows, place)
    values <- compute_batch(type, view$columns, offsets, hardware, progress, place$rows_before)
    take(values, if (!is.null(keep)) pick_columns(parts$x, keep, place))
    unseen <<- unseen + view$unseen
    rows
  })
  if (length(offset) > 1L) check_row_count(offset, "The `offset`", total, new_place())
  warn_unseen(unseen, model$schema)
  as.double(total)
}

compute_batch <- function(type, columns, offset, hardware, progress, rows_before) {
  run <- new_run(hardware, repays_gpu(
    type$cost, columns$rows, rows_before, hardware$threads,
    cells = sum(as.double(lengths(columns$vectors, use.names = FALSE)))
  ))
  or_on_cpu(run, is.na(hardware$device), function(run) {
    type$compute(columns, offset, reporting(run, progress, rows_before))
  })
}

# An imported model's categories that are numbers must not be read as text.
prepare_to_predict <- function(newdata, model, hardware, keep = NULL) {
  prepare_source(newdata, {
    request <- terms_request(model, hardware, keep, is_prediction = TRUE)
    request$types[numbered_names(model)] <- "number"
    request
  })
}

bind_kept <- function(tables, keep, newdata) {
  if (is.null(keep)) {
    return(NULL)
  }
  if (!is_source(newdata)) {
    return(pick_columns(with_sparse_columns(newdata, new_place()), keep, new_place()))
  }
  nothing <- structure(rep(list(logical()), length(keep)), names = keep)
  if (length(tables) == 0L) nothing else blaming("`keep`", data.table::rbindlist(tables))
}

with_kept <- function(result, kept) {
  if (is.null(kept)) result else data.table::as.data.table(c(kept, result_columns(result)))
}

result_columns <- function(result) {
  if (is.matrix(result)) as.list(as.data.frame(result)) else list(prediction = result)
}

# The table of one batch, and the offset that was given for its rows.
prediction_parts <- function(batch, offset, place) {
  is_batch <- !is.null(place$batch)
  has_parts <- is_batch && is.list(batch) && !is.data.frame(batch)
  parts <- if (has_parts) check_batch_parts(batch, place) else list(x = batch)
  rows <- nrow(check_table(parts$x, "newdata", place))
  if (is.null(offset)) {
    return(parts)
  }
  if (!is.null(parts$offset)) {
    abort_input("`offset` is given both as an argument and", in_batch(place), ".")
  }
  if (length(offset) == 1L) {
    offset <- rep(offset, rows)
  } else if (is_batch) {
    if (place$rows_before + rows > length(offset)) {
      abort_input("`offset` has too few values: they run out", in_batch(place), ".")
    }
    offset <- offset[place$rows_before + seq_len(rows)]
  }
  list(x = parts$x, offset = offset)
}
