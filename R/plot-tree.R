# A tree runs from left to right, which leaves room for long labels. Each box holds the condition
# that leads to a node, and the leaves' values stand in a table at the right.

plot_tree <- function(model, tree, depth, output, main) {
  tree <- check_count(tree, "tree", most = count_trees(model$forest))
  depth <- check_count_or_inf(depth, "depth", 1L, most_depth)
  is_vector <- has_vector_leaves(model$forest)
  if (!is_vector && !is.null(output)) {
    abort_input("Unused argument: `output`. Without vector leaves, `tree` settles it.")
  }
  nodes <- node_table(model, tree)
  if (is_vector) {
    outputs <- outputs_to_draw(output, model)
    values <- do.call(rbind, nodes$value)[, outputs, drop = FALSE]
    title <- noting_outputs(paste("Tree", tree), model, outputs)
  } else {
    values <- cbind(value = nodes$value)
    title <- naming_outputs(paste("Tree", tree), model, nodes$output[1L])
  }
  # Nodes are breadth first, so those that are shown keep their numbers.
  shown <- pick_table_rows(nodes, nodes$depth <= depth)
  ends <- setdiff(shown$node, splits_of(shown))
  table <- leaf_table(nodes, values, ends)
  panel <- new_panel(NULL, NULL, function() draw_tree(shown, ends, table, model))
  draw_figure(list(panel), main %||% title)
  shown
}

splits_of <- function(nodes) which(nodes$left <= nrow(nodes))

sum_upwards <- function(nodes, x) {
  for (i in rev(splits_of(nodes))) x[i] <- x[nodes$left[i]] + x[nodes$right[i]]
  x
}

# The `values`, their `cells` of text and a note for each of the `ends`. A branch that is cut short
# gets the mean of its leaves, weighted by cover.
leaf_table <- function(nodes, values, ends) {
  leaves <- sum_upwards(nodes, rep(1, nrow(nodes)))
  for (k in seq_len(ncol(values))) {
    means <- sum_upwards(nodes, values[, k] * nodes$cover) / sum_upwards(nodes, nodes$cover)
    values[leaves > 1, k] <- means[leaves > 1]
  }
  values <- values[ends, , drop = FALSE]
  notes <- ifelse(leaves[ends] > 1, paste("mean of", leaves[ends]), "")
  cells <- vapply(signif(values, 3L), format_values, "", 3L)
  list(values = values, cells = cells, notes = if (nrow(nodes) == 1L) "no splits" else notes)
}

# Each node's place from the top, in rows of the table.
node_rows <- function(nodes) {
  ends <- sum_upwards(nodes, rep(1, nrow(nodes)))
  splits <- splits_of(nodes)
  row <- rep(1, nrow(nodes))
  for (i in splits) row[c(nodes$left[i], nodes$right[i])] <- row[i] + c(0, ends[nodes$left[i]])
  for (i in rev(splits)) row[i] <- (row[nodes$left[i]] + row[nodes$right[i]]) / 2
  row
}

# The size of the text, and in inches its `line`, the `step` between rows, the `pitch` between
# levels and the width of a `cell`. Text shrinks to fit, but only so far before names are cut.
lay_out_tree <- function(size, nodes, table, model) {
  line <- line_height()
  splits <- splits_of(nodes)
  is_short <- function(text) text_width(text) <= 8 * line
  conditions <- unlist(lapply(splits, function(i) {
    split_labels(lapply(nodes, `[[`, i), model, is_short)
  }))
  widest <- function(text, ...) max(text_width(text, ...), 0)
  box <- min(max(widest(nodes$feature[splits], font = 2L), widest(conditions)), 11 * line)
  heading <- min(widest(colnames(table$values), font = 2L), 5 * line)
  cell <- max(widest(table$cells), heading) + 0.7 * line
  beside <- cell * ncol(table$values) + widest(table$notes, font = 3L) + 1.5 * line
  depth <- max(nodes$depth)
  rows <- nrow(table$values)
  cex <- min(
    label_size, size[2L] / (2.1 * rows + 1.2) / line, size[1L] / (depth * 5 * line + beside),
    max(size[1L] / (depth * (1.05 * box + 1.6 * line) + beside), 0.6)
  )
  list(
    cex = cex, line = cex * line, step = min((size[2L] - 1.2 * cex * line) / rows, 4 * cex * line),
    pitch = min((size[1L] - cex * beside) / max(depth, 1L), cex * (box + 6 * line)),
    cell = cex * cell
  )
}

