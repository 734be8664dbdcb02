#' A source of data in batches
#'
#' Wraps a function that hands over a table piece by piece, so that only one piece need be in
#' memory. A source is accepted wherever a data frame is: by [ellboost()], [ell_data()] and
#' [predict()][predict.ellboost]. However the rows are cut into batches, the model is identical to
#' the one trained on them in memory.
#'
#' Columns are matched between batches by name, and levels by label. A column must keep its type.
#' Batches without rows are skipped.
#'
#' Binning reads the data twice, or once with `ref`; prediction reads it once. Without `reset`, the
#' columns that binning needs are copied to a temporary file (see `dir` in [ell_storage()]), and
#' the source serves for one call only. The second pass may give the rows in another order, but they
#' must be the same rows; the model can then differ a little, as the bins follow the first order.
#'
#' @param read A function of no arguments that returns the next batch, and `NULL` after the last.
#'   With a formula, a batch is a table: a data frame, or a dense or sparse matrix. Without one, it
#'   is `list(x = , y = )`, where `x` is a table, and may also hold `weights`, `offset` and
#'   `group`. `predict()` takes either.
#' @param reset A function of no arguments that goes back to the first batch. It is called before
#'   every pass over the data, the first included.
#' @param ... Must be empty.
#' @param select A function that learns which columns are needed, so that `read()` can leave out
#'   the others. It is called once in each call that uses the source, before anything else. Its one
#'   argument is a function, which takes the names of all the columns and returns the needed ones.
#' @param close A function of no arguments that releases what a pass holds, such as a connection. It
#'   is called after every pass, even one that ends in an error or an interrupt.
#' @return A source, of class `ell_batches`.
#' @seealso [ell_csv()], [ell_arrow()] and [ell_dbi()] are ready-made sources.
#' @examples
#' pieces <- split(quakes, rep(1:4, each = 250))
#' done <- 0
#' source <- ell_batches(
#'   read = function() if (done < length(pieces)) pieces[[done <<- done + 1]],
#'   reset = function() done <<- 0
#' )
#' fit <- ellboost(mag ~ ., data = source, rounds = 20, threads = 2)
#' head(predict(fit, source, threads = 2))
#'
#' # A source that hands over only the columns that are needed
#' columns <- NULL
#' source <- ell_batches(
#'   read = function() if (done < length(pieces)) pieces[[done <<- done + 1]][columns],
#'   reset = function() done <<- 0,
#'   select = function(needed) columns <<- needed(names(quakes))
#' )
#' fit <- ellboost(mag ~ log(depth) + stations, data = source, rounds = 20, threads = 2)
#' columns
#' @export
ell_batches <- function(read, reset = NULL, ..., select = NULL, close = NULL) {
  check_no_dots(...length(), ...names())
  if (missing(read)) read <- NULL
  if (!is.function(read)) abort_argument("read", "a function", read)
  check_optional_function(select, "select")
  source <- list(
    read = read,
    reset = check_optional_function(reset, "reset"),
    close = check_optional_function(close, "close"),
    prepare = if (!is.null(select)) {
      function(request) select(function(names) needed_columns(request, names))
    },
    state = list2env(list(is_spent = FALSE), parent = emptyenv())
  )
  structure(source, class = "ell_batches")
}

# One of the package's own sources. Its `reader` sees the whole request in `prepare()`, and may say
# in `origin()` where the last batch came from. A source `is_dear` if a copy is quicker to read.
# One that guesses its columns' `kinds()` can `widen()` them to hold those of other ranks.
new_source <- function(reader, name, is_dear = FALSE) {
  source <- ell_batches(reader$read, reader$reset, close = reader$close)
  own <- list(prepare = reader$prepare, origin = reader$origin, name = name, is_dear = is_dear)
  own[c("kinds", "widen")] <- list(reader$kinds, reader$widen)
  source[names(own)] <- own
  source
}

is_source <- function(x) inherits(x, "ell_batches")

# `request` is a lazy argument, made only for a source that asks.
prepare_source <- function(data, request) {
  if (is_source(data) && !is.null(data$prepare)) call_reader(data, "select", data$prepare(request))
}

# Left to itself, R collects in the middle of a batch, which then counts as old and takes a full
# collection to free. Between batches, outside any call that will hold one, a quick one does.
cells_worth_collecting <- 2^20

# One pass over `data`, which is its own single batch unless it is a source. `visit(batch, place)`
# returns the number of rows that it found.
each_batch <- function(data, visit) {
  if (!is_source(data)) {
    return(visit(with_sparse_columns(data, new_place()), new_place()))
  }
  if (!is.null(data$close)) on.exit(call_reader(data, "close", data$close()))
  rewind(data)
  place <- new_place(batch = 1)
  repeat {
    batch <- call_reader(data, "read", data$read(), place)
    if (is.null(batch)) {
      return(place$rows_before)
    }
    if (!is.null(data$origin)) place$origin <- data$origin()
    batch <- with_sparse_columns(batch, place)
    place <- new_place(place$batch + 1, place$rows_before + visit(batch, place))
    is_large <- isTRUE(data$is_dear) && prod(dim(batch)) >= cells_worth_collecting
    batch <- NULL # so that two batches are never alive together
    if (is_large) gc(verbose = FALSE, full = FALSE)
  }
}

rewind <- function(source) {
  if (!is.null(source$reset)) {
    return(call_reader(source, "reset", source$reset()))
  }
  if (source$state$is_spent) {
    abort_input(
      "This source has been read already and cannot rewind. ",
      "Give `ell_batches()` a `reset` function, or make a new source."
    )
  }
  source$state$is_spent <- TRUE
}

# Runs `code`, which is that `step` of a source. The package's own sources word their own errors.
call_reader <- function(source, step, code, place = new_place()) {
  withCallingHandlers(code, error = function(e) {
    is_own <- !is.null(source$name)
    if (!is_own || !inherits(e, "ellboost_error")) {
      who <- if (is_own) paste("Reading", source$name) else paste0("The source's `", step, "()`")
      message <- paste0(who, " failed", in_batch(place), ": ", conditionMessage(e))
      ell_abort("input", message, parent = e)
    }
  })
}

# A batch in the form `list(x = , y = , weights = , offset = , group = )`.
check_batch_parts <- function(batch, place) {
  parts <- names(batch)
  if (!is.list(batch) || is.data.frame(batch) || !"x" %in% parts) {
    abort_input(
      "Expected `list(x = , y = )`", in_batch(place), ", not ", described(batch),
      ". A source of data frames needs a formula."
    )
  }
  unknown <- parts[!parts %in% c("x", "y", "weights", "offset", "group") | duplicated(parts)]
  if (length(unknown) > 0L) {
    abort_input(
      "Unknown or repeated element", in_batch(place), ": ", listed(ticked(unknown)),
      ". A batch holds `x`, `y`, `weights`, `offset` and `group`."
    )
  }
  batch
}
