# Times many kinds of call at two sizes, beside the peers' R packages.

best_ms <- function(work) {
  times <- double()
  while (length(times) < 2 && sum(times) < 1 || length(times) < 20 && sum(times) < 0.2) {
    start <- Sys.time()
    work()
    times <- c(times, as.double(Sys.time() - start, units = "secs"))
  }
  1e3 * min(times)
}

# Each package runs in a process of its own, so that it meets no other's threads or garbage.
start_engine <- function(engine, make_verbs, threads) {
  worker <- parallel::makeForkCluster(1)
  load_ms <- parallel::clusterCall(worker, function() {
    seconds <- system.time(loadNamespace(engine))[["elapsed"]]
    data.table::setDTthreads(threads)
    grDevices::pdf(NULL)
    1e3 * seconds
  })[[1]]
  time_size <- function(size, task) {
    set.seed(1)
    work <- task(make_verbs(threads), size)
    if (is.null(work)) NA_real_ else best_ms(work)
  }
  time_task <- function(task) parallel::parSapply(worker, c(1, 10), time_size, task)
  list(load_ms = load_ms, time_task = time_task, stop = function() parallel::stopCluster(worker))
}

# `ms` has a row for each size, and a column for each package.
report_task <- function(name, ms) {
  best_other <- apply(ms, 1, function(ms) sort(ms[-1])[1])
  figures <- c(t(ms), ms[2, 1] / ms[1, 1], best_other / ms[, 1])
  cat(sprintf("%-17s", name), formatC(figures, digits = 3, format = "fg", width = 9), "\n")
}

compare_survey <- function(tasks, verbs, threads) {
  engines <- Map(start_engine, names(verbs), verbs, threads)
  on.exit(for (engine in engines) engine$stop())
  cat("Milliseconds at sizes 1 and 10, the first package's growth, and the best other over it\n")
  heads <- c(rep(names(verbs), 2), "growth", "ratio 1", "ratio 10")
  cat(strrep(" ", 17), formatC(heads, width = 9), "\n")
  report_task("library", rbind(vapply(engines, `[[`, 0, "load_ms"), NA))
  for (name in names(tasks)) {
    report_task(name, vapply(engines, function(engine) engine$time_task(tasks[[name]]), double(2)))
  }
}
