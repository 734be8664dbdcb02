# Times ellboost on the jobs that measure.R describes, by the same steps as time_peer.py.

records <- read.dcf(commandArgs(trailingOnly = TRUE))
jobs <- apply(records, 1, function(record) type.convert(as.list(record), as.is = TRUE))
tables <- new.env()
for (script in c("tables.R", "losses.R")) sys.source(file.path(jobs[[1]]$scripts, script), tables)

# proc.time() counts whole milliseconds, which is too coarse for the small cases.
now <- function() as.double(Sys.time())

family_of <- function(job) {
  switch(job$family,
    quantiles = ellboost::ell_quantile(tables$levels_of(job)),
    expectile = ellboost::ell_expectile(tables$levels_of(job)),
    pairwise = ,
    lambdamart = ellboost::ell_rank(job$family, top = 32),
    written = ellboost::ell_loss(tables$log_loss_derivatives, link = "logit"),
    job$family
  )
}

control_of <- function(job, features, rounds) {
  ellboost::ell_control(
    vector_leaves = job$family == "gaussian", colsample_node = job$colsample_node,
    monotone = setNames(rep(1, job$monotone), head(features, job$monotone)),
    interactions = if (job$set_size > 0) {
      split(features, ceiling(seq_along(features) / job$set_size))
    },
    max_step = if (job$max_step > 0) job$max_step, dropout = job$dropout,
    parallel_trees = if (job$forest) rounds else 1
  )
}

# `data` holds the first arguments of ell_data().
train <- function(job, data, rounds) {
  set.seed(1)
  rows <- NROW(data[[1]])
  data$group <- tables$groups_of(job, rows)
  watched <- if (job$valid > 0) lapply(data, tables$first_rows, job$valid * rows)
  folds <- if (job$folds > 0) rep_len(seq_len(job$folds), rows)
  bin <- function(...) do.call(ellboost::ell_data, c(..., job[c("device", "threads")]))

  start <- now()
  binned <- bin(data)
  valid <- if (job$valid > 0) bin(watched, list(ref = binned))
  on.exit(lapply(c(list(binned), if (job$valid > 0) list(valid)), ellboost::ell_free))
  middle <- now()

  boosted <- if (job$forest) 1 else rounds
  boost <- function(with, ...) {
    with(
      binned,
      family = family_of(job), rounds = boosted,
      learning_rate = job$learning_rate * job$decay^(seq_len(boosted) - 1), max_depth = job$depth,
      max_leaves = job$leaves, subsample = job$subsample, colsample = job$colsample, lambda = 1,
      min_child_weight = 1, metric = if (job$metric != "none") job$metric, device = job$device,
      threads = job$threads, control = control_of(job, binned$schema$name, rounds), ...
    )
  }
  fit <- if (job$folds > 0) {
    boost(ellboost::ell_cv, folds = folds)
  } else {
    boost(ellboost::ellboost, valid = valid)
  }
  list(fit = fit, bin_s = middle - start, fit_s = now() - middle)
}

status_bytes <- function(field) {
  line <- grep(paste0("^", field, ":"), readLines("/proc/self/status"), value = TRUE)[1]
  1024 * as.double(gsub("[^0-9]", "", line))
}

# Each watcher returns a function that ends the watch and gives the peak above its start.
watch_host <- function() {
  gc()
  # Resets the high-water mark. Where the kernel cannot, the peak is overstated, never understated.
  try(suppressWarnings(cat("5", file = "/proc/self/clear_refs")), silent = TRUE)
  before <- status_bytes("VmRSS")
  function() status_bytes("VmHWM") - before
}

watch_device <- function(job) {
  answer <- tempfile()
  command <- c(job$python, file.path(job$scripts, "watch_memory.py"), answer)
  # The file appears when sampling has begun, or has failed to.
  sampler <- pipe(paste(c(shQuote(command), "|| echo NA >", shQuote(answer)), collapse = " "), "w")
  while (!file.exists(answer)) Sys.sleep(0.01)
  function() {
    close(sampler)
    scan(answer, quiet = TRUE)
  }
}

whole_table <- function(job, x, y) {
  if (job$tiles == 1) {
    return(list(x, y))
  }
  turns <- seq_len(job$tiles) - 1
  outcomes <- lapply(turns, function(tile) y[tile * nrow(x) + seq_len(nrow(x))])
  list(tables$turning_source(as.list(x), outcomes, turns))
}

time_job <- function(job, x, few_rows) {
  on_gpu <- job$device == "cuda"
  y <- tables$read_outcome(job)
  data <- whole_table(job, x, y)
  train(job, list(few_rows, tables$first_rows(y, nrow(few_rows))), rounds = 2)

  device_peak <- if (on_gpu) watch_device(job) else function() NA
  host_peak <- watch_host()
  deadline <- now() + job$repeat_seconds
  runs <- list(train(job, data, job$rounds))
  peaks <- list(host_bytes = host_peak(), device_bytes = device_peak())
  # Sampling may slow the GPU, so there a second run always follows.
  while (length(runs) < 1 + on_gpu || (length(runs) < 7 && now() < deadline)) {
    runs <- c(runs, list(train(job, data, job$rounds)))
  }

  fit <- runs[[1]]$fit
  if (job$metric == "none") {
    margins <- predict(fit, x, type = "link", device = job$device, threads = job$threads)
    writeBin(as.vector(margins), paste(job$path, job$name, "margins", sep = "."))
  }
  best <- function(step) min(vapply(runs, `[[`, 0, step))
  figures <- c(
    version = format(packageVersion("ellboost")),
    first_bin_s = runs[[1]]$bin_s,
    bin_s = best("bin_s"),
    tree_ms = 1e3 * best("fit_s") / job$rounds,
    measured = if (job$metric != "none") mean(fit$log$value[fit$log$round == job$rounds]),
    peaks
  )
  cat(sprintf("%s %s: %s\n", job$name, names(figures), unlist(figures)), sep = "")
  flush(stdout())
}

x <- tables$read_table(jobs[[1]])
for (job in jobs) try(time_job(job, x, tables$first_rows(x, 2000)))
