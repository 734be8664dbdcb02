# A stream turns any input into checked batches of `features`, `y`, `weights`, `offset` and `group`,
# which is all that binning sees:
#   each(visit)    one pass, calling `visit(batch)` for each batch that has rows
#   terms()        the terms, once a batch has been read
#   is_weighted()  likewise
#   agree()        after a pass, settles with the other `shards` what only all their rows can show
#   rows, cells    the size, or NA for a source
#   close()        releases the copy of a source that cannot rewind or is dear to read

open_stream <- function(input, ref, dir, shards) {
  reader <- new_reader(input, ref, shards)
  stream <- c(
    reader[c("terms", "is_weighted", "agree")],
    list(shards = shards, rows = NA_real_, cells = NA_real_, close = function() NULL)
  )
  if (!is_source(input$data)) {
    batch <- NULL
    reader$each(function(only) batch <<- only)
    stream$rows <- batch$features$rows %||% 0
    stream$cells <- stream$rows * length(batch$features$name)
    stream$each <- function(visit) if (!is.null(batch)) visit(batch)
  } else if (is.null(ref) && (is.null(input$data$reset) || isTRUE(input$data$is_dear))) {
    writers <- shards$comm$host_size %||% 1L
    spool <- if (is.null(input$data$reset)) new_spool(dir) else new_optional_spool(dir, writers)
    stream$each <- spooling(reader, spool)
    stream$close <- spool$close
  } else {
    stream$each <- reader$each
  }
  if (shards$are_several) stream$each <- polling(stream$each, shards)
  stream
}

# The engine listens for other ranks' failures only during long calls.
polling <- function(each, shards) {
  force(each)
  function(visit) {
    each(function(batch) {
      shards$poll()
      visit(batch)
    })
  }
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

new_reader <- function(input, ref, shards) {
  plan <- had <- elsewhere <- NULL
  has_weight <- FALSE

  # `start` and `table` are NULL on a rank with no rows.
  agree_on_start <- function(start, table = NULL, place = NULL) {
    start <- merge_ranks(shards$once("start", start), merge_starts)
    plan$terms <<- start$terms %||% alike_on_ranks(abort_input("The data has no rows."))
    had <<- start$has
    if (shards$are_several) elsewhere <<- agree_on_inputs(table, plan$terms, place, shards)
  }

  read <- function(raw, place) {
    is_first <- is.null(plan)
    if (is_first) plan <<- input$plan(raw, ref, c(place, list(is_shard = shards$are_several)))
    parts <- with_proportions(plan$parts(raw, place), plan$terms, place)
    given <- sum_offsets(parts$offsets, nrow(parts$x), place)
    group <- plan$group(raw, place)
    has <- c(weights = !is.null(parts$weights), group = !is.null(group), offset = !is.null(given))
    if (is_first && is.null(ref)) plan$terms$needs_offset <<- !is.null(given)
    check_offset_given(!is.null(given), plan$terms, place)
    if (is_first) {
      agree_on_start(list(terms = plan$terms, has = has, computes = plan$computes), parts$x, place)
    }
    check_same_parts(has, had, place)
    batch <- read_batch(parts, given, plan$terms, place, elsewhere)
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
    if (is.null(plan)) agree_on_start(NULL)
    if (!shards$are_several) {
      check_some_weight(has_weight, paste("from row 1 to row", whole(rows)))
    } else if (is.null(ref)) {
      agree_on_kinds(input$data, shards)
    }
  }

  agree <- function() {
    plan$terms$inputs <<- merge_ranks(shards$once("inputs", plan$terms$inputs), merge_inputs)
    weights <- unlist(shards$once("weight", has_weight))
    alike_on_ranks(check_some_weight(any(weights), "on every rank"))
  }
  list(
    each = each, terms = function() plan$terms, is_weighted = function() had[["weights"]],
    agree = agree
  )
}

check_same_parts <- function(has, had, place) {
  for (part in names(has)[has != had]) {
    abort_input(
      "Every batch or none must have ", ticked(part), ", but that changes", in_batch(place), "."
    )
  }
}

check_some_weight <- function(has_weight, where) {
  if (!has_weight) abort_input("`weights` are all zero, ", where, ".")
}

# The types that the terms' inputs have in the ranks' first batches. An expression may fail on a
# column that is blank on this rank, unless it knows them.
agree_on_inputs <- function(table, terms, place, shards) {
  has_inputs <- !is.null(table) && length(terms$inputs$name) > 0L
  own <- if (has_inputs) input_types(pick_inputs(table, terms, place), place)
  merge_ranks(shards$once("first inputs", own), fill_empty_types)
}

# A source of text has guessed its columns' types from this rank's files alone.
agree_on_kinds <- function(data, shards) {
  has_kinds <- is_source(data) && !is.null(data$kinds)
  kinds <- shards$once("kinds", if (has_kinds) data$kinds())
  if (has_kinds) data$widen(kinds)
}

read_batch <- function(parts, given_offset, terms, place, elsewhere) {
  rows <- nrow(parts$x)
  weights <- check_weights(parts$weights, rows, place)
  y <- read_outcome(parts$y, terms$outcome, rows, place)
  features <- read_features(parts$x, terms, place, weights, elsewhere)
  offset <- sum_offsets(list(features$offset, given_offset), rows, place)
  features$offset <- NULL
  list(features = features, y = y, weights = weights, offset = offset, place = place)
}
