#' Where binned data is kept, and how much memory is used
#'
#' The `storage` argument of [ellboost()] and [ell_data()]. Binned rows are held in pages, at about
#' two bytes a cell: one copy by row, for histograms, and one by column, for routing. Storage
#' affects speed and memory use, never the model.
#'
#' @section Limits:
#' `device_bytes` and `host_bytes` hold throughout binning and training. If the work cannot be done
#' within one, the call fails before the first tree and says what it needs. They leave out
#' your own data, the reader's batch, the CUDA context, the system's file cache, and the model with
#' the trees that are being added to it.
#' They also leave out what is kept for each row for a `group`, a share in `valid`, [ell_cv()], a
#' Cox model's baseline, and losses and metrics written in R. A low `host_bytes` also limits the
#' threads, to one for each 4 MB.
#'
#' Training needs 18 bytes a row, and 16 more for each further output. When that does not fit, it
#' too goes to main memory and then to a file, so the number of rows is bounded by the disk alone.
#' What must fit grows with the columns: binning a source takes up to 1 MB for each.
#'
#' A GPU that cannot hold every page keeps some of the copy by row, and uses the rest of its room as
#' a hold: the rows of a node that fits there are fetched once, and grown to their leaves. For a
#' larger node it fetches only the split column and the rows of the smaller child. It reads mapped
#' pages in place where the system has heterogeneous memory management (HMM), which has not been
#' tried on real hardware, and otherwise through pinned buffers.
#'
#' A model's `usage` records what its training used: the bytes of `pages` in each place, where the
#' `row_state` was, the `hold_rows` that the GPU had room for, the `moved_bytes` between it and main
#' memory, and `peak_host_bytes` and `peak_device_bytes`.
#'
#' @param where One of:
#'   * `"auto"`: the GPU's memory, then main memory, then a mapped file, by what is within the
#'     limits and really free. A container's memory limit counts.
#'   * `"device"`: the GPU's memory. Needs a GPU.
#'   * `"managed"`: CUDA managed memory. Needs a GPU.
#'   * `"host"`: main memory, pinned if a GPU bins the data.
#'   * `"mmap"`: files mapped into memory, for data larger than main memory.
#' @param device_bytes,host_bytes The most GPU memory and main memory to use. By default, what is
#'   free.
#' @param dir An existing folder for mapped files, and for the copy of a source that is read once.
#'   The default is [tempdir()]; where that is in memory, as `/tmp` can be, name a folder on a disk.
#'   The files are private and leave nothing behind, however the process ends.
#' @param page_rows The most rows in a page. By default the engine chooses.
#' @param ... Must be empty.
#' @return A list of class `ell_storage`.
#' @examples
#' on_disk <- ell_storage("mmap", page_rows = 64)
#' ell_data(Species ~ ., data = iris, storage = on_disk, threads = 2)
#'
#' # 20 MB of pages in 8 MB of memory
#' x <- matrix(runif(8e6), ncol = 16)
#' within <- ell_storage(host_bytes = 8e6)
#' ellboost(x, x[, 1], rounds = 5, storage = within, device = "cpu", threads = 2)
#' @export
ell_storage <- function(where = "auto", device_bytes = NULL, host_bytes = NULL, dir = NULL,
                        page_rows = NULL, ...) {
  check_no_dots(...length(), ...names())
  storage <- list(
    where = check_choice(where, "where", c("auto", "device", "managed", "host", "mmap")),
    device_bytes = check_limit(device_bytes, "device_bytes"),
    host_bytes = check_limit(host_bytes, "host_bytes"),
    dir = if (!is.null(dir)) check_folder(dir),
    page_rows = if (!is.null(page_rows)) check_count(page_rows, "page_rows")
  )
  structure(storage, class = "ell_storage")
}

check_limit <- function(bytes, name) {
  if (!is.null(bytes) && !identical(bytes, Inf)) check_positive(bytes, name)
}

check_folder <- function(dir) {
  if (!is_string(dir) || !dir.exists(dir)) abort_argument("dir", "an existing folder", dir)
  normalizePath(dir)
}

check_limits_only <- function(storage) {
  check_made_by(storage, "storage", "ell_storage")
  if (storage$where != "auto" || !is.null(storage$page_rows)) {
    abort_input(
      "The data is binned already, so `storage` can set only `device_bytes`, `host_bytes` and ",
      "`dir`. The rest belongs in the call to `ell_data()`."
    )
  }
  storage
}

storage_for_engine <- function(storage) {
  list(
    where = storage$where,
    device_bytes = storage$device_bytes %||% Inf,
    host_bytes = storage$host_bytes %||% Inf,
    dir = storage$dir %||% tempdir(check = TRUE),
    page_rows = as.double(storage$page_rows %||% NA),
    beside = storage[["beside"]] # binned data whose budget is shared
  )
}

is_on_gpu <- function(where) any(where %in% c("device", "managed"))
