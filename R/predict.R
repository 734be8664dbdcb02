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
#' @param object A model from [ellboost()].
#' @param newdata A data frame, a dense or sparse matrix, or a source such as [ell_csv()] or
#'   [ell_batches()].
#' @param type `"response"` for the mean or the probabilities, `"link"` for the sum of the
#'   intercept, the offset and the trees, `"class"` for the most probable class, or
#'   `"survival"` for a survival model's chance of outliving each of `times`. [ell_families] gives
#'   each family's response.
#' @param ... Must be empty.
#' @param rounds How many of the first rounds to use. The default is the model's `best_round`.
#' @param times For `type = "survival"`, the times. The result is a matrix with a column for each.
#' @param offset For a model whose offset did not come from columns: one value for each row, or one
#'   for all. The batches of a source can bring their own instead.
#' @param keep The names of columns of `newdata`, such as an identifier, to return beside the
#'   predictions. [ell_csv()] gives them as text, unless the model or its `types` says otherwise.
#' @param each A function that is called with the result for each batch that has rows, in order.
#'   Nothing is then accumulated, so `newdata` can be of any size. A table in memory is one batch.
#' @param device As for [ellboost()], but `"auto"` takes a GPU only when rows times trees reach a
#'   billion, and never for a sparse matrix.
#' @inheritParams ellboost
#' @return For `"class"`, a factor. Otherwise a numeric vector or a matrix with a named column for
#'   each class of a multinomial model, or for each of several outcomes. A binomial response is the
#'   probability of the second class.
#'
#'   With `keep`, a data.table of those columns followed by `prediction`, or by a column for each
#'   class or outcome. With `each`, the number of rows, invisibly.
#' @examples
#' train <- seq(1, 150, by = 2)
#' fit <- ellboost(Species ~ ., data = iris[train, ], rounds = 20, threads = 2)
#' head(predict(fit, iris[-train, ], threads = 2))
#' table(predict(fit, iris[-train, ], type = "class", threads = 2), iris$Species[-train])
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
  model <- validate_model(object)
  rounds <- check_count(rounds %||% model$best_round, "rounds", 0L, model$settings$rounds)
  model <- first_rounds(model, rounds)
  type <- check_choice(type, "type", c("response", "link", "class", "survival"))
  times <- check_times(times, type, model)
  if (type == "class" && is.null(model$classes)) {
    abort_input("`type` cannot be \"class\" for a ", model$family, " model.")
  }
  if (missing(newdata)) abort_input("`newdata` is needed: a model does not keep its training data.")
  if (!is.null(offset)) {
    check_offset_given(TRUE, model$terms, new_place())
    if (!is.atomic(offset)) abort_argument("offset", "numeric", offset)
  }
  check_keep(keep, model, type, times)
  hardware <- check_hardware(device, threads)
  prepare_source(newdata, terms_request(model, hardware, keep, is_prediction = TRUE))

  if (!is.null(check_optional_function(each, "each"))) {
    hand_on <- function(values, kept) each(shape_prediction(values, kept, model, type, times))
    return(invisible(predict_batches(model, newdata, offset, type, keep, hardware, hand_on)))
  }
  pieces <- tables <- list()
  predict_batches(model, newdata, offset, type, keep, hardware, function(values, kept) {
    pieces[[length(pieces) + 1L]] <<- values
    tables[[length(tables) + 1L]] <<- kept
  })
  shape_prediction(bind_pieces(pieces, model), bind_kept(tables, keep, newdata), model, type, times)
}

check_keep <- function(keep, model, type, times) {
  if (!is.null(keep) && (!is.character(keep) || length(keep) == 0L || anyNA(keep))) {
    abort_argument("keep", "the names of one or more columns", keep)
  }
  names <- c(keep, names(times) %||% prediction_names(model, type))
  if (!is.null(keep) && anyDuplicated(names) > 0L) {
    abort_input("`keep` would give two columns named ", ticked(names[anyDuplicated(names)]), ".")
  }
}

prediction_names <- function(model, type) {
  if (type == "class" || length(model$intercept) == 1L) "prediction" else output_names(model)
}

# Calls `take(values, kept)` for each batch, with a matrix that has a column for each output, and
# the columns to keep. Returns the number of rows.
predict_batches <- function(model, newdata, offset, type, keep, hardware, take) {
  unseen <- 0
  link <- family_of(model)$link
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
    features <- read_features(parts$x, model$terms, place)
    view <- view_features(features, model$schema, find_levels, place, any_labels = TRUE)
    # The GPU would be sent every zero of a sparse table.
    is_large <- features$rows * count_trees(model$forest) >= gpu_worthy_tree_visits
    run <- new_run(hardware, is_large && is.null(features$sparse_index))
    values <- engine_predict(
      model$forest, model$intercept, link, view$columns,
      sum_offsets(list(features$offset, parts$offset), rows, place), type == "response",
      reporting(run, progress, place$rows_before)
    )
    take(values, if (!is.null(keep)) pick_columns(parts$x, keep, place))
    unseen <<- unseen + view$unseen
    rows
  })
  if (length(offset) > 1L) check_row_count(offset, "The `offset`", total, new_place())
  warn_unseen(unseen, model$schema)
  as.double(total)
}

bind_pieces <- function(pieces, model) {
  if (length(pieces) == 1L) {
    return(pieces[[1L]])
  }
  do.call(rbind, c(list(matrix(0, 0L, length(model$intercept))), pieces))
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

shape_prediction <- function(values, kept, model, type, times = NULL) {
  if (type == "survival") {
    values <- survival_chances(values, times, model)
  } else if (type == "class") {
    values <- most_probable_class(values, model)
  } else if (ncol(values) == 1L) {
    dim(values) <- NULL
  } else {
    colnames(values) <- output_names(model)
  }
  if (is.null(kept)) {
    return(values)
  }
  columns <- if (is.matrix(values)) as.list(as.data.frame(values)) else list(values)
  names(columns) <- names(times) %||% prediction_names(model, type)
  data.table::as.data.table(c(kept, columns))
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

# Goes by the link, which still tells classes apart where their probabilities round alike.
most_probable_class <- function(link, model) {
  codes <- if (ncol(link) == 1L) 1L + (link[, 1L] > 0) else max.col(link, ties.method = "first")
  class <- c(if (model$outcome_type == "ordered") "ordered", "factor")
  structure(codes, levels = model$classes, class = class)
}
