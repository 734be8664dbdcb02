# Reading CSV files in batches. The engine cuts a file into chunks of whole, checked records, and
# `fread()` parses each.

# `fread()` samples 10,000 lines on one thread, which costs too much in a smaller chunk.
csv_batch_bytes <- 2^25

csv_reader <- function(files, format) {
  request <- columns <- file <- scratch <- NULL
  opened <- 0L

  close_file <- function() {
    if (!is.null(file)) engine_free(file$pointer)
    file <<- NULL
  }

  # Leaves the next chunk in `file`. FALSE after the last.
  advance <- function() {
    repeat {
      if (!is.null(file)) file <<- next_csv_chunk(file, scratch, format, request$run)
      if (isTRUE(file$records > 0)) {
        return(TRUE)
      }
      close_file()
      if (opened == length(files)) {
        return(FALSE)
      }
      file <<- open_csv(files[opened <<- opened + 1L], format, request$is_prediction)
    }
  }

  parse_next <- function() {
    if (advance()) {
      columns <<- columns %||% choose_csv_columns(file, format, request)
      parsed <- parse_csv_chunk(file, columns, format, request)
      columns <<- parsed$columns
      parsed
    }
  }

  read <- function() {
    parsed <- parse_next()
    if (length(parsed$retyped) > 0L) {
      # Learning all the types now means one new start, however many columns change.
      where <- file$path
      while (!is.null(parse_next())) next
      columns$is_settled <<- TRUE
      abort_retyped(parsed$retyped, where)
    }
    parsed$table
  }

  widen <- function(kinds_of_ranks) {
    was <- columns$kind
    columns <<- widen_columns(columns, kinds_of_ranks)
    retyped <- columns$name[needs_reading_again(was, columns$kind)]
    if (length(retyped) > 0L) abort_retyped(retyped, files[1L])
  }

  list(
    kinds = function() columns[c("name", "kind")],
    widen = widen,
    prepare = function(given) {
      check_some_files(files, given$run[["comm"]])
      request <<- given
      columns <<- NULL
    },
    reset = function() {
      opened <<- 0L
      scratch <<- engine_scratch_new()
    },
    read = read,
    close = function() {
      close_file()
      engine_free(scratch$pointer)
    },
    origin = function() quoted(file$path)
  )
}

open_csv <- function(path, format, keep_empty) {
  file <- engine_csv_open(path, format$sep, format$skip, keep_empty)
  file$header <- iconv(file$header, format$encoding, "UTF-8")
  if (anyNA(file$header) || !all(validUTF8(file$header))) {
    engine_free(file$pointer)
    abort_encoding(paste("The header of", quoted(path)), format)
  }
  c(file, list(path = path, records_before = 0, records = 0))
}

next_csv_chunk <- function(file, scratch, format, run) {
  most_bytes <- if (is.null(format$batch_rows)) even_chunk_bytes(file$path) else 2^62
  most_rows <- format$batch_rows %||% 2^30
  chunk <- engine_csv_next(file$pointer, scratch$pointer, most_rows, most_bytes, run)
  chunk$chunk_path <- scratch$path
  file$records_before <- file$records_before + file$records
  file[names(chunk)] <- chunk
  file
}

# A short last chunk would give up memory that the next file must ask for again.
even_chunk_bytes <- function(path) {
  size <- max(1.02 * file.size(path), csv_batch_bytes, na.rm = TRUE) # records grow a little
  size / floor(size / csv_batch_bytes)
}

# The columns to read, from the first header: each one's `name`, the `type` that it must have (or
# NA), and the `kind` of its values so far.
choose_csv_columns <- function(file, format, request) {
  present <- file$header[nzchar(file$header)]
  locate_csv_columns(file, c(request$required, if (!request$is_prediction) names(format$types)))
  name <- request$columns(present)
  if (length(name) == 0L) name <- present[1L]
  types <- c(request$types, format$types)
  type <- unname(types[match(name, names(types))])
  type[is.na(type) & name %in% request$verbatim] <- "text"
  kind <- ifelse(type %in% "text", "text", "empty")
  list(name = name, type = type, kind = kind, is_settled = FALSE)
}

