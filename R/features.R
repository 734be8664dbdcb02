# Terms say how features come from a table:
#   labels        the name of each term
#   calls         for each term, NULL if it is a column as it stands, else its compiled expression
#   offsets       compiled expressions that add up to the offset, named by their labels
#   needs_offset  whether training had an offset that no column gives
#   variables     the columns that all these need: first the plain terms, then other inputs
#   inputs        the name, type and units (or time zone) of each column that an expression reads
#   by_position   whether training had a matrix without names
#   is_exact      whether expressions refuse to round integer64. Those from format 1 do not

new_terms <- function(labels, calls = vector("list", length(labels)), offsets = list(),
                      by_position = FALSE) {
  if (length(labels) == 0L) abort_input("There are no features to train on.")
  is_plain <- lengths(calls) == 0L
  inputs <- as.character(unique(unlist(lapply(c(calls[!is_plain], offsets), all.vars))))
  list(
    labels = labels,
    calls = calls,
    offsets = offsets,
    needs_offset = FALSE,
    variables = c(labels[is_plain], setdiff(inputs, labels[is_plain])),
    inputs = unknown_types(inputs),
    by_position = by_position,
    is_exact = TRUE
  )
}

terms_for_all_columns <- function(table, place) {
  names <- column_names(table)
  if (is.null(names)) {
    return(new_terms(sprintf("V%d", seq_len(ncol(table))), by_position = TRUE))
  }
  check_all_named(names, place)
  check_not_repeated(names, names, place)
  new_terms(unname(names[seq_along(names)])) # a copy, because data.table renames in place
}

# The features of one table, in place: feature j is column `column[j]` of `vectors[[vector[j]]]`.
# Of a sparse table, the first vector has the values, and `sparse_index` says which two others have
# their `rows` and the columns' `starts`.
# Also gives the `offset` that the terms compute, and what is now known of their `inputs`. An
# input that has been blank so far is read as the type that it has `elsewhere`, on other ranks.
# Without `counts`, the `tallies` of the labels are left for whoever turns out to need them.
read_features <- function(table, terms, place, weights = NULL, elsewhere = NULL, counts = TRUE) {
  if (!is.null(terms[["xgboost"]])) table <- as_xgboost_reads(table, terms, place)
  at <- locate_variables(table, terms, place)
  computed <- compute_terms(table, at, terms, place, elsewhere)
  features <- arrange_features(table, at, terms, computed$values, place)
  features$tallies <- vector("list", length(features$name))
  for (j in which(counts & is_label_type(features$type))) {
    features$tallies[[j]] <- tally_labels(features$vectors[[features$vector[j]]], weights)
  }
  c(features, computed[c("offset", "inputs")])
}

pick_inputs <- function(table, terms, place, at = locate_variables(table, terms, place)) {
  names <- terms$inputs$name
  pick_columns(table, names, place, at[match(names, terms$variables)])
}

input_types <- function(columns, place) {
  types <- column_types(columns, names(columns), place)
  found <- list(type = types, units = column_units(columns, types))
  found$units[types == "datetime"] <- vapply(columns[types == "datetime"], time_zone, "")
  found
}

compute_terms <- function(table, at, terms, place, elsewhere) {
  inputs <- terms$inputs
  if (length(inputs$name) == 0L) {
    return(list(values = list(), offset = NULL, inputs = inputs))
  }
  columns <- pick_inputs(table, terms, place, at)
  found <- input_types(columns, place)
  inputs <- merge_types(inputs, found, place, any_labels = TRUE)
  like <- fill_empty_types(inputs, elsewhere %||% inputs)
  columns <- list2env(Map(conform_column, columns, found$type, like$type, like$units))
  untyped <- like$name[like$type == "empty"]

  compute <- function(expr, label) {
    evaluate <- function(columns) evaluate_term(expr, columns, nrow(table), isTRUE(terms$is_exact))
    blanks <- untyped[untyped %in% all.vars(expr)]
    blaming(
      paste0(ticked(label), in_batch(place)),
      if (length(blanks) > 0L) evaluate_untyped(evaluate, columns, blanks) else evaluate(columns)
    )
  }
  is_computed <- lengths(terms$calls) > 0L
  offsets <- Map(compute, terms$offsets, names(terms$offsets))
  list(
    values = unname(Map(compute, terms$calls[is_computed], terms$labels[is_computed])),
    offset = sum_offsets(offsets, nrow(table), place),
    inputs = inputs
  )
}

