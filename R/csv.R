#' A source that reads CSV files
#'
#' Reads one or many delimited text files, plain or compressed with gzip, a batch at a time. Only
#' the columns that the formula or the model needs are parsed, by [data.table::fread()]. The model
#' is identical to the one trained on the whole table in memory, whatever `batch_rows` is.
#'
#' Training parses the files once, and keeps the parsed columns for its second pass in a temporary
#' file (see `dir` in [ell_storage()]). Where the disk lacks room for that, or the folder lies in
#' memory, it parses them twice.
#'
#' @section Files:
#' Each file starts with a header. Columns are matched by name, so their order may differ from file
#' to file; `.` in a formula stands for those of the first file. Columns without a name, such as the
#' row names that [write.csv()] adds, are ignored.
#'
#' A field in double quotes may hold separators, line breaks and doubled quotes. Spaces around a
#' field are dropped, unless they are within its quotes. Lines may end in LF, CRLF or CR, which all
#' read as LF within a field. Blank lines are skipped. A record whose fields are all empty is
#' skipped in training, and gets a prediction like any other.
#'
#' A record with more or fewer fields than the header is an error that names the file and the
#' record. So are an unclosed quote and a truncated gzip file.
#'
#' @section Types:
#' A column has one type in all the files: the narrowest of logical, number, date, date-time and
#' text that holds all its values. Dates and times are in ISO 8601 form, such as `2024-01-31` and
#' `2024-01-31 09:30:00`, and in UTC unless they carry an offset. A column of `007`, `010` and `A1`
#' is text, and `007` keeps its zeros; without the `A1` it is a number, unless `types` says "text".
#'
#' When a late value changes a column's type, training reads on to learn all the types, and starts
#' again once. `types` saves that time. A column that looks like numbers or dates but has to be read
#' as text gives a warning, or an error if the cause is the decimal mark.
#'
#' In prediction and with `ref`, each column is read as the type that it had in training. Writers
#' such as [write.csv()] leave out the time at midnight, so in a column of date-times a plain date
#' stands for midnight in UTC. A time in a column of dates is an error.
#'
#' @param files The paths of the files, in the order in which to read them.
#' @param batch_rows The most rows in a batch. By default a batch is up to 64 MB of text. A batch
#'   never spans two files.
#' @param ... Must be empty.
#' @param sep The character between fields. By default, the commonest in each file's header of
#'   tab, semicolon, comma and `|`.
#' @param dec The decimal mark, `"."` or `","`.
#' @param na The fields that stand for a missing value, with or without quotes. An empty field
#'   always does.
#' @param skip The number of lines above the header in each file.
#' @param types The types of some columns, such as `c(zip = "text")`. Each is `"logical"`,
#'   `"number"`, `"date"`, `"datetime"` or `"text"`. A value of another type is then an error.
#' @param encoding The files' encoding, as [iconv()] names it, such as `"latin1"` or `"CP1252"`.
#'   UTF-16 and UTF-32 are not supported.
#' @return A source, of class `ell_batches`.
#' @seealso [ell_arrow()], [ell_dbi()], [ell_batches()], and `vignette("files", "ellboost")`.
#' @examples
#' files <- tempfile(c("first", "second"), fileext = ".csv")
#' write.csv(quakes[1:500, ], files[1])
#' write.csv(quakes[501:1000, ], files[2])
#'
#' fit <- ellboost(mag ~ . - stations, data = ell_csv(files), rounds = 20, threads = 2)
#' head(predict(fit, ell_csv(files[2]), threads = 2))
#' unlink(files)
#' @export
ell_csv <- function(files, batch_rows = NULL, ..., sep = NULL, dec = ".", na = "NA", skip = 0,
                    types = NULL, encoding = "UTF-8") {
  check_no_dots(...length(), ...names())
  files <- check_files(if (!missing(files)) files)
  if (!is.character(na) || anyNA(na)) abort_argument("na", "a character vector", na)
  format <- list(
    batch_rows = if (!is.null(batch_rows)) check_count(batch_rows, "batch_rows"),
    sep = check_separator(sep),
    dec = check_choice(dec, "dec", c(".", ",")),
    na = unique(c("", trimws(na))),
    skip = check_count(skip, "skip", 0L),
    types = check_declared_types(types),
    encoding = check_encoding(encoding)
  )
  new_source(csv_reader(files, format), counted(length(files), "CSV file"), is_dear = TRUE)
}

check_files <- function(files) {
  if (!is.character(files) || anyNA(files)) abort_no_files(files)
  absent <- files[!file.exists(files)]
  if (length(absent) > 0L) abort_input("There is no such file: ", listed(quoted(absent)), ".")
  folders <- files[dir.exists(files)]
  if (length(folders) > 0L) {
    abort_input(
      quoted(folders[1L]), " is a folder. Give its files, as `dir(full.names = TRUE)` lists them."
    )
  }
  normalizePath(files)
}

# Files may run out before every rank has one.
check_some_files <- function(files, comm) {
  if (length(files) == 0L && count_ranks(comm) == 1L) abort_no_files(files)
}

abort_no_files <- function(files) abort_argument("files", "the paths of one or more files", files)

check_separator <- function(sep) {
  if (!is.null(sep) && !(is_string(sep) && grepl("^[\001\t !#-/:-@[-`{-~]$", sep, perl = TRUE))) {
    abort_argument("sep", "one character such as \",\", \";\" or \"\\t\"", sep)
  }
  sep %||% ""
}

check_declared_types <- function(types) {
  if (is.null(types)) {
    return(character())
  }
  if (!is.character(types) || !has_own_names(types)) {
    abort_argument("types", "a vector with one name for each type, as in `c(id = \"text\")`", types)
  }
  for (type in types) check_choice(type, "types", names(csv_kinds_of_type))
  types
}

check_encoding <- function(encoding) {
  ascii <- "a,\"\n"
  read <- if (is_string(encoding)) tryCatch(iconv(ascii, encoding, "UTF-8"), error = function(e) NA)
  if (!identical(read, ascii)) {
    abort_argument("encoding", "one that extends ASCII, such as \"UTF-8\" or \"latin1\"", encoding)
  }
  encoding
}
