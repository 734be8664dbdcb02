# What a file of binned data says of its pages. Matching checksums do not show that it is sound.

is_sound_description <- function(saved) {
  checks <- list(
    is.list, has_sound_schema, has_sound_levels, has_sound_terms, has_sound_outcome,
    has_sound_batches, has_sound_blanks, function(saved) is_count(saved$max_bin, 2L, most_bins)
  )
  is.null(Find(function(check) !passes(check, saved), checks))
}

has_sound_outcome <- function(saved) {
  outcome <- saved$outcome
  classes <- outcome$classes
  isTRUE(outcome$type %in% outcome_types) && all(
    is.null(classes) == outcome$type %in% c("number", "survival"),
    are_distinct_labels(classes), are_outcome_names(outcome[["columns"]]), length(classes) != 1L,
    identical(sort(outcome$codes, na.last = TRUE), seq_along(classes) - 1L),
    is.null(outcome$pair) || identical(outcome$codes[match(outcome$pair, classes)], 0:1),
    outcome$type != "survival" || length(outcome[["columns"]]) %in% 2:3
  )
}

has_sound_batches <- function(saved) {
  fields <- c(number = "double", rows_before = "double")
  has_fields(saved$batches, fields, length(saved$batches$number))
}

# Files of version 1 have none.
has_sound_blanks <- function(saved) {
  blanks <- saved[["blanks"]]
  is.null(blanks) || has_fields(blanks, c(zero = "double", missing = "double"), length(saved$cuts))
}

# Groups are numbered from 0, with none left out.
has_sound_groups <- function(saved, rows) {
  group <- saved[["group"]]
  is.null(group) || is.integer(group) && length(group) == rows &&
    identical(group, match(group, unique(group)) - 1L)
}
