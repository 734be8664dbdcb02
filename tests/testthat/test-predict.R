naive_link <- function(fit, leaves) {
  values <- naive_values(fit)
  link <- matrix(fit$intercept, nrow(leaves), length(fit$intercept), byrow = TRUE)
  for (tree in seq_len(ncol(leaves))) {
    link <- link + t(values[, fit$forest$tree_start[tree] + leaves[, tree], drop = FALSE])
  }
  drop(link)
}

expect_naive_walk <- function(fit, table, newdata = table) {
  leaves <- naive_leaves(fit, table)
  link <- naive_link(fit, leaves)
  on_each_instruction_set({
    expect_identical(unname(predict(fit, newdata, "leaf", threads = 2)), leaves)
    expect_identical(unname(predict(fit, newdata, "link", threads = 2)), link)
  })
  expect_identical(unname(predict(fit, utils::head(newdata, 19), "leaf")), utils::head(leaves, 19))
  expect_identical(unname(predict(fit, utils::head(newdata, 19), "link")), utils::head(link, 19))
}

test_that("trees of any shape send few rows and many where a naive walk does", {
  withr::local_seed(1)
  table <- forest_table(1500)
  sizes <- c(0, 1, 2, 31, 63, 64, 127, 128, 255, 256, 700)
  for (bushy in c(1, 0.7, 0.5)) expect_naive_walk(random_model(table, sizes, bushy), table)
  expect_naive_walk(random_model(table, 300, bushy = 0), table)
  expect_naive_walk(random_model(table, c(5, 300), outputs = 3), table)
  expect_naive_walk(random_model(table, c(5, 300), outputs = 3, vector_leaves = TRUE), table)
})

test_that("a feature may have few thresholds, or more than a byte tells apart", {
  withr::local_seed(2)
  table <- data.frame(x = c(NA, -Inf, Inf, seq(-3000, 3000) / 1000))
  table$y <- rev(table$x)
  fit <- random_model(table, c(255, 255, 1000), bushy = 1)
  expect_gt(length(unique(fit$forest$threshold[fit$forest$feature == 0L])), 2 * 254)
  expect_naive_walk(fit, table)
  for (splits in c(1:4, 7, 8, 15:17, 31:33, 63:65, 127, 128)) {
    fit <- random_model(table["x"], splits)
    fit$forest$threshold[fit$forest$left >= 0L] <- sample(seq_len(splits)) / 50
    expect_naive_walk(fit, table["x"])
  }
})

test_that("a sparse matrix reaches the same leaves, in any number of tiles", {
  skip_if_not_installed("Matrix")
  withr::local_seed(3)
  table <- forest_table(9000, numbers = 30)[1:30]
  table[] <- lapply(table, function(x) replace(x, runif(9000) < 0.9, 0))
  sparse <- Matrix::Matrix(as.matrix(table), sparse = TRUE)
  expect_naive_walk(random_model(table, c(3, 40, 400)), table, sparse)
})

test_that("leaves are those of ell_trees(), for any rounds, source and number of rows", {
  fit <- ellboost(Species ~ ., iris, rounds = 4)
  leaves <- predict(fit, iris, "leaf")
  trees <- as.data.frame(ell_trees(fit))
  values <- trees$value[match(paste(col(leaves), leaves), paste(trees$tree, trees$node))]
  sums <- apply(array(values, c(150, 3, 4)), 1:2, sum)
  expect_equal(sums + rep(fit$intercept, each = 150), unname(predict(fit, iris, "link")))
  expect_identical(colnames(leaves), paste0("tree", 1:12))
  expect_identical(predict(fit, iris, "leaf", rounds = 2), leaves[, 1:6])
  expect_identical(dim(predict(fit, iris, "leaf", rounds = 0)), c(150L, 0L))
  expect_identical(predict(fit, source_of(cut_rows(iris, 40)), "leaf"), leaves)
  expect_identical(predict(fit, iris[0, ], "leaf"), leaves[0, ])
  expect_identical(predict(fit, iris, "leaf", keep = "Species")$tree7, leaves[, 7])
})

test_that("a model that is changed after a prediction is read afresh", {
  fit <- fit_means(ellboost, y ~ x, two_groups())
  newdata <- data.frame(x = 1:2)
  expect_close(predict(fit, newdata), c(0, 10))
  fit$forest$value[3] <- 95
  expect_close(predict(fit, newdata), c(0, 100))
  expect_close(predict(fit, newdata, rounds = 0), c(5, 5))
  expect_close(predict(fit, newdata), c(0, 100))
  fit$forest$left[1] <- 7L
  expect_refusal(predict(fit, newdata), "damaged", "model")
})

test_that("a prediction does not keep its model alive", {
  is_freed <- FALSE
  note_freed <- function(marker) is_freed <<- TRUE
  local({
    fit <- fit_means(ellboost, y ~ x, two_groups())
    fit$marker <- new.env(parent = emptyenv())
    reg.finalizer(fit$marker, note_freed)
    predict(fit, two_groups())
  })
  for (i in 1:3) gc()
  expect_true(is_freed)
})

test_that("a plain table is read as it is, and predicts as the same rows from a source do", {
  table <- data.frame(a = sin(1:60), b = c(NA, 2:60), kind = gl(3, 20), size = ordered(1:60 %% 4))
  fit <- ellboost(table, with(table, a + as.integer(kind) * as.integer(size)), rounds = 5)
  numbers <- as.matrix(table[1:2])
  of_numbers <- ellboost(numbers, cos(1:60), rounds = 5)
  expect_read <- function(fit, newdata, is_plain) {
    expect_identical(!is.null(plain_columns(newdata, ready_model(fit, NULL)$plain)), is_plain)
    expect_identical(predict(fit, newdata), predict(fit, source_of(list(newdata))))
  }
  expect_read(fit, table, TRUE)
  expect_read(fit, data.table::as.data.table(cbind(id = "x", rev(table))), TRUE)
  expect_read(fit, transform(table, kind = factor(kind, 3:1)), FALSE)
  expect_read(fit, transform(table, size = as.character(size), a = NA), FALSE)
  expect_read(of_numbers, cbind(c = 0, numbers[, 2:1]), TRUE)
  expect_read(of_numbers, unname(numbers), TRUE)
  expect_read(of_numbers, table, TRUE)
  expect_read(of_numbers, numbers > 0, FALSE)
  expect_refusal(predict(fit, data.matrix(table)), "`kind` is numeric")
})
