saved_table <- function() {
  table <- mixed_table()
  table$w <- seq_len(nrow(table)) / 10
  table
}

bin_saved_table <- function(...) {
  do.call(ell_data, list(y ~ . + offset(count / 2), saved_table(), weights = quote(w), ...))
}

save_to_file <- function(binned, env = parent.frame()) {
  path <- file.path(withr::local_tempdir(.local_envir = env), "data.ell")
  ell_save(binned, path)
  path
}

test_that("saved data reopens as a mapping, and gives the same model", {
  for (storage in list(ell_storage(), ell_storage("mmap", page_rows = 50))) {
    binned <- bin_saved_table(storage = storage)
    loaded <- ell_load(save_to_file(binned))
    expect_identical(unique(loaded$page_where), "mmap")
    expect_identical(ell_cuts(loaded), ell_cuts(binned))
    fit <- ellboost(loaded, rounds = 3)
    expected <- ellboost(binned, rounds = 3)
    expect_same_fit(fit, expected)
    expect_identical(predict(fit, saved_table()), predict(expected, saved_table()))
  }
})

test_that("classes, and pages that are not full, survive a file", {
  reference <- ell_data(Species ~ ., iris)
  binned <- ell_data(Species ~ ., source_of(cut_rows(iris, 40)), ref = reference)
  path <- save_to_file(binned)
  expect_same_fit(ellboost(ell_load(path), rounds = 3), ellboost(reference, rounds = 3))
  expect_lt(file.size(path), 12000)
})

test_that("a file of format version 1 opens", {
  loaded <- ell_load(test_path("fixtures", "binned-1.ell"))
  expect_same_fit(ellboost(loaded, rounds = 3), ellboost(bin_saved_table(), rounds = 3))
})

test_that("a file that is cut or altered anywhere is an error, or holds the same data", {
  binned <- bin_saved_table(storage = ell_storage(page_rows = 70))
  path <- save_to_file(binned)
  bytes <- file_bytes(path)
  expected <- ellboost(binned, rounds = 2)
  for (length in c(0, 10, 39, 200, 5000, length(bytes) - 1)) {
    writeBin(bytes[seq_len(length)], path)
    expect_refusal(ell_load(path), "data.ell", "storage")
  }
  writeBin(c(bytes, as.raw(0)), path)
  expect_refusal(ell_load(path), "after its end", "storage")
  for (at in c(1:80, seq(81, length(bytes), by = 97))) {
    writeBin(replace(bytes, at, xor(bytes[at], as.raw(4))), path)
    loaded <- tryCatch(ell_load(path), ellboost_error_storage = function(e) NULL)
    if (is.null(loaded)) next
    # Only the zeros between pages have no checksum.
    expect_identical(bytes[at], as.raw(0))
    expect_same_fit(ellboost(loaded, rounds = 2), expected)
    ell_free(loaded)
  }
})

test_that("what is not a file of this version is refused by name", {
  path <- save_to_file(bin_saved_table())
  writeBin(replace(file_bytes(path), 17, as.raw(3)), path)
  expect_refusal(ell_load(path), "has format version 3", "storage")
  saveRDS(iris, path)
  expect_refusal(ell_load(path), "was not written by `ell_save()`", "storage")
  expect_refusal(ell_load(dirname(path)), "Could not read", "storage")
  expect_refusal(ell_load(paste0(path, "-absent")), "data.ell-absent", "storage")
  expect_refusal(ell_save(bin_saved_table(), dirname(path)), "not a regular file", "storage")
  expect_refusal(ell_save(iris, path), "`x`")
  expect_refusal(ell_save(bin_saved_table(), NA), "`path`")
  expect_refusal(ell_save(bin_saved_table(), file.path(path, "x")), "Could not write", "storage")
})

test_that("saving over an open file is safe, and keeps its permissions", {
  path <- save_to_file(bin_saved_table())
  Sys.chmod(path, "600", use_umask = FALSE)
  loaded <- ell_load(path)
  ell_save(loaded, path)
  ell_save(ell_data(Species ~ ., iris), path)
  expect_same_fit(ellboost(loaded, rounds = 2), ellboost(bin_saved_table(), rounds = 2))
  expect_identical(ell_load(path)$rows, 150)
  expect_identical(format(file.mode(path)), "600")
  expect_identical(list.files(dirname(path), all.files = TRUE, no.. = TRUE), "data.ell")
})

test_that("a save that does not fit leaves the earlier file, and nothing else", {
  path <- save_to_file(bin_saved_table())
  before <- file_bytes(path)
  output <- run_script(before = "ulimit -f 1000;", c(
    "binned <- ell_data(matrix(runif(2e6), ncol = 20), runif(1e5), device = 'cpu', threads = 1)",
    sprintf("cat(class(tryCatch(ell_save(binned, '%s'), error = identity))[1])", path)
  ))
  expect_identical(output, "ellboost_error_storage")
  expect_identical(file_bytes(path), before)
  expect_identical(list.files(dirname(path), all.files = TRUE, no.. = TRUE), "data.ell")
})

test_that("a process that is killed while it holds pages leaves no file", {
  folder <- withr::local_tempdir()
  output <- run_script(c(
    sprintf("storage <- ell_storage('mmap', dir = '%s')", folder),
    "writeLines(ell_data(mag ~ ., quakes, storage = storage)$page_where)",
    "tools::pskill(Sys.getpid(), tools::SIGKILL)"
  ))
  expect_identical(output[1], "mmap")
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), character())
})

test_that("a file moves between devices", {
  skip_without_gpu()
  expected <- ellboost(bin_saved_table(device = "cpu"), rounds = 3, device = "cpu")
  loaded <- ell_load(save_to_file(bin_saved_table(device = "cuda")))
  for (device in c("cpu", "cuda")) {
    expect_same_fit(ellboost(loaded, rounds = 3, device = device), expected)
  }
})
