# Which device, threads and instructions a call uses.

cpu_device <- -1L

# Below this size the CPU has trained before a GPU's context has started.
gpu_worthy_cells <- 2e6

# With less than this free, a GPU that nobody asked for is left alone.
gpu_least_bytes <- 256e6

suits_gpu <- function(cells, hardware) {
  (is.na(cells) || cells >= gpu_worthy_cells) &&
    engine_gpu_free_bytes(hardware$gpu) >= gpu_least_bytes
}

# What the caller asked for, checked before any data is read. `device` is NA for "auto", which may
# then become the rank's own `gpu`.
check_hardware <- function(device, threads, comm = NULL) {
  host <- engine_host()
  if (!is.null(comm)) check_made_by(comm, "comm", "ell_mpi")
  gpu <- if (is.null(comm) || identical(device, "cpu")) 0L else own_gpu(comm)
  hardware <- list(
    device = check_device(device, gpu),
    threads = choose_threads(threads, comm$cores %||% host$cores),
    instruction_set = choose_instruction_set(host$instruction_sets),
    gpu = gpu,
    comm = comm
  )
  if (count_ranks(comm) > 1L) share_memory(hardware)
  hardware
}

own_gpu <- function(comm, gpus = length(engine_gpus()$name)) comm$host_rank %% max(gpus, 1L)

# Until the ranks' call ends. A scheduler may show each rank its own card as number 0, so cards are
# told apart by their ids.
share_memory <- function(hardware) {
  device <- hardware$device
  if (is.na(device)) device <- if (nzchar(engine_gpus()$problem)) cpu_device else hardware$gpu
  card <- if (device != cpu_device) engine_gpu_id(device)
  cards <- unlist(gather_from_ranks(hardware$comm, card))
  engine_share_memory(hardware$comm$host_size, max(sum(cards == card), 1L))
}

check_device <- function(device, gpu) {
  if (identical(device, "auto")) {
    return(NA_integer_)
  }
  if (is_string(device) && device == "cpu") {
    return(cpu_device)
  }
  if (!is_string(device) || (device != "cuda" && !grepl("^cuda:[0-9]{1,4}$", device))) {
    abort_argument("device", "\"auto\", \"cpu\", \"cuda\" or a GPU such as \"cuda:1\"", device)
  }
  ordinal <- if (device == "cuda") gpu else as.integer(sub("cuda:", "", device, fixed = TRUE))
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
new_run <- function(hardware, wants_gpu) {
  if (is.na(hardware$device)) {
    hardware$device <- if (wants_gpu && !nzchar(engine_gpus()$problem)) hardware$gpu else cpu_device
  }
  c(hardware, list(progress = NULL))
}

# Pages in a GPU's memory settle the choice of device for binning.
hardware_for_storage <- function(hardware, storage) {
  if (!is_on_gpu(storage$where)) {
    return(hardware)
  }
  needed_by <- paste0("`storage = ell_storage(", quoted(storage$where), ")`")
  if (is.na(hardware$device)) hardware$device <- require_gpu(hardware$gpu, needed_by)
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
  new_run(hardware, wants_gpu = suits_gpu(binned$rows * length(binned$cuts), hardware))
}
