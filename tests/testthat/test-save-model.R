test_that("a model of any family comes back identical", {
  skip_if_not_installed("survival")
  table <- transform(mixed_table(), y = abs(y))
  fit <- function(formula, ...) ellboost(formula, table, rounds = 2, ...)
  squares <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))
  families <- list(
    "gaussian", "poisson", "gamma", "tweedie", "absolute", "huber", "expectile", squares,
    ell_quantile(c(0.1, 0.9))
  )
  fits <- c(lapply(families, function(family) fit(y ~ ., family = family)), list(
    fit(y > 5 ~ poly(count, 2) + offset(count / 9), valid = 0.2),
    fit(grade ~ ., control = ell_control(vector_leaves = TRUE)),
    fit(cbind(a = y > 4, b = y > 6) ~ .),
    fit(survival::Surv(y, count > 1) ~ .), fit(survival::Surv(y, count > 1) ~ ., family = "aft"),
    fit(count ~ ., family = "rank", group = rep(1:4, 30))
  ))
  expect_setequal(vapply(fits, `[[`, "", "family"), names(family_table()))
  path <- withr::local_tempfile()
  for (model in fits) {
    expect_identical(expect_invisible(ell_save(model, path)), model)
    expect_true(identical(ell_load(path), model))
  }
  expect_refusal(ell_load(path, storage = ell_storage()), "Unused argument: `storage`")
})

test_that("a model's file of format 1 opens, and predicts what it did", {
  fit <- ell_load(test_path("fixtures", "model-file-1.ell"))
  stored <- c(29.4263749689518, 25.3974184999413, 24.2095243193881)
  expect_equal(predict(fit, warpbreaks[c(1, 10, 54), ]), stored, tolerance = 1e-14)
})

test_that("a model's file that is cut or altered anywhere is an error", {
  path <- withr::local_tempfile()
  ell_save(ellboost(breaks ~ ., warpbreaks, rounds = 1), path)
  bytes <- file_bytes(path)
  refused <- function(content, text) {
    writeBin(content, path)
    expect_refusal(ell_load(path), text, "storage")
  }
  for (length in c(16, 31, 32, length(bytes) - 1)) refused(bytes[seq_len(length)], "is cut short")
  refused(c(bytes, as.raw(0)), "after its end")
  refused(replace(bytes, 17, as.raw(2)), "has format version 2")
  for (at in c(1:33, seq(34, length(bytes), by = 197), length(bytes))) {
    refused(replace(bytes, at, xor(bytes[at], as.raw(4))), basename(path))
  }
})

test_that("a damaged model is neither saved nor loaded", {
  path <- withr::local_tempfile()
  fit <- ellboost(breaks ~ ., warpbreaks, rounds = 1)
  fit$forest$left[1] <- 0L
  expect_refusal(ell_save(fit, path), "damaged", "model")
  expect_false(file.exists(path))
  save_model(fit, path)
  expect_refusal(ell_load(path), "damaged", "model")
  engine_model_save(as.raw(1:9), path)
  expect_refusal(ell_load(path), "is damaged", "storage")
})

test_that("a model that does not fit leaves the earlier file, and nothing else", {
  path <- file.path(withr::local_tempdir(), "model.ell")
  fit <- ell_save(ellboost(breaks ~ ., warpbreaks, rounds = 1), path)
  output <- run_script(before = "ulimit -f 100;", c(
    "fit <- ellboost(mag ~ ., quakes, rounds = 100, device = 'cpu', threads = 1)",
    sprintf("cat(class(tryCatch(ell_save(fit, '%s'), error = identity))[1])", path)
  ))
  expect_identical(output, "ellboost_error_storage")
  expect_identical(ell_load(path), fit)
  expect_identical(list.files(dirname(path), all.files = TRUE, no.. = TRUE), "model.ell")
})

test_that("a model whose parts disagree is refused before anything reads it", {
  table <- mixed_table()
  fit <- ellboost(y ~ ., table, rounds = 3, control = ell_control(level_penalty = 0))
  on_levels <- which.max(fit$forest$level_set >= 0L)
  leaf <- which.max(fit$forest$feature < 0L)
  damaged <- function(change) {
    eval(substitute(change))
    expect_refusal(ell_trees(fit), "damaged", "model")
  }
  damaged(fit$family_parameters <- list(quote(stop("run"))))
  damaged(fit$intercept <- Inf)
  damaged(fit$forest$left[1] <- 0L)
  damaged(fit$forest$level_set[leaf] <- .Machine$integer.max)
  damaged(fit$forest$feature[on_levels] <- 0L)
  damaged(fit$forest$feature[1] <- 3L)
  damaged(fit$forest$missing_left[1] <- NA)
  damaged(fit$forest$missing_left[on_levels] <- !fit$forest$missing_left[on_levels])
  damaged(fit$forest$value <- t(fit$forest$value))
  damaged(fit$schema$codes[[5]][1] <- -1L)
  damaged(fit$schema$type[1] <- "duration")
  damaged(fit$settings$parallel_trees <- "1")
  damaged(fit$settings$max_leaves <- NA)
  damaged(fit$settings$vector_leaves <- TRUE)
  damaged(fit$seed <- NULL)
  damaged(fit$log <- "a")
  damaged(fit$terms$variables <- rev(fit$terms$variables))
})

test_that("a draft that a killed process has left does not stop a save", {
  folder <- withr::local_tempdir()
  left <- paste0(".ellboost-", Sys.getpid(), "-0")
  file.create(file.path(folder, left))
  model <- ellboost(mpg ~ ., mtcars, rounds = 2)
  ell_save(model, file.path(folder, "model"))
  expect_true(identical(ell_load(file.path(folder, "model")), model))
  expect_setequal(list.files(folder, all.files = TRUE, no.. = TRUE), c(left, "model"))
})
