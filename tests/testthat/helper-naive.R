# Gradient boosting as plainly as it can be written: every split of the raw values is tried, in
# floating point. It shares no code with the package. `g` and `h` have a column for each value that
# a leaf holds.

naive_sums <- function(x, rows) colSums(x[rows, , drop = FALSE])

naive_shrunk <- function(g, settings) sign(g) * pmax.int(abs(g) - settings$alpha, 0)

naive_clamp <- function(x, bounds) pmin.int(pmax.int(x, bounds[1]), bounds[2])

# `sets` is a logical matrix with a column for each set of rows. The results have a row for each:
# its cover, its step within the node's `settings$bounds`, and twice what that takes off the loss.
naive_leaves_of <- function(g, h, sets, settings) {
  slope <- unname(crossprod(sets, g))
  weight <- unname(crossprod(sets, h))
  curvature <- weight + settings$lambda
  step <- slope
  step[] <- naive_clamp(-naive_shrunk(slope, settings) / curvature, settings$bounds)
  change <- 2 * slope * step + curvature * step^2 + 2 * settings$alpha * abs(step)
  by_set <- function(x) .rowSums(x, ncol(sets), ncol(g))
  list(cover = by_set(weight) / ncol(g), step = step, score = -by_set(change))
}

# The best of `candidates`, a logical matrix with a column of the rows that go left for each. The
# first wins a tie. From left to right, its steps must not go against its entry in `directions`.
naive_best <- function(candidates, g, h, settings, directions = double(ncol(candidates))) {
  leaves <- naive_leaves_of(g, h, cbind(TRUE, candidates, !candidates), settings)
  left <- 1 + seq_len(ncol(candidates))
  right <- left + ncol(candidates)
  gains <- leaves$score[left] + leaves$score[right] - leaves$score[1]
  lighter <- pmin.int(leaves$cover[left], leaves$cover[right])
  steps <- leaves$step[, 1]
  is_ordered <- directions * (steps[right] - steps[left]) >= 0
  best <- list(gain = settings$min_gain)
  for (i in which(lighter > 0 & lighter >= settings$min_child_weight & is_ordered)) {
    if (gains[i] <= best$gain * (1 + 1e-9)) next
    best <- list(
      gain = gains[i], left = candidates[, i], index = i, direction = directions[i],
      mid = (steps[left[i]] + steps[right[i]]) / 2
    )
  }
  if (!is.null(best$left)) best
}

# Each comes twice: missing values go left, and then right.
naive_thresholds <- function(column) {
  values <- sort(unique(column))
  rep(c(-Inf, (values[-1] + values[-length(values)]) / 2), each = 2)
}

naive_numeric_split <- function(x, thresholds, g, h, settings, direction) {
  candidates <- outer(x, thresholds, "<")
  candidates[is.na(x), c(TRUE, FALSE)] <- TRUE
  candidates[is.na(x), c(FALSE, TRUE)] <- FALSE
  best <- naive_best(candidates, g, h, settings, direction * is.finite(thresholds))
  if (!is.null(best)) c(best, merit = best$gain, threshold = thresholds[best$index])
}

naive_categorical_split <- function(codes, g, h, settings) {
  # Those that occur are numbered in their order, after "missing".
  code <- replace(codes + 1L, is.na(codes), 1L)
  level <- cumsum(tabulate(code) > 0)[code]
  levels <- max(level)
  members <- diag(levels)[level, , drop = FALSE]
  level_h <- crossprod(members, h)
  expected <- level_h * rep(colSums(g) / colSums(h), each = levels)
  keys <- (crossprod(members, g) - expected) / (level_h + settings$level_smoothing)
  leader <- which.max(colSums(keys^2 * level_h))
  place <- match(level, order(keys[, leader]))
  best <- if (levels > 1) naive_best(outer(place, seq_len(levels - 1), "<="), g, h, settings)
  if (is.null(best)) {
    return(NULL)
  }
  charged <- best$gain - (levels - 2) * settings$level_penalty * settings$dispersion[[leader]]
  c(best, merit = max(charged, best$gain / (levels - 1)), threshold = NA)
}

