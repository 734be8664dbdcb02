# The tables, settings and splits are those of the accuracy benchmark.
bench <- new.env()
sys.source(system.file("bench", "accuracy.R", package = "ellboost"), bench)

margins <- c(diamonds = 0.01, LetterRecognition = 0.01, ames = 0.04, credit_data = 0.04)

for (name in names(margins)) {
  test_that(paste("test loss on", name, "is level with XGBoost's and LightGBM's"), {
    skip_on_cran()
    skip_if_not_installed("xgboost", "3.0.0")
    for (package in c("lightgbm", "ggplot2", "mlbench", "modeldata")) skip_if_not_installed(package)
    withr::local_preserve_seed()
    table <- bench$tables[[name]]()
    seeds <- seq_len(if (nrow(table$x) > 1e4) 2 else 5)
    loss <- vapply(bench$learners, function(learner) {
      mean(vapply(seeds, bench$score_split, numeric(2), learner, table, threads = 1)["loss", ])
    }, 0)
    expect_lt(loss[["ellboost"]] / min(loss[c("xgboost", "lightgbm")]), 1 + margins[[name]])
  })
}
