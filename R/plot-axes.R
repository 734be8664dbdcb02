# An axis has a `title`, `limits`, ticks `at` with their `labels`, and `place(values)`, which gives
# the positions of values on it. The ticks that are `apart` stand for values off the scale.

# For numbers, dates, times and durations. Missing and infinite values get places of their own.
# The scale reaches to `also`.
number_axis <- function(values, title, also = NULL) {
  numbers <- as.double(values)
  ends <- range(if (any(is.finite(numbers))) numbers[is.finite(numbers)] else 0, also)
  if (diff(ends) < 1e-13 * abs(ends[1L])) ends[2L] <- ends[1L] # which is only rounding
  ticks <- axis_ticks(ends, values)
  step <- if (ends[1L] < ends[2L]) diff(ends) / 7 else max(abs(ends[1L]) / 7, 1)
  has <- c("-Inf" = -Inf %in% numbers, "Inf" = Inf %in% numbers, missing = anyNA(numbers))
  apart <- c(ends[1L] - step, ends[2L] + step, ends[2L] + step * (1 + has[["Inf"]]))
  if (inherits(values, "difftime")) title <- paste0(title, " (", units(values), ")")
  list(
    title = title, limits = range(ends, apart[has]) + c(-0.3, 0.3) * step,
    at = c(ticks$at, apart[has]), labels = c(ticks$labels, names(which(has))),
    apart = rep(c(FALSE, TRUE), c(length(ticks$at), sum(has))),
    place = function(values) {
      at <- as.double(values)
      at[at == -Inf] <- apart[1L]
      at[at == Inf] <- apart[2L]
      replace(at, is.na(at), apart[3L])
    }
  )
}

axis_ticks <- function(ends, values) {
  is_time <- inherits(values, c("Date", "POSIXct"))
  like_values <- function(x) {
    if (is_time) structure(x, class = oldClass(values), tzone = attr(values, "tzone")) else x
  }
  if (ends[1L] == ends[2L]) {
    return(list(at = ends[1L], labels = format_values(like_values(ends[1L]), 4L)))
  }
  at <- as.double(pretty(like_values(ends)))
  at <- at[abs(at - mean(ends)) <= 0.535 * diff(ends)]
  if (all(as.double(values) %% 1 == 0, na.rm = TRUE)) at <- at[at %% 1 == 0]
  labels <- format_values(like_values(at), 12L)
  if (is_time) {
    # Seconds, days and months are left out where all the ticks are at their start.
    for (end in c("(:..):00$", "(-..)-01$", "^(....)-01$")) {
      if (all(grepl(end, labels))) labels <- sub(end, "\\1", labels)
    }
  }
  list(at = at, labels = labels)
}

format_values <- function(x, digits) {
  if (is.object(x)) {
    return(format(x, digits = if (inherits(x, "difftime")) digits))
  }
  mark <- if (any(abs(x) >= 1e4, na.rm = TRUE)) "," else ""
  sub("^0e[+]00$", "0", format(x, digits = digits, trim = TRUE, big.mark = mark, scientific = 4L))
}

# Runs down the side of a panel, where long labels have room. A label can be missing.
label_axis <- function(labels, title = NULL) {
  at <- rev(seq_along(labels))
  list(
    title = title, limits = c(0.4, length(labels) + 0.6), at = at,
    labels = visible(labels), apart = is.na(labels), has_labels = TRUE,
    place = function(values) at[match(as.character(values), labels)]
  )
}

visible <- function(labels) {
  ifelse(is.na(labels), "missing", ifelse(nzchar(trimws(labels)), labels, quoted(labels)))
}

is_unordered <- function(values) is.factor(values) && !is.ordered(values)

has_levels <- function(values) is.factor(values) || is.logical(values)

# The `most` commonest levels that occur, in their own order, and then NA if it occurs.
common_levels <- function(values, most) {
  values <- factor(values)
  kept <- utils::head(order(-tabulate(values, nlevels(values))), min(most, nlevels(values)))
  c(levels(values)[sort(kept)], if (anyNA(values)) NA_character_)
}

# A panel of the `effect` of a feature, which is an axis, against its `values`. `levels` are those
# to show, if it has any. `draw(place, xy)` gets the feature's `place()`, and a function that turns
# the positions of the feature and the effect into x and y.
effect_panel <- function(name, values, levels, effect, draw, title = NULL) {
  if (!has_levels(values)) {
    axis <- number_axis(values, name)
    xy <- function(feature, effect) list(x = feature, y = effect)
    return(new_panel(axis, effect, function() draw(axis$place, xy), title))
  }
  shown <- sum(!is.na(levels))
  if (shown < nlevels(factor(values))) name <- paste0(name, " (", shown, " commonest)")
  axis <- label_axis(levels, name)
  xy <- function(feature, effect) list(x = effect, y = feature)
  new_panel(effect, axis, function() draw(axis$place, xy), title)
}

# Unordered levels read best in the order of their effects.
sort_levels <- function(levels, effects, values) {
  if (is_unordered(values)) levels[order(is.na(levels), -effects)] else levels
}

draw_axes <- function(x, y) {
  is_written <- uncrowded(x)
  graphics::abline(
    v = x$at[is_written & !x$apart], h = y$at[isTRUE(y$has_labels) | !y$apart], col = inks[["grid"]]
  )
  write <- function(side, axis, shown, ...) {
    graphics::mtext(
      axis$labels[shown], side, 0.3 / graphics::par("mex"),
      at = axis$at[shown], font = 1L + 2L * axis$apart[shown], col = inks[["label"]], las = 1L, ...
    )
  }
  write(1L, x, is_written, cex = graphics::par("cex") * label_size)
  write(2L, y, TRUE, cex = graphics::par("cex") * y$size, adj = 1)
}

# Which labels along the bottom to write: every so many, clear of those that stand apart.
uncrowded <- function(axis) {
  room <- graphics::strwidth(paste0(axis$labels, "m"), cex = label_size) / 2
  clash <- abs(outer(axis$at, axis$at, `-`)) < outer(room, room, `+`)
  stride <- max(abs(row(clash) - col(clash))[clash & outer(!axis$apart, !axis$apart)], 0L) + 1L
  is_clear <- rowSums(clash[, axis$apart, drop = FALSE]) == 0
  axis$apart | is_clear & (cumsum(!axis$apart) - 1L) %% stride == 0L
}