naive_split <- function(x, rows, g, h, settings) {
  best <- list(merit = 0)
  for (name in names(x)) {
    column <- x[[name]]
    split <- if (is.factor(column)) {
      naive_categorical_split(as.integer(column)[rows], g, h, settings)
    } else {
      direction <- sum(settings$monotone[names(settings$monotone) == name])
      naive_numeric_split(column[rows], settings$thresholds[[name]], g, h, settings, direction)
    }
    if (!is.null(split) && split$merit > best$merit * (1 + 1e-9)) {
      missing <- is.na(column)[rows]
      heavier_left <- sum(h[split$left, ]) >= sum(h[!split$left, ])
      goes_left <- if (any(missing)) split$left[missing][1] else heavier_left
      best <- c(split, feature = name, missing = if (goes_left) "left" else "right")
    }
  }
  if (best$merit > 0) best
}

# The columns that may come after those of `path`.
naive_allowed <- function(names, path, sets) {
  is_allowed <- function(name) {
    together <- union(path, name)
    length(together) == 1 || any(vapply(sets, function(set) all(together %in% set), TRUE))
  }
  if (is.null(sets)) names else Filter(is_allowed, names)
}

# Side 1 is the left.
naive_child_bounds <- function(bounds, split, side) {
  if (split$direction != 0) bounds[if (split$direction > 0) 3 - side else side] <- split$mid
  bounds
}

# The textbook's best-first growth: one leaf at a time, the oldest of those that gain most. Without
# a limit on the leaves, that is the depth-wise tree.
naive_grow <- function(x, g, h, settings) {
  new_node <- function(rows, path, bounds) {
    settings$bounds <- bounds
    split <- if (length(path) < settings$max_depth) {
      allowed <- x[naive_allowed(names(x), path, settings$interactions)]
      naive_split(allowed, rows, g[rows, , drop = FALSE], h[rows, , drop = FALSE], settings)
    }
    step <- naive_leaves_of(g, h, cbind(seq_len(nrow(g)) %in% rows), settings)$step[1, ]
    list(rows = rows, path = path, bounds = bounds, step = step, best = split, children = NULL)
  }
  offered <- function(node) if (is.null(node$children)) node$best$gain %||% 0 else 0
  nodes <- list(new_node(seq_len(nrow(g)), NULL, c(-Inf, Inf)))
  while ((length(nodes) + 1) / 2 < (settings$max_leaves %||% Inf)) {
    gains <- vapply(nodes, offered, 0)
    if (max(gains) == 0) break
    chosen <- which.max(gains >= max(gains) * (1 - 1e-9))
    node <- nodes[[chosen]]
    nodes[[chosen]]$children <- length(nodes) + 1:2
    sides <- list(node$rows[node$best$left], node$rows[!node$best$left])
    nodes <- c(nodes, lapply(1:2, function(side) {
      bounds <- naive_child_bounds(node$bounds, node$best, side)
      new_node(sides[[side]], c(node$path, node$best$feature), bounds)
    }))
  }
  nodes
}

# The nodes, breadth first, and what the tree adds to each row.
naive_tree <- function(x, g, h, settings) {
  binade <- function(v) 2^floor(log2(abs(v)))
  settings$dispersion <- 2 * colSums(binade(g)^2) / colSums(binade(h))
  settings$thresholds <- lapply(Filter(Negate(is.factor), x), naive_thresholds)
  grown <- naive_grow(as.list(x), g, h, settings)
  queue <- 1
  nodes <- NULL
  step <- 0 * g
  while (length(queue) > 0) {
    node <- grown[[queue[1]]]
    split <- if (!is.null(node$children)) node$best
    weight <- naive_sums(h, node$rows)
    cap <- settings$max_step %||% Inf
    value <- settings$learning_rate * naive_clamp(node$step, c(-cap, cap))
    step[node$rows, ] <- rep(value, each = length(node$rows))
    row <- list(
      feature = split$feature %||% NA_character_, threshold = split$threshold %||% NA_real_,
      missing = split$missing %||% NA_character_, gain = split$gain %||% NA_real_,
      cover = mean(weight)
    )
    row$value <- if (length(value) > 1) list(unname(value)) else unname(value)
    nodes <- c(nodes, list(row))
    queue <- c(queue[-1], node$children)
  }
  list(nodes = nodes, step = step)
}

naive_intercept <- function(target, classes, weights, offset) {
  if (classes == 0) {
    apply(target - offset, 2, weighted.mean, weights)
  } else if (classes == 2) {
    uniroot(function(b) sum(weights * (plogis(b + offset) - target)), c(-9, 9), tol = 1e-12)$root
  } else {
    log(colSums(weights * target) / sum(weights))
  }
}