draw_tree <- function(nodes, ends, table, model) {
  size <- graphics::par("pin")
  graphics::plot.window(c(0, size[1L]), c(size[2L], 0), xaxs = "i", yaxs = "i")
  sizes <- lay_out_tree(size, nodes, table, model)
  line <- sizes$line
  y <- 1.2 * line + sizes$step * (node_rows(nodes) - 0.5)
  right <- 0.3 * line + nodes$depth * sizes$pitch
  left <- right - sizes$pitch + 1.1 * line
  edge <- max(right) + 0.7 * line

  graphics::segments(right[ends], y[ends], edge, y[ends], col = inks[["guide"]], lty = 3L)
  graphics::points(right[1L], y[1L], pch = 16L, col = inks[["guide"]], xpd = NA)
  room <- sizes$pitch - 1.5 * line
  fits <- function(text) text_width(text, cex = sizes$cex) <= room
  for (i in splits_of(nodes)) {
    children <- c(nodes$left[i], nodes$right[i])
    feature <- fit_text(nodes$feature[i], room, cex = sizes$cex, font = 2L)
    conditions <- split_labels(lapply(nodes, `[[`, i), model, fits)
    for (side in 1:2) {
      child <- children[side]
      graphics::lines(
        right[i] + c(0, 0.55, 0.55, 1.1) * line, y[c(i, i, child, child)],
        lwd = 0.75 + 4 * nodes$cover[child] / nodes$cover[1L], col = inks[["guide"]]
      )
      draw_box(left[child], right[child], y[child], feature, conditions[side], room, sizes)
    }
  }
  draw_leaves(table, edge, y[ends], sizes)
}

draw_box <- function(left, right, y, feature, condition, room, sizes) {
  line <- sizes$line
  graphics::rect(
    left, y - 0.95 * line, right, y + 0.95 * line,
    col = "grey96", border = "grey75", xpd = NA
  )
  # A number with its middle cut out would mislead, so a condition shrinks first.
  cex <- sizes$cex * min(max(0.95 * room / text_width(condition, cex = sizes$cex), 0.6), 1)
  write <- function(y, ...) write_on_baseline((left + right) / 2, y, ...)
  write(y - 0.17 * line, feature, cex = sizes$cex, font = 2L)
  write(y + 0.67 * line, fit_text(condition, room + 0.3 * line, cex = cex), cex = cex)
}

draw_leaves <- function(table, left, rows, sizes) {
  values <- table$values
  line <- sizes$line
  middles <- left + sizes$cell * (seq_len(ncol(values)) - 0.5)
  x <- middles[col(values)]
  y <- rows[row(values)]
  shades <- grDevices::colorRampPalette(c("#7FB2E0", "grey96", "#F5B562"))(101L)
  shade <- 51 + round(50 * values / max(abs(values), .Machine$double.xmin, na.rm = TRUE))
  graphics::rect(
    x - sizes$cell / 2, y - 0.7 * line, x + sizes$cell / 2, y + 0.7 * line,
    col = shades[shade], border = "white", xpd = NA
  )
  write <- function(x, y, ...) write_on_baseline(x, y + 0.28 * line, ..., cex = sizes$cex)
  write(x, y, table$cells)
  headings <- fit_text(colnames(values), sizes$cell - 0.2 * line, cex = sizes$cex, font = 2L)
  write(middles, min(rows) - 1.3 * line, headings, font = 2L)
  beyond <- left + sizes$cell * ncol(values) + 0.4 * line
  write(beyond, rows, table$notes, adj = 0, font = 3L, ink = "label")
}

write_on_baseline <- function(x, y, text, ..., adj = 0.5, ink = "text") {
  graphics::text(x, y, text, ..., adj = c(adj, 0), col = inks[[ink]], xpd = NA)
}
