# Errors, warnings and the pieces of their messages. Messages are pasted, never interpolated, so
# a column name or a label cannot be taken for markup.

# The engine calls this too, by name.
ell_abort <- function(kind, message, ...) {
  classes <- c(paste0("ellboost_error_", kind), "ellboost_error")
  stop(errorCondition(message, ..., class = classes))
}

abort_input <- function(...) ell_abort("input", paste0(...))

ell_warn <- function(...) warning(warningCondition(paste0(...), class = "ellboost_warning"))

# Runs `code`, which evaluates a user's expression, and names `what` in any complaint.
blaming <- function(what, code) {
  withCallingHandlers(
    code,
    error = function(e) {
      ell_abort("input", paste0("Cannot use ", what, ": ", conditionMessage(e)), parent = e)
    },
    warning = function(w) {
      ell_warn("In ", what, ": ", conditionMessage(w))
      tryInvokeRestart("muffleWarning")
    }
  )
}

# The value of `code`, or NULL if its input is refused. An error in the user's own code, which is
# the `parent`, is no refusal: going on without a word would give another model.
unless_refused <- function(code) {
  tryCatch(code, ellboost_error_input = function(e) if (!is.null(e[["parent"]])) stop(e))
}

ticked <- function(x) paste0("`", x, "`")

quoted <- function(x) paste0("\"", x, "\"")

whole <- function(n) sprintf("%.0f", n)

counted <- function(n, noun) {
  paste0(formatC(n, format = "f", digits = 0, big.mark = ","), " ", noun, ifelse(n == 1, "", "s"))
}

listed <- function(x, most = 8L) {
  if (length(x) > most) x <- c(x[seq_len(most)], paste("and", length(x) - most, "more"))
  paste(x, collapse = ", ")
}

described <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.atomic(x) && length(x) == 1L && !is.object(x)) {
    if (is.character(x) && !is.na(x)) quoted(x) else format(x)
  } else if (is.matrix(x)) {
    paste("a matrix of type", typeof(x))
  } else {
    paste("an object of class", ticked(class(x)[1L]), "and length", length(x))
  }
}

# Where a table lies in the stream of rows. Data in memory has no batch number. A source may add
# the batch's `origin`, such as its file. All of a shard's rows are known by their `rank`.
new_place <- function(batch = NULL, rows_before = 0) list(batch = batch, rows_before = rows_before)

batch_name <- function(place) {
  paste0("batch ", whole(place$batch), if (!is.null(place$origin)) ", from ", place$origin)
}

in_batch <- function(place) {
  if (!is.null(place[["rank"]])) {
    return(paste(" on rank", place$rank))
  }
  if (is.null(place$batch)) "" else paste(" in", batch_name(place))
}

in_row <- function(row, place) {
  global <- paste(" in row", whole(place$rows_before + row))
  if (is.null(place$batch)) {
    return(global)
  }
  paste0(global, " (row ", whole(row), " of ", batch_name(place), ")")
}
