# A failure at every allocation, step of a file, call of the user's code and poll for an interrupt.

skip_on_cran()
skip_if_not(dir.exists("/proc/self/fd"))
skip_if_not_installed("Matrix")

# Polls are many, so only ELLBOOST_EVERY_POLL tries them all.
expect_all_survive <- function(device, hazard) {
  folder <- normalizePath(withr::local_tempdir())
  jobs <- failure_jobs(device, folder)
  if (hazard == "file") jobs <- jobs[c("mapped", "spooled", "csv", "written", "saved")]
  if (startsWith(hazard, "caller")) jobs <- jobs[c("spooled", "written", "predicted")]
  stride <- if (hazard == "interrupt" && !nzchar(Sys.getenv("ELLBOOST_EVERY_POLL"))) 17 else 1
  # What earlier tests dropped must not be freed meanwhile.
  forget_models()
  gc()
  failures <- mapply(expect_survival, jobs, names(jobs), MoreArgs = list(hazard, folder, stride))
  testthat::expect_gt(sum(failures), length(jobs))
}

for (hazard in names(failure_classes)) {
  if (!hazard %in% c("pinned", "device")) {
    test_that(paste("work survives every failure of the kind:", hazard), {
      expect_all_survive("cpu", hazard)
    })
  }
  test_that(paste("work on a GPU survives every failure of the kind:", hazard), {
    skip_without_gpu()
    expect_all_survive("cuda", hazard)
  })
}

test_that("a save that fails leaves the earlier file", {
  path <- withr::local_tempfile(lines = "earlier")
  binned <- ell_data(y ~ x, two_groups())
  model <- ellboost(binned, rounds = 1)
  withr::defer(inject("file", 0))
  saves <- list(
    function() ell_save(binned, path), function() ell_save(model, path),
    function() ell_to_xgboost(model, path)
  )
  # The first step is a file without a name, in place of which a named one will do.
  for (save in saves) {
    for (step in 2:6) {
      inject("file", step)
      expect_refusal(save(), "Could not write", "storage")
      expect_identical(readLines(path), "earlier")
    }
  }
})

test_that("100 models from a GPU hold none of its memory", {
  skip_without_gpu()
  forget_models()
  gc()
  before <- engine_held_bytes()
  models <- lapply(1:100, function(i) ellboost(mag ~ ., quakes, rounds = 2, device = "cuda"))
  expect_gt(models[[100]]$usage$peak_device_bytes, 0)
  expect_identical(engine_held_bytes(), before)
})

# In a new process, so that the kernels have yet to be loaded into what room is left.
test_that("a GPU that is mostly taken leads to paging, or to the CPU if nobody asked for it", {
  skip_without_gpu()
  output <- run_script(c(
    "x <- matrix(runif(2^27), ncol = 128)",
    "fit <- function(device) ellboost(x, x[, 1] * x[, 2], rounds = 2, device = device)",
    "expected <- fit('cpu')",
    "for (spare in c(64e6, 250e6)) {",
    "  ballast <- ellboost:::engine_gpu_fill(0, spare)",
    "  paged <- fit('cuda')",
    "  link <- function(device) predict(paged, x[1:1e5, ], device = device)",
    "  is_paged <- paged$usage$moved_bytes > 0 && paged$usage$pages[['host']] > 0",
    "  is_same <- identical(paged$forest, expected$forest) && identical(link('cuda'), link('cpu'))",
    "  is_left <- identical(ell_data(x, x[, 1])$device, -1L)",
    "  writeLines(paste(is_paged, is_same, is_left))",
    "  ellboost:::engine_free(ballast)",
    "}"
  ))
  expect_identical(output, rep("TRUE TRUE TRUE", 2))
})

test_that("a standard container that cannot grow is a lack of memory", {
  storage <- storage_for_engine(ell_storage())
  blanks <- list(zero = 0, missing = 0)
  run <- run_on("cpu")
  expect_refusal(
    engine_data_new(list(1), FALSE, blanks, "auto", 1, -1L, 1L, FALSE, FALSE, storage, run),
    "longer array", "memory"
  )
})
