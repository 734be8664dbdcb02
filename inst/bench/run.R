# Runs a suite of benchmarks on the installed ellboost. README.md says what is measured and how.

usage <- "Usage: Rscript run.R SUITE [PATTERN] [OPTIONS]
  SUITE            cpu or gpu, alone or with -shapes, -families, -controls, -paging or -predict;
                   one-row; survey; accuracy; defaults; csv; mpi
  PATTERN          only the cases whose names match this regular expression
  --engines=A,B    only these, of ellboost, xgboost, lightgbm and (families) xgboost-r
  --threads=N      for every engine (default: all usable cores)
  --rounds=N       speed, shapes and mpi: this many rounds
  --shrink=N       speed, shapes and mpi: N times fewer rows, for a quick trial
  --ranks=N        mpi: compare so many ranks with one (default: 8)
  --batches=N      paging: this many batches of rows
  --cache=DIR      defaults: keep CatBoost's figures here, and use those that are there
  --host-binning   gpu: XGBoost bins the host's doubles, as ellboost does, not device floats"

words <- commandArgs(trailingOnly = TRUE)
flags <- words[startsWith(words, "--")]
words <- setdiff(words, flags)
suite <- words[1]
pattern <- c(words[-1], "")[1]
counts <- "(threads|batches|rounds|shrink|ranks)=[1-9][0-9]*"
known_flags <- paste0("^--((engines|cache)=.+|", counts, "|host-binning)$")
suites <- c(
  outer(c("cpu", "gpu"), c("", "-shapes", "-families", "-controls", "-paging", "-predict"), paste0),
  "one-row", "survey", "accuracy", "defaults", "csv", "mpi"
)
if (!suite %in% suites || length(words) > 2 || !all(grepl(known_flags, flags))) {
  stop(usage, call. = FALSE)
}

option <- function(name, default) {
  given <- flags[startsWith(flags, paste0("--", name, "="))]
  if (length(given)) strsplit(sub(".*=", "", given[1]), ",")[[1]] else default
}

matching <- function(cases) {
  chosen <- cases[grepl(pattern, names(cases))]
  if (!length(chosen)) stop("No case matches. There are: ", toString(names(cases)), call. = FALSE)
  chosen
}

device <- if (startsWith(suite, "gpu")) "cuda" else "cpu"
# LightGBM's wheels are built without CUDA.
all_engines <- c(
  "ellboost", "xgboost", if (device == "cpu") "lightgbm",
  if (endsWith(suite, "-families")) "xgboost-r"
)
engines <- option("engines", all_engines)
if (!all(engines %in% all_engines)) stop("The engines are ", toString(all_engines), call. = FALSE)
cores <- length(parallel::mcaffinity())
if (cores == 0) cores <- parallel::detectCores()
threads <- as.integer(option("threads", cores))
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
python <- Sys.getenv("ELLBOOST_BENCH_PYTHON", "python3")
options(width = 160)

is_speed <- grepl("^.pu(-shapes|-families|-controls)?$", suite)
kind <- if (is_speed) "speed" else sub("^.pu-", "", suite)

if (kind == "accuracy") {
  source(file.path(here, "accuracy.R"))
  compare_accuracy(matching(tables), engines, threads)
}

if (kind == "defaults") {
  for (file in c("defaults-tables.R", "defaults.R")) source(file.path(here, file))
  tables <- matching(c(design_tables, aside_tables))
  compare_defaults(tables, names(aside_tables), threads, here, option("cache", NULL))
}

if (kind == "paging") {
  for (file in c("tables.R", "paging.R")) source(file.path(here, file))
  shape <- paging_shapes[[device]]
  shape$batches <- as.integer(option("batches", shape$batches))
  settings <- list(
    device = device, threads = threads, scripts = here, python = python,
    draw_outcome = draw_outcome, batch_of = batch_of, turning_source = turning_source
  )
  compare_paging(matching(paging_cases[[device]]), shape, engines, settings)
}

if (kind %in% c("predict", "one-row")) {
  for (file in c("tables.R", "predict.R")) source(file.path(here, file))
  cases <- lapply(matching(prediction_cases), c, list(draw = prediction_table))
  settings <- list(device = device, threads = threads, scripts = here, python = python)
  if (kind == "predict") compare_prediction(cases, settings) else compare_one_row(cases)
}

if (kind == "survey") {
  for (file in c("survey-verbs.R", "survey-tasks.R", "survey.R")) source(file.path(here, file))
  compare_survey(matching(survey_tasks), survey_verbs[engines], threads)
}

if (kind == "csv") {
  source(file.path(here, "csv.R"))
  compare_csv(matching(csv_cases), threads)
}

if (kind == "mpi") {
  source(file.path(here, "mpi.R"))
  job <- list(
    depths = matching(mpi_depths), rounds = as.integer(option("rounds", 5)),
    rows = mpi_rows %/% as.integer(option("shrink", 1))
  )
  compare_ranks(job, as.integer(option("ranks", 8)), here)
}

if (kind == "speed") {
  for (file in c("cases.R", "tables.R", "measure.R", "report.R")) source(file.path(here, file))
  settings <- list(
    device = device,
    rounds = as.integer(option("rounds", speed_runs[[suite]]$rounds)),
    repeat_seconds = speed_runs[[suite]]$repeat_seconds,
    threads = threads,
    host_binning = "--host-binning" %in% flags,
    scripts = here
  )
  cat(sprintf("%d rounds on %s, with %d threads\n", settings$rounds, settings$device, threads))
  cases <- lapply(matching(speed_cases[[suite]]), function(case) {
    case$rows <- case$tiles * ceiling(case$rows / case$tiles / as.integer(option("shrink", 1)))
    case
  })
  tables <- vapply(cases, `[[`, "", "table")
  results <- list()
  for (sharing in split(cases, factor(tables, unique(tables)))) {
    path <- write_table(sharing, cores)
    figures <- do.call(rbind, lapply(engines, measure, sharing, path, settings))
    unlink(dirname(path), recursive = TRUE)
    for (case in sharing) {
      results[[case$name]] <- figures[figures$case == case$name, ]
      report_case(case, results[[case$name]], settings$device)
    }
  }
  report_summary(cases, results)
  if (anyNA(do.call(rbind, results)$tree_ms)) stop("An engine failed: see above.", call. = FALSE)
}
