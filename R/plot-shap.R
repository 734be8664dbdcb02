# Plots of SHAP values, with a point for each row.

plot_shap <- function(model, data, features, output, most, rows, offset, device, threads, main) {
  outputs <- outputs_to_draw(output, model)
  explained <- explain_rows(model, data, outputs, rows, offset, check_hardware(device, threads))
  shown <- choose_features(features, model$schema$name, explained$sizes, most)
  values <- lapply(shown, feature_values, pieces = explained$pieces, model = model)
  colours <- lapply(values, function(x) {
    if (is_unordered(x)) ifelse(is.na(x), inks[["missing"]], level_colour) else rank_colours(x)
  })
  x <- number_axis(explained$shap[, shown, ], "SHAP value", also = 0)
  y <- label_axis(model$schema$name[shown])
  panels <- lapply(seq_along(outputs), function(k) {
    new_panel(x, y, title = output_names(model)[outputs[k]], function() {
      graphics::abline(v = 0, col = inks[["guide"]])
      for (i in seq_along(shown)) {
        shap <- explained$shap[, shown[i], k]
        draw_cloud(list(x = shap, y = y$at[i] + swarm(shap, x$limits)), colours[[i]], 0.5)
      }
    })
  })
  key <- c(
    structure(ramp_colours(c(0, 0.5, 1)), names = c("low", "middle", "high")),
    "unordered level" = level_colour, missing = inks[["missing"]]
  )
  key <- key[c(rep(!all(vapply(values, is_unordered, NA)), 3L), key[4:5] %in% unlist(colours))]
  title <- main %||% noting_outputs("SHAP values", model, outputs)
  draw_figure(panels, title, new_key(names(key), key, "Feature's value:"))
  shap_tables(explained, model, shown, values, outputs)
}

plot_dependence <- function(model, data, features, output, colour_by, most, rows, offset, device,
                            threads, main) {
  outputs <- outputs_to_draw(output, model)
  names <- model$schema$name
  if (!is.null(colour_by)) colour_by <- match(check_choice(colour_by, "colour_by", names), names)
  explained <- explain_rows(model, data, outputs, rows, offset, check_hardware(device, threads))
  shown <- choose_features(features, names, explained$sizes, if (length(outputs) > 1L) 1L else 4L)
  values <- lapply(shown, feature_values, pieces = explained$pieces, model = model)
  colouring <- if (is.null(colour_by)) {
    list(colours = series_colours(1L))
  } else {
    colouring_by(feature_values(explained$pieces, model, colour_by), names[colour_by])
  }
  effect <- number_axis(explained$shap[, shown, ], "SHAP value", also = 0)
  panels <- Map(
    function(i, k) {
      dependence_panel(
        names[shown[i]], values[[i]], explained$shap[, shown[i], k], effect, colouring$colours,
        most, output_names(model)[outputs[k]]
      )
    },
    rep(seq_along(shown), each = length(outputs)), seq_along(outputs)
  )
  draw_figure(panels, main %||% noting_outputs("SHAP dependence", model, outputs), colouring$key)
  shap_tables(explained, model, shown, values, outputs)
}

# The `pieces`, their `shap` values as [row, feature, output], and each feature's mean `sizes`.
explain_rows <- function(model, data, outputs, rows, offset, hardware) {
  rows <- rows %||% min(2000L, max(rows_to_explain_at_once(model), 100L))
  pieces <- pick_rows(model, data, rows, offset, hardware)
  shap <- by_output(predict_pieces(model, pieces, "shap", hardware), model)
  shap <- shap[, seq_along(model$schema$name), outputs, drop = FALSE]
  list(pieces = pieces, shap = shap, sizes = rowMeans(colMeans(abs(shap))))
}

