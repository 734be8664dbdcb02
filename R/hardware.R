# Which device, threads and instructions a call uses.

cpu_device <- -1L

# Below this size the CPU has trained before a GPU's context has started.
gpu_worthy_cells <- 2e6

# What the caller asked for, checked before any data is read. `device` is NA for "auto".
check_hardware <- function(device, threads) {
  host <- engine_host()
  list(
    device = check_device(device),
    threads = choose_threads(threads, host$cores),
    instruction_set = choose_instruction_set(host$instruction_sets)
  )
}

check_device <- function(device) {
  if (identical(device, "auto")) {
    return(NA_integer_)
  }
  if (is_string(device) && device == "cpu") {
    return(cpu_device)
  }
  if (!is_string(device) || (device != "cuda" && !grepl("^cuda:[0-9]{1,4}$", device))) {
    abort_argument("device", "\"auto\", \"cpu\", \"cuda\" or a GPU such as \"cuda:1\"", device)
  }
  ordinal <- if (device == "cuda") 0L else as.integer(sub("cuda:", "", device, fixed = TRUE))
  require_gpu(ordinal, paste0("`device = ", quoted(device), "`"))
}

require_gpu <- function(ordinal, needed_by) {
  gpus <- engine_gpus()
  problem <- gpus$problem
  if (!nzchar(problem) && ordinal >= length(gpus$name)) {
    problem <- paste0("this machine has ", counted(length(gpus$name), "GPU"), ", counted from 0")
  }
  if (nzchar(problem)) {
    reason <- sub("[.]?$", ".", problem)
    ell_abort("device", paste0(needed_by, " needs a GPU that is not usable: ", reason))
  }
  ordinal
}

choose_threads <- function(threads, cores) {
  most <- 4096L
  if (!is.null(threads)) {
    return(check_count(threads, "threads", most = most))
  }
  variable <- Sys.getenv("ELLBOOST_THREADS")
  if (nzchar(variable)) {
    return(check_count(utils::type.convert(variable, as.is = TRUE), "ELLBOOST_THREADS", 1L, most))
  }
  option <- getOption("ellboost.threads")
  if (!is.null(option)) {
    return(check_count(option, "options(ellboost.threads)", most = most))
  }
  is_limited <- !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  as.integer(if (is_limited) min(cores, 2L) else cores)
}

choose_instruction_set <- function(available) {
  chosen <- getOption("ellboost.instruction_set", available[1L])
  check_choice(chosen, "options(ellboost.instruction_set)", available)
}

# The engine's `run`. Small work never asks after a GPU, because asking starts the driver.
new_run <- function(hardware, is_large) {
  if (is.na(hardware$device)) {
    hardware$device <- if (is_large && !nzchar(engine_gpus()$problem)) 0L else cpu_device
  }
  c(hardware, list(progress = NULL))
}

# Pages in a GPU's memory settle the choice of device for binning.
hardware_for_storage <- function(hardware, storage) {
  if (!is_on_gpu(storage$where)) {
    return(hardware)
  }
  needed_by <- paste0("`storage = ell_storage(", quoted(storage$where), ")`")
  if (is.na(hardware$device)) hardware$device <- require_gpu(0L, needed_by)
  if (hardware$device == cpu_device) {
    ell_abort("storage", paste0(
      needed_by, " needs a GPU, but `device` is \"cpu\". Use \"host\" or \"mmap\" storage."
    ))
  }
  hardware
}

run_for_training <- function(hardware, binned) {
  if (is.na(hardware$device) && binned$device != cpu_device) {
    hardware$device <- if (nzchar(engine_gpus()$problem)) cpu_device else binned$device
  }
  cells <- binned$rows * length(binned$cuts)
  new_run(hardware, is_large = cells >= gpu_worthy_cells)
}
