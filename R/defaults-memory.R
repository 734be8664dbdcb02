# The trials keep each row's labels, draws and fold in R's memory. Nobody asked for those, so they
# count against `host_bytes`, and may take up to half of it.

trial_bytes_a_row <- 50

# The rows of a source are not known until it is binned, so its pages get only the other half.
bin_for_trials <- function(input, max_bin, storage, hardware) {
  if (is.null(storage$host_bytes)) {
    return(bin_input(input, NULL, max_bin, storage, hardware))
  }
  half <- replace(storage, "host_bytes", storage$host_bytes / 2)
  binned <- on_half_the_limit(bin_input(input, NULL, max_bin, half, hardware))
  binned$storage <- storage
  binned
}

leave_room_for_trials <- function(binned) {
  limit <- binned$storage$host_bytes
  if (is.null(limit) || binned$rows > most_rows_to_split) {
    return(binned)
  }
  needed <- trial_bytes_a_row * binned$rows
  if (2 * needed > limit) {
    ell_abort("memory", paste0(
      "`host_bytes` is ", whole(limit), ", but choosing the settings needs about ",
      whole(2 * needed), ". Raise it, or give `rounds`."
    ))
  }
  binned$storage$host_bytes <- limit - needed
  binned
}

# The engine's message would name a limit that the caller did not give.
on_half_the_limit <- function(code) {
  withCallingHandlers(code, ellboost_error_memory = function(e) {
    if (grepl("`host_bytes`", conditionMessage(e), fixed = TRUE)) {
      ell_abort("memory", paste(
        "Without `rounds`, half of `host_bytes` is kept for choosing the settings.",
        "Of the rest:", conditionMessage(e)
      ))
    }
  })
}
