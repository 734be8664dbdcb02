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
  rows <- count_all_rows(binned)
  if (is.null(limit) || rows > most_rows_to_split) {
    return(binned)
  }
  needed <- trial_bytes_a_row * rows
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

# With vector leaves a histogram has a cell of 16 bytes for every class in every bin. They are tried
# by that size, and not by the limits, so that a limit never changes the model.
most_vector_cells <- 2^19

suits_vector_leaves <- function(binned, family) {
  classes <- length(binned$outcome$classes)
  family$name == "multinomial" && classes <= most_vector_outputs &&
    as.double(classes) * length(binned$schema$name) * binned$max_bin <= most_vector_cells
}

# The caller did not ask for them, and would not know what takes the room.
naming_vector_leaves <- function(code) {
  withCallingHandlers(code, ellboost_error_memory = function(e) {
    ell_abort("memory", paste(
      "The trial of vector leaves has no room, and `ell_control(vector_leaves = FALSE)` skips it.",
      conditionMessage(e)
    ))
  })
}
