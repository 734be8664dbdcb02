# Binning: one pass over a stream to find its layout (schema, cuts, classes and blanks), and one to
# encode it. A `ref` brings its own layout.

most_bins <- 65536L

bin_input <- function(input, ref, max_bin, storage, hardware) {
  max_bin <- check_count(max_bin, "max_bin", 2L, most_bins)
  check_made_by(storage, "storage", "ell_storage")
  hardware <- hardware_for_storage(hardware, storage)

  shards <- new_shards(hardware[["comm"]])
  if (shards$are_several) {
    bins <- if (!is.null(ref)) layout_of(ref, NA)[c("schema", "cuts", "outcome", "max_bin")]
    check_same_on_ranks(shards$comm, list(max_bin = max_bin, ref = bins, format = page_format()))
  }
  prepare_source(input$data, input$request(ref, hardware))
  # A rank may learn of a column's type from its own files, and once more from the other ranks'.
  with_settled_types(
    function() bin_stream(input, ref, max_bin, storage, hardware, shards),
    restarts = 1L + shards$are_several
  )
}

bin_stream <- function(input, ref, max_bin, storage, hardware, shards) {
  stream <- open_stream(input, ref, storage_for_engine(storage)$dir, shards)
  on.exit(stream$close())
  run <- new_run(hardware, wants_gpu = suits_gpu(stream$cells, hardware))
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

encode_stream <- function(stream, layout, storage, run) {
  pointer <- binned <- NULL
  rows <- unseen <- 0
  batches <- list(number = double(), rows_before = double())
  find_levels <- new_level_finder(layout$schema$levels)
  groups <- new_group_numbering(stream$shards)
  progress <- new_progress("Binning", layout$rows)
  on.exit({
    if (is.null(binned) && !is.null(pointer)) engine_free(pointer)
    progress$close()
  })
  open_pages <- function(blanks) {
    layout$blanks <<- merge_ranks(stream$shards$once("blanks", layout$blanks %||% blanks))
    pointer <<- new_pages(layout, stream, storage, run)
  }
  stream$each(function(batch) {
    place <- batch$place
    rows <<- rows + batch$features$rows
    if (isTRUE(rows > layout$rows)) abort_row_mismatch(layout$rows, rows, place)
    view <- view_features(
      batch$features, layout$schema, find_levels, place,
      any_labels = layout$is_borrowed
    )
    if (!layout$is_borrowed) check_no_large_doubles(layout$schema, batch$features, place)
    if (is.null(pointer)) open_pages(engine_blanks(view$columns, run))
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
  if (is.null(pointer)) open_pages(NULL)
  pages <- engine_data_finish(pointer, run)
  stream$agree()
  # In the data that gave the layout, a level is unseen only in rows of weight zero.
  if (layout$is_borrowed) warn_unseen(unseen, layout$schema)
  layout$group <- groups$numbers()
  pages$comm <- run[["comm"]]
  if (!is.null(run[["comm"]])) pages$rank_rows <- unlist(stream$shards$gather("rows", rows))
  binned <- new_binned(pointer, pages, layout, stream$terms(), batches, run$device, storage)
  binned
}

new_pages <- function(layout, stream, storage, run) {
  engine_data_new(
    layout$cuts, layout$schema$type == "factor", layout$blanks, page_format(), layout$rows,
    length(layout$outcome$classes), max(length(layout$outcome$columns), 1L),
    stream$is_weighted(), has_offset(stream$terms()), storage_for_engine(storage), run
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
