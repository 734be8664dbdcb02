# One rank of the mpi suite. The file that it is given has the job, and gets rank 0's figures.

path <- commandArgs(trailingOnly = TRUE)
job <- readRDS(path)
source(file.path(job$scripts, "tables.R"))
comm <- ellboost::ell_mpi()

# Every rank draws the same block, and its own batches are that block's columns in other orders.
set.seed(1)
block <- replicate(job$columns, runif(job$rows %/% job$batches), simplify = FALSE)
first_outcome <- draw_outcome(batch_of(block, 0))
turns <- ellboost::ell_deal(seq_len(job$batches), comm)
outcomes <- lapply(turns, function(turn) {
  set.seed(turn)
  draw_outcome(batch_of(block, turn))
})
rows <- turning_source(block, outcomes, turns)

# With the same cuts, any number of ranks must give the same trees.
cuts <- ellboost::ell_data(batch_of(block, 0), first_outcome, device = "cpu", threads = 1)
bin <- function(...) ellboost::ell_data(rows, ref = cuts, device = "cpu", threads = 1, ...)
binned <- bin(comm = comm)

# The first round, which touches its memory for the first time, is not timed.
time_depth <- function(depth, binned) {
  ends <- NULL
  set.seed(1)
  fit <- ellboost::ellboost(
    binned,
    family = "binomial", rounds = job$rounds + 1, max_depth = depth, device = "cpu", threads = 1,
    control = ellboost::ell_control(callbacks = function(state) ends <<- c(ends, Sys.time()))
  )
  list(
    tree_ms = 1000 * median(diff(ends)), forest = fit$forest,
    sent_bytes = fit$usage$sent_bytes / (job$rounds + 1)
  )
}
figures <- lapply(job$depths, time_depth, binned)

# Ranks that train apart, all at once, show what the host itself loses when its cores are busy.
if (comm$size > 1) {
  ellboost::ell_free(binned)
  apart <- lapply(job$depths, time_depth, bin())
  saveRDS(vapply(apart, `[[`, 0, "tree_ms"), paste0(path, ".", comm$rank))
}
if (comm$rank == 0) saveRDS(figures, path)
