# More rounds for a model: update() and checkpoints.

trees_of <- function(fit) fit[c("intercept", "forest", "settings", "best_round")]

seeded <- function(...) withr::with_seed(1, ellboost(...))

expect_halves_add_up <- function(device) {
  table <- mixed_table(400)
  table$class <- cut(table$y, 3)
  cases <- list(
    list(y ~ . - class, subsample = 0.6, colsample = 0.7, max_leaves = 6),
    list(class ~ . - y, control = ell_control(colsample_node = 0.5)),
    list(class ~ . - y, control = ell_control(vector_leaves = TRUE)),
    list(y ~ . - class, control = ell_control(dropout = 0.4)),
    list(y ~ . - class, subsample = 0.5, control = ell_control(parallel_trees = 3))
  )
  for (case in cases) {
    fit <- function(rounds, ...) {
      do.call(seeded, c(case, list(data = table, rounds = rounds, max_depth = 3, ...)))
    }
    longer <- update(fit(3, device = "cpu"), table, rounds = 4, device = device)
    expect_identical(trees_of(longer), trees_of(fit(7, device = "cpu")))
  }
}

test_that("some rounds and some more are as many at once", {
  expect_halves_add_up("cpu")
})

test_that("a GPU goes on from the CPU's model", {
  skip_without_gpu()
  expect_halves_add_up("cuda")
})

test_that("a model goes on from any form of its data, with weights, schedule and log", {
  rate <- function(round) 1 / (1 + round)
  fit <- function(rounds) {
    seeded(mag ~ ., quakes, weights = stations, rounds = rounds, learning_rate = rate, valid = 0.2)
  }
  half <- fit(3)
  forms <- list(
    quakes, source_of(split(quakes, 1:1000 > 300)), ell_data(mag ~ ., quakes, weights = stations),
    list(x = quakes, y = quakes$mag, weights = quakes$stations)
  )
  for (data in forms) {
    longer <- update(half, data, rounds = 2, learning_rate = rate, valid = 0.2)
    expect_identical(longer[names(longer) != "usage"], fit(5)[names(longer) != "usage"])
  }
  expect_refusal(update(half, quakes, rounds = 2), "`learning_rate` is needed")
})

test_that("on other data the new trees fit what the model has left", {
  fit <- fit_means(ellboost, y ~ x, two_groups())
  shifted <- transform(two_groups(), y = 3 * y + 1)
  expect_close(predict(update(fit, shifted, rounds = 1), shifted), shifted$y)
})

test_that("a model that stopped early goes on from its best round", {
  rest <- quakes[-(1:300), ]
  fit <- ellboost(
    mag ~ ., quakes[1:300, ], learning_rate = 0.5, valid = rest, early_stop = 3, rounds = 10000
  )
  at_once <- ellboost(mag ~ ., quakes[1:300, ], learning_rate = 0.5, rounds = fit$best_round + 1)
  expect_identical(trees_of(update(fit, quakes[1:300, ], rounds = 1)), trees_of(at_once))
})

test_that("a model of format 1 goes on", {
  skip_if_not_installed("bit64")
  stored <- readRDS(test_path("fixtures", "models-1.rds"))
  old <- stored$fits$multinomial
  longer <- update(old$model, list(x = stored$table, y = stored$table$grade), rounds = 2)
  expect_identical(longer$best_round, old$model$best_round + 2L)
  expect_identical(predict(longer, stored$table, "link", rounds = old$model$best_round), old$link)
})

test_that("what cannot go on is refused", {
  fit <- ellboost(mag ~ ., quakes, rounds = 2)
  expect_refusal(update(fit, rounds = 1), "`data` is needed")
  expect_refusal(update(fit, quakes), "`rounds` is needed")
  expect_refusal(update(fit, quakes, rounds = 1, max_depth = 2), "`max_depth`")
  expect_refusal(update(fit, quakes, rounds = 1, family = "poisson"), "`family`")
  expect_refusal(update(fit, ell_data(mag ~ ., quakes[1:99, ]), rounds = 1), "other bins")
  expect_refusal(predict(fit, quakes, rounds = 3), "from 0 to 2")
})

checkpointed <- function(path, ..., data = quakes, callbacks = NULL) {
  hooks <- if (!is.null(path)) list(checkpoint = path, checkpoint_every = 4, callbacks = callbacks)
  ellboost(
    mag ~ ., data, ...,
    learning_rate = 0.3, subsample = 0.5, valid = 0.3, early_stop = 6, device = "cpu",
    control = do.call(ell_control, as.list(hooks))
  )
}

test_that("a killed fit resumes to the identical model, whatever the seed is then", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "fit.ell")
  expected <- withr::with_seed(1, checkpointed(NULL))
  die <- function(state) if (state$round == 10) tools::pskill(Sys.getpid(), tools::SIGKILL)
  child <- parallel::mcparallel(withr::with_seed(1, checkpointed(path, callbacks = die)))
  suppressWarnings(parallel::mccollect(child))
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "fit.ell")
  expect_identical(ell_load(path)$forest, first_rounds(expected, 8L)$forest)

  rounds <- integer()
  resumed <- checkpointed(path, callbacks = function(state) rounds <<- c(rounds, state$round))
  expect_identical(rounds, seq(9L, expected$settings$rounds))
  expect_identical(resumed[names(resumed) != "usage"], expected[names(expected) != "usage"])
  expect_identical(trees_of(checkpointed(path)), trees_of(expected))
})

test_that("a checkpoint of another call is left alone", {
  path <- withr::local_tempfile()
  checkpointed(path, rounds = 5)
  before <- tools::md5sum(path)
  expect_refusal(checkpointed(path, lambda = 2), "other settings")
  expect_refusal(checkpointed(path, data = transform(quakes, mag = rev(mag))), "other data")
  expect_refusal(checkpointed(path, rounds = 4), "5 rounds already")
  expect_identical(tools::md5sum(path), before)
  writeLines("notes", path)
  expect_refusal(checkpointed(path), "cannot be read")
  expect_identical(readLines(path), "notes")
  expect_error(checkpointed(file.path(path, "absent", "fit")), class = "ellboost_error_storage")
})

test_that("a checkpoint knows its features, whatever their pages are", {
  for (blank in c(0, 0.9)) {
    x <- blank_matrix(300, uneven_bands, blank)
    path <- withr::local_tempfile()
    fit <- function(x, rounds, ...) {
      ellboost(x, seq_len(300), rounds = rounds, control = ell_control(checkpoint = path), ...)
    }
    fit(x, 1)
    expect_identical(fit(x, 2, storage = ell_storage("mmap", page_rows = 77))$best_round, 2L)
    expect_refusal(fit(x[300:1, ], 3), "other data")
  }
})
