# Trains the installed ellboost past the reach of 32-bit counts, and checks the model.
#   Rscript tools/large.R cells|rows cpu|cuda [SCALE]
# "cells" takes about 14 GB of memory, and "rows" about 70 GB of memory or disk. A SCALE below 1
# tries the script on fewer rows.

library(ellboost)
arguments <- commandArgs(trailingOnly = TRUE)
scale <- as.double(c(arguments, 1)[3])

fit_means <- function(binned) {
  print(binned)
  fit <- ellboost(binned, rounds = 2, max_depth = 2, learning_rate = 1, lambda = 0, device = device)
  print(fit)
  fit
}

is_close <- function(found, expected) max(abs(found - expected)) < 1e-4 * max(expected)

# One matrix, with weights. The column that matters most lies beyond cell 2^31.
many_cells <- function() {
  rows <- ceiling(2^22 * scale)
  x <- rep_len(sample.int(200L, 1000003L, replace = TRUE), rows * 520)
  dim(x) <- c(rows, 520)
  y <- 10 * (x[, 520] > 100) + (x[, 1] > 50)
  weights <- rep_len(c(1, 0.5, 3), rows)
  fit <- fit_means(ell_data(x, y, weights = weights, device = device))
  stopifnot(ell_trees(fit)$cover[1] == sum(weights), is_close(predict(fit, x, device = device), y))
}

# One batch over and over, and past row 2^31 another, with a value and an outcome of its own.
many_rows <- function() {
  size <- ceiling(2^22 * scale)
  batch_of <- function(x) list(x = cbind(x = rep_len(x, size)), y = rep_len(10 * x, size))
  batches <- c(rep(list(batch_of(c(1, 2))), 512), list(batch_of(3)))
  done <- 0
  source <- ell_batches(
    function() if (done < length(batches)) batches[[done <<- done + 1]], function() done <<- 0
  )
  binned <- ell_data(source, device = device)
  fit <- fit_means(binned)
  stopifnot(
    fit$rows == 513 * size, ell_trees(fit)$cover[1] == fit$rows,
    is_close(predict(fit, cbind(x = 1:3)), c(10, 20, 30))
  )
  if (fit$rows > 2^31) {
    refusal <- tryCatch(ellboost(binned, rounds = 1, valid = 0.5), error = conditionMessage)
    stopifnot(grepl("at most 2,147,483,647 rows", refusal))
  }
}

device <- match.arg(arguments[2], c("cpu", "cuda"))
run <- switch(match.arg(arguments[1], c("cells", "rows")), cells = many_cells, rows = many_rows)
cat("Right, in", round(system.time(run())[["elapsed"]]), "seconds\n")
