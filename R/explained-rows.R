# The rows that a plot or an explanation is about. They are kept as pieces, one for each batch that
# gave any, because batches can differ in class and in the order of their columns. A piece has the
# table `x`, any `offset`, each `row`'s number in the data, its `place` and its `features`.

# Spreads whole numbers evenly over [0, 1), in no simple period. It stands in for random draws, so
# that a plot is the same every time and leaves R's seed alone.
scattered <- function(i) (i * (sqrt(5) - 1) / 2) %% 1

# At most `most` rows, and the same ones however the data is cut into batches.
pick_rows <- function(model, data, most, offset, hardware, name = "data") {
  check_has_data(data)
  if (!is_source(data)) check_table(data, name)
  prepare_to_predict(data, model, hardware)
  pieces <- list()
  total <- each_batch(data, function(batch, place) {
    parts <- prediction_parts(batch, offset, place)
    rows <- nrow(parts$x)
    if (rows > 0L) {
      check_offset_given(!is.null(parts$offset), model$terms, place)
      piece <- list(
        x = parts$x, offset = sum_offsets(list(parts$offset), rows, place),
        row = place$rows_before + seq_len(rows), place = place
      )
      pieces <<- thin_pieces(c(pieces, list(piece)), most)
    }
    rows
  })
  check_has_rows(total, name)
  if (length(offset) > 1L) check_row_count(offset, "The `offset`", total, new_place())
  lapply(pieces, function(piece) {
    piece$features <- read_features(piece$x, model$terms, piece$place)
    check_feature_names(model$schema, piece$features, piece$place)
    check_types(model$schema, piece$features, piece$place, any_labels = TRUE)
    piece
  })
}

check_has_data <- function(data) {
  if (is.null(data)) abort_input("`data` is needed: a model does not keep its training data.")
}

check_has_rows <- function(rows, name) if (rows == 0) abort_input(ticked(name), " has no rows.")

thin_pieces <- function(pieces, most) {
  keys <- lapply(pieces, function(piece) scattered(piece$row))
  if (sum(lengths(keys)) <= most) {
    return(pieces)
  }
  limit <- sort(unlist(keys), partial = most)[most]
  for (i in which(vapply(keys, max, 0) > limit)) {
    at <- which(keys[[i]] <= limit)
    pieces[[i]]$x <- slice_rows(pieces[[i]]$x, at)
    pieces[[i]]$offset <- pieces[[i]]$offset[at]
    pieces[[i]]$row <- pieces[[i]]$row[at]
  }
  pieces[vapply(keys, min, 0) <= limit]
}

slice_rows <- function(table, at) {
  if (is.data.frame(table) && any(vapply(table, is_integer64, NA))) load_bit64()
  table[at, , drop = FALSE]
}

# A source whose batches are `batch(1)` to `batch(count)`.
counted_source <- function(count, batch) {
  done <- 0L
  ell_batches(function() if (done < count) batch(done <<- done + 1L), function() done <<- 0L)
}

# `change(x)` gives the table to predict from in place of a piece's own.
predict_pieces <- function(model, pieces, type, hardware, change = identity) {
  source <- counted_source(length(pieces), function(i) {
    list(x = change(pieces[[i]]$x), offset = pieces[[i]]$offset)
  })
  predict(model, source, type, device = device_name(hardware), threads = hardware$threads)
}

device_name <- function(hardware) {
  device <- hardware$device
  if (is.na(device)) "auto" else if (device == cpu_device) "cpu" else paste0("cuda:", device)
}

piece_rows <- function(pieces) unlist(lapply(pieces, `[[`, "row"))

# Feature `j` as the model sees it: a term is computed, and an unseen level is missing.
feature_values <- function(pieces, model, j) {
  values <- join_columns(lapply(pieces, function(piece) {
    features <- piece$features
    if (!is.null(features$sparse_index) && features$vector[j] == 1L) {
      return(expand_column(piece$x, features$column[j]))
    }
    x <- features$vectors[[features$vector[j]]]
    if (is.matrix(x)) x[, features$column[j]] else x
  }))
  type <- model$schema$type[j]
  if (!is_label_type(type)) {
    return(values)
  }
  factor(as.character(values), model$schema$levels[[j]], ordered = type == "ordered")
}

# One vector from a column's pieces, some of which may be blank and so of no type. Text becomes a
# factor.
join_columns <- function(columns) {
  columns <- lapply(columns, function(x) {
    switch(column_type(x),
      number = if (is_integer64(x)) as_plain_double(x) else as.vector(x),
      factor = factor(as_utf8(as.character(x))),
      datetime = as.POSIXct(x),
      unname(x)
    )
  })
  is_blank <- vapply(columns, column_type, "") == "empty"
  typed <- columns[[which.min(is_blank)]]
  columns[is_blank] <- lapply(columns[is_blank], function(x) typed[rep(NA_integer_, length(x))])
  do.call(c, columns)
}

# SHAP values as [row, feature, output], however many outputs there are.
by_output <- function(shap, model) {
  array(shap, c(nrow(shap), ncol(shap), length(model$intercept)))
}

# SHAP values are dense whatever the data is, so a wide table is explained a few rows at a time.
rows_to_explain_at_once <- function(model) {
  ceiling(2^23 / (length(model$schema$name) * length(model$intercept)))
}

# The positions of the outputs that are given by name or by number, or of all.
check_outputs <- function(output, model, name = "output") {
  if (is.null(output)) {
    return(seq_along(model$intercept))
  }
  names <- output_names(model)
  if (length(names) < 2L) refuse_arguments(name, name, "The model has only one output.")
  at <- match(output, if (is.numeric(output)) seq_along(names) else names)
  if (length(at) == 0L || anyNA(at) || anyDuplicated(at) > 0L) {
    abort_argument(name, paste("among", listed(quoted(names)), "or their positions"), output)
  }
  at
}
