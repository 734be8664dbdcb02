# Test loss and time with no settings given, beside CatBoost's defaults on the same splits.

count_splits <- function(table) if (length(table$y) < 1500) 3 else 1

# Tests on a quarter of the rows.
split_table <- function(table, seed) {
  set.seed(seed)
  test <- sample(length(table$y), length(table$y) %/% 4)
  list(x = table$x[-test, ], y = table$y[-test], new_x = table$x[test, ], new_y = table$y[test])
}

test_loss <- function(prediction, y) {
  if (!is.factor(y)) {
    return(sqrt(mean((prediction - y)^2)))
  }
  if (NCOL(prediction) == 1) prediction <- cbind(1 - prediction, prediction)
  -mean(log(prediction[cbind(seq_along(y), as.integer(y))]))
}

constant_loss <- function(split) {
  if (!is.factor(split$y)) {
    return(test_loss(mean(split$y), split$new_y))
  }
  -mean(log(proportions(table(split$y))[split$new_y]))
}

score_ellboost <- function(split, threads) {
  time <- system.time(fit <- ellboost::ellboost(split$x, split$y, threads = threads))
  loss <- test_loss(predict(fit, split$new_x, threads = threads), split$new_y)
  c(loss = loss, wall = time[["elapsed"]], cpu = time[["user.self"]] + time[["sys.self"]])
}

# A factor goes as codes, with 0 for missing. An ordered one is a number to both engines.
for_catboost <- function(x) {
  is_factor <- vapply(x, function(v) is.factor(v) && !is.ordered(v), NA)
  x[] <- lapply(x, unclass)
  x[is_factor] <- lapply(x[is_factor], function(codes) replace(codes, is.na(codes), 0L))
  x[] <- lapply(x, as.vector)
  setNames(x, paste0(ifelse(is_factor, "factor", "number"), seq_along(x)))
}

score_catboost <- function(split, threads, scripts) {
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  train <- cbind(for_catboost(split$x), y = as.vector(unclass(split$y)))
  data.table::fwrite(train, file.path(folder, "train.csv"))
  data.table::fwrite(for_catboost(split$new_x), file.path(folder, "test.csv"))
  task <- if (is.factor(split$y)) "classes" else "numbers"
  words <- c("-B", file.path(scripts, "defaults_peer.py"), folder, task, threads)
  output <- system2(Sys.getenv("ELLBOOST_BENCH_PYTHON", "python3"), shQuote(words), stdout = TRUE)
  if (!is.null(attr(output, "status"))) stop("CatBoost failed: see above.", call. = FALSE)
  loss <- test_loss(as.matrix(read.table(file.path(folder, "prediction.txt"))), split$new_y)
  c(loss = loss, wall = as.double(output[2]), cpu = as.double(output[3]))
}

# `value` is computed only if the folder `cache` does not hold it already.
cached <- function(cache, key, value) {
  if (is.null(cache)) {
    return(value)
  }
  path <- file.path(cache, paste0(key, ".rds"))
  dir.create(cache, showWarnings = FALSE)
  if (!file.exists(path)) saveRDS(force(value), path)
  readRDS(path)
}

# Means over the splits, as `constant`, `ellboost.loss`, `catboost.wall` and so on.
score_table <- function(name, table, threads, scripts, cache) {
  scores <- lapply(seq_len(count_splits(table)), function(seed) {
    split <- split_table(table, seed)
    ours <- score_ellboost(split, threads)
    key <- paste(name, seed, threads, sep = "-")
    peer <- cached(cache, key, score_catboost(split, threads, scripts))
    c(constant = constant_loss(split), ellboost = ours, catboost = peer)
  })
  colMeans(do.call(rbind, scores))
}

compare_defaults <- function(tables, aside, threads, scripts, cache) {
  cat("Threads:", threads, "\nLoss is RMSE or log loss; a ratio is ellboost's over CatBoost's\n\n")
  cat(sprintf(
    "%-18s %13s %9s %9s %9s %6s %8s %8s %6s %6s\n",
    "", "size", "constant", "ellboost", "CatBoost", "ratio", "CPU s", "CatBoost", "ratio", "wall"
  ))
  ratios <- vapply(names(tables), function(name) {
    table <- tables[[name]]()
    score <- score_table(name, table, threads, scripts, cache)
    ours <- score[startsWith(names(score), "ellboost")]
    peer <- score[startsWith(names(score), "catboost")]
    ratio <- unname(ours / peer)
    cat(sprintf(
      "%-18s %13s %9.5g %9.5g %9.5g %6.3f %8.2f %8.2f %6.2f %6.2f\n",
      name, paste(dim(table$x), collapse = " x "), score[["constant"]], ours[1], peer[1], ratio[1],
      ours[3], peer[3], ratio[3], ratio[2]
    ))
    ratio
  }, c(loss = 0, wall = 0, cpu = 0))
  groups <- split(names(tables), ifelse(names(tables) %in% aside, "aside", "design"))
  for (group in names(groups)) {
    means <- exp(rowMeans(log(ratios[, groups[[group]], drop = FALSE])))
    cat(sprintf(
      "\nGeometric means over %d %s table(s): loss %.3f, CPU time %.2f, wall time %.2f\n",
      length(groups[[group]]), group, means[["loss"]], means[["cpu"]], means[["wall"]]
    ))
  }
}
