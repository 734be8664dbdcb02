# A split in words, for the boxes of a tree.

# The conditions for the left and the right child. `fits(text)` tells whether there is room.
split_labels <- function(node, model, fits) {
  schema <- model$schema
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
    paste0(compare_with(node$threshold, model, j), missing)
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

# The two conditions that a threshold on feature `j` sets.
compare_with <- function(threshold, model, j) {
  schema <- model$schema
  signs <- c("< ", ">= ")
  if (schema$type[j] == "date") {
    return(paste0(signs, format(.Date(ceiling(threshold)))))
  }
  if (schema$type[j] == "datetime") {
    return(paste0(signs, format(.POSIXct(ceiling(threshold), "UTC"), usetz = TRUE)))
  }
  cuts <- as_column_values(model$cuts[[j]], schema, rep(j, length(model$cuts[[j]])))
  below <- engine_next_doubles(threshold, -1L)
  others <- setdiff(cuts, c(below, threshold, engine_next_doubles(threshold, 1L)))
  if (is_imported(model)) {
    threshold <- engine_floats(threshold) # XGBoost's own
  } else if (threshold != 0 && below %in% c(cuts, as_decimal(below, 12L))) {
    # The cut after a common value is at the next double, and would print as that value.
    signs <- c("<= ", "> ")
    threshold <- below
  }
  number <- format_values(threshold, telling_digits(threshold, others))
  paste0(signs, number, if (schema$type[j] == "duration") paste0(" ", schema$units[j]))
}

# Enough to tell a cut from the `others` and from whole numbers, and to give a short decimal whole.
telling_digits <- function(cut, others) {
  step <- min(abs(others - cut) / 10, if (abs(cut) < 2^63) 1 else Inf, na.rm = TRUE)
  least <- if (is.na(as_decimal(cut, 9L))) 6 else 9
  min(max(ceiling(log10(abs(cut) / step)) + 1, least, na.rm = TRUE), 17)
}
