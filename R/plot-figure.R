# A figure is one or more panels under a title and a key. Lengths are in inches.

inks <- c(text = "grey10", label = "grey30", guide = "grey55", grid = "grey92", missing = "grey70")

label_size <- 0.85

# The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
series_colours <- function(count) {
  colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
  if (count <= length(colours)) colours[seq_len(count)] else grDevices::hcl.colors(count, "Dark 3")
}

# `x` and `y` are axes, or NULL for a bare panel from 0 to 1. `draw()` fills it.
new_panel <- function(x, y, draw, title = NULL) list(x = x, y = y, draw = draw, title = title)

new_key <- function(labels, colours, title = NULL) {
  list(labels = visible(labels), colours = colours, title = title)
}

# A single panel takes the next place in the caller's own layout. Several take the page.
draw_figure <- function(panels, main, key = NULL) {
  has_page <- length(panels) > 1L
  old <- graphics::par(c(if (has_page) c("mfrow", "cex", "mex", "oma"), "mar"))
  grDevices::dev.hold()
  on.exit({
    graphics::par(if (has_page) old else list(mar = old))
    grDevices::dev.flush()
  })
  if (has_page) {
    graphics::par(mfrow = panel_grid(length(panels)))
    graphics::par(cex = if (length(panels) > 4L) 0.75 else 0.85)
  } else {
    # The size of the next place is known only once it is open.
    graphics::par(mar = double(4L))
    graphics::plot.new()
  }
  width <- graphics::par(if (has_page) "din" else "fin")[1L]
  header <- lay_out_header(main, key, width, if (has_page) 1.1 / graphics::par("cex") else 1.1)
  if (has_page) graphics::par(omi = c(0, 0, header$height, 0))
  for (panel in panels) {
    if (has_page) {
      graphics::par(mar = double(4L))
      graphics::plot.new()
    }
    draw_panel(panel, if (has_page) 0 else header$height)
  }
  draw_header(header, if (has_page) "ndc" else "nfc")
}

panel_grid <- function(count) {
  size <- graphics::par("din")
  columns <- seq_len(count)
  rows <- ceiling(count / columns)
  # The panels should be a little wider than high, with few places left empty.
  misfit <- abs(log(size[1L] / columns / (size[2L] / rows) / 1.1)) + 0.4 * (rows * columns - count)
  c(rows[which.min(misfit)], which.min(misfit))
}

line_height <- function() graphics::par("cin")[2L] * graphics::par("cex")

text_width <- function(text, ...) graphics::strwidth(text, "inches", ...)

# Cuts the middle out of what is too wide, because long names often differ only at their ends.
fit_text <- function(text, width, ...) {
  vapply(gsub("[[:cntrl:]]+", " ", text), USE.NAMES = FALSE, FUN.VALUE = "", function(whole) {
    if (text_width(whole, ...) <= width) {
      return(whole)
    }
    size <- nchar(whole)
    kept <- seq_len(min(size, 200L))
    end <- kept %/% 3L
    cut <- paste0(substring(whole, 1L, kept - end), "...", substring(whole, size - end + 1L))
    cut[max(which(text_width(cut, ...) <= width), 1L)]
  })
}

draw_panel <- function(panel, above) {
  line <- line_height()
  size <- graphics::par("fin")
  top <- above + line * if (is.null(panel$title)) 0.5 else 1.6
  if (is.null(panel$x)) {
    open_window(c(0.5 * line, 0.5 * line, top, 0.5 * line), 0:1, 0:1)
    return(panel$draw())
  }
  y <- panel$y
  bottom <- 3 * line
  y$size <- min(label_size, 1.15 * (size[2L] - top - bottom) / length(y$at) / line)
  y$labels <- fit_text(y$labels, 0.36 * size[1L], cex = y$size)
  labels <- max(text_width(y$labels, cex = y$size), 0) / line
  left <- line * (labels + if (is.null(y$title)) 0.9 else 2.2)
  x <- panel$x
  room <- (x$limits[2L] - x$at) / diff(x$limits) * 0.8 * (size[1L] - left)
  overhang <- max(text_width(x$labels, cex = label_size) / 2 - room, 0.6 * line)
  open_window(c(bottom, left, top, overhang + 0.3 * line), x$limits, y$limits)
  draw_axes(x, y)
  panel$draw()
  write_title(x$title, 1L, 1.6)
  write_title(y$title, 2L, labels + 0.8)
  write_title(panel$title, 3L, 0.3, font = 2L)
}

open_window <- function(margins, x, y) {
  size <- graphics::par("fin")
  if (any(c(sum(margins[c(2L, 4L)]), sum(margins[c(1L, 3L)])) >= size)) {
    abort_input("The device is too small for this plot. Enlarge it, or ask for fewer panels.")
  }
  graphics::par(mai = margins)
  graphics::plot.window(x, y, xaxs = "i", yaxs = "i")
  graphics::clip(x[1L], x[2L], y[1L], y[2L])
}

write_title <- function(title, side, line, font = 1L) {
  if (!is.null(title)) {
    room <- graphics::par("pin")[if (side == 2L) 2L else 1L] + 1.5 * line_height()
    graphics::mtext(
      fit_text(title, room, cex = 0.95, font = font), side, line / graphics::par("mex"),
      cex = 0.95 * graphics::par("cex"), col = inks[["text"]], font = font, las = 0L
    )
  }
}

# The key's title and entries flow in rows under the title. `x` and `y` are from the top left.
lay_out_header <- function(main, key, width, title_size) {
  line <- line_height()
  header <- list(
    main = fit_text(main, width - line, cex = title_size, font = 2L), title_size = title_size,
    height = if (nzchar(main)) 1.7 * line * title_size else 0
  )
  if (is.null(key)) {
    return(header)
  }
  labels <- fit_text(c(key$title, key$labels), 0.4 * width, cex = label_size)
  colours <- c(if (!is.null(key$title)) NA, key$colours)
  widths <- text_width(labels, cex = label_size) + line * ifelse(is.na(colours), 0.6, 1.5)
  x <- row <- double(length(labels))
  for (i in seq_along(labels)[-1L]) {
    x[i] <- x[i - 1L] + widths[i - 1L]
    if (x[i] + widths[i] > width - line) x[i] <- 0
    row[i] <- row[i - 1L] + (x[i] == 0)
  }
  y <- header$height + (row + 0.5) * line
  header$key <- list(labels = labels, colours = colours, x = x, y = y)
  header$height <- max(y) + 0.6 * line
  header
}

draw_header <- function(header, region) {
  line <- line_height()
  left <- graphics::grconvertX(0, region, "inches") + 0.5 * line
  top <- graphics::grconvertY(1, region, "inches")
  at <- function(x, y) {
    list(x = graphics::grconvertX(left + x, "inches"), y = graphics::grconvertY(top - y, "inches"))
  }
  write <- function(...) graphics::text(..., adj = c(0, 0.5), xpd = NA)
  write(
    at(0, 0.95 * line * header$title_size), header$main,
    cex = header$title_size, font = 2L, col = inks[["text"]]
  )
  key <- header$key
  if (!is.null(key)) {
    dots <- at(key$x + 0.25 * line, key$y)
    graphics::points(dots, pch = 16L, col = key$colours, cex = 1.2, xpd = NA)
    write(
      at(key$x + ifelse(is.na(key$colours), 0, 0.7 * line), key$y), key$labels,
      cex = label_size, col = inks[["label"]]
    )
  }
}
