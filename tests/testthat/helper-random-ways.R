# Random ways of running a case of helper-random-cases.R. None may change its result.

some_rows <- function(parts, rows) {
  lapply(parts, function(part) {
    if (is.data.frame(part)) {
      return(part[rows, , drop = FALSE])
    }
    if (!is.matrix(part)) {
      return(part[rows])
    }
    picked <- unclass(part)[rows, , drop = FALSE]
    structure(picked, type = attr(part, "type"), class = oldClass(part))
  })
}

# The same features in another class of table, or with their labels held in another way.
random_table_form <- function(x) {
  if (all(vapply(x, is_numbers, NA)) && nrow(x) > 0) {
    numbers <- as.matrix(x)
    return(one_of(x, numbers, `colnames<-`(as_sparse(numbers), names(x))))
  }
  x[] <- lapply(x, function(column) {
    if (is.ordered(column) || !is.factor(column) && !is.character(column)) {
      return(column)
    }
    labels <- as.character(column)
    one_of(column, labels, factor(labels, rev(unique(labels))))
  })
  one_of(x, data.table::as.data.table(x))
}

# Batches of any size, some empty. Those after the first may have their columns in another order.
random_source <- function(parts) {
  rows <- nrow(parts$x)
  ends <- c(sort(sample.int(rows, one_of(1, 2, 5), replace = TRUE)), rows)
  batches <- Map(function(before, end) {
    batch <- some_rows(parts, before + seq_len(end - before))
    if (before > 0) batch$x <- one_of(batch$x, rev(batch$x))
    replace(batch, "x", list(random_table_form(batch$x)))
  }, c(0, ends[-length(ends)]), ends)
  source_of(batches, rewinds = one_of(TRUE, FALSE))
}

# `table` in one of the `table_forms` that holds it, if there is any. `form` names the one to take.
in_random_form <- function(table, env, form = NULL) {
  forms <- forms_holding(table)
  if (!is.null(form)) forms <- forms[names(forms) == form]
  if (length(forms) > 0) do.call(one_of, unname(forms))$make(table, env) else table
}

random_formula_input <- function(parts, env, form) {
  table <- parts$x
  extras <- setdiff(names(parts), c("x", "y"))
  for (name in c("y", extras)) table[[name]] <- parts[[name]]
  c(list(y ~ ., in_random_form(table, env, form)), sapply(extras, as.name, simplify = FALSE))
}

random_storage <- function(rows, device) {
  places <- c("auto", "host", "mmap", if (device != "cpu") c("device", "managed"))
  where <- sample(places, 1)
  ell_storage(
    where,
    page_rows = one_of(NULL, ceiling(rows / one_of(2, 7))),
    host_bytes = one_of(NULL, 2e8), device_bytes = one_of(NULL, 2e8)
  )
}

reloaded <- function(x, env) {
  path <- withr::local_tempfile(.local_envir = env)
  ell_save(x, path)
  ell_load(path)
}

# Each trains on the `input` arguments. `fit()` adds the case's own, and `bin()` bins.
training_ways <- list(
  direct = function(input, fit, bin, env) fit(input),
  binned = function(input, fit, bin, env) fit(list(bin(input))),
  saved_pages = function(input, fit, bin, env) fit(list(reloaded(bin(input), env))),
  saved_model = function(input, fit, bin, env) reloaded(fit(input), env)
)

# The plainest way of all, unless there is a `device` to try another on.
fit_case <- function(case, device = NULL, form = NULL) {
  if (is.null(device)) {
    withr::local_options(ellboost.instruction_set = "portable")
    plain <- c(case$parts, case$arguments, device = "cpu", threads = 1)
    return(withr::with_seed(1, do.call(ellboost, plain)))
  }
  env <- environment()
  withr::local_options(
    ellboost.instruction_set = sample(engine_host()$instruction_sets, 1),
    ellboost.page_format = sample(page_formats, 1)
  )
  hardware <- list(device = device, threads = one_of(1, 2, 5))
  binning <- list(
    max_bin = case$arguments$max_bin, storage = random_storage(nrow(case$parts$x), device)
  )
  bin <- function(input) {
    binned <- do.call(ell_data, c(input, binning, hardware))
    withr::defer(ell_free(binned), env)
    binned
  }
  fit <- function(input) {
    arguments <- case$arguments[names(case$arguments) != "max_bin"]
    if (!inherits(input[[1]], "ell_data")) arguments <- c(arguments, binning)
    withr::with_seed(1, do.call(ellboost, c(input, arguments, hardware)))
  }
  routes <- c("table", "source", if (!is.list(case$arguments$valid)) "formula")
  input <- switch(if (is.null(form)) sample(routes, 1) else routes[length(routes)],
    table = replace(case$parts, "x", list(random_table_form(case$parts$x))),
    source = list(random_source(case$parts)),
    formula = random_formula_input(case$parts, env, form)
  )
  do.call(one_of, unname(training_ways))(input, fit, bin, env)
}

predict_case <- function(fit, case, type, device = NULL, form = NULL) {
  parts <- some_rows(case$parts, seq_len(min(nrow(case$parts$x), 600)))
  offset <- parts$offset
  if (length(fit$terms$offsets) > 0) {
    parts$x$offset <- offset
    offset <- NULL
  }
  newdata <- parts$x
  if (!is.null(device)) {
    newdata <- switch(if (is.null(form)) sample(3, 1) else 3,
      random_table_form(newdata), random_source(parts["x"]),
      in_random_form(newdata, environment(), form)
    )
  }
  predict(fit, newdata, type, offset = offset, device = device %||% "cpu", threads = one_of(1, 2))
}

# ELLBOOST_SEEDS names other seeds, as in "1:500".
seeds_or <- function(usual) {
  named <- Sys.getenv("ELLBOOST_SEEDS")
  if (nzchar(named)) eval(str2lang(named), baseenv()) else usual
}

# A case may be refused, as when its only event is held out, but then in every way.
case_results <- function(case, device = NULL, form = NULL) {
  refused <- function(error) structure(list(), refusal = conditionMessage(error))
  tryCatch(ellboost_error_input = refused, with_warnings({
    fit <- fit_case(case, device, form)
    predicted <- function(type) predict_case(fit, case, type, device, form)
    c(
      fit[c("cuts", "intercept", "forest")], fit[intersect(c("log", "baseline"), names(fit))],
      sapply(c("link", "response", "leaf", "shap"), predicted, simplify = FALSE)
    )
  })$value)
}

expect_one_result <- function(seeds, device, form = NULL) {
  has_splits <- vapply(seeds, function(seed) {
    # Now and then, more than one block of the sketch.
    case <- random_case(seed, if (seed %% 25 == 0) c(17000, 34000) else c(3, 17, 100, 333, 700))
    withr::local_seed(seed)
    expected <- case_results(case)
    found <- case_results(case, device, form)
    differing <- names(expected)[!mapply(identical, expected, found[names(expected)])]
    testthat::expect(
      length(found) == length(expected) && length(differing) == 0,
      paste("Seed", seed, "differs in", toString(differing), attributes(found)$refusal)
    )
    any(expected$leaf > 1)
  }, NA)
  testthat::expect_gt(mean(has_splits), 0.5)
}
