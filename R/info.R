#' What was built, and what this machine offers
#'
#' Says whether this installation can use a GPU and, if not, why. On a CUDA build it starts the
#' driver, after which forked children, such as those of `parallel::mclapply()`, cannot use the GPU.
#'
#' @return A list of class `ell_info`:
#'   * `version`: of the package.
#'   * `cuda_built`, `cuda_archs`: whether CUDA code was compiled, and for which architectures.
#'   * `gpus`: a data.table of the usable GPUs, with their `device`, `name` and `bytes` of memory.
#'   * `gpu_problem`: why there are none, or `""`.
#'   * `mpi_built`, `mpi_library`: whether [ell_mpi()] can be used, and with which MPI.
#'   * `instruction_sets`, `instruction_set`: those that this CPU can run, and the one in use.
#'   * `cores`, `threads`: the usable cores, and the default number of threads.
#' @examples
#' ell_info()
#' @export
ell_info <- function() {
  host <- engine_host()
  gpus <- engine_gpus()
  info <- list(
    version = unname(getNamespaceVersion("ellboost")),
    cuda_built = host$cuda_built,
    cuda_archs = host$cuda_archs,
    gpus = data.table::data.table(
      device = sprintf("cuda:%d", seq_along(gpus$name) - 1L), name = gpus$name, bytes = gpus$bytes
    ),
    gpu_problem = gpus$problem,
    mpi_built = nzchar(engine_mpi_library()),
    mpi_library = engine_mpi_library(),
    instruction_sets = host$instruction_sets,
    instruction_set = choose_instruction_set(host$instruction_sets),
    cores = as.integer(host$cores),
    threads = choose_threads(NULL, host$cores)
  )
  structure(info, class = "ell_info")
}