locate_csv_columns <- function(file, wanted) {
  header <- file$header
  absent <- setdiff(wanted, header)
  if (length(absent) > 0L) {
    abort_input(
      "The file ", quoted(file$path), " has no column ", listed(ticked(absent)), ". Its header is ",
      listed(ticked(header)), ". If that is a title above the header, give `skip`."
    )
  }
  repeated <- intersect(wanted, header[duplicated(header)])
  if (length(repeated) > 0L) {
    abort_input("The header of ", quoted(file$path), " repeats ", listed(ticked(repeated)), ".")
  }
  match(wanted, header)
}

# The `table` of the current chunk, the `columns` with what it showed of them, and the names of
# those that are `retyped`: earlier batches would have been read otherwise, had this been known.
parse_csv_chunk <- function(file, columns, format, request) {
  at <- locate_csv_columns(file, columns$name)
  parse <- function(chosen, kinds) {
    values <- fread_chunk(file, at[chosen], kinds, format, request$run$threads)
    decode_text(structure(values, names = columns$name[chosen]), file, format)
  }
  was <- columns$kind
  values <- parse(TRUE, ifelse(was == "text", "text", NA))
  values[was != "text"] <- lapply(values[was != "text"], read_logical_words)
  found <- vapply(values, csv_kind, "", USE.NAMES = FALSE)
  kind <- kind_to_read(columns, found)

  # Asked for times, `fread()` would read plain dates in the local time zone.
  is_midnight <- found == "date" & kind == "datetime"
  values[is_midnight] <- lapply(values[is_midnight], at_midnight)
  again <- needs_reading_again(found, kind) & !is_midnight
  if (any(again)) values[again] <- parse(again, kind[again])
  for (j in which(found == "empty")) values[[j]] <- blank_as(values[[j]], kind[j])
  for (j in which(!fits_type(found, columns$type))) {
    abort_csv_type(parse(j, "text")[[1L]], columns$name[j], columns$type[j], file, format)
  }
  for (j in which(kind == "text" & found == "text" & was != "text")) {
    check_meant_as_text(values[[j]], columns$name[j], was[j], file, format)
  }

  # An expression may fail on a column whose type is not known yet.
  is_awaited <- kind == "empty" & columns$name %in% request$computed_from & !columns$is_settled
  is_retyped <- is.na(columns$type) & (needs_reading_again(was, kind) | is_awaited)
  columns$kind <- kind
  list(
    table = as_table(values, file$records), columns = columns,
    retyped = if (!request$is_prediction) columns$name[is_retyped]
  )
}

# The columns at `at`, as a list. A kind of NA is for `fread()` to find.
fread_chunk <- function(file, at, kinds, format, threads) {
  at <- at + 1L # the engine adds a first field
  is_given <- !is.na(kinds)
  table <- blaming(quoted(file$path), data.table::fread(
    file = file$chunk_path, sep = file$field_mark, quote = "", dec = format$dec, header = TRUE,
    skip = 0L, na.strings = format$na, select = sort(at),
    colClasses = if (any(is_given)) split(at[is_given], fread_classes[kinds[is_given]]),
    integer64 = "integer64", logical01 = FALSE, keepLeadingZeros = FALSE, tz = "UTC",
    data.table = FALSE, showProgress = FALSE, verbose = FALSE, nThread = threads
  ))
  if (nrow(table) != file$records) {
    ell_abort("internal", paste0(
      "Parsed ", counted(nrow(table), "row"), " from ", counted(file$records, "record"), " of ",
      quoted(file$path), "."
    ))
  }
  .subset(table, rank(at))
}

decode_text <- function(values, file, format) {
  for (j in which(!file$is_plain & vapply(values, is.character, NA))) {
    fields <- unique(values[[j]])
    texts <- iconv(engine_csv_unescape(fields), format$encoding, "UTF-8")
    values[[j]] <- texts[at <- data.table::chmatch(values[[j]], fields)]
    is_faulty <- is.na(texts) != is.na(fields) | !validUTF8(texts)
    if (any(is_faulty)) {
      abort_encoding(csv_cell(names(values)[j], which.max(is_faulty[at]), file), format)
    }
  }
  values
}

csv_cell <- function(column, row, file) {
  record <- whole(file$records_before + row)
  paste0("Column ", ticked(column), " in record ", record, " of ", quoted(file$path))
}

abort_encoding <- function(what, format) {
  abort_input(
    what, " is not valid ", format$encoding, ". Give the file's `encoding`, such as \"CP1252\"."
  )
}
