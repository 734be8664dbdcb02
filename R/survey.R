# The first pass of binning. A survey holds what it has shown of one rank's rows: their `schema`,
# `censuses`, `outcome`, `sketch` and `blanks`, and the counts of `rows` and `weighted_rows`.

# The layout of the whole table, but with this rank's `rows`.
survey_stream <- function(stream, max_bin, storage, run) {
  shards <- stream$shards
  own <- survey_rows(stream, max_bin, storage, run)
  on.exit(engine_free(own$sketch))
  survey <- own
  if (shards$are_several) {
    stream$agree()
    schema <- merge_ranks(shards$gather("schemas", without_far(own$schema)), merge_schemas)
    if (!is_sketched_as(own$schema, schema)) {
      engine_free(own$sketch)
      own <- survey_rows(stream, max_bin, storage, run, schema)
    }
    shared <- if (own$rows > 0) own[!names(own) %in% c("sketch", "schema")]
    survey <- merge_ranks(shards$gather("surveys", shared), merge_surveys)
    survey$schema <- schema
    check_far_values(schema, shards$gather("far values", own$schema[["far"]]))
  }
  cuts <- engine_sketch_cuts(own$sketch, run)
  c(alike_on_ranks(finish_survey(survey, cuts, max_bin)), list(rows = own$rows))
}

# A `schema` that is given has the units and anchors to sketch with.
survey_rows <- function(stream, max_bin, storage, run, schema = NULL) {
  censuses <- outcome <- sketch <- survey <- NULL
  rows <- weighted_rows <- 0
  progress <- new_progress("Sketching", stream$rows)
  on.exit({
    if (is.null(survey)) engine_free(sketch)
    progress$close()
  })
  start <- function(first_schema) {
    schema <<- first_schema
    censuses <<- vector("list", length(schema$name))
    sketch <<- engine_sketch_new(length(schema$name), max_bin, storage_for_engine(storage))
  }
  if (!is.null(schema)) start(schema)
  stream$each(function(batch) {
    features <- batch$features
    if (is.null(schema)) start(new_schema(features$name))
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
  is_counted <- lengths(censuses) > 0L
  censuses[is_counted] <- lapply(censuses[is_counted], settle_census)
  survey <- list(
    schema = schema, censuses = censuses, outcome = outcome, sketch = sketch,
    blanks = if (rows > 0) engine_sketch_blanks(sketch), rows = rows, weighted_rows = weighted_rows
  )
  survey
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

finish_survey <- function(survey, cuts, max_bin) {
  schema <- finish_schema(survey$schema, survey$censuses, max_bin)
  is_label <- is_label_type(schema$type)
  cuts[is_label] <- lapply(schema$codes[is_label], code_cuts)
  list(
    schema = schema, cuts = cuts, outcome = finish_outcome(survey$outcome), max_bin = max_bin,
    blanks = with_label_blanks(survey$blanks, schema, survey$censuses, survey$weighted_rows),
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

without_far <- function(schema) schema[names(schema) != "far"]

# The first units hold, and so does the first anchor that is not zero.
merge_schemas <- function(known, schema, place) {
  check_same_features(known$name, schema$name, place)
  check_feature_names(known, schema, place)
  known <- merge_types(known, schema, place)
  is_new <- is.na(known$anchor) | known$anchor == 0 & !is.na(schema$anchor)
  known$anchor[is_new] <- schema$anchor[is_new]
  known
}

# Whether a sketch made under `own` has the values that `schema` would have given it. An anchor
# matters only to the far values that set one.
is_sketched_as <- function(own, schema) {
  !is.null(own) && !any(own$units != schema$units, na.rm = TRUE) &&
    !any(own$anchor > 0 & own$anchor != schema$anchor, na.rm = TRUE)
}

merge_surveys <- function(known, survey, place) {
  is_counted <- lengths(survey$censuses) > 0L
  known$censuses[is_counted] <- Map(
    merge_censuses, known$censuses[is_counted], survey$censuses[is_counted]
  )
  known$outcome <- merge_outcomes(known$outcome, survey$outcome, place)
  known$rows <- known$rows + survey$rows
  known$weighted_rows <- known$weighted_rows + survey$weighted_rows
  step_to <- function(old, new) pmin(pmax(old + (new - old) * survey$rows / known$rows, 0), 1)
  known$blanks <- Map(step_to, known$blanks, survey$blanks)
  known
}
