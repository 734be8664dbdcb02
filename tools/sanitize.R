# Runs every kernel on small problems, and checks the results against the CPU's.

helpers <- new.env(parent = asNamespace("ellboost"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))

local(envir = helpers, {
  # A sanitizer is slow on each node, so the deep trees get few rows.
  problems <- make_problems(5000)
  deep <- c("few_batches", "batched_levels", "deep")
  problems[deep] <- make_problems(200)[deep]
  problems$binomial$max_depth <- 4
  for (name in names(problems)) {
    where <- switch(name, stump = "mmap", multinomial = "host", gaussian = "managed", "device")
    storage <- ellboost::ell_storage(where, page_rows = 4500)
    on_gpu <- fit_and_predict(problems[[name]], "cuda", storage = storage)
    stopifnot(identical(on_gpu, fit_and_predict(problems[[name]])))
    message(name, ": identical")
  }
  shapes <- make_shapes(600)
  for (i in seq_along(shapes)) {
    storage <- ellboost::ell_storage(c("device", "host")[i %% 2 + 1], page_rows = 400)
    on_gpu <- fit_shape(shapes[[i]], "cuda", storage = storage, rounds = 1)
    stopifnot(identical(on_gpu, fit_shape(shapes[[i]], rounds = 1)))
    message(names(shapes)[i], ": identical")
  }
  table <- forest_table(150, numbers = 20)
  fit <- random_model(table, c(0, 5, 30), bushy = 0, outputs = 2)
  for (type in c("response", "leaf", "shap", "interaction")) {
    on <- function(device) predict(fit, table, type, device = device)
    stopifnot(identical(on("cuda"), on("cpu")))
    message(type, ": identical")
  }
  x <- awkward_streams(17000)[, c("uniform", "mostly_duplicate", "infinite")]
  for (weights in list(NULL, seq_len(nrow(x)) / 7)) {
    stopifnot(identical(sketch_summaries(x, weights, "cuda"), sketch_summaries(x, weights)))
  }
  message("sketch: identical")
})
