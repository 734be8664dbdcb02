printed <- function(x) {
  lines <- utils::capture.output(result <- withVisible(print(x)))
  expect_identical(result, list(value = x, visible = FALSE))
  lines
}

test_that("a model prints what it is", {
  fit <- ellboost(am == 1 ~ wt + hp + offset(qsec / 100), mtcars, rounds = 1, max_depth = 2)
  expect_identical(printed(fit), c(
    "<ellboost> binomial model of am == 1, trained on 32 rows",
    "  features: 2 (wt, hp)",
    "  classes:  FALSE, TRUE",
    "  offset:   qsec/100",
    "  trees:    1 round, depth up to 2, learning rate 0.1",
    "  pages:    704 B (host)"
  ))
})

test_that("a wide model prints briefly", {
  lines <- printed(ellboost(matrix(1:4, 4, 1200), 1:4, rounds = 1))
  expect_identical(lines[2], "  features: 1,200 (V1, V2, V3, V4, V5, V6, and 1194 more)")
})

test_that("binned data prints its size and whether it is still there", {
  binned <- ell_data(Species ~ ., iris, storage = ell_storage("host", page_rows = 100))
  lines <- printed(binned)
  expect_identical(lines[1], "<ell_data> 150 binned rows")
  expect_match(lines, "2 pages, .*B \\(host\\)", all = FALSE)
  ell_free(binned)
  expect_match(printed(binned), "released", all = FALSE)
})

test_that("a source prints whether it can be read", {
  expect_match(printed(source_of(list())), "can rewind")
  source <- source_of(list(two_groups()), rewinds = FALSE)
  expect_match(printed(source), "can be read once")
  ellboost(y ~ x, source, rounds = 100)
  expect_match(printed(source), "has been read")
})

test_that("settings and the machine's description print", {
  expect_match(printed(ell_storage("mmap")), "where: +mmap", all = FALSE)
  expect_match(printed(ell_control(level_penalty = 2)), "level_penalty: +2", all = FALSE)
  info <- ell_info()
  lines <- printed(info)
  expect_identical(lines[1], paste("ellboost", utils::packageVersion("ellboost")))
  gpu <- if (nrow(info$gpus) > 0) info$gpus$name[1] else info$gpu_problem
  expect_match(lines[3], gpu, fixed = TRUE)
})

test_that("a model prints its outcomes, its growth and its sampling", {
  control <- ell_control(
    sampling = "gradient", colsample_node = 0.75, column_weights = c(wt = 2), vector_leaves = TRUE
  )
  fit <- ellboost(
    cbind(mpg, qsec) ~ wt + hp, mtcars,
    rounds = 2, max_leaves = 5, max_depth = Inf, subsample = 0.5, control = control
  )
  expect_identical(printed(fit)[3:5], c(
    "  outcomes: mpg, qsec",
    "  trees:    2 rounds, best first to 5 leaves, vector leaves, learning rate 0.1",
    "  sampling: 50% of rows by gradient, 75% of columns by node, weighted columns"
  ))
  expect_match(printed(control), "column_weights: +wt = 2", all = FALSE)
})

test_that("a control counts its callbacks", {
  expect_output(print(ell_control(callbacks = list(sum, max))), "callbacks: +2 functions")
})
