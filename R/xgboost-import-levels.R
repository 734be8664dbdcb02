# XGBoost's categories as factors, and new data as XGBoost would read it.

# For a feature without labels, the level of every code that no split lists.
unlisted_level <- "other"

# The `schema`, the forest's `level_set` and `level_sets`, and the `numbered` features: those whose
# labels are numbers, each with its `numbers` and whether they are XGBoost's own codes.
code_categories <- function(nodes, names, learner, booster, given) {
  schema <- new_schema(names)
  schema$type[] <- "number"
  types <- json_strings(learner, "feature_types")
  is_factor <- types[seq_along(names)] %in% "c"
  is_factor[nodes$feature[nodes$is_categorical] + 1L] <- TRUE
  check_given_levels(given, names[is_factor])
  splits <- which(c(FALSE, is_factor)[nodes$feature + 2L])
  if (!all(nodes$is_categorical[splits])) {
    ell_abort("model", "The XGBoost model splits a categorical feature at a threshold.")
  }
  stored <- json_at(booster, "cats", "enc")
  by_feature <- split(seq_along(splits), factor(nodes$feature[splits] + 1L, which(is_factor)))
  sets <- matrix(as.raw(0L), set_bytes, length(splits))
  numbered <- list()
  for (j in which(is_factor)) {
    own <- by_feature[[as.character(j)]]
    lists <- nodes$categories[splits[own]]
    column <- if (j <= length(stored)) stored[[j]]
    found <- find_labels(given[[names[j]]] %||% stored_labels(column), lists, names[j])
    grouped <- group_levels(found, nodes$missing_left[splits[own]], names[j])
    sets[, own] <- grouped$sets
    schema$type[j] <- "factor"
    schema$levels[[j]] <- found$levels
    schema$codes[[j]] <- grouped$codes
    if (!is.null(found$numbers)) {
      numbered <- c(numbered, list(c(list(feature = j), found[c("numbers", "are_codes")])))
    }
  }
  list(
    schema = schema, level_sets = as.vector(sets), numbered = numbered,
    level_set = replace(rep(-1L, length(nodes$feature)), splits, seq_along(splits) - 1L)
  )
}

check_given_levels <- function(given, categorical) {
  is_labels <- function(x) is.character(x) && are_distinct_labels(x)
  if (!is_list_of(given, is_labels) || length(unique(names(given))) != length(given)) {
    abort_argument("levels", "a list of distinct labels for each feature, by name", given)
  }
  unknown <- setdiff(names(given), categorical)
  if (length(unknown) > 0L) {
    abort_input("`levels` names no categorical feature: ", listed(ticked(unknown)), ".")
  }
}

# Text, numbers, or nothing. The bytes of text were signed, and under another name, in version 3.1.
stored_labels <- function(column) {
  if (is.null(json_at(column, "offsets"))) {
    return(json_numbers(column, "values"))
  }
  name <- if (is.null(json_at(column, "utf8_bytes"))) "values" else "utf8_bytes"
  bytes <- check_indices(json_numbers(column, name), name, -128L, 255L) %% 256L
  offsets <- check_indices(json_numbers(column, "offsets"), "offsets", 0L, length(bytes))
  if (is.unsorted(offsets) || any(bytes == 0L)) abort_json("the labels of a category do not fit")
  labels <- vapply(seq_along(offsets[-1L]), function(i) {
    rawToChar(as.raw(bytes[offsets[i] + seq_len(offsets[i + 1L] - offsets[i])]))
  }, "")
  Encoding(labels) <- "UTF-8"
  labels
}

# A feature's `levels`, and for each split the positions of those that go `right`.
find_labels <- function(labels, lists, name) {
  codes <- sort(unique(as.integer(unlist(lists))))
  if (length(labels) == 0L) {
    return(list(
      levels = c(as.character(codes), unlisted_level), right = lapply(lists, match, codes),
      numbers = as.double(codes), are_codes = TRUE
    ))
  }
  levels <- if (is.character(labels)) as_utf8(unname(labels)) else whole(labels)
  # Our own files list the code after the last, where a list would be empty.
  if (!are_distinct_labels(levels) || !all(validUTF8(levels)) || any(codes > length(levels))) {
    ell_abort("model", paste0(
      "The labels of ", ticked(name), " are too few, repeated or not UTF-8. Give them in `levels`."
    ))
  }
  list(
    levels = levels, right = lapply(lists, function(listed) listed[listed < length(levels)] + 1L),
    numbers = if (!is.character(labels)) labels, are_codes = FALSE
  )
}

