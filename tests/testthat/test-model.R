test_that("predictions have a row for each row, in the shape of their type", {
  fit <- ellboost(Species ~ ., iris, rounds = 20)
  link <- predict(fit, iris, "link")
  expect_identical(dimnames(link), list(NULL, levels(iris$Species)))
  expect_equal(predict(fit, iris), exp(link) / rowSums(exp(link)))
  expect_identical(predict(fit, iris[c(1, 51, 101), ], "class"), iris$Species[c(1, 51, 101)])
  expect_identical(predict(fit, iris[1, ], "link"), link[1, , drop = FALSE])
  expect_identical(predict(fit, iris[0, ], "link"), link[0, ])
  expect_identical(predict(fit, iris[0, ], "class"), iris$Species[0])
  expect_identical(predict(fit, source_of(cut_rows(iris, 40)), "link"), link)

  fit <- ellboost(y ~ x, two_groups(y = c("no", "yes")), rounds = 3)
  newdata <- data.frame(x = 2:1)
  expect_equal(predict(fit, newdata), plogis(predict(fit, newdata, "link")))
  expect_identical(predict(fit, newdata, "class"), factor(c("yes", "no")))
  expect_identical(predict(fit, newdata[0, , drop = FALSE]), double())
})

test_that("a faulty request for predictions is refused", {
  fit <- ellboost(y ~ x, two_groups(), rounds = 100)
  expect_refusal(predict(fit), "`newdata` is needed")
  expect_refusal(predict(fit, 1:2), "`newdata` must be a data frame")
  expect_refusal(predict(fit, data.frame(z = double())), "Column `x` is absent")
  expect_refusal(predict(fit, two_groups(), "prob"), "`type` must be one of")
  expect_refusal(predict(fit, two_groups(), "class"), "for a gaussian model")
})

test_that("a model holds no environment and does not grow with its data", {
  train <- function(rows) {
    table <- data.frame(x = rep(1:4, rows / 4), y = rep(1:4, rows / 4))
    shift <- 2
    formula <- y ~ log(x + shift) + poly(x, 2) + I(x - mean(x))
    do.call(ellboost, list(formula, table, weights = table$x, offset = table$x / 2, rounds = 1))
  }
  small <- train(40)
  references <- 0
  bytes <- serialize(small, NULL, refhook = function(x) {
    references <<- references + 1
    NULL
  })
  expect_identical(references, 0)
  expect_lt(length(serialize(train(40000), NULL)), length(bytes) + 1000)
})

test_that("a model survives a file and a cell of a data.table", {
  table <- mixed_table()
  fit <- ellboost(y ~ . + scale(count), table, rounds = 3)
  path <- withr::local_tempfile()
  saveRDS(fit, path)
  expect_identical(readRDS(path), fit)
  expect_identical(predict(readRDS(path), table), predict(fit, table))
  cell <- data.table::data.table(model = list(fit))$model[[1]]
  expect_identical(predict(cell, table), predict(fit, table))
})

test_that("a model predicts the same in a new process", {
  table <- mixed_table()
  fit <- ellboost(y ~ . + splines::ns(count, 2), table, rounds = 3)
  expected <- predict(fit, table)
  path <- withr::local_tempfile()
  saveRDS(list(fit = fit, table = table, expected = expected), path)
  code <- "cat(with(readRDS('%s'), identical(predict(fit, table), expected)))"
  expect_identical(run_script(sprintf(code, path)), "TRUE")
})

test_that("the seed is one draw from R's generator", {
  withr::local_seed(1)
  draws <- sample.int(.Machine$integer.max, 2, replace = TRUE)
  withr::local_seed(1)
  expect_identical(replicate(2, ellboost(y ~ x, two_groups(), rounds = 100)$seed), draws)
})

