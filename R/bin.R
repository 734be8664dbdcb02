# Binning: one pass over a stream to find its layout (schema, cuts, classes and blanks), and one to
# encode it. A `ref` brings its own layout.

bin_input <- function(input, ref, max_bin, storage, hardware) {
  max_bin <- check_count(max_bin, "max_bin", 2L, 65536L)
  check_made_by(storage, "storage", "ell_storage")
  hardware <- hardware_for_storage(hardware, storage)

  prepare_source(input$data, input$request(ref, hardware))
  with_settled_types(function() bin_stream(input, ref, max_bin, storage, hardware))
}

bin_stream <- function(input, ref, max_bin, storage, hardware) {
  stream <- open_stream(input, ref, storage_for_engine(storage)$dir)
  on.exit(stream$close())
  run <- new_run(hardware, is_large = is.na(stream$cells) || stream$cells >= gpu_worthy_cells)
  layout <- if (is.null(ref)) {
    survey_stream(stream, max_bin, storage, run)
  } else {
    layout_of(ref, stream$rows)
  }
  encode_stream(stream, layout, storage, run)
}

layout_of <- function(ref, rows) {
  is_model <- inherits(ref, "ellboost")
  list(
    schema = ref$schema,
    cuts = ref$cuts,
    outcome = if (is_model) outcome_of_model(ref) else ref$outcome,
    max_bin = if (is_model) ref$settings$max_bin else ref$max_bin,
    blanks = ref[["blanks"]],
    rows = rows,
    is_borrowed = TRUE
  )
}

survey_stream <- function(stream, max_bin, storage, run) {
  schema <- censuses <- outcome <- sketch <- NULL
  rows <- weighted_rows <- 0
  progress <- new_progress("Sketching", stream$rows)
  on.exit({
    if (!is.null(sketch)) engine_free(sketch)
    progress$close()
  })
  stream$each(function(batch) {
    features <- batch$features
    if (is.null(schema)) {
      schema <<- new_schema(features$name)
      censuses <<- vector("list", length(features$name))
      sketch <<- engine_sketch_new(length(features$name), max_bin, storage_for_engine(storage))
    }
    schema <<- update_schema(schema, features, batch$weights, batch$place)
    censuses <<- count_levels(censuses, features)
    outcome <<- update_outcome(outcome, batch$y, batch$place)
    engine_sketch_push(
      sketch, view_numbers(features, schema), batch$weights, reporting(run, progress, rows),
      last = !is.na(stream$rows)
    )
    rows <<- rows + features$rows
    weighted_rows <<- weighted_rows +
      if (is.null(batch$weights)) features$rows else engine_count_positive(batch$weights)
  })

  is_label <- is_label_type(schema$type)
  censuses[is_label] <- lapply(censuses[is_label], settle_census)
  schema <- finish_schema(schema, censuses, max_bin)
  cuts <- engine_sketch_cuts(sketch, run)
  cuts[is_label] <- lapply(schema$codes[is_label], code_cuts)
  list(
    schema = schema, cuts = cuts, outcome = finish_outcome(outcome), max_bin = max_bin, rows = rows,
    blanks = with_label_blanks(engine_sketch_blanks(sketch), schema, censuses, weighted_rows),
    is_borrowed = FALSE
  )
}

# Blanks are the shares of the rows in which each feature is zero or missing. They choose the format
# of the pages. The sketch does not see labels, whose first code stands for zero.
with_label_blanks <- function(blanks, schema, censuses, weighted_rows) {
  for (j in which(is_label_type(schema$type))) {
    shares <- censuses[[j]]$counts / max(weighted_rows, 1)
    is_first <- censuses[[j]]$labels %in% schema$levels[[j]][schema$codes[[j]] == 0L]
    blanks$zero[j] <- min(sum(shares[is_first]), 1)
    blanks$missing[j] <- max(1 - sum(shares), 0)
  }
  blanks
}

count_levels <- function(censuses, features) {
  for (j in which(is_label_type(features$type))) {
    tally <- features$tallies[[j]]
    census <- censuses[[j]] %||% new_census()
    censuses[[j]] <- if (features$type[j] == "ordered") {
      add_to_census(census, tally$labels, tally$weighted_rows, keep_order = TRUE)
    } else {
      queue_for_census(census, tally$labels, tally$weighted_rows)
    }
  }
  censuses
}

encode_stream <- function(stream, layout, storage, run) {
  pointer <- binned <- NULL
  rows <- unseen <- 0
  batches <- list(number = double(), rows_before = double())
  find_levels <- new_level_finder(layout$schema$levels)
  groups <- new_group_numbering()
  progress <- new_progress("Binning", layout$rows)
  on.exit({
    if (is.null(binned) && !is.null(pointer)) engine_free(pointer)
    progress$close()
  })
  stream$each(function(batch) {
    place <- batch$place
    rows <<- rows + batch$features$rows
    if (isTRUE(rows > layout$rows)) abort_row_mismatch(layout$rows, rows, place)
    view <- view_features(
      batch$features, layout$schema, find_levels, place,
      any_labels = layout$is_borrowed
    )
    if (!layout$is_borrowed) check_no_large_doubles(layout$schema, batch$features, place)
    if (is.null(pointer)) {
      layout$blanks <<- layout$blanks %||% engine_blanks(view$columns, run)
      pointer <<- new_pages(layout, batch, storage, run)
    }
    engine_data_push(
      pointer, view$columns, view_outcome(batch$y, layout$outcome, place), batch$weights,
      batch$offset, reporting(run, progress, place$rows_before)
    )
    groups$add(batch[["group"]], place)
    unseen <<- unseen + view$unseen
    if (!is.null(place$batch)) {
      batches$rows_before[length(batches$number) + 1L] <<- place$rows_before
      batches$number[length(batches$number) + 1L] <<- place$batch
    }
  })
  if (isTRUE(rows < layout$rows)) abort_row_mismatch(layout$rows, rows, new_place())
  pages <- engine_data_finish(pointer, run)
  # In the data that gave the layout, a level is unseen only in rows of weight zero.
  if (layout$is_borrowed) warn_unseen(unseen, layout$schema)
  layout$group <- groups$numbers()
  binned <- new_binned(pointer, pages, layout, stream$terms(), batches, run$device, storage)
  binned
}

new_pages <- function(layout, batch, storage, run) {
  engine_data_new(
    layout$cuts, layout$schema$type == "factor", layout$blanks, page_format(), layout$rows,
    length(layout$outcome$classes), max(length(layout$outcome$columns), 1L),
    !is.null(batch$weights), !is.null(batch$offset), storage_for_engine(storage), run
  )
}

# The option is for tests, which show that no format changes a model.
page_formats <- c("auto", "dense", "bytes", "words", "sparse", "wide_sparse")

page_format <- function() {
  chosen <- getOption("ellboost.page_format", "auto")
  check_choice(chosen, "options(ellboost.page_format)", page_formats)
}

abort_row_mismatch <- function(first, second, place) {
  abort_input(
    "The source gave ", whole(first), " rows on the first pass, but ",
    if (second > first) "reached ", whole(second), in_batch(place), " on the second. ",
    "`reset()` must go back to the start of the same data."
  )
}
