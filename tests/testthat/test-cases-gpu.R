# The tests of awkward inputs once more, with a GPU in place of `device = "auto"`.

local_auto_device <- function(device, env = parent.frame()) {
  check <- check_device
  check_instead <- function(asked, gpu) check(if (identical(asked, "auto")) device else asked, gpu)
  local_internal("check_device", check_instead, env)
}

# Tests that choose their own device are left out, and so are forks, which cannot inherit CUDA.
rerun_tests <- function(file) {
  scope <- new.env(parent = parent.frame())
  scope$test_that <- function(description, code) {
    code <- substitute(code)
    if (any(c("skip_without_gpu", "parallel") %in% all.names(code))) {
      return()
    }
    tryCatch(as.function(list(code), parent.frame())(), skip = identity, error = function(e) {
      testthat::fail(paste0(description, ": ", conditionMessage(e)))
    })
  }
  source(testthat::test_path(file), scope, encoding = "UTF-8", keep.source = TRUE)
}

topics <- c(
  "columns", "levels", "outcome", "offset", "batches", "binned", "arguments", "validation",
  "csv-types", "model"
)

for (topic in topics) {
  test_that(paste("a GPU passes the tests of", topic), {
    skip_without_gpu()
    local_auto_device("cuda")
    expect_identical(ell_data(y ~ x, two_groups())$device, 0L)
    rerun_tests(paste0("test-", topic, ".R"))
  })
}
