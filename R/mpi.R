#' Train on several GPUs or machines
#'
#' @export
ell_mpi <- function() structure(engine_mpi_join(), class = "ell_mpi")

#' @export
print.ell_mpi <- function(x, ...) {
  cat(
    "Rank ", x$rank, " of ", x$size, " on ", engine_mpi_library(), ", with ",
    counted(x$cores, "core"), "\n",
    sep = ""
  )
  invisible(x)
}

#' @rdname ell_mpi
#' @export
ell_deal <- function(x, comm) {
  check_made_by(comm, "comm", "ell_mpi")
  if (!is.null(dim(x)) || !(is.atomic(x) || is.list(x))) {
    abort_argument("x", "a vector, such as of files or row numbers", x)
  }
  ends <- ceiling(as.double(length(x)) * (comm$rank + 0:1) / comm$size)
  x[ends[1L] + seq_len(ends[2L] - ends[1L])]
}
