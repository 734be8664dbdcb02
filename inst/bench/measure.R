# Runs one engine on the cases of one table, in a process of its own so that its peak memory is its
# own.

figure_names <- c("first_bin_s", "bin_s", "tree_ms", "measured", "host_bytes", "device_bytes")

# A case with a metric has the engine's own figure for it. The others have left their margins.
find_loss <- function(case, measured, path, scripts) {
  if (case$metric != "none") {
    return(if (case$metric == "auc") 1 - measured else measured)
  }
  file <- paste(path, case$name, "margins", sep = ".")
  if (!file.exists(file)) {
    return(NA)
  }
  on.exit(unlink(file))
  shared <- new.env()
  for (script in c("tables.R", "losses.R")) sys.source(file.path(scripts, script), shared)
  rows <- case$rows / case$tiles
  margin <- matrix(readBin(file, "double", rows * case$outputs), rows)
  y <- shared$first_rows(shared$read_outcome(c(case, path = path)), rows)
  shared$loss_of(case, margin, y, shared$levels_of(case), shared$groups_of(case, rows))
}

# Returns a row of figures for each case that the engine has. They are missing if it failed: the
# other cases still run.
measure <- function(engine, cases, path, settings) {
  cases <- Filter(function(case) case$lacking != engine, cases)
  if (engine == "xgboost-r") cases <- Filter(function(case) case$family == "written", cases)
  if (length(cases) == 0) {
    return(NULL)
  }
  python <- Sys.getenv("ELLBOOST_BENCH_PYTHON", "python3")
  jobs <- do.call(rbind, lapply(cases, function(case) {
    job <- c(case, settings, engine = engine, path = path, python = python)
    vapply(job, format, "", scientific = FALSE)
  }))
  job_file <- tempfile()
  write.dcf(jobs, job_file, keep.white = colnames(jobs))

  r_script <- c(ellboost = "time_ellboost.R", "xgboost-r" = "time_xgboost_from_r.R")[engine]
  command <- if (!is.na(r_script)) {
    c(file.path(R.home("bin"), "Rscript"), file.path(settings$scripts, r_script))
  } else {
    c(python, "-B", file.path(settings$scripts, "time_peer.py"))
  }
  output <- suppressWarnings(system2(command[1], shQuote(c(command[-1], job_file)), stdout = TRUE))

  field <- function(name) {
    sub(".*: ", "", output)[match(paste(names(cases), name), sub(": .*", "", output))]
  }
  figures <- lapply(setNames(nm = figure_names), function(name) {
    type.convert(field(name), as.is = TRUE) + 0
  })
  loss <- mapply(find_loss, cases, figures$measured, path, settings$scripts, USE.NAMES = FALSE)
  data.frame(case = names(cases), engine, version = field("version"), figures, loss)
}
