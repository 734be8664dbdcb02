# Partial dependence varies a column of the data, so all the terms that come from it move together.

most_grid_values <- 50L

plot_partial <- function(model, data, features, output, scale, most, rows, offset, device, threads,
                         main) {
  scale <- check_choice(scale, "scale", c("response", "link"))
  outputs <- outputs_to_draw(output, model)
  columns <- columns_to_vary(features, model)
  hardware <- check_hardware(device, threads)
  pieces <- pick_rows(model, data, rows %||% 500L, offset, hardware)
  curves <- warning_once(lapply(columns, function(column) {
    partial_curve(model, pieces, column, most, scale, outputs, hardware)
  }))
  means <- unlist(lapply(curves, `[[`, "means"))
  effect <- number_axis(means, prediction_title(model, scale))
  colours <- series_colours(length(outputs))
  names <- output_names(model)[outputs]
  draw_figure(
    Map(partial_panel, columns, curves, list(effect), list(colours)),
    main %||% noting_outputs("Partial dependence", model, outputs),
    if (!is.null(names)) new_key(names, colours)
  )
  tables <- lapply(curves, function(curve) {
    data.table::data.table(
      value = rep(curve$grid, length(outputs)), output = rep(names, each = length(curve$grid)),
      prediction = as.vector(curve$means)
    )
  })
  structure(tables, names = columns)
}

# A computed feature stands for the columns that it comes from.
columns_to_vary <- function(features, model) {
  terms <- model$terms
  columns_of <- function(feature) {
    if (feature %in% terms$variables) {
      return(feature)
    }
    term <- match(feature, terms$labels)
    if (is.na(term)) term <- max(which(startsWith(feature, paste0(terms$labels, "."))))
    if (is.null(terms$calls[[term]])) terms$labels[term] else all.vars(terms$calls[[term]])
  }
  names <- model$schema$name
  if (is.null(features)) {
    sizes <- split_totals(model)[[if (lacks_covers(model)) "count" else "gain"]]
    chosen <- names[choose_features(NULL, names, sizes, 20L)]
    return(utils::head(unique(unlist(lapply(chosen, columns_of))), 4L))
  }
  check_features(features, union(names, terms$variables))
  unique(unlist(lapply(features, columns_of)))
}

# The column's `values`, the `grid` that it is set to, and the `means` by grid value and output.
partial_curve <- function(model, pieces, column, most, scale, outputs, hardware) {
  position <- function(x) {
    locate_variables(x, model$terms, new_place())[match(column, model$terms$variables)]
  }
  given <- join_columns(lapply(pieces, function(piece) {
    x <- pick_columns(piece$x, column, piece$place, position(piece$x))[[1L]]
    if (NCOL(x) > 1L) {
      abort_input("Partial dependence cannot vary the matrix ", ticked(column), ". Name others.")
    }
    x
  }))
  j <- match(column, model$schema$name)
  values <- if (is.na(j)) given else feature_values(pieces, model, j)
  is.na(given) <- is.na(values)
  grid <- grid_rows(values, most)
  means <- vapply(grid, FUN.VALUE = double(length(outputs)), function(row) {
    set_column <- function(x) {
      at <- position(x)
      if (is.data.frame(x)) x[[at]] <- rep(given[row], nrow(x)) else x[, at] <- given[row]
      x
    }
    colMeans(as.matrix(predict_pieces(model, pieces, scale, hardware, set_column)))[outputs]
  })
  list(values = values, grid = values[grid], means = matrix(means, length(grid), byrow = TRUE))
}

# Only values that occur, since a term such as `factor(x)` knows no others. Half of them are spread
# by rank and half over the range, so that neither a crowd nor a tail is passed over.
grid_rows <- function(values, most) {
  if (has_levels(values)) {
    return(match(common_levels(values, most), as.character(values)))
  }
  values <- as.double(values)
  sorted <- sort(values)
  if (length(unique(sorted)) > most_grid_values) {
    finite <- range(sorted, finite = TRUE)
    shares <- seq(0, 1, length.out = most_grid_values / 2)
    by_range <- findInterval(finite[1L] + shares * diff(finite), sorted)
    sorted <- sorted[sort(c(round(1 + shares * (length(sorted) - 1)), by_range))]
  }
  c(match(unique(sorted), values), utils::head(which(is.na(values)), 1L))
}

partial_panel <- function(column, curve, effect, colours) {
  grid <- curve$grid
  levels <- sort_levels(as.character(grid), curve$means[, 1L], grid)
  is_joined <- !has_levels(grid) & is.finite(grid)
  effect_panel(column, curve$values, levels, effect, function(place, xy) {
    for (k in seq_along(colours)) {
      at <- place(grid)
      means <- effect$place(curve$means[, k])
      graphics::lines(xy(at[is_joined], means[is_joined]), col = colours[k], lwd = 2)
      is_marked <- !is_joined | sum(is_joined) <= 12L
      graphics::points(xy(at[is_marked], means[is_marked]), col = colours[k], pch = 16L, cex = 1.1)
    }
    if (any(is_joined)) {
      seen <- as.double(curve$values[is.finite(curve$values)])
      graphics::rug(seen, 0.025, col = grDevices::adjustcolor(inks[["text"]], 0.25), quiet = TRUE)
    }
  })
}

prediction_title <- function(model, scale) {
  if (scale == "link") {
    "mean link"
  } else if (model$family == "binomial") {
    paste("probability of", model$classes[2L])
  } else if (model$family %in% c("multinomial", "multilabel")) {
    "probability"
  } else {
    "mean prediction"
  }
}

# Every value of a grid would repeat the warnings of the first.
warning_once <- function(code) {
  seen <- character()
  withCallingHandlers(code, ellboost_warning = function(w) {
    if (conditionMessage(w) %in% seen) tryInvokeRestart("muffleWarning")
    seen <<- c(seen, conditionMessage(w))
  })
}
