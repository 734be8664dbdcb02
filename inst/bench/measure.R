# Runs one engine on the cases of one table, in a process of its own so that its peak memory is its
# own.

figure_names <- c("first_bin_s", "bin_s", "tree_ms", "loss", "host_bytes", "device_bytes")

# Returns a row of figures for each case. They are missing if it failed: the other cases still run.
measure <- function(engine, cases, path, settings) {
  python <- Sys.getenv("ELLBOOST_BENCH_PYTHON", "python3")
  jobs <- do.call(rbind, lapply(cases, function(case) {
    job <- c(case, settings, engine = engine, path = path, python = python)
    vapply(job, format, "", scientific = FALSE)
  }))
  job_file <- tempfile()
  write.dcf(jobs, job_file, keep.white = colnames(jobs))

  command <- if (engine == "ellboost") {
    c(file.path(R.home("bin"), "Rscript"), file.path(settings$scripts, "time_ellboost.R"))
  } else {
    c(python, "-B", file.path(settings$scripts, "time_peer.py"))
  }
  output <- suppressWarnings(system2(command[1], shQuote(c(command[-1], job_file)), stdout = TRUE))

  field <- function(name) {
    sub(".*: ", "", output)[match(paste(names(cases), name), sub(": .*", "", output))]
  }
  figures <- lapply(figure_names, function(name) type.convert(field(name), as.is = TRUE) + 0)
  data.frame(
    case = names(cases), engine, version = field("version"), setNames(figures, figure_names)
  )
}
