test_that("work that numbers its rows refuses a source at the batch that has too many", {
  local_internal("most_numbered_rows", 50L)
  table <- cbind(two_groups(), g = 1:2)
  squares <- ell_loss(function(y, link) list(gradient = link - y, hessian = 1))
  model <- ellboost(y ~ x, source_of(cut_rows(table, 25)), rounds = 1)
  calls <- expression(
    "Holding rows out" = ellboost(y ~ x, source, rounds = 1, valid = 0.5),
    "Holding rows out" = ell_cv(y ~ x, source, rounds = 1),
    "The cox family" = ellboost(y ~ x, source, rounds = 1, family = "cox"),
    "The custom family" = ellboost(y ~ x, source, rounds = 1, family = squares),
    "A `group`" = ell_data(y ~ x, source, group = g),
    "`predict()`" = predict(model, source)
  )
  for (i in seq_along(calls)) {
    watched <- watch_source(source_of(cut_rows(table, 25)))
    source <- watched$source
    expect_refusal(eval(calls[[i]]), paste(names(calls)[i], "takes at most 50 rows"))
    expect_length(watched$seen(), 3)
  }
  expect_identical(predict(model, source, each = identity), 100)
  expect_refusal(ellboost(ell_data(y ~ x, table), rounds = 1, valid = 0.5), "at most 50 rows")
  expect_refusal(update(model, table, rounds = 1, valid = 0.5), "Holding rows out takes at most")
  expect_refusal(ellboost(table["x"], right_censored(table$x, 1), rounds = 1), "The cox family")
})
