bin_once <- function(x, y = NULL, ..., weights = NULL, offset = NULL, group = NULL, ref = NULL,
                     max_bin = 256, device = "auto", threads = NULL, storage = ell_storage(),
                     comm = NULL) {
  together(comm, {
    check_no_dots(...length(), ...names())
    if (!is.null(ref)) {
      ref <- check_model_or_binned(ref, "ref")
      refuse_imported(ref, "be a `ref`")
      if (!missing(max_bin)) abort_input("Unused argument: `max_bin`. The bins are those of `ref`.")
    }
    input <- as_input(x, y, weights, offset, group)
    bin_input(input, ref, max_bin, storage, check_hardware(device, threads, comm))
  })
}

#' Bin data once, to train on it many times
#'
#' Does the first half of [ellboost()]: replaces each value by the number of its bin. Give the
#' result to `ellboost()` to try many settings without reading the data again.
#'
#' The values choose the layout, whatever the class of the input, and the model is the same in
#' either.
#' * A dense table is held twice, by row and by column. Each run of eight columns takes 4 bits a
#'   value if none of them has more than 16 bins, 8 bits up to 256 bins, and 16 bits beyond.
#' * A sparse table leaves out each column's zeros or its missing values, whichever are commoner,
#'   and takes about 10 bytes for each value that is left. A table is sparse if it has at least 16
#'   columns, at most a quarter of its cells are left, and either its rows get shorter or three
#'   quarters of its cells are missing.
#'
#' The bins are held outside R's heap until [ell_free()] or the garbage collector releases them.
#' They do not survive [saveRDS()]: use [ell_save()].
#'
#' @inheritParams ellboost
#' @param x A data frame or a dense or sparse matrix of features, or an [ell_batches()] source of
#'   `list(x = , y = )`.
#' @param ... For a formula or a source, the arguments of the data frame method. Any other argument
#'   is an error.
#' @param ref Binned data or a model. The new data is then binned with its features, cuts, levels
#'   and classes, in a single pass. Levels that `ref` has not seen become missing, with a warning.
#'   The layout is that of binned data, or for a model what suits the first batch.
#' @return An object of class `ell_data`. Its `layout` is `"dense"` or `"sparse"`, and its
#'   `row_stride` is the mean number of bin numbers that a row stores. Sparse rows are padded to the
#'   longest among 16. Its `group`, if it has one, numbers each row's group from 0. With
#'   `comm`, its `rows` are this rank's, and `rank_rows` counts those of every rank.
#' @seealso [ell_cuts()] shows the bins.
#' @examples
#' binned <- ell_data(mag ~ ., data = quakes[1:800, ], threads = 2)
#' binned
#' for (depth in c(1, 3, 6)) {
#'   fit <- ellboost(binned, rounds = 100, max_depth = depth, threads = 2)
#'   error <- predict(fit, quakes[801:1000, ], threads = 2) - quakes$mag[801:1000]
#'   cat("depth", depth, "RMSE", sqrt(mean(error^2)), "\n")
#' }
#'
#' # The same bins for other rows
#' ell_data(mag ~ ., data = quakes[801:1000, ], ref = binned, threads = 2)
#' @export
ell_data <- function(x, ...) {
  UseMethod("ell_data", together(comm_among(...), dispatch_target(x, ...names())))
}

#' @rdname ell_data
#' @export
ell_data.formula <- function(formula, data = NULL, ..., weights = NULL, offset = NULL,
                             group = NULL) {
  together(comm_among(...), {
    refuse_arguments(c("x", "y"), ...names(), "The formula names the outcome and the features.")
    input <- formula_input(
      formula, data, deferred(substitute(weights), weights), deferred(substitute(offset), offset),
      deferred(substitute(group), group)
    )
    bin_once(input, NULL, ...)
  })
}

#' @rdname ell_data
#' @export
ell_data.data.frame <- bin_once

#' @rdname ell_data
#' @export
ell_data.matrix <- function(x, y = NULL, ...) bin_once(x, y, ...)

#' @rdname ell_data
#' @export
ell_data.ell_batches <- function(x, ...) {
  together(comm_among(...), {
    refuse_parts_beside_source(...names())
    bin_once(x, NULL, ...)
  })
}

#' @export
ell_data.default <- function(x, ...) together(comm_among(...), abort_unusable_input(x))

#' Release binned data
#'
#' Gives back the memory or the file that holds binned data, at once. R's garbage collector does so
#' too, but it cannot see how large the bins are and may take its time. Models trained on the data
#' are not affected.
#'
#' @param x The result of [ell_data()]. Freeing it twice is harmless.
#' @return `NULL`, invisibly.
#' @examples
#' binned <- ell_data(Species ~ ., data = iris, threads = 2)
#' fit <- ellboost(binned, rounds = 10, threads = 2)
#' ell_free(binned)
#' binned
#' @export
ell_free <- function(x) {
  engine_free(check_made_by(x, "x", "ell_data")$pointer)
  invisible()
}

new_binned <- function(pointer, pages, layout, terms, batches, device, storage) {
  binned <- c(
    list(pointer = pointer, terms = terms, batches = batches, device = device, storage = storage),
    layout[c("schema", "cuts", "outcome", "max_bin")],
    list(blanks = layout[["blanks"]], group = layout[["group"]]),
    pages
  )
  structure(binned, class = "ell_data")
}

check_live <- function(binned) {
  if (!engine_is_live(binned$pointer)) {
    abort_input(
      "This binned data is gone: it was freed, or it comes from a file or another process. ",
      "Bin the data again with `ell_data()`, and keep it with `ell_save()`."
    )
  }
  binned
}
