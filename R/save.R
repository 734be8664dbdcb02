#' Keep binned data in a file
#'
#' `ell_save()` writes the result of [ell_data()] to one file, and `ell_load()` opens it again by
#' mapping it: the data is not parsed, binned or held in memory again, and may be larger than
#' memory. It trains on either device, whichever binned it. Use [saveRDS()] for a model.
#'
#' The file has a format version and checksums. `ell_load()` reads it through once to check them, so
#' a cut or altered file is an error. Do not change a file while it is open; saving over it is safe.
#' If saving fails or is interrupted, an earlier file at `path` stays as it was. Names and levels
#' are kept as [serialize()] keeps them, so load only files that you would give to [readRDS()].
#'
#' @inheritParams ellboost
#' @param x The result of [ell_data()].
#' @param path The name of the file.
#' @param storage The limits on memory for training on the data: see [ell_storage()].
#' @param ... Must be empty.
#' @return `ell_save()` returns `x` invisibly. `ell_load()` returns an object of class `ell_data`.
#' @examples
#' path <- tempfile(fileext = ".ell")
#' ell_save(ell_data(mag ~ ., data = quakes, threads = 2), path, threads = 2)
#' binned <- ell_load(path, threads = 2)
#' binned
#' ellboost(binned, rounds = 10, threads = 2)
#' unlink(path)
#' @export
ell_save <- function(x, path, ..., threads = NULL) {
  check_no_dots(...length(), ...names())
  check_live(check_made_by(x, "x", "ell_data"))
  path <- check_path(path)
  described <- unclass(x)[described_fields]
  described$group <- x[["group"]]
  description <- serialize(described, NULL, version = 3)
  progress <- new_progress("Saving", x$rows)
  on.exit(progress$close())
  engine_data_save(x$pointer, description, path, reporting(file_run(threads), progress))
  invisible(x)
}

#' @rdname ell_save
#' @export
ell_load <- function(path, ..., storage = ell_storage(), threads = NULL) {
  check_no_dots(...length(), ...names())
  path <- check_path(path)
  check_limits_only(storage)
  saved <- NULL
  read_description <- function(bytes) {
    saved <<- unserialize(bytes)
    saved$schema <<- upgrade_schema(saved$schema)
    list(
      cuts = saved$cuts, categorical = saved$schema$type == "factor",
      classes = length(saved$outcome$classes)
    )
  }
  progress <- new_progress("Checking", NA)
  on.exit(progress$close())
  loaded <- engine_data_load(path, read_description, reporting(file_run(threads), progress))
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

file_run <- function(threads) new_run(check_hardware("cpu", threads), is_large = FALSE)