# `settings$drawn` says which rows the trees see, if not all.
naive_boost <- function(x, y, weights, offset, settings) {
  classes <- nlevels(y)
  target <- if (classes == 0) cbind(y) else outer(y, levels(y), "==") + 0
  if (classes == 2) target <- target[, 2, drop = FALSE]
  intercept <- naive_intercept(target, classes, weights, offset)
  margins <- outer(offset, intercept, "+")
  weights <- weights * (settings$drawn %||% 1)
  outputs <- seq_along(intercept)
  nodes <- NULL
  for (round in seq_len(settings$rounds)) {
    p <- if (classes == 2) plogis(margins) else exp(margins) / rowSums(exp(margins))
    g <- weights * ((if (classes == 0) margins else p) - target)
    h <- weights * (if (classes == 0) margins^0 else (1 + (classes > 2)) * p * (1 - p))
    for (k in if (isTRUE(settings$vector_leaves)) list(outputs) else outputs) {
      tree <- naive_tree(x, g[, k, drop = FALSE], h[, k, drop = FALSE], settings)
      margins[, k] <- margins[, k] + tree$step
      nodes <- c(nodes, tree$nodes)
    }
  }
  list(nodes = as.data.frame(data.table::rbindlist(nodes)), margins = drop(unname(margins)))
}

random_problem <- function(family) {
  rows <- sample(30:90, 1)
  x <- data.frame(
    real = rnorm(rows), whole = sample(-3:4, rows, replace = TRUE),
    few = factor(sample(letters[1:3], rows, replace = TRUE)),
    many = factor(sample(letters[1:12], rows, replace = TRUE))
  )
  score <- x$real * (x$few == "a") + sin(x$whole) + cos(as.integer(x$many)) + rnorm(rows)
  for (j in sample(4, 2)) x[[j]][runif(rows) < 0.25 + 0.2 * (score > 1)] <- NA
  if (family == "several") {
    score <- cbind(score, large = 5 * rnorm(rows, x$few %in% "b"), small = runif(rows) / 3)
  }
  classes <- c(gaussian = 0, binomial = 2, multinomial = 3, several = 0)[[family]]
  list(
    x = x,
    y = if (classes == 0) score else cut(rank(score), classes, labels = LETTERS[1:classes]),
    weights = runif(rows, 0.5, 3),
    offset = if (classes < 3 && runif(1) < 0.5) rnorm(rows, sd = 0.3)
  )
}

random_settings <- function() {
  list(
    rounds = 2, learning_rate = runif(1, 0.1, 1), max_depth = sample(4, 1),
    lambda = runif(1, 0.1, 3), alpha = sample(c(0, 0.4), 1), min_gain = sample(c(0, 0.3), 1),
    min_child_weight = sample(c(0, 1, 3), 1)
  )
}

random_control <- function() {
  list(level_smoothing = sample(c(0, 10), 1), level_penalty = sample(0:2, 1))
}

# Returns the model. `control` holds arguments of `ell_control()`.
expect_naive_trees <- function(problem, settings, control = list(), drawn = NULL, info = NULL) {
  control <- do.call(ell_control, control)
  fit <- do.call(ellboost, c(problem, settings, list(control = control, device = "cpu")))
  rows <- nrow(problem$x)
  defaults <- list(
    learning_rate = 0.1, lambda = 1, alpha = 0, min_gain = 0, min_child_weight = 1, drawn = drawn
  )
  naive <- naive_boost(
    problem$x, problem$y, problem$weights %||% rep(1, rows), problem$offset %||% rep(0, rows),
    c(utils::modifyList(defaults, settings), control)
  )

  trees <- as.data.frame(ell_trees(fit))[names(naive$nodes)]
  if (is.list(trees$value)) trees$value <- lapply(trees$value, unname)
  exact <- c("feature", "threshold", "missing")
  expect_identical(trees[exact], naive$nodes[exact], info = info)
  # As one vector, because a node's value may be a rounding error about zero.
  expect_equal(unlist(trees$value), unlist(naive$nodes$value), tolerance = 1e-5)
  sums <- c("gain", "cover")
  expect_equal(trees[sums], naive$nodes[sums], tolerance = 1e-5, info = info)
  margins <- predict(fit, problem$x, type = "link", offset = problem$offset)
  expect_equal(unname(margins), naive$margins, tolerance = 1e-5, info = info)
  invisible(fit)
}
