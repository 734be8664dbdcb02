# Work that is made to fail at each of its steps in turn. A hazard is one of the engine's
# (src/base/injection.h), or "caller" or "caller's interrupt": a call of `hazardous()` code.

caller <- new.env()

hazardous <- function(fun) {
  force(fun)
  function(...) {
    caller$steps_left <- (caller$steps_left %||% 0) - 1
    if (caller$steps_left == 0) caller$fail()
    fun(...)
  }
}

# Says whether a failure was still to come.
inject <- function(hazard, step) {
  if (!startsWith(hazard, "caller")) {
    return(engine_inject(hazard, step))
  }
  was_pending <- isTRUE(caller$steps_left > 0)
  caller$steps_left <- step
  caller$fail <- if (hazard == "caller") function() stop("injected") else interrupt_self
  was_pending
}

interrupt_self <- function() {
  tools::pskill(Sys.getpid(), tools::SIGINT)
  Sys.sleep(5)
}

failure_classes <- c(
  host = "ellboost_error_memory", pinned = "ellboost_error_memory",
  device = "ellboost_error_memory", file = "ellboost_error_storage", interrupt = "interrupt",
  caller = "error", "caller's interrupt" = "interrupt"
)

# Nothing waits for a garbage collection, so none is asked for.
resources_held <- function(folder) {
  files <- list.files(folder, all.files = TRUE, no.. = TRUE, full.names = TRUE)
  list(
    bytes = engine_held_bytes(), descriptors = length(dir("/proc/self/fd")),
    mappings = sum(grepl(folder, readLines("/proc/self/maps"), fixed = TRUE)),
    files = basename(files)
  )
}

# A failure must end `work()` with its own kind of condition, or be worked around, and leave nothing
# behind. After the last, `work()` must give its usual result. Gives the number of failures.
expect_survival <- function(work, label, hazard, folder, stride) {
  withr::defer(inject(hazard, 0))
  attempt <- function() {
    tryCatch(withr::with_seed(1, work()), error = identity, interrupt = identity)
  }
  expected <- withr::with_seed(1, work())
  before <- resources_held(folder)
  faults <- character()
  failures <- 0
  repeat {
    step <- 1 + stride * failures
    inject(hazard, step)
    outcome <- attempt()
    is_spared <- inject(hazard, 0)
    is_reported <- !is_spared && inherits(outcome, failure_classes[hazard])
    if (!is_reported && !identical(outcome, expected)) {
      said <- if (inherits(outcome, "condition")) toString(outcome) else "a wrong result"
      faults <- c(faults, paste("step", step, "gave", said))
    }
    after <- resources_held(folder)
    leaked <- names(before)[!mapply(identical, before, after)]
    if (length(leaked) > 0) faults <- c(faults, paste("step", step, "changed", toString(leaked)))
    before <- after
    if (is_spared) break
    failures <- failures + 1
  }
  testthat::expect(length(faults) == 0, paste(c(paste(label, hazard), faults), collapse = "\n"))
  failures
}

# Between them, these reach every stage. Their files go in `folder`, and their data ends with `env`.
failure_jobs <- function(device, folder, env = parent.frame()) {
  table <- file_table(90)[c("number", "count", "text", "y")]
  counts <- as_sparse(blank_matrix(90, rep(4, 20), 0.95))
  stored <- function(where, ...) ell_storage(where, dir = folder, ...)
  hardware <- list(device = device, threads = 2)
  run <- function(fun, ..., storage = stored("auto")) {
    do.call(fun, c(list(..., storage = storage), hardware))
  }
  fit <- function(..., fun = ellboost) {
    result <- run(fun, ..., rounds = 2)
    result[intersect(c("forest", "log", "baseline", "predictions"), names(result))]
  }
  batches <- function(rewinds = TRUE) {
    source <- source_of(cut_rows(table, 45), rewinds)
    reset <- if (rewinds) hazardous(source$reset)
    ell_batches(hazardous(source$read), reset, close = hazardous(invisible))
  }
  csv <- local_csv(table, env = env)
  binned <- run(ell_data, y ~ ., table)
  withr::defer(ell_free(binned), env)
  model <- run(ellboost, binned, rounds = 2)
  predicted <- function(newdata, type) do.call(predict, c(list(model, newdata, type), hardware))
  path <- file.path(folder, "saved")
  lifetimes <- right_censored(exp(table$y), table$count > 1)

  list(
    table = function() fit(y ~ ., table, valid = table, metric = "mae"),
    paged = function() fit(y ~ ., table, storage = stored("host", page_rows = 48)),
    mapped = function() fit(y ~ ., batches(), storage = stored("mmap", page_rows = 48)),
    spooled = function() fit(y ~ ., batches(rewinds = FALSE), valid = batches()),
    csv = function() fit(y ~ ., ell_csv(csv, 50)),
    sparse = function() fit(counts, classes_of(table$y, 3), max_leaves = 4, colsample = 0.5),
    refitted = function() fit(binned, family = "absolute", subsample = 0.5, valid = 0.3),
    cox = function() fit(table[1], lifetimes, family = "cox", valid = 0.3, metric = "concordance"),
    ranked = function() fit(table[1], table$count, group = gl(9, 10), family = "rank", valid = 0.3),
    folds = function() fit(table[1], table$y > 5, folds = 2, metric = "auc", fun = ell_cv),
    continued = function() fit(model, binned, fun = update),
    written = function() {
      loss <- ell_loss(hazardous(function(y, link) list(gradient = link - y, hessian = 1)))
      checkpoint <- withr::local_tempfile(tmpdir = folder)
      control <- ell_control(
        callbacks = hazardous(identity), checkpoint = checkpoint, checkpoint_every = 1
      )
      fit(binned, family = loss, control = control)
    },
    predicted = function() {
      # A remembered model keeps its pinned buffers, and must serve again after a failure.
      on.exit({
        forget_models()
        if (device != "cpu") gc()
      })
      predict_all <- function(...) {
        Map(predicted, list(batches(), table, table), c("link", "leaf", "interaction"))
      }
      tryCatch(predict_all(), ellboost_error_memory = predict_all)
    },
    saved = function() {
      ell_save(model, path)
      loaded_model <- ell_load(path)
      ell_save(binned, path)
      loaded <- ell_load(path)
      on.exit(ell_free(loaded))
      list(loaded_model, fit(loaded))
    }
  )
}
