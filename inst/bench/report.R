# Prints the figures of the speed benchmarks. A ratio is the peer's figure over ellboost's.

rounded <- function(x, unit = "") {
  ifelse(is.na(x), "", paste0(formatC(x, digits = 3, format = "fg"), unit))
}

# What ellboost allows itself beside the caller's data and its working space.
memory_limit <- function(case) case$rows * (2 * case$columns + 48)

describe_fit <- function(case) {
  toString(c(
    if (case$depth < Inf) paste("depth", case$depth),
    if (case$leaves < Inf) paste("best first to", case$leaves, "leaves"),
    if (case$family == "multinomial") paste(case$outputs, "classes"),
    if (case$family == "gaussian") paste(case$outputs, "targets in vector leaves"),
    if (case$subsample < 1) paste0(100 * case$subsample, "% of rows"),
    if (case$colsample < 1) paste0(100 * case$colsample, "% of columns")
  ))
}

report_case <- function(case, figures, device) {
  ours <- figures$engine == "ellboost"
  ratio <- function(x) rounded(ifelse(ours, NA, x / x[ours][1]), "x")
  peak <- if (device == "cpu") figures$host_bytes else figures$device_bytes
  table <- cbind(
    "first bin s" = rounded(figures$first_bin_s),
    "bin s" = rounded(figures$bin_s),
    "ms/round" = rounded(figures$tree_ms),
    "loss" = sprintf("%.5f", figures$loss),
    "host MB" = rounded(figures$host_bytes / 1e6),
    "device MB" = rounded(figures$device_bytes / 1e6),
    "B/cell" = rounded(peak / (case$rows * case$columns)),
    "bin ratio" = ratio(figures$bin_s),
    "tree ratio" = ratio(figures$tree_ms),
    "memory ratio" = ratio(peak)
  )
  rownames(table) <- paste(" ", figures$engine, figures$version)
  cat("\n", case$name, ", ", describe_fit(case), "\n", sep = "")
  print(noquote(table[, colSums(table != "") > 0, drop = FALSE]), right = TRUE)
  is_plain <- case$family == "binomial" && case$metric == "none" && case$kind != "sparse"
  if (any(ours) && is_plain) {
    cat(sprintf(
      "  2 bytes a cell and 48 a row come to %.1f MB; ellboost's peak differs by %+.1f MB\n",
      memory_limit(case) / 1e6, (peak[ours] - memory_limit(case)) / 1e6
    ))
  }
}

# What a validation set adds to a plain round, beside its share of the training rows.
report_validation <- function(cases, results) {
  ours <- function(name) results[[name]]$tree_ms[results[[name]]$engine == "ellboost"]
  plain <- grep("_plain$", names(cases), value = TRUE)
  for (case in Filter(function(case) case$valid > 0 && length(plain) == 1, cases)) {
    cat(sprintf(
      "  %s on %.0f%% as many rows adds %.0f%% to a round\n",
      case$metric, 100 * case$valid, 100 * (ours(case$name) / ours(plain) - 1)
    ))
  }
}

report_summary <- function(cases, results) {
  results <- Filter(function(case) "ellboost" %in% case$engine && nrow(case) > 1, results)
  if (length(results) == 0) {
    return(invisible())
  }
  best_peer_over_ours <- function(figure) {
    vapply(results, function(case) {
      ours <- case$engine == "ellboost"
      min(case[!ours, figure], na.rm = TRUE) / case[ours, figure]
    }, 0)
  }
  cat(sprintf("\nAgainst the faster peer of each case, over %d case(s)\n", length(results)))
  labels <- c(tree_ms = "trees", bin_s = "binning")
  for (figure in names(labels)) {
    ratios <- best_peer_over_ours(figure)
    cat(sprintf(
      "  %-8s geometric mean %.2fx, least %.2fx\n",
      labels[[figure]], exp(mean(log(ratios))), min(ratios)
    ))
  }
  unequal <- names(which(abs(best_peer_over_ours("loss") - 1) > 0.01))
  cat("  losses over 1% from the better peer's:", if (length(unequal)) unequal else "none", "\n")
  report_validation(cases, results)
}
