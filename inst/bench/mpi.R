# Several one-thread ranks beside one, on this host, and what their traffic implies for GPUs.

mpi_rows <- 16e6
mpi_columns <- 64
mpi_depths <- c(depth6 = 6, depth8 = 8)

# What the projection assumes. A GPU's time is that of the gpu suite's 10M x 128 at depth 8, in
# proportion to the cells and the depth.
assumed <- list(
  gpu_ms_a_cell_level = 3.67 / (10e6 * 128 * 8),
  pcie_gb_s = 50, network_gb_s = 25, host_gb_s = 20, meeting_ms_a_doubling = 0.01
)

time_ranks <- function(job, ranks, scripts) {
  path <- tempfile()
  on.exit(unlink(paste0(path, "*")))
  saveRDS(c(job, list(columns = mpi_columns, batches = 64, scripts = scripts)), path)
  command <- c(file.path(R.home("bin"), "Rscript"), file.path(scripts, "time_ranks.R"), path)
  status <- system2(Sys.getenv("ELLBOOST_MPIEXEC", "mpiexec"), c("-n", ranks, shQuote(command)))
  if (status != 0) stop("The job of ", ranks, " ranks failed: see above.", call. = FALSE)
  apart_ms <- Reduce(pmax, lapply(Sys.glob(paste0(path, ".*")), readRDS), 0)
  Map(c, readRDS(path), apart_ms = apart_ms)
}

# Each GPU copies its histograms to the host and its share back, sends the rest, and adds up what
# it gets. The ranks meet twice for each level and twice for the root. Nothing is taken to overlap.
projected_efficiency <- function(histogram_bytes, depth, gpus, rows_a_gpu) {
  ms_for <- function(share, gb_s) share * histogram_bytes / gb_s / 1e6
  exchange_ms <- ms_for(1 + 1 / gpus, assumed$pcie_gb_s) +
    ms_for(1 - 1 / gpus, assumed$network_gb_s) + ms_for(1 - 1 / gpus, assumed$host_gb_s) +
    (2 * depth + 2) * log2(gpus) * assumed$meeting_ms_a_doubling
  work_ms <- assumed$gpu_ms_a_cell_level * rows_a_gpu * mpi_columns * depth
  work_ms / (work_ms + exchange_ms)
}

percent <- function(share) sprintf("%.0f%%", 100 * share)

print_projection <- function(depths, histogram_bytes) {
  cat(
    "\nA PROJECTION, not a measurement: the efficiency of GPUs, from those bytes and\n ",
    toString(paste(names(assumed), "=", signif(unlist(assumed), 3))), "\n"
  )
  table <- expand.grid(gpus = c(8, 64), case = seq_along(depths))
  at <- function(rows_a_gpu) {
    case <- table$case
    percent(projected_efficiency(histogram_bytes[case], depths[case], table$gpus, rows_a_gpu))
  }
  print(row.names = FALSE, data.frame(
    depth = depths[table$case], GPUs = table$gpus, "16M rows in all" = at(mpi_rows / table$gpus),
    "16M rows a GPU" = at(mpi_rows), "256M rows a GPU" = at(16 * mpi_rows), check.names = FALSE
  ))
}

compare_ranks <- function(job, ranks, scripts) {
  if (ranks < 2) stop("`--ranks` must be 2 or more.", call. = FALSE)
  cat(sprintf("%.0f x %d, binomial, %d timed rounds\n", job$rows, mpi_columns, job$rounds))
  several <- time_ranks(job, ranks, scripts)
  one <- time_ranks(job, 1, scripts)
  figure <- function(figures, name) vapply(figures, `[[`, 0, name)
  efficiency <- function(name) percent(figure(one, "tree_ms") / figure(several, name) / ranks)
  is_same <- mapply(function(a, b) identical(a$forest, b$forest), one, several)
  sent <- figure(several, "sent_bytes")
  print(row.names = FALSE, data.frame(
    depth = job$depths, "ms a tree, 1 rank" = round(figure(one, "tree_ms"), 1), ranks,
    "ms a tree" = round(figure(several, "tree_ms"), 1),
    efficiency = efficiency("tree_ms"), "if apart" = efficiency("apart_ms"),
    "MB that rank 0 sends a tree" = signif(sent / 1e6, 3), "same trees" = is_same,
    check.names = FALSE
  ))
  print_projection(job$depths, sent * ranks / (ranks - 1))
  if (!all(is_same)) stop("The ranks grew other trees than one rank did.", call. = FALSE)
}
