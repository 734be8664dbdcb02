# A tree runs from left to right, which leaves room for long labels. Each box holds the condition
# that leads to a node, and the leaves' values stand in a table at the right.

plot_tree <- function(model, tree, depth, output, main) {
  tree <- check_count(tree, "tree", most = count_trees(model$forest))
  depth <- check_count_or_inf(depth, "depth", 1L, 1024L)
  is_vector <- has_vector_leaves(model$forest)
  if (!is_vector && !is.null(output)) {
    abort_input("Unused argument: `output`. Without vector leaves, `tree` settles it.")
  }
  outputs <- if (is_vector) outputs_to_draw(output, model)
  nodes <- node_table(model, tree)
  leaves <- sum_upwards(nodes, as.double(is.na(nodes$left)))
  # Nodes are breadth first, so those that are shown keep their numbers.
  nodes <- data.table::as.data.table(lapply(nodes, `[`, nodes$depth <= depth))
  values <- if (is_vector) do.call(rbind, nodes$value)[, outputs, drop = FALSE] else cbind(value = nodes$value)
  title <- titled(paste("Tree", tree), model, if (!is_vector) nodes$output[1L])
  panel <- new_panel(NULL, NULL, function() draw_tree(nodes, values, leaves, model$schema))
  draw_figure(list(panel), main %||% title)
  nodes
}

sum_upwards <- function(nodes, x) {
  for (i in rev(which(nodes$left <= nrow(nodes)))) x[i] <- x[nodes$left[i]] + x[nodes$right[i]]
  x
}

# Each node's place from the top, in rows of the table. The nodes that end a branch take one each.
node_rows <- function(nodes, splits) {
  ends <- sum_upwards(nodes, rep(1, nrow(nodes)))
  row <- rep(1, nrow(nodes))
  for (i in splits) row[c(nodes$left[i], nodes$right[i])] <- row[i] + c(0, ends[nodes$left[i]])
  for (i in rev(splits)) row[i] <- (row[nodes$left[i]] + row[nodes$right[i]]) / 2
  row
}

draw_tree <- function(nodes, values, leaves, schema) {
  size <- graphics::par("pin")
  graphics::plot.window(c(0, size[1L]), c(size[2L], 0), xaxs = "i", yaxs = "i")
  splits <- which(nodes$left <= nrow(nodes))
  ends <- setdiff(seq_len(nrow(nodes)), splits)
  depth <- max(nodes$depth)
  cex <- min(label_size, size[2L] / (1.9 * length(ends) + 1.2) / line_height())
  cex <- min(cex, size[1L] / (6 * depth + 3.2 * ncol(values) + 1) / line_height())
  line <- cex * line_height()
  step <- min((size[2L] - 1.2 * line) / length(ends), 4 * line)
  y <- 1.2 * line + step * (node_rows(nodes, splits) - 0.5)

  cells <- formatC(values, digits = 3L, format = "g", width = 1L)
  cell <- max(text_width(c(cells, "888 leaves"[ncol(values) == 1L]), cex = cex)) + 0.8 * line
  cell <- max(cell, min(max(text_width(colnames(values), cex = cex, font = 2L)) + 0.4 * line, 4 * line))
  pitch <- min((size[1L] - cell * ncol(values) - line) / max(depth, 1L), 14 * line)
  gap <- min(1.4 * line, 0.25 * pitch)
  right <- 0.3 * line + nodes$depth * pitch
  table <- max(right) + 0.7 * line

  graphics::segments(right[ends], y[ends], table, y[ends], col = inks[["guide"]], lty = 3L)
  graphics::points(right[1L], y[1L], pch = 16L, col = inks[["guide"]], xpd = NA)
  for (i in splits) {
    children <- c(nodes$left[i], nodes$right[i])
    for (child in children) {
      graphics::lines(
        right[i] + c(0, 0.5, 0.5, 1) * gap, y[c(i, i, child, child)],
        lwd = 0.75 + 4 * nodes$cover[child] / nodes$cover[1L], col = inks[["guide"]]
      )
    }
    room <- pitch - gap - 0.4 * line
    labels <- split_labels(lapply(nodes, `[[`, i), schema, function(x) text_width(x, cex = cex) <= room)
    draw_boxes(right[i] + gap, right[i] + pitch, y[children], nodes$feature[i], labels, room, cex)
  }
  draw_leaves(values[ends, , drop = FALSE], cells[ends, , drop = FALSE], leaves[ends], table, cell, y[ends], cex)
}

