# One type for each column of a CSV source. A `type` is what the user or a model asks for. A `kind`
# is what the values in a chunk parse as, and widens as chunks are read.

fread_classes <- c(integer64 = "integer64", double = "numeric", text = "character")

# Each kind holds the values of those before it. Text holds all.
kind_ladders <- list(c("integer", "integer64", "double"), c("date", "datetime"))

csv_kinds_of_type <- list(
  logical = "logical", number = c("logical", kind_ladders[[1L]]), date = "date",
  datetime = kind_ladders[[2L]], text = "text"
)

logical_words <- c(
  `TRUE` = TRUE, True = TRUE, true = TRUE, `FALSE` = FALSE, False = FALSE, false = FALSE
)

# `fread()` takes any one spelling but no mixture, so the kind would depend on where chunks end.
read_logical_words <- function(x) {
  is_logical <- is.character(x) && all(x %in% c(names(logical_words), NA))
  if (is_logical) unname(logical_words[x]) else x
}

csv_kind <- function(x) {
  switch(class(x)[1L],
    numeric = "double",
    character = "text",
    logical = if (column_type(x) == "empty") "empty" else "logical",
    IDate = ,
    Date = "date",
    POSIXct = "datetime",
    class(x)[1L]
  )
}

# The narrowest kinds that hold the values of both `a` and `b`.
widen_kinds <- function(a, b) {
  wide <- ifelse(a == b | b == "empty", a, ifelse(a == "empty", b, "text"))
  for (ladder in kind_ladders) {
    step <- pmax(match(a, ladder), match(b, ladder))
    wide[!is.na(step)] <- ladder[step[!is.na(step)]]
  }
  wide
}

# `others` have the `name` and `kind` of each rank's columns. A rank that read no record has NULL.
widen_columns <- function(columns, others) {
  for (other in others) {
    at <- which(is.na(columns$type) & columns$name %in% other$name)
    if (length(at) == 0L) next
    theirs <- other$kind[match(columns$name[at], other$name)]
    columns$kind[at] <- widen_kinds(columns$kind[at], theirs)
  }
  columns
}

# A column with a type need not agree with earlier chunks: to a model, all numbers are alike.
kind_to_read <- function(columns, found) {
  kind <- ifelse(is.na(columns$type), widen_kinds(columns$kind, found), found)
  replace(kind, columns$type %in% "datetime" & found == "date", "datetime")
}

# Whether values parsed as `kind` differ, to a model, from the same fields parsed as `wider`.
needs_reading_again <- function(kind, wider) {
  kind != wider & kind != "empty" & !(kind == "integer" & wider == "double")
}

# Functions of dates, and `cut()`, refuse a logical NA.
blank_as <- function(x, kind) {
  if (kind %in% kind_ladders[[1L]]) {
    return(x + 0)
  }
  switch(kind, date = .Date(x + 0), datetime = .POSIXct(x + 0, "UTC"), x)
}

at_midnight <- function(dates) .POSIXct(seconds_in[["days"]] * as.double(dates), "UTC")

fits_type <- function(kind, type) {
  fits <- is.na(type) | kind == "empty"
  for (name in names(csv_kinds_of_type)) {
    fits <- fits | type %in% name & kind %in% csv_kinds_of_type[[name]]
  }
  fits
}

# The first of `fields` that is not of `type`, or else the first that is not missing.
first_misfit <- function(fields, type, dec) {
  with_points <- if (dec == ",") chartr(",.", ".,", fields) else fields
  fits <- switch(type,
    logical = fields %in% names(logical_words),
    number = !is.na(suppressWarnings(as.double(with_points))),
    date = grepl("^\\d{4}-\\d\\d-\\d\\d$", fields) & !is.na(as.Date(fields, "%Y-%m-%d")),
    datetime = grepl("^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d:\\d\\d[-+.,:0-9Z ]*)?$", fields)
  )
  which.max((!is.na(fields)) + (!is.na(fields) & !fits))
}

abort_csv_type <- function(fields, column, type, file, format) {
  row <- first_misfit(fields, type, format$dec)
  wanted <- c(
    logical = "TRUE or FALSE", number = "a number", date = "a date such as 2024-01-31",
    datetime = "a time such as 2024-01-31 09:30:00"
  )
  abort_input(
    csv_cell(column, row, file), " must be ", wanted[[type]], ", but is ", quoted(fields[row]),
    ". If that stands for a missing value, add it to `na`.", if (type == "number") " Check `dec`."
  )
}

# Numbers and dates as people write them. Digits after a leading zero make a code, not a number.
lookalikes <- c(
  date = "^(\\d{1,4}[-/.]\\d\\d?[-/.]\\d{1,4}|\\d\\d?[- ]\\pL{3,9}[- ]\\d+|\\pL+ \\d\\d?, \\d{4})",
  number = "^[^\\pL\\d]{0,3}(?!0\\d)\\d[\\d,.'\\h]*([eE][-+]?\\d+)?[^\\pL\\d]{0,2}$"
)

# One stray word or a wrong `dec` would otherwise turn numbers into labels without a sign.
check_meant_as_text <- function(fields, column, was, file, format) {
  sample <- utils::head(fields[!is.na(fields)], 1000L)
  shares <- vapply(lookalikes, function(form) mean(grepl(form, sample, perl = TRUE)), 0)
  type <- c(
    c(double = "number", date = "date", datetime = "date")[was], names(shares)[shares > 0.5]
  )
  type <- type[!is.na(type)][1L]
  if (is.na(type)) {
    return(invisible())
  }
  row <- first_misfit(fields, if (type == "date") "datetime" else type, format$dec)
  found <- paste0(csv_cell(column, row, file), " is ", quoted(fields[row]))
  as_text <- paste0("`types = c(", deparse1(as.name(column), backtick = TRUE), " = \"text\")`")
  other <- setdiff(c(".", ","), format$dec)
  if (all(grepl(paste0("^[-+]?\\d*[", other, "]?\\d+([eE][-+]?\\d+)?$"), sample)) &&
        grepl(other, fields[row], fixed = TRUE)) {
    abort_input(
      found, ". If ", quoted(other), " is the decimal mark, give `dec = ", quoted(other), "`. ",
      "If it groups thousands, write the file without it. For labels, give ", as_text, "."
    )
  }
  form <- c(number = "plain digits", date = "2024-01-31 or 2024-01-31 09:30:00")[[type]]
  ell_warn(
    found, ", so the column is read as text, not as ", type, "s. Write them as ", form,
    ", and list words for a missing value in `na`. If text is right, give ", as_text, "."
  )
}
