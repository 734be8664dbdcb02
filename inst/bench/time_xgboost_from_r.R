# Times XGBoost with the very function that ellboost is given for the `written` family.

job <- type.convert(as.list(read.dcf(commandArgs(trailingOnly = TRUE))[1, ]), as.is = TRUE)
shared <- new.env()
for (script in c("tables.R", "losses.R")) sys.source(file.path(job$scripts, script), shared)

# Returns the library's version.
load_xgboost <- function(job) {
  ask <- "import xgboost as x; print(x.__version__, x.libpath.find_lib_path()[0], sep = '\\n')"
  found <- system2(job$python, c("-c", shQuote(ask)), stdout = TRUE)
  dyn.load(found[2], local = FALSE)
  file.copy(file.path(job$scripts, "xgboost_calls.cpp"), tempdir())
  code <- file.path(tempdir(), "xgboost_calls")
  system2(file.path(R.home("bin"), "R"), c("CMD SHLIB", shQuote(paste0(code, ".cpp"))), FALSE)
  dyn.load(paste0(code, .Platform$dynlib.ext))
  found[1]
}

now <- function() as.double(Sys.time())

boost <- function(job, y, rounds) {
  settings <- c(
    device = job$device, nthread = job$threads, tree_method = "hist", max_depth = job$depth,
    max_bin = 256, eta = job$learning_rate, lambda = 1, min_child_weight = 1, base_score = 0
  )
  start <- now()
  .Call("new_booster", names(settings), settings)
  for (round in seq_len(rounds) - 1) {
    derivatives <- shared$log_loss_derivatives(y, .Call("find_margins"))
    .Call("grow_tree", round, derivatives$gradient, derivatives$hessian)
  }
  run <- list(seconds = now() - start, margins = .Call("find_margins"))
  if (!grepl(paste0('"device":"', job$device), .Call("free_booster"), fixed = TRUE)) {
    stop("XGBoost found no usable GPU, and fell back to the CPU")
  }
  run
}

version <- load_xgboost(job)
x <- shared$read_table(job)
y <- shared$read_outcome(job)
invisible(.Call("set_table", x, y))
invisible(boost(job, y, rounds = 1)) # which bins the table, and is not timed

deadline <- now() + job$repeat_seconds
runs <- list()
while (length(runs) < 2 || (length(runs) < 7 && now() < deadline)) {
  runs <- c(runs, list(boost(job, y, job$rounds)))
}
writeBin(runs[[1]]$margins, paste(job$path, job$name, "margins", sep = "."))
tree_ms <- 1e3 * min(vapply(runs, `[[`, 0, "seconds")) / job$rounds
figures <- c(version = version, tree_ms = tree_ms)
cat(sprintf("%s %s: %s\n", job$name, names(figures), figures), sep = "")
