# A checkpoint is the model so far, with a note of the call that is growing it. With several
# ranks, only rank 0 reads and writes it.

# NULL, or the `model` to resume from if there is one, how often to `write()`, and that function.
# `note_sets()` takes the validation sets, which cannot be opened before the model's seed is known.
open_checkpoint <- function(watch, binned, family, settings) {
  path <- watch$checkpoint
  if (is.null(path)) {
    return(NULL)
  }
  comm <- binned[["comm"]]
  call <- list(
    shards = if (count_ranks(comm) > 1L) binned$rank_rows,
    data = c(
      list(rows = count_all_rows(binned)), binned[c("cuts", "schema", "outcome")], digest_of(binned)
    ),
    family = c(family[c("name", "parameters")], list(deparse(family[["derivatives"]]))),
    settings = settings[!names(settings) %in% c("rounds", "learning_rate")],
    validation = list(
      lapply(watch$valid, function(set) if (is_number(set)) set), watch$early_stop,
      if (length(watch$valid) > 0L) lapply(check_metrics(watch$metric, family), `[[`, "name")
    )
  )
  model <- from_rank(comm, {
    check_can_write(path)
    if (file.exists(path)) read_checkpoint(path, call, settings)
  })
  list(
    model = model,
    note_sets = function(sets) {
      call$sets <<- lapply(sets, function(set) if (!is.null(set$binned)) digest_of(set$binned))
      if (!is.null(model) && !identical(model$checkpoint_of$sets, call$sets)) {
        abort_resuming(path, "it has other data in `valid`")
      }
    },
    every = watch$checkpoint_every,
    write = function(model) {
      model$checkpoint_of <- call
      if (rank_of(comm) == 0L) save_model(model, path)
    }
  )
}

digest_of <- function(binned) {
  join_ranks(binned, engine_data_digest(binned$pointer, binned[["group"]]))
}

abort_resuming <- function(path, ...) {
  abort_input("Cannot resume from ", quoted(path), ": ", ..., ". Remove it, or name another.")
}

check_can_write <- function(path) {
  if (dir.exists(path) || file.access(dirname(path), 2L) != 0L) {
    ell_abort("storage", paste0("Cannot write the checkpoint ", quoted(path), "."))
  }
}

read_checkpoint <- function(path, call, settings) {
  refuse <- function(...) abort_resuming(path, ...)
  model <- tryCatch(load_model(path), ellboost_error = function(e) NULL)
  if (is.null(model)) refuse("it cannot be read")
  if (!is.list(model$checkpoint_of)) refuse("it is no checkpoint")
  model <- validate_model(model)
  for (part in names(call)) {
    if (!identical(model$checkpoint_of[[part]], call[[part]])) refuse("it has other ", part)
  }
  done <- model$settings$rounds
  if (done > settings$rounds) refuse("it has ", counted(done, "round"), " already")
  if (!identical(rates_of(model$settings, seq_len(done)), rates_of(settings, seq_len(done)))) {
    refuse("it has another `learning_rate`")
  }
  model
}
