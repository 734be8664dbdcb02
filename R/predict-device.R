# Whether a GPU would predict faster. The times are in seconds, and rough: they were measured on an
# H200 beside Xeon cores.

gpu_start_seconds <- 0.5
gpu_call_seconds <- 1e-4
cell_seconds <- c(to_read = 1.9e-9, to_send = 1.8e-10)

# A `cost` is what a `row` takes one CPU thread, the least rows that a thread takes, and what
# sending the `forest` to a GPU takes.
repays_gpu <- function(cost, rows, rows_before, threads, is_started = engine_gpu_is_started(),
                       cells = 0) {
  threads <- min(threads, ceiling(rows / cost$task_rows))
  on_cpu <- (rows * cost$row + cells * cell_seconds[["to_read"]]) / threads
  saving <- on_cpu - cells * cell_seconds[["to_send"]] - cost$forest - gpu_call_seconds
  # A source that has lasted this long is likely to last as long again.
  saving > 0 && (is_started || saving * (1 + rows_before / rows) > gpu_start_seconds)
}

mean_depth <- function(forest) log2(length(forest$left) / max(count_trees(forest), 1) + 1) - 1

walking_cost <- function(forest) {
  list(
    row = 5e-10 * count_trees(forest) * mean_depth(forest),
    task_rows = 512, forest = 3e-9 * length(forest$left)
  )
}

explaining_cost <- function(forest, with_pairs) {
  depth <- mean_depth(forest)
  list(
    row = 3e-10 * length(forest$value) * depth * (if (with_pairs) depth / 2 else 1),
    task_rows = 1, forest = 1e-8 * length(forest$value)
  )
}

# A GPU that the caller did not ask for may be full, or taken.
or_on_cpu <- function(run, is_auto, compute) {
  if (!is_auto || run$device == cpu_device) {
    return(compute(run))
  }
  on_cpu <- function(error) compute(replace(run, "device", cpu_device))
  tryCatch(compute(run), ellboost_error_device = on_cpu, ellboost_error_memory = on_cpu)
}
