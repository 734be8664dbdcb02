test_that("threads come from the argument, the environment, the option and then the machine", {
  withr::local_envvar(ELLBOOST_THREADS = NA, `_R_CHECK_LIMIT_CORES_` = NA)
  withr::local_options(ellboost.threads = NULL)
  expect_identical(choose_threads(NULL, cores = 16), 16L)
  withr::local_envvar(`_R_CHECK_LIMIT_CORES_` = "TRUE")
  expect_identical(choose_threads(NULL, cores = 16), 2L)
  withr::local_options(ellboost.threads = 3)
  expect_identical(ell_info()$threads, 3L)
  withr::local_envvar(ELLBOOST_THREADS = "4")
  expect_identical(ell_info()$threads, 4L)
  expect_identical(choose_threads(5, cores = 16), 5L)
  withr::local_envvar(ELLBOOST_THREADS = "many")
  expect_refusal(ellboost(y ~ x, two_groups()), "`ELLBOOST_THREADS` must be")
})

test_that("an option chooses the instruction set", {
  withr::local_options(ellboost.instruction_set = NULL)
  expect_identical(ell_info()$instruction_set, ell_info()$instruction_sets[1])
  withr::local_options(ellboost.instruction_set = "portable")
  expect_identical(ell_info()$instruction_set, "portable")
  withr::local_options(ellboost.instruction_set = "abacus")
  expect_refusal(ellboost(y ~ x, two_groups()), "ellboost.instruction_set")
})

test_that("a GPU is taken for large work only", {
  large_device <- if (nrow(ell_info()$gpus) > 0) 0L else cpu_device
  expect_identical(ell_data(y ~ x, two_groups())$device, cpu_device)
  expect_identical(ell_data(y ~ x, source_of(list(two_groups())))$device, large_device)
})

test_that("a GPU that is not usable is an error that says why", {
  table <- two_groups()
  info <- ell_info()
  why <- if (nzchar(info$gpu_problem)) info$gpu_problem else "this machine has"
  device <- paste0("cuda:", nrow(info$gpus))
  expect_refusal(ellboost(y ~ x, table, device = device), why, "device")
  expect_refusal(ell_data(y ~ x, table, device = device), why, "device")
  expect_refusal(predict(ellboost(y ~ x, table), table, device = device), why, "device")
})

test_that("storage on a GPU needs one", {
  for (where in c("device", "managed")) {
    bin <- function(...) ell_data(y ~ x, two_groups(), storage = ell_storage(where), ...)
    expect_refusal(bin(device = "cpu"), "needs a GPU", "storage")
    if (nrow(ell_info()$gpus) > 0) {
      expect_identical(bin()$page_where, where)
    } else {
      expect_refusal(bin(), "needs a GPU", "device")
    }
  }
})

test_that("long work shows progress, and short work is quiet", {
  source <- source_of(cut_rows(two_groups(), 50))
  withr::local_options(ellboost.progress = TRUE, cli.progress_show_after = 60)
  expect_silent(ellboost(y ~ x, source, rounds = 100))

  withr::local_options(cli.progress_show_after = 0)
  shown <- capture_messages(predict(ellboost(y ~ x, source, rounds = 100), source))
  for (task in c("Sketching", "Binning", "Training", "Predicting")) {
    expect_match(shown, task, all = FALSE)
  }
  expect_identical(cli::cli_progress_num(), 0L)
})

test_that("a forked child can train and predict after its parent has used threads", {
  table <- mixed_table()
  binned <- ell_data(y ~ ., table, threads = 2)
  expected <- ellboost(binned, rounds = 3, threads = 2)
  children <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
    fit <- ellboost(binned, rounds = 3, threads = 2)
    ell_free(binned)
    gc()
    predict(fit, table, threads = 2)
  })
  expect_identical(children, rep(list(predict(expected, table)), 2))
  expect_same_fit(ellboost(binned, rounds = 3), expected)
})

test_that("an interrupt stops binning, training and prediction within a second", {
  skip_on_cran()
  values <- sin(1:1e6)
  # Each column is the same vector, so long work takes little memory.
  wide <- as_table(structure(rep(list(values), 2000), names = paste0("x", 1:2000)), 1e6)
  fit <- ellboost(wide[1:2000, 1:2], cos(1:2000), rounds = 100, max_depth = 10, threads = 2)
  calls <- expression(
    ell_data(wide, values, device = "cpu", threads = 2),
    ellboost(wide[1], values, rounds = 1e5, device = "cpu", threads = 2),
    predict(fit, wide, "shap", device = "cpu", threads = 2)
  )
  for (call in calls) {
    child <- parallel::mcparallel(tryCatch(eval(call), interrupt = function(e) "interrupted"))
    Sys.sleep(0.3)
    tools::pskill(child$pid, tools::SIGINT)
    result <- parallel::mccollect(child, wait = FALSE, timeout = 1)
    if (is.null(result)) tools::pskill(child$pid, tools::SIGKILL)
    expect_identical(result[[1]], "interrupted", info = deparse1(call))
  }
})
