# Models with random trees of shapes that training seldom makes, and naive readings of them.

# Breadth first. A node is split with the chance `bushy`, but the last one waiting always is.
random_tree_shape <- function(splits, bushy) {
  left <- -1L
  node <- 0L
  while (length(left) < 2L * splits + 1L) {
    node <- node + 1L
    if (node == length(left) || runif(1) < bushy) {
      left[node] <- length(left)
      left <- c(left, -1L, -1L)
    }
  }
  left
}

forest_table <- function(rows, numbers = 4) {
  special <- c(NA, NaN, -Inf, Inf, 0, 0, 0)
  column <- function() {
    ifelse(runif(rows) < 0.3, sample(special, rows, replace = TRUE), round(rnorm(rows), 3))
  }
  table <- as.data.frame(replicate(numbers, column(), simplify = FALSE), col.names = 1:numbers)
  table$label <- sample(c(NA, sprintf("%03d", 1:255)), rows, replace = TRUE)
  table
}

# A model of `table`'s columns, with a round for each of `splits`.
random_model <- function(table, splits, bushy = 0.8, outputs = 1, vector_leaves = FALSE) {
  seen <- table[rep_len(1, 255), , drop = FALSE]
  if (!is.null(seen$label)) seen$label <- sprintf("%03d", 1:255)
  fit <- ellboost(
    seen, drop(matrix(rnorm(255 * outputs), 255)),
    rounds = length(splits), max_depth = 1, control = ell_control(vector_leaves = vector_leaves)
  )
  shapes <- lapply(rep(splits, each = trees_a_round(fit)), random_tree_shape, bushy)
  left <- unlist(shapes)
  nodes <- length(left)
  feature <- ifelse(left < 0L, -1L, sample(ncol(table), nodes, replace = TRUE) - 1L)
  has_set <- feature %in% (which(names(table) == "label") - 1L)
  is_odd <- runif(nodes) < 0.1
  threshold <- ifelse(is_odd, sample(c(-Inf, Inf, 0), nodes, TRUE), round(rnorm(nodes), 3))
  values <- rnorm(nodes * if (vector_leaves) outputs else 1)
  sets <- as.raw(sample(0:255, 32 * sum(has_set), replace = TRUE))
  missing_left <- runif(nodes) < 0.5
  missing_left[has_set] <- as.integer(sets[32 * seq_len(sum(has_set)) - 31]) %% 2 == 1
  fit$forest <- list(
    tree_start = c(0L, cumsum(lengths(shapes))), feature = feature, left = left,
    threshold = replace(threshold, has_set | left < 0L, NA),
    missing_left = missing_left, level_set = ifelse(has_set, cumsum(has_set) - 1L, -1L),
    value = if (vector_leaves) matrix(values, outputs) else values,
    gain = double(nodes), cover = rexp(nodes) * (runif(nodes) > 0.1),
    level_sets = sets
  )
  fit
}

# Rows by nodes: whether each split sends each row to the right.
naive_sides <- function(fit, table) {
  forest <- fit$forest
  columns <- lapply(seq_along(fit$schema$name), function(j) {
    x <- table[[fit$schema$name[j]]]
    if (is.numeric(x)) x else fit$schema$codes[[j]][match(x, fit$schema$levels[[j]])]
  })
  absent <- lapply(columns, function(x) which(is.na(x)))
  rows <- nrow(table)
  sides <- vapply(seq_along(forest$left), function(node) {
    if (forest$left[node] < 0L) {
      return(logical(rows))
    }
    j <- forest$feature[node] + 1L
    if (forest$level_set[node] < 0L) {
      is_right <- columns[[j]] >= forest$threshold[node]
      return(replace(is_right, absent[[j]], !forest$missing_left[node]))
    }
    set <- rawToBits(forest$level_sets[32L * forest$level_set[node] + 1:32])
    set[replace(columns[[j]] + 2, absent[[j]], 1)] == 0
  }, logical(rows))
  matrix(sides, rows)
}

naive_leaves <- function(fit, table) {
  sides <- naive_sides(fit, table)
  vapply(utils::head(fit$forest$tree_start, -1L), function(start) {
    node <- rep(1L, nrow(table))
    while (any(moving <- fit$forest$left[start + node] >= 0L)) {
      at <- start + node[moving]
      node[moving] <- fit$forest$left[at] + 1L + sides[cbind(which(moving), at)]
    }
    node
  }, integer(nrow(table)))
}

# Outputs by nodes: what a leaf adds to each.
naive_values <- function(fit) {
  values <- fit$forest$value
  if (is.matrix(values)) {
    return(values)
  }
  sizes <- diff(fit$forest$tree_start)
  outputs <- seq_along(fit$intercept)
  output <- rep(rep_len(outputs, length(sizes)), sizes)
  outer(outputs, output, `==`) * rep(values, each = length(outputs))
}

# Rows by outputs: the link when only the `known` features are, and the others are averaged out.
naive_expectation <- function(fit, sides, known) {
  forest <- fit$forest
  starts <- rep(utils::head(forest$tree_start, -1L), diff(forest$tree_start))
  reach <- matrix(1, nrow(sides), ncol(sides))
  for (node in which(forest$left >= 0L)) {
    children <- starts[node] + forest$left[node] + 1:2
    covers <- if (sum(forest$cover[children]) > 0) forest$cover[children] else c(1, 1)
    right <- if (known[forest$feature[node] + 1L]) sides[, node] else covers[2] / sum(covers)
    right <- rep_len(right, nrow(sides))
    reach[, children] <- reach[, node] * c(1 - right, right)
  }
  is_leaf <- forest$left < 0L
  sums <- reach[, is_leaf, drop = FALSE] %*% t(naive_values(fit)[, is_leaf, drop = FALSE])
  sums + rep(fit$intercept, each = nrow(sides))
}

# Shapley's values and interactions from their definitions, as [row, feature, (feature,) output].
brute_force_shap <- function(fit, table) {
  count <- length(fit$schema$name)
  sides <- naive_sides(fit, table)
  subsets <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), count)))
  worths <- apply(subsets, 1, naive_expectation, fit = fit, sides = sides, simplify = FALSE)
  # The mean over orders of the difference that all of `features` make together.
  mean_difference <- function(features) {
    others <- rowSums(subsets[, -features, drop = FALSE])
    sign <- (-1)^rowSums(!subsets[, features, drop = FALSE])
    free <- count - length(features)
    Reduce(`+`, Map(`*`, worths, sign / ((free + 1) * choose(free, others))))
  }
  shap <- array(0, c(nrow(table), count + 1, length(fit$intercept)))
  pairs <- array(0, dim(shap)[c(1, 2, 2, 3)])
  shap[, count + 1, ] <- pairs[, count + 1, count + 1, ] <- worths[[1]]
  for (i in seq_len(count)) {
    shap[, i, ] <- own <- mean_difference(i)
    for (j in seq_len(count)[-i]) {
      pairs[, i, j, ] <- half <- mean_difference(c(i, j)) / 2
      own <- own - half
    }
    pairs[, i, i, ] <- own
  }
  list(shap = shap, interaction = pairs)
}

on_each_instruction_set <- function(code) {
  code <- substitute(code)
  env <- parent.frame()
  lapply(engine_host()$instruction_sets, function(set) {
    withr::with_options(list(ellboost.instruction_set = set), eval(code, env))
  })
}
