# Times ellboost on the jobs that measure.R describes, by the same steps as time_peer.py.

records <- read.dcf(commandArgs(trailingOnly = TRUE))
jobs <- apply(records, 1, function(record) type.convert(as.list(record), as.is = TRUE))
tables <- new.env()
sys.source(file.path(jobs[[1]]$scripts, "tables.R"), tables)

# proc.time() counts whole milliseconds, which is too coarse for the small cases.
now <- function() as.double(Sys.time())

# `data` holds the first arguments of ell_data().
train <- function(job, data, rounds) {
  set.seed(1)
  start <- now()
  binned <- do.call(ellboost::ell_data, c(data, job[c("device", "threads")]))
  on.exit(ellboost::ell_free(binned))
  middle <- now()
  fit <- ellboost::ellboost(
    binned,
    family = job$family, rounds = rounds, learning_rate = 0.1, max_depth = job$depth,
    max_leaves = job$leaves, subsample = job$subsample, colsample = job$colsample, lambda = 1,
    min_child_weight = 1, device = job$device, threads = job$threads,
    control = ellboost::ell_control(vector_leaves = job$family == "gaussian")
  )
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

first_rows <- function(x, rows) {
  rows <- seq_len(min(rows, NROW(x)))
  if (is.null(dim(x))) x[rows] else x[rows, ]
}

whole_table <- function(job, x, y) {
  if (job$tiles == 1) {
    return(list(x, y))
  }
  turns <- seq_len(job$tiles) - 1
  outcomes <- lapply(turns, function(tile) y[tile * nrow(x) + seq_len(nrow(x))])
  list(tables$turning_source(as.list(x), outcomes, turns))
}

loss_of <- function(job, fit, x, y) {
  margin <- predict(fit, x, type = "link", device = job$device, threads = job$threads)
  switch(job$family,
    multilabel = ,
    binomial = -mean(plogis((2 * y - 1) * margin, log.p = TRUE)),
    gaussian = sqrt(mean((margin - y)^2)),
    multinomial = mean(log(rowSums(exp(margin))) - margin[cbind(seq_along(y), as.integer(y))]),
    poisson = ,
    gamma = ,
    tweedie = mean(abs(exp(margin) - y)),
    mean(abs(margin - y))
  )
}

time_job <- function(job, x, few_rows) {
  on_gpu <- job$device == "cuda"
  y <- tables$read_outcome(job)
  data <- whole_table(job, x, y)
  train(job, list(few_rows, first_rows(y, nrow(few_rows))), rounds = 2)

  device_peak <- if (on_gpu) watch_device(job) else function() NA
  host_peak <- watch_host()
  deadline <- now() + job$repeat_seconds
  runs <- list(train(job, data, job$rounds))
  peaks <- list(host_bytes = host_peak(), device_bytes = device_peak())
  # Sampling may slow the GPU, so there a second run always follows.
  while (length(runs) < 1 + on_gpu || (length(runs) < 7 && now() < deadline)) {
    runs <- c(runs, list(train(job, data, job$rounds)))
  }

  best <- function(step) min(vapply(runs, `[[`, 0, step))
  figures <- c(
    version = format(packageVersion("ellboost")),
    first_bin_s = runs[[1]]$bin_s,
    bin_s = best("bin_s"),
    tree_ms = 1e3 * best("fit_s") / job$rounds,
    loss = loss_of(job, runs[[1]]$fit, x, first_rows(y, nrow(x))),
    peaks
  )
  cat(sprintf("%s %s: %s\n", job$name, names(figures), unlist(figures)), sep = "")
  flush(stdout())
}

x <- tables$read_table(jobs[[1]])
for (job in jobs) try(time_job(job, x, first_rows(x, 2000)))
