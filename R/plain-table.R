# Most tables to predict are plain: they have the numbers and factors that training had, and the
# model computes nothing from them. The engine reads those as they are, which spares a small call
# most of its time.

# What is needed to know such a table, and the engine's `columns` for it. NULL if none is plain.
plain_layout <- function(model) {
  terms <- model$terms
  schema <- model$schema
  is_label <- is_label_type(schema$type)
  computes <- any(lengths(terms$calls) > 0L, has_offset(terms), !is.null(terms[["xgboost"]]))
  is_usual <- identical(terms$labels, schema$name) && all(is_label | schema$type == "number")
  if (computes || !is_usual) {
    return(NULL)
  }
  each <- seq_along(is_label)
  columns <- view_numbers(list(type = schema$type, column = rep(1L, length(each))), schema)
  columns$vector <- each
  columns$codes <- schema$codes
  list(
    terms = terms, types = schema$type, labelled = which(is_label),
    levels = schema$levels[is_label], columns = columns
  )
}

# NULL unless the table is plain.
plain_columns <- function(table, layout) {
  is_matrix <- is_plain_matrix(table)
  if (is.null(layout) || !(if (is_matrix) length(layout$levels) == 0L else is.data.frame(table))) {
    return(NULL)
  }
  at <- locate_variables(table, layout$terms, new_place())
  columns <- layout$columns
  columns$rows <- as.double(dim(table)[1L])
  if (is_matrix) {
    columns$vectors <- list(table)
    columns$vector[] <- 1L
    columns$column <- at
  } else {
    columns$vectors <- .subset(table, at)
    names(columns$vectors) <- NULL
  }
  if (columns$rows > 0 && (is_matrix || are_as_trained(columns$vectors, layout))) columns
}

is_plain_matrix <- function(x) is.matrix(x) && !is.object(x) && is.numeric(x)

are_as_trained <- function(vectors, layout) {
  identical(engine_usual_types(vectors), layout$types) &&
    identical(lapply(vectors[layout$labelled], attr, "levels"), layout$levels)
}