# The columns named in `blanks` have had no value so far, and so have no type. Any type that the
# term accepts gives its values, and if they are all missing, the term has no type yet either.
evaluate_untyped <- function(evaluate, columns, blanks) {
  for (type in c("empty", "number", "date", "datetime", "duration", "factor")) {
    typed <- lapply(mget(blanks, columns), conform_column, "empty", type, "secs")
    value <- tryCatch(
      evaluate(list2env(typed, parent = columns)),
      error = function(e) NULL, warning = function(w) NULL
    )
    if (!is.null(value)) break
  }
  value <- value %||% evaluate(columns)
  if (is.null(dim(value)) && all(is.na(value))) rep(NA, length(value)) else value
}

arrange_features <- function(table, at, terms, computed, place) {
  is_plain <- lengths(terms$calls) == 0L
  at <- at[seq_len(sum(is_plain))]
  is_shared <- is_any_matrix(table) && any(is_plain) # one vector serves all the plain terms
  has_entries <- is_shared && is_sparse(table)
  shared <- if (has_entries) table@x else table
  vectors <- c(if (is_shared) list(shared) else pick_columns(table, NULL, place, at), computed)

  vector <- column <- rep(1L, length(is_plain))
  if (is_shared) column[is_plain] <- at else vector[is_plain] <- seq_along(at)
  vector[!is_plain] <- length(vectors) - length(computed) + seq_along(computed)
  features <- list(name = terms$labels, vector = vector, column = column)

  types <- engine_usual_types(vectors)
  odd <- which(is.na(types))
  # The names are a lazy argument, worked out only to report a fault.
  types[odd] <- column_types(vectors[odd], terms$labels[match(odd, vector)], place)
  for (j in odd[types[odd] == "datetime"]) vectors[[j]] <- as.POSIXct(vectors[[j]])
  is_long <- replace(logical(length(vectors)), odd, vapply(vectors[odd], is_integer64, NA))
  features <- spread_matrices(features, vectors, among = odd[odd > is_shared])
  c(features, list(
    rows = as.double(nrow(table)),
    vectors = c(vectors, if (has_entries) list(table@i, table@p)),
    sparse_index = if (has_entries) length(vectors) + c(rows = 1L, starts = 2L),
    type = types[features$vector],
    units = column_units(vectors, types)[features$vector],
    is_integer64 = is_long[features$vector]
  ))
}

# A term whose value is a matrix gives a feature for each of its columns.
spread_matrices <- function(features, vectors, among) {
  wide <- among[lengths(lapply(vectors[among], dim)) == 2L]
  if (length(wide) == 0L) {
    return(features)
  }
  names <- as.list(features$name)
  columns <- as.list(features$column)
  for (j in which(features$vector %in% wide)) {
    x <- vectors[[features$vector[j]]]
    columns[[j]] <- seq_len(ncol(x))
    if (ncol(x) != 1L) names[[j]] <- sprintf("%s.%s", names[[j]], colnames(x) %||% columns[[j]])
  }
  list(
    name = unlist(names), vector = rep(features$vector, lengths(columns)), column = unlist(columns)
  )
}

# The values of feature `j`, less the zeros that a sparse table leaves out.
stored_values <- function(features, j) {
  x <- unclass(features$vectors[[features$vector[j]]])
  if (!is.null(features$sparse_index) && features$vector[j] == 1L) {
    return(x[entries_of(features$column[j], features$vectors[[features$sparse_index[["starts"]]]])])
  }
  if (is.matrix(x)) x[, features$column[j]] else x
}

# Only a table that is itself a matrix can hold columns that no feature reads.
drop_unread_columns <- function(features) {
  is_first <- features$vector == 1L
  first <- features$vectors[[1L]]
  if (is.matrix(first) && ncol(first) > sum(is_first)) {
    features$vectors[[1L]] <- first[, features$column[is_first], drop = FALSE]
    features$column[is_first] <- seq_len(sum(is_first))
  }
  features
}
