# A split in words, for the boxes of a tree.

# The conditions for the left and the right child. `fits(text)` tells whether there is room.
split_labels <- function(node, schema, fits) {
  j <- match(node$feature, schema$name)
  missing <- ifelse(c("left", "right") == node$missing, " or NA", "")
  sides <- list(node$levels, setdiff(schema$levels[[j]], node$levels))
  is_label <- is_label_type(schema$type[j])
  parts_missing <- if (is_label) any(lengths(sides) == 0L) else node$threshold == -Inf
  if (parts_missing) {
    ifelse(nzchar(missing), "NA", "not NA")
  } else if (schema$type[j] == "ordered") {
    paste0(c("< ", ">= "), sides[[2L]][1L], missing)
  } else if (is_label) {
    mapply(list_levels, sides, missing, MoreArgs = list(fits = fits))
  } else {
    threshold <- format_threshold(node$threshold, schema$type[j], schema$units[j])
    paste0(c("< ", ">= "), threshold, missing)
  }
}

list_levels <- function(levels, missing, fits) {
  shown <- seq_len(min(length(levels), 30L))
  labels <- visible(levels[shown])
  rest <- ifelse(shown < length(levels), paste0(", +", length(levels) - shown), "")
  lists <- paste0(vapply(shown, function(n) toString(labels[seq_len(n)]), ""), rest, missing)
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