shap_tables <- function(explained, model, shown, values, outputs) {
  row <- piece_rows(explained$pieces)
  tables <- Map(function(j, value) {
    data.table::data.table(
      row = rep(row, length(outputs)), value = rep(value, length(outputs)),
      output = rep(output_names(model)[outputs], each = length(row)),
      shap = as.vector(explained$shap[, j, ])
    )
  }, shown, values)
  structure(tables, names = model$schema$name[shown])
}

dependence_panel <- function(name, values, shap, effect, colours, most, title) {
  levels <- NULL
  if (has_levels(values)) {
    levels <- common_levels(values, most)
    level <- factor(match(as.character(values), levels), seq_along(levels))
    levels <- sort_levels(levels, tapply(shap, level, mean), values)
  }
  effect_panel(name, values, levels, effect, title = title, function(place, xy) {
    zero <- xy(NULL, 0)
    graphics::abline(v = zero$x, h = zero$y, col = inks[["guide"]])
    at <- place(values)
    if (has_levels(values)) {
      at <- at + stats::ave(shap, level, FUN = function(x) swarm(x, effect$limits))
    } else {
      spread <- 0.03 * diff(graphics::par("usr")[1:2]) * (scattered(seq_along(at)) - 0.5)
      at <- at + spread * !is.finite(values)
    }
    draw_cloud(xy(at, shap), colours, 0.65)
  })
}

# Offsets across a row of points, which are wide where the points are dense.
swarm <- function(x, limits) {
  bin <- round(150 * (x - limits[1L]) / diff(limits))
  mixed <- order(scattered(seq_along(x)))
  rank <- stats::ave(x, bin[mixed], FUN = seq_along)[order(mixed)]
  count <- stats::ave(x, bin, FUN = length)
  0.76 * ((rank - 0.5) / count - 0.5) * sqrt(count / max(count, 12))
}

# In mixed order, or the last rows of sorted data would hide the others.
draw_cloud <- function(xy, colours, size) {
  mixed <- order(scattered(7 * seq_along(xy$x)))
  graphics::points(
    xy$x[mixed], xy$y[mixed],
    col = grDevices::adjustcolor(rep_len(colours, length(mixed))[mixed], 0.7), pch = 16L,
    cex = size * if (length(mixed) < 200L) 1.4 else 1
  )
}

level_colour <- "#2A9D8F"

ramp_colours <- function(shares) {
  ramp <- grDevices::colorRampPalette(c("#1F5FBF", "#B04A9B", "#F5A11E"), space = "Lab")(101L)
  replace(ramp[1 + round(100 * shares)], is.na(shares), inks[["missing"]])
}

# By rank, so that an outlier does not leave all the other values one colour.
rank_colours <- function(values) {
  rank <- rank(as.double(values), na.last = "keep")
  ends <- range(rank, if (all(is.na(rank))) 0, na.rm = TRUE)
  ramp_colours(if (ends[1L] < ends[2L]) (rank - ends[1L]) / diff(ends) else rank * 0 + 0.5)
}

# Each row's colour, and the `key` to them.
colouring_by <- function(values, name) {
  if (is_unordered(values) || is.logical(values)) {
    labels <- setdiff(common_levels(values, 6L), NA)
    group <- match(as.character(values), labels, nomatch = length(labels) + 1L)
    colours <- replace(series_colours(7L)[group], is.na(values), inks[["missing"]])
    at <- match(seq_len(7L), replace(group, is.na(values), NA), nomatch = 0L)
    labels <- c(labels, "other")[seq_len(sum(at > 0L))]
  } else {
    colours <- rank_colours(values)
    sorted <- order(values, na.last = NA)
    at <- sorted[ceiling(pmax(0:4 / 4 * length(sorted), min(length(sorted), 1L)))]
    at <- at[!duplicated(values[at])]
    labels <- vapply(at, function(i) format_values(values[i], 3L), "")
  }
  if (anyNA(values)) labels <- c(labels, "missing")
  key <- new_key(labels, c(colours[at], if (anyNA(values)) inks[["missing"]]), paste0(name, ":"))
  list(colours = colours, key = key)
}
