# XGBoost's JSON as R values. The engine reads and writes the arrays of numbers, and jsonlite does
# the rest.

abort_json <- function(...) ell_abort("model", paste0("The XGBoost model is damaged: ", ..., "."))

# Objects and arrays are lists, but an array of numbers is a vector of doubles.
read_json <- function(path) {
  lifted <- engine_lift_json(path)
  outline <- if (!is.null(lifted)) {
    tryCatch(jsonlite::parse_json(lifted$outline), error = function(e) NULL)
  }
  if (!is.list(outline)) {
    ell_abort("model", paste0(
      "The file ", quoted(path), " is not whole JSON. If it is in one of XGBoost's binary ",
      "formats, such as UBJSON, load it in XGBoost and save it under a name that ends in \".json\"."
    ))
  }
  restore <- function(x) {
    if (!is.list(x)) {
      x
    } else if (is.null(names(x)) && length(x) == 1L && is.integer(x[[1L]])) {
      lifted$arrays[[x[[1L]]]]
    } else {
      lapply(x, restore)
    }
  }
  restore(outline)
}

# What lies under these names, or NULL.
json_at <- function(x, ...) {
  for (name in c(...)) x <- if (is.list(x)) x[[name]]
  x
}

json_string <- function(x, name) {
  text <- json_at(x, name)
  if (!is_string(text)) abort_json(ticked(name), " is not a string")
  text
}

# An absent array is an empty one.
json_strings <- function(x, name) {
  texts <- json_at(x, name)
  if (!is_list_of(texts, is_string)) abort_json(ticked(name), " is not an array of strings")
  as.character(texts)
}

json_numbers <- function(x, name) {
  values <- json_at(x, name)
  if (length(values) > 0L && !is.numeric(values)) abort_json(ticked(name), " is not numbers")
  as.double(values)
}

# A parameter is a string that holds a number, or several within brackets.
json_parameter <- function(x, name, default = NULL) {
  if (is.null(json_at(x, name)) && !is.null(default)) {
    return(default)
  }
  pieces <- strsplit(gsub("[][()]", "", json_string(x, name), useBytes = TRUE), ",", fixed = TRUE)
  values <- suppressWarnings(as.double(pieces[[1L]]))
  if (length(values) == 0L || !all(is.finite(values))) abort_json(ticked(name), " is not a number")
  values
}

json_count <- function(x, name, default = NULL, least = 0L, most = .Machine$integer.max) {
  count <- json_parameter(x, name, default)
  if (!is_count(count, least, most)) abort_json(ticked(name), " is out of range")
  as.integer(count)
}

check_indices <- function(values, name, least, most) {
  if (!isTRUE(all(values >= least & values <= most & values == trunc(values)))) {
    abort_json(ticked(name), " has a value out of range")
  }
  as.integer(values)
}

as_verbatim <- function(text) structure(text, class = "json")

as_parameter <- function(x) sprintf("%.9g", x)

# Single values are written bare, unless they are in a list or in `I()`.
write_json <- function(x, path) {
  text <- jsonlite::toJSON(x, auto_unbox = TRUE, json_verbatim = TRUE)
  engine_replace_file(path, charToRaw(text))
}

# jsonlite escapes the slash in "</", which XGBoost cannot read.
json_names <- function(names) {
  as_verbatim(gsub("<\\/", "</", jsonlite::toJSON(as_utf8(names)), fixed = TRUE))
}
