# Print methods: a title and a few labelled lines each.

print_fields <- function(x, title, fields) {
  cat(title, "\n", sep = "")
  cat(sprintf("  %s %s\n", format(paste0(names(fields), ":")), fields), sep = "")
  invisible(x)
}

format_bytes <- function(bytes) {
  format(structure(bytes, class = "object_size"), units = "auto", standard = "SI")
}

format_places <- function(bytes) {
  bytes <- bytes[bytes > 0]
  toString(paste0(vapply(bytes, format_bytes, ""), " (", names(bytes), ")"))
}

format_usage <- function(usage) {
  if (is.null(usage)) {
    return(NULL)
  }
  paste0(
    format_places(usage$pages),
    if (sum(usage$pages > 0) > 1L || usage$moved_bytes > 0 || usage$row_state == "mmap") {
      paste0("; state of the rows (", usage$row_state, ")")
    }
  )
}

format_features <- function(schema) {
  paste0(formatC(length(schema$name), big.mark = ","), " (", listed(schema$name, 6L), ")")
}

format_offset <- function(terms) {
  if (has_offset(terms)) {
    paste(c(names(terms$offsets), if (terms$needs_offset) "given by the caller"), collapse = " + ")
  }
}

format_layout <- function(binned) {
  bits <- paste(sub(", ([0-9]+)$", " or \\1", toString(binned$symbol_bits)), "bits")
  if (binned$layout == "dense") {
    return(paste("dense,", bits, "a value"))
  }
  paste("sparse,", format(binned$row_stride, digits = 3, big.mark = ","), "entries a row of", bits)
}

format_classes <- function(classes) if (length(classes) > 0L) listed(classes)

# Models of format 1 lack the settings for leaves and for sampling, and imported ones the rate.
format_trees <- function(settings) {
  ends <- settings$learning_rate[c(1L, length(settings$learning_rate))]
  toString(c(
    counted(settings$rounds, "round"),
    if (isTRUE(settings$max_leaves < Inf)) paste("best first to", settings$max_leaves, "leaves"),
    if (settings$max_depth < Inf) paste("depth up to", settings$max_depth),
    if (isTRUE(settings$vector_leaves)) "vector leaves",
    if (isTRUE(settings$parallel_trees > 1L)) paste(settings$parallel_trees, "parallel trees"),
    if (isTRUE(settings$dropout > 0)) paste("dropout", format(settings$dropout)),
    if (!anyNA(ends)) paste("learning rate", paste(unique(signif(ends, 7L)), collapse = " to "))
  ))
}

format_validation <- function(model) {
  log <- model[["log"]]
  at <- which(log$round == model$best_round)
  if (length(at) > 0L) {
    figures <- paste(log$set[at], log$metric[at], signif(log$value[at], 5L))
    paste0("at round ", model$best_round, ": ", listed(figures, 4L))
  }
}

format_sampling <- function(settings) {
  percent <- function(shares) sprintf("%.3g%%", 100 * shares)
  columns <- Filter(function(share) share < 1, column_shares(settings))
  parts <- c(
    if (isTRUE(settings$subsample < 1)) {
      paste0(
        percent(settings$subsample), " of rows", if (settings$sampling == "gradient") " by gradient"
      )
    },
    sprintf("%s of columns by %s", percent(columns), names(columns)),
    if (!is.null(settings$column_weights)) "weighted columns"
  )
  if (length(parts) > 0L) toString(parts)
}

model_title <- function(model) {
  paste0(
    "<ellboost> ", format_family(model$family, model$family_parameters), " model of ",
    model$terms$outcome,
    if (is_number(model[["rows"]])) paste(", trained on", counted(model$rows, "row"))
  )
}

model_fields <- function(model) {
  c(
    features = format_features(model$schema),
    classes = format_classes(model$classes),
    outcomes = format_classes(model$outcomes),
    offset = format_offset(model$terms),
    trees = format_trees(model$settings),
    sampling = format_sampling(model$settings),
    constraints = format_constraints(model$settings),
    format_chosen(model),
    validation = format_validation(model),
    pages = format_usage(model$usage)
  )
}

#' @export
print.ellboost <- function(x, ...) {
  model <- validate_model(x)
  print_fields(x, model_title(model), model_fields(model))
}

#' @export
print.ell_data <- function(x, ...) {
  pages <- paste0(counted(length(x$page_rows), "page"), ", ", format_places(x$page_bytes))
  print_fields(x, paste0("<ell_data> ", counted(x$rows, "binned row")), c(
    outcome = format_classes(x$outcome$columns) %||% x$terms$outcome,
    features = format_features(x$schema),
    classes = format_classes(x$outcome$classes),
    offset = format_offset(x$terms),
    shard = if (!is.null(x[["comm"]])) {
      total <- counted(sum(x$rank_rows), "row")
      paste0("rank ", x$comm$rank, " of ", x$comm$size, ", with ", total, " in all")
    },
    layout = format_layout(x),
    storage = if (engine_is_live(x$pointer)) pages else "released; bin the data again to train"
  ))
}

#' @export
print.ell_batches <- function(x, ...) {
  once <- if (x$state$is_spent) "has been read and cannot rewind" else "can be read once"
  cat("<ell_batches> a source that ", if (is.null(x$reset)) once else "can rewind", "\n", sep = "")
  invisible(x)
}

#' @export
print.ell_storage <- function(x, ...) {
  limits <- vapply(Filter(Negate(is.null), x[c("device_bytes", "host_bytes")]), format_bytes, "")
  print_fields(x, "<ell_storage>", c(
    where = x$where, limits, dir = x$dir %||% "tempdir()", page_rows = x$page_rows %||% "auto"
  ))
}

#' @export
print.ell_control <- function(x, ...) {
  shown <- Filter(Negate(is.null), x)
  if (!is.null(x$callbacks)) shown$callbacks <- counted(length(x$callbacks), "function")
  format_setting <- function(value) {
    listed(paste0(names(value), if (!is.null(names(value))) " = ", value))
  }
  shown$interactions <- format_sets(x$interactions)
  print_fields(x, "<ell_control>", vapply(shown, format_setting, ""))
}

#' @export
print.ell_info <- function(x, ...) {
  sizes <- vapply(x$gpus$bytes, format_bytes, "")
  gpus <- listed(sprintf("%s %s (%s)", x$gpus$device, x$gpus$name, sizes))
  print_fields(x, paste("ellboost", x$version), c(
    CUDA = if (x$cuda_built) paste("built for", x$cuda_archs) else "not built",
    GPU = if (nzchar(x$gpu_problem)) paste("none usable:", x$gpu_problem) else gpus,
    MPI = if (x$mpi_built) paste("built with", x$mpi_library) else "not built",
    CPU = paste0(
      counted(x$threads, "thread"), " on ", counted(x$cores, "core"), ", ", x$instruction_set,
      " instructions"
    )
  ))
}
