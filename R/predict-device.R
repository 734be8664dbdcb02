# Whether a GPU would predict faster. The times are in seconds, and rough: they were measured on an
# H200 beside Xeon cores. Reading the rows and writing the results cost both devices alike.

gpu_start_seconds <- 0.5
gpu_call_seconds <- 2e-3

# A `cost` is what a `row` takes one CPU thread, and what sending the `forest` to a GPU takes.
repays_gpu <- function(cost, rows, rows_before, threads, is_started = engine_gpu_is_started()) {
  saving <- rows * cost$row / threads - cost$forest - gpu_call_seconds
  # A source that has lasted this long is likely to last as long again.
  saving > 0 && (is_started || saving * (1 + rows_before / rows) > gpu_start_seconds)
}

mean_depth <- function(forest) log2(length(forest$left) / max(count_trees(forest), 1) + 1) - 1

walking_cost <- function(forest) {
  list(
    row = 5e-10 * count_trees(forest) * mean_depth(forest),
    forest = 3e-9 * length(forest$left)
  )
}

explaining_cost <- function(forest, with_pairs) {
  depth <- mean_depth(forest)
  list(
    row = 3e-10 * length(forest$value) * depth * (if (with_pairs) depth / 2 else 1),
    forest = 1e-8 * length(forest$value)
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