draw_boxes <- function(left, right, y, feature, labels, room, cex) {
  line <- cex * line_height()
  graphics::rect(left, y - 0.85 * line, right, y + 0.85 * line, col = "grey96", border = "grey75", xpd = NA)
  write <- function(y, text, font) {
    text <- fit_text(text, room, cex = cex, font = font)
    graphics::text((left + right) / 2, y, text, cex = cex, font = font, col = inks[["text"]])
  }
  write(y[1L] - 0.38 * line, feature, 2L)
  write(y[2L] - 0.38 * line, feature, 2L)
  write(y[1L] + 0.4 * line, labels[1L], 1L)
  write(y[2L] + 0.4 * line, labels[2L], 1L)
}

# A branch that is cut short shows how many `leaves` it has, in place of values.
draw_leaves <- function(values, cells, leaves, left, width, y, cex) {
  line <- cex * line_height()
  middles <- left + width * (seq_len(ncol(values)) - 0.5)
  is_leaf <- leaves == 1
  if (!all(is_leaf)) {
    graphics::text(
      mean(middles), y[!is_leaf], paste(leaves[!is_leaf], "leaves"),
      cex = cex, font = 3L, col = inks[["label"]]
    )
  }
  if (!any(is_leaf)) {
    return()
  }
  headings <- fit_text(colnames(values), width - 0.2 * line, cex = cex, font = 2L)
  graphics::text(middles, min(y) - 1.3 * line, headings, cex = cex, font = 2L, col = inks[["text"]], xpd = NA)
  values <- values[is_leaf, , drop = FALSE]
  x <- middles[col(values)]
  y <- y[is_leaf][row(values)]
  shades <- grDevices::colorRampPalette(c("#7FB2E0", "grey96", "#F5B562"))(101L)
  shade <- 51 + round(50 * values / max(abs(values), .Machine$double.xmin))
  graphics::rect(
    x - width / 2, y - 0.65 * line, x + width / 2, y + 0.65 * line,
    col = shades[shade], border = "white", xpd = NA
  )
  graphics::text(x, y, cells[is_leaf, ], cex = cex, col = inks[["text"]])
}

# The conditions for the left and the right child. `fits(text)` tells whether there is room.
split_labels <- function(node, schema, fits) {
  j <- match(node$feature, schema$name)
  missing <- ifelse(c("left", "right") == node$missing, " or NA", "")
  sides <- list(node$levels, setdiff(schema$levels[[j]], node$levels))
  is_label <- is_label_type(schema$type[j])
  if (if (is_label) any(lengths(sides) == 0L) else node$threshold == -Inf) {
    ifelse(nzchar(missing), "NA", "not NA")
  } else if (schema$type[j] == "ordered") {
    paste0(c("< ", ">= "), sides[[2L]][1L], missing)
  } else if (is_label) {
    mapply(list_levels, sides, missing, MoreArgs = list(fits = fits))
  } else {
    paste0(c("< ", ">= "), format_threshold(node$threshold, schema$type[j], schema$units[j]), missing)
  }
}

list_levels <- function(levels, missing, fits) {
  shown <- seq_len(min(length(levels), 30L))
  rest <- ifelse(shown < length(levels), paste0(" +", length(levels) - shown), "")
  lists <- paste0(vapply(shown, function(n) toString(levels[seq_len(n)]), ""), rest, missing)
  if (!any(fits(lists)) && length(levels) > 1L) {
    return(paste0(counted(length(levels), "level"), missing))
  }
  lists[max(which(fits(lists)), 1L)]
}

format_threshold <- function(threshold, type, units) {
  # A cut between two whole numbers must not be rounded to one of them.
  digits <- min(max(ceiling(log10(abs(threshold))) + 1, 5), 17)
  switch(type,
    date = format(.Date(ceiling(threshold))),
    datetime = format(.POSIXct(ceiling(threshold), "UTC"), usetz = TRUE),
    duration = paste(format_values(threshold, digits), units),
    format_values(threshold, digits)
  )
}
