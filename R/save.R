#' Keep a model or binned data in a file
#'
#' `ell_save()` writes a model, or the result of [ell_data()], to one file. `ell_load()` tells from
#' the file which it holds.
#'
#' A model comes back `identical()`. Binned data is opened by mapping the file: it is not parsed,
#' binned or held in memory again, and may be larger than memory. It trains on either device,
#' whichever binned it. Do not change such a file while it is open; saving over it is safe.
#'
#' The file has a format version and checksums. `ell_load()` reads it through once to check them, so
#' a cut or altered file is an error. If saving fails or is interrupted, an earlier file at `path`
#' stays as it was. Models, names and levels are kept as [serialize()] keeps them, so load only
#' files that you would give to [readRDS()].
#'
#' @inheritParams ellboost
#' @param x A model, or the result of [ell_data()].
#' @param path The name of the file.
#' @param storage For binned data, the limits on memory for training on it: see [ell_storage()].
#' @param ... Must be empty.
#' @return `ell_save()` returns `x` invisibly. `ell_load()` returns an object of class `ellboost` or
#'   `ell_data`.
#' @seealso [ell_to_xgboost()] for a file that other programs read.
#' @examples
#' paths <- tempfile(c("binned", "model"), fileext = ".ell")
#' ell_save(ell_data(mag ~ ., data = quakes, threads = 2), paths[1], threads = 2)
#' binned <- ell_load(paths[1], threads = 2)
#' binned
#'
#' fit <- ellboost(binned, rounds = 10, threads = 2)
#' ell_save(fit, paths[2])
#' identical(ell_load(paths[2]), fit)
#' unlink(paths)
#' @export
ell_save <- function(x, path, ..., threads = NULL) {
  check_no_dots(...length(), ...names())
  check_model_or_binned(x, "x")
  path <- check_path(path)
  run <- file_run(threads)
  if (inherits(x, "ellboost")) save_model(x, path) else save_binned(check_live(x), path, run)
  invisible(x)
}

#' @rdname ell_save
#' @export
ell_load <- function(path, ..., storage = ell_storage(), threads = NULL) {
  check_no_dots(...length(), ...names())
  path <- check_path(path)
  run <- file_run(threads)
  model <- load_model(path)
  if (is.null(model)) {
    return(load_binned(path, storage, run))
  }
  if (!missing(storage)) abort_input("Unused argument: `storage`. The file holds a model.")
  model
}

save_model <- function(model, path) {
  engine_model_save(serialize(model, NULL, xdr = FALSE, version = 3), path)
}

# NULL if the file is not a model's. An older model stays as it was saved.
load_model <- function(path) {
  contents <- engine_model_load(path)
  if (is.null(contents)) {
    return(NULL)
  }
  model <- tryCatch(unserialize(contents), error = function(e) NULL)
  if (!inherits(model, "ellboost")) abort_damaged(path)
  validate_model(model)
  model
}

abort_damaged <- function(path) {
  ell_abort("storage", paste0("The file ", quoted(path), " is damaged."))
}

save_binned <- function(x, path, run) {
  described <- unclass(x)[described_fields]
  # A shard's groups are numbered among those of all ranks.
  if (!is.null(x[["group"]])) described$group <- match(x$group, unique(x$group)) - 1L
  description <- serialize(described, NULL, version = 3)
  progress <- new_progress("Saving", x$rows)
  on.exit(progress$close())
  engine_data_save(x$pointer, description, path, reporting(run, progress))
}

load_binned <- function(path, storage, run) {
  check_limits_only(storage)
  saved <- NULL
  read_description <- function(bytes) {
    saved <<- tryCatch(unserialize(bytes), error = function(e) NULL)
    if (is.list(saved)) saved$schema <<- upgrade_schema(saved[["schema"]])
    if (!is_sound_description(saved)) abort_damaged(path)
    list(
      cuts = saved$cuts, categorical = saved$schema$type == "factor",
      classes = length(saved$outcome$classes), outcomes = max(length(saved$outcome$columns), 1L)
    )
  }
  progress <- new_progress("Checking", NA)
  on.exit(progress$close())
  loaded <- engine_data_load(path, read_description, reporting(run, progress))
  if (!has_sound_groups(saved, loaded$pages$rows)) {
    engine_free(loaded$pointer)
    abort_damaged(path)
  }
  new_binned(loaded$pointer, loaded$pages, saved, saved$terms, saved$batches, cpu_device, storage)
}

# What the pages do not say of themselves. These, and any `group`, are part of the file's format.
described_fields <- c("schema", "cuts", "outcome", "max_bin", "blanks", "terms", "batches")

# A link is followed, so that saving replaces the file and not the link.
check_path <- function(path, name = "path") {
  if (missing(path)) path <- NULL
  if (!is_string(path) || !nzchar(path)) abort_argument(name, "the name of a file", path)
  normalizePath(path, mustWork = FALSE)
}

file_run <- function(threads) new_run(check_hardware("cpu", threads), wants_gpu = FALSE)