# The `codes` of the levels, and the splits' `sets`. If levels outnumber the codes, those that no
# split tells apart share one.
group_levels <- function(found, missing_left, name) {
  codes <- seq_along(found$levels) - 1L
  if (length(codes) > most_codes) {
    splits <- rep(seq_along(found$right), lengths(found$right))
    listing <- split(splits, factor(unlist(found$right), seq_along(codes)))
    listing <- vapply(listing, paste, "", collapse = " ", USE.NAMES = FALSE)
    codes <- match(listing, unique(listing)) - 1L
  }
  if (max(codes) >= most_codes) {
    ell_abort("model", paste0(
      "The XGBoost model tells ", max(codes) + 1L, " groups of levels of ", ticked(name),
      " apart, but ellboost's limit is ", most_codes, "."
    ))
  }
  goes_left <- c(rep(TRUE, max(codes) + 1L), logical(most_codes - max(codes) - 1L))
  sets <- vapply(seq_along(missing_left), function(i) {
    packBits(c(missing_left[i], replace(goes_left, codes[found$right[[i]]] + 1L, FALSE)))
  }, raw(set_bytes))
  list(codes = codes, sets = sets)
}

# Of an imported model's categories that are numbers, the names of those that `are_codes` or not.
numbered_names <- function(model, are_codes = c(TRUE, FALSE)) {
  wanted <- Filter(function(x) x$are_codes %in% are_codes, model$terms[["xgboost"]]$numbered)
  model$schema$name[vapply(wanted, `[[`, 0L, "feature")]
}

has_sound_reading <- function(model) {
  reading <- model$terms[["xgboost"]]
  are_features <- function(j) is.integer(j) && all(j %in% seq_along(model$terms$labels))
  is_numbered <- function(x) {
    has_fields(x, c(feature = "integer", are_codes = "logical"), 1L) && are_features(x$feature) &&
      !is.na(x$are_codes) && is.double(x$numbers)
  }
  is.null(reading) || is.list(reading) &&
    are_features(reading$used) && is_list_of(reading$numbered, is_numbered)
}

# A table in which absent sparse entries are missing, and categories that are numbers are factors.
as_xgboost_reads <- function(table, terms, place) {
  reading <- terms$xgboost
  if (!is_sparse(table) && length(reading$numbered) == 0L) {
    return(table)
  }
  at <- locate_variables(table, terms, place)
  columns <- if (is_sparse(table)) {
    present_entries(table, at, reading, place)
  } else {
    pick_columns(table, NULL, place, at)
  }
  for (feature in reading$numbered) {
    j <- feature$feature
    columns[[j]] <- as_numbered_factor(columns[[j]], feature, terms$labels[j], place)
  }
  as_table(stats::setNames(columns, terms$labels), nrow(table))
}

# The features that no tree uses share one vector.
present_entries <- function(table, at, reading, place) {
  most_cells <- 2^28
  if (as.double(nrow(table)) * length(reading$used) > most_cells) {
    abort_input(
      "The sparse matrix", in_batch(place), " is too large for a model from XGBoost, whose absent ",
      "entries are missing. Give at most ", counted(most_cells %/% length(reading$used), "row"),
      " at a time, as with `ell_batches()`."
    )
  }
  blank <- rep(NA_real_, nrow(table))
  columns <- rep(list(blank), length(at))
  columns[reading$used] <- lapply(at[reading$used], expand_column, table = table, absent = blank)
  columns
}

as_numbered_factor <- function(x, feature, name, place) {
  type <- column_types(list(x), name, place)
  if (is_label_type(type) && feature$are_codes) {
    abort_input(
      "Column ", ticked(name), in_batch(place), " has labels, but XGBoost's file has only codes. ",
      "Give the labels as `levels` in `ell_from_xgboost()`, or the codes here."
    )
  }
  if (is_label_type(type)) {
    # R's label for 100000 is "1e+05". What is no number stays as it is, an unseen level.
    labels <- as.character(x)
    at <- match(suppressWarnings(as.double(labels)), feature$numbers)
    return(data.table::fcoalesce(whole(feature$numbers)[at], labels))
  }
  if (type != "number") {
    return(x)
  }
  x <- as_plain_double(x)
  if (!feature$are_codes) {
    distinct <- unique(x[!is.na(x)])
    return(structure(match(x, distinct), levels = sprintf("%.17g", distinct), class = "factor"))
  }
  # XGBoost drops a fraction, and sends left whatever is not listed.
  levels <- c(whole(feature$numbers), unlisted_level)
  codes <- match(floor(engine_floats(x)), feature$numbers, nomatch = length(levels))
  structure(replace(codes, is.na(x), NA), levels = levels, class = "factor")
}
