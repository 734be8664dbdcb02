# Training on pages that are not in the memory of the device, beside XGBoost's external memory.

paging_growth <- list(depth = 8, leaves = Inf, subsample = 1)

paging_shapes <- list(
  cuda = list(batch_rows = 1e6, batches = 32, columns = 128, rounds = 10),
  cpu = list(batch_rows = 25e4, batches = 16, columns = 64, rounds = 10)
)

# `share` is how much of XGBoost's cache is in host memory: none of it, if it is in a file. A case
# with a `part` limits ellboost to that part of its pages' bytes. `growth` changes the trees, and
# `peer_rounds` is for where XGBoost takes seconds a tree.
paging_cases <- list(
  cuda = list(
    resident = list(where = "auto"),
    host = list(where = "host", share = 1),
    half = list(where = "auto", share = 0.5),
    file = list(where = "mmap", share = NA, peer_rounds = 2),
    eighth = list(where = "auto", part = 1 / 8),
    sampled = list(where = "host", share = 1, growth = list(subsample = 0.2), peer_rounds = 4),
    leaves = list(
      where = "host", share = 1, growth = list(depth = Inf, leaves = 63), peer_rounds = 2
    )
  ),
  cpu = list(
    resident = list(where = "auto"),
    file = list(where = "mmap", share = NA),
    quarter = list(where = "auto", part = 1 / 4)
  )
)

# Every batch is one block of uniform columns, in another order and so with other outcomes.
make_paging_table <- function(shape, settings) {
  set.seed(1)
  block <- replicate(shape$columns, runif(shape$batch_rows), simplify = FALSE)
  batches <- seq_len(shape$batches)
  outcomes <- parallel::mclapply(batches, mc.cores = settings$threads, function(batch) {
    set.seed(batch)
    settings$draw_outcome(settings$batch_of(block, batch))
  })
  path <- tempfile()
  output <- file(path, "wb")
  for (values in c(block, outcomes)) writeBin(values, output)
  close(output)
  list(block = block, outcomes = outcomes, path = path)
}

seconds <- function(code) system.time(code)[["elapsed"]]

time_paged <- function(table, shape, storage, settings) {
  hardware <- settings[c("device", "threads")]
  source <- settings$turning_source(table$block, table$outcomes, seq_len(shape$batches))
  watch <- start_watch(settings)
  binned <- do.call(ellboost::ell_data, c(list(source, storage = storage), hardware))
  train <- function(rounds) {
    set.seed(1)
    arguments <- list(
      binned,
      family = "binomial", rounds = rounds, max_depth = shape$depth, max_leaves = shape$leaves,
      subsample = shape$subsample
    )
    do.call(ellboost::ellboost, c(arguments, hardware))
  }
  fit_s <- seconds(fit <- train(shape$rounds))
  peak <- watch()
  fit_s <- min(fit_s, seconds(train(shape$rounds)))
  compared <- if (shape$peer_rounds == shape$rounds) fit else train(shape$peer_rounds)
  margin <- predict(compared, settings$batch_of(table$block, 1), type = "link", device = "cpu")
  cold_s <- if (storage$where == "mmap") {
    ellboost:::engine_data_evict(binned$pointer)
    seconds(train(1))
  }
  list(
    tree_ms = 1e3 * fit_s / shape$rounds, peak = peak, cold_s = cold_s, fit = fit,
    loss = -mean(plogis((2 * table$outcomes[[1]] - 1) * margin, log.p = TRUE))
  )
}

# Samples the memory in use from another process: the GPU's, or this process's own on the CPU.
start_watch <- function(settings) {
  answer <- tempfile()
  target <- if (settings$device == "cpu") Sys.getpid()
  if (is.null(target)) ellboost::ellboost(mpg ~ ., mtcars, rounds = 1, device = "cuda")
  command <- c(settings$python, file.path(settings$scripts, "watch_memory.py"), answer, target)
  sampler <- pipe(paste(c(shQuote(command), "|| echo NA >", shQuote(answer)), collapse = " "), "w")
  while (!file.exists(answer)) Sys.sleep(0.01)
  function() {
    close(sampler)
    scan(answer, quiet = TRUE)
  }
}

