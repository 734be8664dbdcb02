# The CPU takes other routes when memory is short: the trees of a round grow together, sampled
# columns are not copied, and waiting nodes give up their histograms.

varied <- varied_table(17000)
classes <- cut(varied$score, c(-Inf, -1, 0, 1, 2, Inf))
outcomes <- cbind(a = varied$score, b = 1e3 * varied$score^2, c = varied$x$few %in% "a")

seeded_fit <- function(x, case, ...) {
  withr::local_seed(1)
  case$rounds <- case$rounds %||% 2
  do.call(ellboost, c(list(x, device = "cpu", ...), case))
}

growth_cases <- list(
  plain = list(max_depth = 5),
  deep = list(max_depth = 14, rounds = 1),
  best_first = list(max_leaves = 40, max_depth = Inf),
  rows = list(subsample = 0.2, control = ell_control(sampling = "gradient")),
  columns = list(colsample = 0.7, control = ell_control(colsample_node = 0.5)),
  few_columns = list(colsample = 0.2, subsample = 0.5, max_leaves = 9),
  vector = list(
    colsample = 0.8, max_leaves = 12,
    control = ell_control(vector_leaves = TRUE, colsample_level = 0.7)
  )
)

test_that("every kind of growth gives one model, however little memory it has", {
  on_disk <- ell_storage("mmap", page_rows = 7000)
  for (format in c("dense", "sparse")) {
    y <- if (format == "dense") classes else outcomes
    roomy <- with_format("bytes", ell_data(varied$x, y, device = "cpu"))
    mapped <- with_format(format, ell_data(varied$x, y, device = "cpu", storage = on_disk))
    for (name in names(growth_cases)) {
      case <- growth_cases[[name]]
      expected <- seeded_fit(roomy, case, threads = 1)
      for (limit in if (name == "vector") 2.6e6 else c(7e5, 1.8e6, 3.5e6)) {
        fit <- seeded_fit(mapped, case, storage = ell_storage(host_bytes = limit))
        expect_same_fit(fit, expected)
        expect_lte(fit$usage$peak_host_bytes, limit)
      }
    }
  }
})

test_that("every kind of growth gives one model in every format and on every instruction set", {
  x <- cbind(blank_matrix(17000, uneven_bands, 0.5), varied$x[c("uniform", "X26", "few", "many")])
  bin <- function(format) with_format(format, ell_data(x, outcomes, max_bin = 600, device = "cpu"))
  tables <- lapply(c("dense", "sparse"), bin)
  for (case in growth_cases[names(growth_cases) != "deep"]) {
    expected <- seeded_fit(tables[[1]], case, threads = 1)
    for (set in engine_host()$instruction_sets) {
      withr::local_options(ellboost.instruction_set = set)
      for (binned in tables) expect_same_fit(seeded_fit(binned, case, threads = 2), expected)
    }
  }
})

test_that("best-first growth gives one model when far more leaves wait than have histograms", {
  binned <- ell_data(varied$x, varied$score, device = "cpu", storage = ell_storage("mmap"))
  case <- list(max_leaves = 700, max_depth = Inf)
  expected <- seeded_fit(binned, case, threads = 1)
  for (limit in c(7e5, 6e6)) {
    fit <- seeded_fit(binned, case, threads = 2, storage = ell_storage(host_bytes = limit))
    expect_same_fit(fit, expected)
    expect_lte(fit$usage$peak_host_bytes, limit)
  }
})
