# Validation, as the trainer takes it:
#   sets      by name. Each has its own `binned` data, or the `rows` of the training data, and the
#             words that say `where` a fault lies
#   held_out  NULL, or whether each training row is left out of training
#   metrics   from `check_metrics()`
#   close()   frees what was binned for it

no_validation <- function() {
  list(sets = list(), held_out = NULL, metrics = list(), close = function() NULL)
}

# Gives a named list of what each set is to be made from.
check_valid <- function(valid, has_formula) {
  if (is.null(valid)) {
    return(list())
  }
  if (!is_bare_list(valid) || is_parts(valid, has_formula)) valid <- list(valid = valid)
  if (!has_own_names(valid)) abort_input("Several sets in `valid` need a different name each.")
  check_shares(Filter(function(set) is.atomic(set) && is.null(dim(set)), valid))
  valid
}

# Of the input to a fit, binned data or a model: whether a table alone can be a set.
has_formula <- function(x) {
  inherits(x, "ell_input") || (inherits(x, c("ell_data", "ellboost")) && !is.null(x$terms$response))
}

check_shares <- function(shares) {
  if (length(shares) > 1L) abort_input("Only one set in `valid` can be a share of the rows.")
  for (share in shares) {
    if (!is.numeric(share) || !isTRUE(share > 0 & share < 1)) {
      abort_argument("valid", "data, or a share of the rows between 0 and 1", share)
    }
  }
}

is_bare_list <- function(x) is.list(x) && !is.object(x)

# Whether a list is one set's `x` and `y`, and not two sets that have those names.
is_parts <- function(parts, has_formula) {
  x <- parts[["x"]]
  y <- parts[["y"]]
  is_only_a_set <- function(set) is_bare_list(set) || inherits(set, "ell_data") || is_source(set)
  is_share <- is_number(x) && is.null(dim(x))
  all(c("x", "y") %in% names(parts)) &&
    !any(is_share, is_only_a_set(x), is_only_a_set(y), has_formula && is_another_table(y, x))
}

# Several outcomes can be a table too, and may even be among the columns of `x`.
is_another_table <- function(y, x) {
  is_shared <- colnames(x) %in% colnames(y)
  any(is_shared) && (all(is_shared) || nrow(y) != nrow(x))
}

open_validation <- function(valid, metric, binned, family, seed, hardware, env) {
  validation <- no_validation()
  if (length(valid) == 0L) {
    return(validation)
  }
  validation$metrics <- check_metrics(metric, family)
  own <- list()
  validation$close <- function() for (data in own) ell_free(data)
  on.exit(validation$close())

  # The sets share the training data's budget, and the trainer moves them to a card that has room.
  storage <- ell_storage(if (binned$page_bytes[["mmap"]] > 0) "mmap" else "auto")
  shared <- c("device_bytes", "host_bytes", "dir")
  storage[shared] <- binned$storage[shared]
  storage$beside <- binned$pointer
  hardware$device <- cpu_device
  for (name in names(valid)) {
    set <- valid[[name]]
    where <- paste0("In ", if (name != "valid") paste("the set", ticked(name), "of "), "`valid`: ")
    if (is_number(set)) {
      validation$held_out <- hold_out_rows(binned, family, set, seed)
      validation$sets[[name]] <- list(rows = validation$held_out, where = where)
      next
    }
    validation$sets[[name]] <- list(where = where, binned = about_set(where, {
      data <- bin_like(set, binned, storage, hardware, env)
      if (!inherits(set, "ell_data")) own <- c(own, list(data))
      check_outcome_for(family, data)
      data
    }))
  }
  on.exit()
  validation
}

# Messages about rows and columns would otherwise be taken for the training data's.
about_set <- function(where, code) {
  withCallingHandlers(
    code,
    ellboost_error = function(e) {
      e$message <- paste0(where, conditionMessage(e))
      stop(e)
    },
    ellboost_warning = function(w) {
      ell_warn(where, conditionMessage(w))
      tryInvokeRestart("muffleWarning")
    }
  )
}

# Gives NULL, or the `patience` and the number of the `set` to watch.
check_early_stop <- function(early_stop, valid, settings) {
  if (is.null(early_stop)) {
    return(NULL)
  }
  if (length(valid) == 0L) abort_input("`early_stop` needs `valid`: data, or a share of the rows.")
  if (settings$dropout > 0) {
    abort_input("`early_stop` cannot go with `dropout`, whose rounds change the earlier trees.")
  }
  patience <- check_count(early_stop, "early_stop")
  set <- check_choice(names(early_stop) %||% names(valid)[1L], "names(early_stop)", names(valid))
  list(patience = patience, set = match(set, names(valid)))
}

# A data.table that, unlike one from `data.table()`, holds no pointer. NULL if there is no set.
new_log <- function(figures, validation, rounds) {
  if (length(validation$sets) == 0L) {
    return(NULL)
  }
  metrics <- metric_names(validation$metrics)
  sets <- rep(names(validation$sets), each = length(metrics))
  plain_data_table(list(
    round = rep(rounds, each = length(sets)), set = rep_len(sets, length(figures)),
    metric = rep_len(metrics, length(figures)), value = as.double(figures)
  ))
}

join_logs <- function(earlier, later) {
  if (is.null(earlier) || is.null(later)) {
    return(earlier %||% later)
  }
  plain_data_table(Map(c, earlier, later))
}

plain_data_table <- function(columns) {
  rows <- .set_row_names(length(columns[[1L]]))
  structure(columns, class = c("data.table", "data.frame"), row.names = rows)
}
