# Tries one seed after another on each target. A file may be refused with an `ellboost_error`. Any
# other error is a fault, as are a crash and going over a cap.

most_seconds <- 30
most_bytes <- 2e9

library(ellboost)
helpers <- new.env(parent = asNamespace("ellboost"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))
sys.source("tests/fuzz/targets.R", helpers)
folder <- file.path(getwd(), ".build", "fuzz")
dir.create(folder, showWarnings = FALSE)

report <- function(name, seed, fault) {
  kept <- file.path(folder, paste0(name, "-", seed))
  file.copy(file.path(folder, "input"), kept, overwrite = TRUE)
  cat(name, " seed ", seed, ": ", fault, "\n", sep = "")
}

# In a child. Each seed is written to `log` before it is tried, and its outcome after.
try_seeds <- function(target, name, seed, deadline, log) {
  while (Sys.time() < deadline) {
    cat(seed, "", file = log, append = TRUE)
    set.seed(seed)
    outcome <- tryCatch(
      {
        suppressWarnings(utils::capture.output(target(file.path(folder, "input"))))
        "accepted"
      },
      ellboost_error_internal = identity, ellboost_error = function(e) "refused", error = identity
    )
    if (!is.character(outcome)) report(name, seed, trimws(toString(outcome)))
    cat(if (is.character(outcome)) outcome else "faults", "\n", file = log, append = TRUE)
    seed <- seed + 1L
  }
  TRUE
}

resident_bytes <- function(pid) {
  pages <- suppressWarnings(try(scan(sprintf("/proc/%d/statm", pid), quiet = TRUE), silent = TRUE))
  if (is.numeric(pages)) 4096 * pages[2] else 0
}

# NULL if the child ends well.
watch <- function(child, log) {
  repeat {
    result <- suppressWarnings(parallel::mccollect(child, wait = FALSE, timeout = 0.1))
    if (!is.null(result)) {
      return(if (!isTRUE(result[[1]])) "crashed")
    }
    is_slow <- difftime(Sys.time(), file.mtime(log), units = "secs") > most_seconds
    if (is_slow || resident_bytes(child$pid) > most_bytes) {
      tools::pskill(child$pid, tools::SIGKILL)
      suppressWarnings(parallel::mccollect(child))
      return(if (is_slow) "took too long" else "took too much memory")
    }
  }
}

fuzz <- function(name) {
  set.seed(1)
  target <- suppressWarnings(helpers$fuzz_targets[[name]]())
  log <- file.path(folder, "log")
  file.create(log)
  seed <- as.integer(Sys.getenv("ELLBOOST_FUZZ_SEED", "1"))
  deadline <- Sys.time() + as.double(Sys.getenv("ELLBOOST_FUZZ_SECONDS", "60"))
  repeat {
    fault <- watch(parallel::mcparallel(try_seeds(target, name, seed, deadline, log)), log)
    if (is.null(fault)) break
    cat("faults\n", file = log, append = TRUE)
    seed <- utils::tail(utils::read.table(log)[[1]], 1) + 1L
    report(name, seed - 1L, fault)
  }
  counts <- table(factor(utils::read.table(log)[[2]], c("accepted", "refused", "faults")))
  cat(name, ": ", toString(paste(counts, names(counts))), "\n", sep = "")
  counts[["faults"]]
}

asked <- commandArgs(trailingOnly = TRUE)
chosen <- names(helpers$fuzz_targets)
if (length(asked) > 0) chosen <- match.arg(asked, chosen, several.ok = TRUE)
faults <- vapply(chosen, fuzz, 0)
quit(status = as.integer(sum(faults) > 0))
