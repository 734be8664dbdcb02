#' A source that reads Parquet files and Arrow datasets
#'
#' Reads a batch at a time through the arrow package, and only the columns that the formula or the
#' model needs. Files are read in order, so predictions line up with their rows.
#'
#' Columns are matched between files by name, and `.` in a formula stands for those of the first. A
#' local file that lacks a needed column is an error. In a `Dataset` that you have opened yourself,
#' or a remote one, Arrow fills such a column with missing values.
#'
#' Training reads a dataset twice. A `RecordBatchReader` can be read only once, so its columns are
#' copied to a temporary file (see `dir` in [ell_storage()]) and the source serves for one call.
#' To filter or join first, pass a dplyr query on a dataset through
#' `arrow::as_record_batch_reader()`; such a query promises no order of rows.
#'
#' @param x The paths of Parquet files, or of one folder of them, whose `name=value` subfolders
#'   become columns. Or an Arrow `Dataset` in any format, a `Table`, a `RecordBatch` or a
#'   `RecordBatchReader`.
#' @param batch_rows The most rows in a batch. This does not bound Arrow's own memory: it may read
#'   ahead to the end of the current file, or of the whole of a `Dataset`. For data larger than
#'   memory, give the paths of files that each fit in it.
#' @param ... Must be empty.
#' @return A source, of class `ell_batches`.
#' @seealso [ell_csv()], [ell_dbi()], [ell_batches()]
#' @examplesIf requireNamespace("arrow", quietly = TRUE) && arrow::arrow_with_dataset()
#' file <- tempfile(fileext = ".parquet")
#' arrow::write_parquet(quakes, file)
#' fit <- ellboost(mag ~ depth + stations, data = ell_arrow(file), rounds = 20, threads = 2)
#' head(predict(fit, ell_arrow(file), threads = 2))
#' unlink(file)
#' @export
ell_arrow <- function(x, batch_rows = 65536, ...) {
  check_no_dots(...length(), ...names())
  batch_rows <- check_count(batch_rows, "batch_rows")
  require_package("arrow", "`ell_arrow()`")
  if (missing(x)) x <- NULL
  is_paths <- is.character(x) && length(x) > 0L
  is_folder <- is_paths && dir.exists(x[1L])
  is_local <- is_paths && all(file.exists(x))
  if (is_paths) x <- blaming("`x`", arrow::open_dataset(x, unify_schemas = TRUE))
  if (!inherits(x, c("Dataset", "ArrowTabular", "RecordBatchReader"))) {
    abort_argument("x", "paths of Parquet files, or an Arrow dataset, table or reader", x)
  }
  new_source(arrow_reader(x, batch_rows, if (is_local) x$files, is_folder), "Arrow data")
}

arrow_reader <- function(x, batch_rows, files, is_folder) {
  columns <- scan <- held <- NULL
  done <- 0 # rows of `held`

  read <- function() {
    scan <<- scan %||% new_arrow_scan(x, files, columns, batch_rows)
    while (is.null(held) || done >= held$num_rows) {
      done <<- 0
      if (is.null(held <<- scan$next_batch())) {
        return(NULL)
      }
    }
    piece <- held$Slice(done, min(batch_rows, held$num_rows - done))
    done <<- done + batch_rows
    from_arrow(piece, columns, if (is_folder) folder_values(scan$file()) else character())
  }

  list(
    prepare = function(request) {
      columns <<- choose_arrow_columns(names(x$schema), files, is_folder, request)
    },
    reset = if (!inherits(x, "RecordBatchReader")) function() NULL,
    read = read,
    close = function() {
      if (!is.null(scan)) scan$close()
      scan <<- held <<- NULL
    }
  )
}

# `all` are the columns of any of the `files`. Arrow would read one that a file lacks as missing.
choose_arrow_columns <- function(all, files, is_folder, request) {
  columns_of <- function(file) {
    c(names(arrow::open_dataset(file)$schema), if (is_folder) names(folder_values(file)))
  }
  present <- if (length(files) > 1L) all[all %in% columns_of(files[1L])] else all
  columns <- needed_columns(request, present)
  check_not_repeated(columns, present, new_place())
  for (file in files[-1L]) {
    absent <- setdiff(columns, columns_of(file))
    if (length(absent) > 0L) {
      abort_input("The file ", quoted(file), " has no column ", listed(ticked(absent)), ".")
    }
  }
  columns
}

# One pass over `x`. Arrow reads ahead without limit, however slowly batches are taken, so `files`
# are scanned one by one if they are given.
new_arrow_scan <- function(x, files, columns, batch_rows) {
  if (inherits(x, "RecordBatchReader")) {
    return(list(next_batch = function() x$read_next_batch(), close = function() NULL))
  }
  opened <- 1L
  open <- function() {
    part <- if (length(files) > 0L) arrow::open_dataset(files[opened], x$schema) else x
    arrow::Scanner$create(part, projection = columns, batch_size = batch_rows)$ToRecordBatchReader()
  }
  stream <- open()
  next_batch <- function() {
    while (is.null(batch <- stream$read_next_batch()) && opened < length(files)) {
      stream$Close()
      opened <<- opened + 1L
      stream <<- open()
    }
    batch
  }
  list(next_batch = next_batch, file = function() files[opened], close = function() stream$Close())
}

# The values in the `name=value` folders of a path, innermost first.
folder_values <- function(path) {
  folders <- rev(grep("=", strsplit(dirname(path), "/", fixed = TRUE)[[1L]], value = TRUE))
  decoded <- function(x) vapply(x, utils::URLdecode, "", USE.NAMES = FALSE)
  values <- decoded(sub("^[^=]*=", "", folders))
  names(values) <- decoded(sub("=.*", "", folders))
  replace(values, values == "__HIVE_DEFAULT_PARTITION__", NA)
}

from_arrow <- function(batch, columns, constants) {
  # Otherwise a 64-bit column would be integer in some batches, and values would be copied singly.
  before <- options(arrow.int64_downcast = FALSE, arrow.use_altrep = FALSE)
  on.exit(options(before))
  values <- lapply(columns, function(name) {
    column <- batch$GetColumnByName(name)
    if (is.na(constants[name]) || column$null_count < batch$num_rows) {
      return(column$as_vector())
    }
    rep(arrow::Array$create(constants[[name]])$cast(column$type)$as_vector(), batch$num_rows)
  })
  as_table(structure(values, names = columns), batch$num_rows)
}
