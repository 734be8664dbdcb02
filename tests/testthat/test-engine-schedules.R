# The CPU takes other routes when memory is short: the trees of a round grow together, sampled
# columns are not copied, and waiting nodes give up their histograms.

varied <- varied_table(20000)
classes <- cut(varied$score, c(-Inf, -1, 0, 1, 2, Inf))
outcomes <- cbind(a = varied$score, b = 1e3 * varied$score^2, c = varied$x$sawtooth %in% 1.5)
outcomes[, "c"] <- outcomes[, "c"] + (varied$x$few %in% "a")

seeded_fit <- function(x, case, ...) {
  withr::local_seed(1)
  do.call(ellboost, c(list(x), case, list(rounds = 2, device = "cpu", ...)))
}

growth_cases <- list(
  plain = list(max_depth = 5),
  deep = list(max_depth = 14),
  best_first = list(max_leaves = 40, max_depth = Inf),
  rows = list(subsample = 0.2, control = ell_control(sampling = "gradient")),
  columns = list(colsample = 0.7, control = ell_control(colsample_node = 0.5)),
  few_columns = list(colsample = 0.2, subsample = 0.5, max_leaves = 9),
  vector = list(
    colsample = 0.8, max_leaves = 12, control = ell_control(vector_leaves = TRUE, colsample_level = 0.7)
  )
)

test_that("every kind of growth gives one model, however little memory it has", {
  for (y in list(classes, outcomes)) {
    roomy <- ell_data(varied$x, y, device = "cpu")
    mapped <- ell_data(varied$x, y, device = "cpu", storage = ell_storage("mmap", page_rows = 7000))
    for (name in names(growth_cases)) {
      case <- growth_cases[[name]]
      expected <- seeded_fit(roomy, case, threads = 2)
      for (limit in if (name == "vector") 2.6e6 else c(7e5, 1.9e6)) {
        fit <- seeded_fit(mapped, case, storage = ell_storage(host_bytes = limit))
        expect_same_fit(fit, expected)
        expect_lte(fit$usage$peak_host_bytes, limit)
      }
    }
  }
})

test_that("every kind of growth gives one model on every instruction set and number of threads", {
  binned <- ell_data(varied$x, outcomes, device = "cpu")
  for (case in growth_cases) {
    expected <- seeded_fit(binned, case, threads = 1)
    for (set in engine_host()$instruction_sets) {
      withr::local_options(ellboost.instruction_set = set)
      expect_same_fit(seeded_fit(binned, case, threads = 3), expected)
    }
  }
})
