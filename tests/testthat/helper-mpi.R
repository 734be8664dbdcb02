# Real MPI jobs on this machine. A launch costs seconds, so each should check many things.

mpiexec <- function() unname(Sys.which(Sys.getenv("ELLBOOST_MPIEXEC", "mpiexec")))

# Where ELLBOOST_MPI is yes, a missing MPI is a failure.
skip_without_mpi <- function() {
  is_missing <- !nzchar(engine_mpi_library()) || !nzchar(mpiexec())
  if (is_missing && Sys.getenv("ELLBOOST_MPI") == "yes") stop("There is no MPI.")
  testthat::skip_if(is_missing, "there is no MPI")
  testthat::skip_on_cran()
}

# Open MPI must be told to allow root and more ranks than cores. Shared memory starts soonest.
mpi_variables <- c(
  OMPI_ALLOW_RUN_AS_ROOT = "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
  OMPI_MCA_rmaps_base_oversubscribe = "1", PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe",
  OMPI_MCA_hwloc_base_binding_policy = "none", OMPI_MCA_pml = "ob1", OMPI_MCA_btl = "self,vader",
  OMPI_MCA_btl_vader_single_copy_mechanism = "none", OMPI_MCA_odls_base_sigkill_timeout = "0"
)

# Runs the expression `code` on so many ranks, after `first`. It sees `comm`, the package's own
# functions, these helpers, and the values in `with`. Gives the job's `status`, its `output`, and
# the `values` of the ranks that got to the end.
launch_ranks <- function(ranks, code, with = list(), first = NULL, seconds = 120) {
  skip_without_mpi()
  folder <- withr::local_tempdir()
  helpers <- normalizePath(dir(testthat::test_path(), "^helper.*R$", full.names = TRUE))
  saveRDS(list(code = code, with = with, helpers = helpers), file.path(folder, "job"))
  script <- bquote({
    .(first)
    job <- readRDS(.(file.path(folder, "job")))
    scope <- list2env(job$with, parent = asNamespace("ellboost"))
    for (helper in job$helpers) sys.source(helper, scope)
    scope$comm <- ellboost::ell_mpi()
    stopifnot(scope$comm$size == .(ranks))
    value <- eval(job$code, new.env(parent = scope))
    saveRDS(value, file.path(.(folder), scope$comm$rank), compress = FALSE)
  })
  writeLines(deparse(script), file.path(folder, "script"))
  withr::local_envvar(c(
    mpi_variables,
    R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = "", R_ENABLE_JIT = "0"
  ))
  rscript <- file.path(R.home("bin"), "Rscript")
  log <- file.path(folder, "log")
  status <- suppressWarnings(system2(
    mpiexec(), c("-n", ranks, shQuote(c(rscript, file.path(folder, "script")))),
    stdin = nullfile(), stdout = log, stderr = log, timeout = seconds
  ))
  values <- lapply(file.path(folder, seq_len(ranks) - 1L), function(path) {
    if (file.exists(path)) readRDS(path)
  })
  list(status = status, output = paste(readLines(log), collapse = "\n"), values = values)
}

# Each rank's value of `code`, in a job that must succeed.
on_ranks <- function(ranks, code, ...) {
  job <- launch_ranks(ranks, substitute(code), ...)
  if (job$status != 0L) {
    stop("The job ended with status ", job$status, ":\n", job$output, call. = FALSE)
  }
  job$values
}

# This rank's run of so many rows, dealt in proportion to `shares`, of which some may be zero.
shard_rows <- function(rows, comm, shares = seq_len(comm$size)^2) {
  ends <- round(rows * cumsum(c(0, shares)) / sum(shares))[comm$rank + 1:2]
  ends[1L] + seq_len(ends[2L] - ends[1L])
}

# For a rank to hand back: `error_in()`, without what the error refers to.
error_of <- function(code) {
  error <- error_in(code)
  if (!is.null(error)) errorCondition(conditionMessage(error), class = class(error))
}

# `values` are from `on_ranks()`, and each has the result of `error_of()` under `name`.
expect_all_refused <- function(values, name, pattern, class = "ellboost_error_input") {
  for (value in values) {
    testthat::expect_s3_class(value[[name]], class)
    testthat::expect_match(value[[name]]$message %||% "no error", pattern, info = name)
  }
}