test_that("a damaged model is an error", {
  table <- mixed_table()
  fit <- ellboost(y ~ . + log1p(count), table, rounds = 2)
  damaged <- function(change, text = "damaged") {
    eval(substitute(change))
    expect_refusal(predict(fit, table), text, "model")
  }
  damaged(fit$format_version <- 3L, "format version is 3")
  damaged(fit$format_version <- NULL, "format version")
  damaged(fit$family <- "multinomial")
  damaged(fit$intercept <- NULL)
  damaged(fit$schema <- NULL)
  damaged(fit$schema$origin <- 0)
  damaged(fit$schema$anchor <- NULL)
  damaged(fit$schema$anchor[1] <- -1)
  damaged(fit$schema$codes[[4]][1] <- 300L)
  damaged(fit$terms$calls <- NULL)
  damaged(fit$terms$offsets <- list(NULL))
  damaged(fit$terms$response <- 1)
  damaged(fit$outcome_type <- "other")
  damaged(fit$outcomes <- character())
  damaged(fit$usage$pages[1] <- NA)
  damaged(fit$forest <- NULL)
  damaged(fit$forest$value <- fit$forest$value[-1])
  damaged(fit$forest$tree_start <- fit$forest$tree_start[-3])
  damaged(fit$forest$left[1] <- 0L)
  damaged(fit$forest$feature[1] <- 99L)

  fit$terms$calls[[7]] <- quote(rev(count))
  expect_refusal(predict(fit, table), "`rev` is not a function that terms may call")
})

test_that("ell_trees() lists the nodes", {
  trees <- ell_trees(fit_means(ellboost, y ~ x, two_groups()[1:80, ]))
  expect_s3_class(trees, "data.table")
  expect_close(as.list(trees), list(
    tree = c(1, 1, 1), round = c(1, 1, 1), output = c(1, 1, 1), node = 1:3, depth = c(0, 1, 1),
    feature = c("x", NA, NA), threshold = c(1.5, NA, NA), levels = list(NULL, NULL, NULL),
    missing = c("left", NA, NA), left = c(2, NA, NA), right = c(3, NA, NA),
    gain = c(50 * 3.75^2 + 30 * 6.25^2, NA, NA), cover = c(80, 50, 30), value = c(0, -3.75, 6.25)
  ))
  expect_identical(ell_trees(fit_means(ellboost, y ~ x, two_groups(c(1, NA))))$threshold[1], -Inf)

  roots <- subset(as.data.frame(ell_trees(ellboost(Species ~ ., iris, rounds = 2))), depth == 0)
  expect_identical(roots$round, rep(1:2, each = 3))
  expect_identical(roots$output, rep(1:3, 2))
  expect_refusal(ell_trees(iris), "`model` must be")
})

test_that("walking ell_trees() by hand gives the predictions", {
  table <- mixed_table(60)
  fit <- ellboost(y ~ ., table, rounds = 3, control = ell_control(level_penalty = 0))
  trees <- as.data.frame(ell_trees(fit))
  expect_true(all(c("number", "text", "grade") %in% trees$feature))
  walk <- function(tree, row, node = 1, depth = 0) {
    stopifnot(tree$depth[node] == depth)
    if (is.na(tree$feature[node])) {
      return(tree$value[node])
    }
    x <- table[[tree$feature[node]]][row]
    threshold <- tree$threshold[node]
    is_left <- if (is.na(threshold)) x %in% tree$levels[[node]] else as.double(x) < threshold
    side <- if (is.na(x)) tree$missing[node] else if (is_left) "left" else "right"
    walk(tree, row, tree[[side]][node], depth + 1)
  }
  sums <- vapply(1:60, function(row) sum(vapply(split(trees, trees$tree), walk, 0, row)), 0)
  expect_equal(fit$intercept + sums, predict(fit, table))
})

test_that("ell_cuts() lists the cuts of a model or of binned data", {
  table <- data.frame(
    x = c(1, 2, 4), f = c("a", "b", "c"), o = ordered(c("d", "b", "b"), c("d", "c", "b")), y = 1:3
  )
  expected <- data.table::data.table(
    feature = c("x", "x", "o"), cut = c(1.5, 3, 3), level = c(NA, NA, "b")
  )
  expect_equal(ell_cuts(ell_data(y ~ ., table)), expected)
  expect_equal(ell_cuts(ellboost(y ~ ., table, rounds = 100)), expected)
  expect_identical(dim(ell_cuts(ell_data(y ~ f, table))), c(0L, 3L))
  expect_refusal(ell_cuts(table), "`x` must be a model")
})