time_paged_peer <- function(table, shape, share, settings) {
  shape$rounds <- shape$peer_rounds
  job <- c(shape, settings[c("device", "threads")], path = table$path, share = share)
  arguments <- paste0(names(job), "=", vapply(job, format, "", scientific = FALSE))
  script <- file.path(settings$scripts, "time_paged_peer.py")
  output <- system2(settings$python, shQuote(c("-B", script, arguments)), stdout = TRUE)
  figures <- as.double(strsplit(c(tail(output, 1), "")[1], " ")[[1]][1:3])
  setNames(as.list(figures), c("tree_ms", "loss", "peak"))
}

# Bytes a second, for a file that is not in the cache.
disk_rate <- function() {
  path <- tempfile()
  on.exit(unlink(path))
  dd <- function(...) system2("dd", c(..., "bs=16M", "count=64", "status=none"))
  dd("if=/dev/urandom", paste0("of=", shQuote(path)), "iflag=fullblock", "conv=fsync")
  2^30 / seconds(dd(paste0("if=", shQuote(path)), "of=/dev/null", "iflag=direct"))
}

report_paged <- function(ours, peer, limit, reference, shape) {
  line <- function(name, x, more = "") {
    cat(sprintf("  %-9s %7.1f ms/tree, loss %.5f, ", name, x$tree_ms, x$loss))
    cat(sprintf("%6.0f MB%s\n", x$peak / 1e6, more))
  }
  usage <- ours$fit$usage
  line("ellboost", ours, if (is.null(limit)) "" else sprintf(" of %.0f allowed", limit / 1e6))
  if (!is.null(peer)) line("xgboost", peer, sprintf("; ratio %.2fx", peer$tree_ms / ours$tree_ms))
  trees <- if (!identical(ours$fit$settings, reference$fit$settings)) {
    "other settings"
  } else if (identical(ours$fit$forest, reference$fit$forest)) {
    "identical trees"
  } else {
    "DIFFERENT trees"
  }
  cat(sprintf(
    "  %.2f GB moved a tree; %.2fx the first case's time, and %s\n  %s\n",
    usage$moved_bytes / shape$rounds / 1e9, ours$tree_ms / reference$tree_ms, trees,
    trimws(tail(capture.output(print(ours$fit)), 1))
  ))
  if (is.null(ours$cold_s)) {
    return(invisible())
  }
  columns <- length(unique(ours$fit$forest$feature[seq_len(ours$fit$forest$tree_start[2])])) - 1
  needed <- ours$fit$rows * (shape$columns + columns + 8)
  cat(sprintf(
    "  one tree from a cold file: %.2f s; the disk reads its %.2f GB in %.2f s\n",
    ours$cold_s, needed / 1e9, needed / disk_rate()
  ))
}

compare_paging <- function(cases, shape, engines, settings) {
  rows <- shape$batch_rows * shape$batches
  cat(sprintf("%gM x %d\n", rows / 1e6, shape$columns))
  table <- make_paging_table(shape, settings)
  on.exit(unlink(table$path))
  reference <- NULL
  for (name in names(cases)) {
    case <- cases[[name]]
    growth <- modifyList(paging_growth, as.list(case$growth))
    shape[names(growth)] <- growth
    shape$peer_rounds <- min(case$peer_rounds, shape$rounds)
    cat(sprintf(
      "\n%s: %s; loss after %d trees\n", name, toString(paste(names(growth), growth)),
      shape$peer_rounds
    ))
    peer <- if (!is.null(case$share) && "xgboost" %in% engines) {
      time_paged_peer(table, shape, case$share, settings)
    }
    limit <- if (!is.null(case$part)) {
      case$part * rows * (2 * shape$columns + 8)
    } else if (settings$device == "cuda" && isTRUE(peer$peak > 0)) {
      peer$peak
    }
    storage <- if (settings$device == "cuda") {
      ellboost::ell_storage(case$where, device_bytes = limit)
    } else {
      ellboost::ell_storage(case$where, host_bytes = limit)
    }
    # In a process of its own, so that the next case starts from nothing.
    child <- parallel::mcparallel(time_paged(table, shape, storage, settings))
    ours <- parallel::mccollect(child)[[1]]
    if (!is.list(ours)) stop("ellboost failed: ", ours, call. = FALSE)
    if (is.null(reference)) reference <- ours
    report_paged(ours, peer, limit, reference, shape)
  }
}
