# A stream turns any input into checked batches of `features`, `y`, `weights`, `offset` and `group`,
# which is all that binning sees:
#   each(visit)  one pass, calling `visit(batch)` for each batch that has rows
#   terms()      the terms, once a batch has been read
#   rows, cells  the size, or NA for a source
#   close()      releases the copy of a source that cannot rewind or is dear to read

open_stream <- function(input, ref, dir) {
  reader <- new_reader(input, ref)
  stream <- list(terms = reader$terms, rows = NA_real_, cells = NA_real_, close = function() NULL)
  if (!is_source(input$data)) {
    batch <- NULL
    reader$each(function(only) batch <<- only)
    stream$rows <- batch$features$rows
    stream$cells <- stream$rows * length(batch$features$name)
    stream$each <- function(visit) visit(batch)
  } else if (is.null(ref) && (is.null(input$data$reset) || isTRUE(input$data$is_dear))) {
    spool <- if (is.null(input$data$reset)) new_spool(dir) else new_optional_spool(dir)
    stream$each <- spooling(reader, spool)
    stream$close <- spool$close
  } else {
    stream$each <- reader$each
  }
  stream
}

spooling <- function(reader, spool) {
  is_spooled <- FALSE
  function(visit) {
    if (is_spooled) {
      return(spool$replay(visit))
    }
    reader$each(function(batch) {
      visit(batch)
      spool$add(batch)
    })
    is_spooled <<- spool$is_whole()
  }
}

new_reader <- function(input, ref) {
  plan <- NULL
  had <- NULL
  has_weight <- FALSE

  read <- function(raw, place) {
    is_first <- is.null(plan)
    if (is_first) plan <<- input$plan(raw, ref, place)
    parts <- with_proportions(plan$parts(raw, place), plan$terms, place)
    given <- sum_offsets(parts$offsets, nrow(parts$x), place)
    group <- plan$group(raw, place)
    has <- c(weights = !is.null(parts$weights), group = !is.null(group))
    if (is_first) had <<- has
    if (is_first && is.null(ref)) plan$terms$needs_offset <<- !is.null(given)
    check_offset_given(!is.null(given), plan$terms, place)
    for (part in ticked(names(has))[has != had]) {
      abort_input(
        "Every batch or none must have ", part, ", but that changes", in_batch(place), "."
      )
    }
    batch <- read_batch(parts, given, plan$terms, place)
    batch$group <- read_group(group, nrow(parts$x), place)
    plan$terms$inputs <<- batch$features$inputs
    has_weight <<- has_weight || is.null(batch$weights) || max(batch$weights) > 0
    batch
  }

  each <- function(visit) {
    rows <- each_batch(input$data, function(raw, place) {
      rows <- nrow(input$table(raw, place))
      if (rows > 0L) visit(read(raw, place))
      rows
    })
    if (is.null(plan)) abort_input("The data has no rows.")
    if (!has_weight) {
      abort_input("`weights` are all zero, from row 1 to row ", whole(rows), ".")
    }
  }
  list(each = each, terms = function() plan$terms)
}

read_batch <- function(parts, given_offset, terms, place) {
  rows <- nrow(parts$x)
  weights <- check_weights(parts$weights, rows, place)
  y <- read_outcome(parts$y, terms$outcome, rows, place)
  features <- read_features(parts$x, terms, place, weights)
  offset <- sum_offsets(list(features$offset, given_offset), rows, place)
  features$offset <- NULL
  list(features = features, y = y, weights = weights, offset = offset, place = place)
}
