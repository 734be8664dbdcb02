# Groups of rows, such as the results of one query or the visits of one patient. Binned data numbers
# them from 0 in the order of their first rows.

# NULL, or one batch's distinct `keys`, and the position of each row's key among them.
read_group <- function(group, rows, place) {
  if (is.null(group)) {
    return(NULL)
  }
  check_numbered_rows(place$rows_before + rows, "A `group`")
  type <- column_type(group)
  if (is.na(type)) {
    abort_input(
      "`group`", in_batch(place), " must be numbers, text or a factor, not ", described(group), "."
    )
  }
  check_row_count(group, "`group`", rows, place)
  is_text <- is_label_type(type)
  values <- if (is_text) as.character(group) else exact_numbers(group)
  if (anyNA(values)) {
    abort_input("`group` is missing", in_row(which.max(is.na(values)), place), ".")
  }
  keys <- unique(values)
  list(is_text = is_text, keys = if (is_text) as_utf8(keys) else keys, at = match(values, keys))
}

# Doubles, or digits for integer64 values that a double would round.
exact_numbers <- function(x) {
  numbers <- as_plain_double(x)
  if (is_integer64(x) && any(abs(numbers) >= 2^53, na.rm = TRUE)) as.character(x) else numbers
}

as_digits <- function(keys) {
  if (!is.numeric(keys)) keys else sprintf(ifelse(keys == round(keys), "%.0f", "%a"), keys + 0)
}

# `add()` takes each batch's result of `read_group()`, and `numbers()` gives NULL or every row's.
# Groups are numbered across all the `shards`.
new_group_numbering <- function(shards) {
  batches <- list()
  add <- function(group, place) {
    if (is.null(group)) {
      return(invisible())
    }
    if (length(batches) > 0L) check_group_kind(batches[[1L]], group, place)
    batches[[length(batches) + 1L]] <<- group
  }
  numbers <- function() {
    keys <- lapply(batches, `[[`, "keys")
    keys_before <- cumsum(c(0, lengths(keys)))
    keys <- join_keys(keys)
    mine <- if (length(batches) > 0L) list(is_text = batches[[1L]]$is_text, keys = unique(keys))
    all <- shards$gather("groups", mine)
    if (is.null(merge_ranks(all, check_group_kind))) {
      return(NULL)
    }
    known <- unique(join_keys(lapply(all, `[[`, "keys")))
    number_of_key <- match(if (is.character(known)) as_digits(keys) else keys, known) - 1L
    number_rows <- function(i) number_of_key[keys_before[i] + batches[[i]]$at]
    as.integer(unlist(lapply(seq_along(batches), number_rows)))
  }
  list(add = add, numbers = numbers)
}

check_group_kind <- function(first, group, place) {
  if (group$is_text != first$is_text) {
    kinds <- if (group$is_text) c("text", "numeric") else c("numeric", "text")
    abort_input("`group` is ", kinds[1L], in_batch(place), ", but was ", kinds[2L], " before.")
  }
  first
}

join_keys <- function(keys) {
  unlist(if (any(vapply(keys, is.character, NA))) lapply(keys, as_digits) else keys)
}

# The input, made to refuse at its first batch a `group` that nothing would use.
refusing_unused_group <- function(input, family, watch) {
  is_ranked <- isTRUE(family[["uses_groups"]]) || names_group_metric(watch$metric)
  if (is_ranked || holds_rows_out(watch)) {
    return(input)
  }
  amending_plan(input, function(plan, batch, place) {
    if (!is.null(plan$group(batch, place))) {
      abort_input(
        "Unused argument: `group`. It needs a family or a metric that ranks, or a share of the ",
        "rows in `valid`."
      )
    }
    plan
  })
}
