problems <- make_problems(40000)
expected <- lapply(problems, fit_and_predict, threads = 1)

expect_one_model <- function(...) {
  for (name in names(problems)) {
    expect_true(identical(fit_and_predict(problems[[name]], ...), expected[[name]]), label = name)
  }
}

expect_one_model_from_batches <- function(device, batch_rows) {
  problem <- problems$binomial
  parts <- c("x", "y", "weights", "offset")
  rows <- seq_along(problem$y)
  batches <- lapply(split(rows, (rows - 1) %/% batch_rows), function(i) {
    c(list(x = problem$x[i, ]), lapply(problem[parts[-1]], `[`, i))
  })
  settings <- c(problem[setdiff(names(problem), parts)], rounds = 2, device = device)
  fit <- do.call(ellboost, c(list(source_of(batches)), settings))
  expect_identical(fit[c("cuts", "intercept", "forest")], expected$binomial[1:3])
}

expect_margins_predicted <- function(device) {
  for (problem in problems[c("gaussian", "binomial", "multinomial", "deep")]) {
    parts <- names(problem) %in% c("x", "y", "weights", "offset")
    binned <- do.call(ell_data, c(problem[parts], device = device))
    fit <- do.call(ellboost, c(list(binned, rounds = 3, device = device), problem[!parts]))
    predicted <- predict(fit, problem$x, "link", offset = problem$offset)
    expect_identical(training_margins(binned, fit, device), unname(predicted))
  }
}

test_that("the problems are as deep as they are meant to be", {
  nodes <- vapply(expected, function(fit) fit$forest$tree_start[2], 0L)
  expect_gt(nodes[["batched_levels"]], 500)
  expect_gt(nodes[["deep"]], 2048)
  expect_gt(length(expected$gaussian$forest$level_sets), 0)
})

test_that("the model does not depend on the threads", {
  expect_one_model(threads = 7) # the other tests take two, and `expected` one
})

test_that("the model does not depend on the instruction set", {
  for (set in other_instruction_sets()) {
    withr::with_options(list(ellboost.instruction_set = set), expect_one_model())
  }
})

test_that("the model does not depend on the pages or their storage", {
  expect_one_model(storage = ell_storage("host", page_rows = 777))
  expect_one_model(storage = ell_storage("mmap", page_rows = 33000))
})

test_that("the model does not depend on the batches", {
  for (batch_rows in c(1234, 16384, 30001)) expect_one_model_from_batches("cpu", batch_rows)
})

test_that("training margins equal predictions, bit for bit", {
  expect_margins_predicted("cpu")
})

test_that("the GPU gives the CPU's model", {
  skip_without_gpu()
  expect_one_model("cuda")
  expect_one_model_from_batches("cuda", 1234)
  expect_margins_predicted("cuda")
})

test_that("the GPU gives the CPU's model from every storage", {
  skip_without_gpu()
  for (where in c("device", "managed", "host", "mmap")) {
    expect_one_model("cuda", storage = ell_storage(where, page_rows = nrow(problems$deep$x) %/% 3))
  }
})

test_that("data binned on one device trains on the other", {
  skip_without_gpu()
  problem <- problems$multinomial
  for (devices in list(c("cpu", "cuda"), c("cuda", "cpu"))) {
    for (where in c("auto", "host")) {
      binned <- ell_data(problem$x, problem$y, device = devices[1], storage = ell_storage(where))
      fit <- ellboost(binned, rounds = 2, max_depth = problem$max_depth, device = devices[2])
      expect_identical(fit$forest, expected$multinomial$forest)
    }
  }
})

test_that("a child forked after CUDA has started gets an error, and the parent keeps its pages", {
  skip_without_gpu()
  binned <- ell_data(y ~ x, two_groups(), device = "cuda")
  child <- parallel::mcparallel({
    message <- tryCatch(
      ellboost(binned, device = "cpu", rounds = 100), ellboost_error = conditionMessage
    )
    ell_free(binned)
    message
  })
  answer <- parallel::mccollect(child)[[1]]
  expect_match(answer, "forked")
  expect_close(predict(fit_means(ellboost, binned, device = "cuda"), two_groups()), two_groups()$y)
})
