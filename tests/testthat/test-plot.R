shop <- shop_table()
fit <- ellboost(
  y ~ log(price) + town + size + day + sale + constant, shop,
  rounds = 20, learning_rate = 0.3, max_depth = 3, valid = list(train = shop, few = shop[1:20, ]),
  metric = c("rmse", "mae")
)

expect_writes <- function(plot, text) expect_identical(setdiff(text, plot$text), character())

# The coordinates of each set of points or lines.
marks <- function(plot) lapply(plot$calls[names(plot$calls) == "C_plotXY"], `[[`, 2L)

expect_marks <- function(plot, axis, values) {
  expect_true(any(vapply(marks(plot), function(xy) {
    isTRUE(all.equal(sort(xy[[axis]]), sort(unname(values))))
  }, NA)))
}

test_that("learning curves show every set and metric", {
  plot <- drawn(plot(fit))
  expect_equal(plot$value, fit$log)
  expect_writes(plot, c("train", "few", "rmse", "mae", "round"))
  expect_marks(plot, "y", subset(fit$log, set == "few" & metric == "mae")$value)

  cv <- withr::with_seed(1, ell_cv(y ~ ., shop, rounds = 30, learning_rate = 1, folds = 3))
  plot <- drawn(plot(cv, main = "Folds"))
  expect_equal(plot$value, cv$summary)
  expect_writes(plot, c("Folds", paste(" best:", cv$best_round, "")))
  expect_marks(plot, "y", cv$summary$mean)
})

test_that("the bars of importance are in the order of their measure", {
  table <- ell_importance(fit)
  plot <- drawn(plot(fit, "importance", measure = "count", most = 3))
  expect_identical(plot$value$count, sort(table$count, decreasing = TRUE)[1:3])
  expect_equal(plot$calls$C_rect[[4L]], plot$value$count)
  expect_writes(plot, c(plot$value$feature, "number of splits"))
  expect_equal(drawn(plot(fit, data = shop))$value$shap, ell_importance(fit, shop)$shap[1:5])
})

test_that("partial dependence is the mean prediction with a column set to each value", {
  plot <- drawn(plot(fit, "partial", shop, features = c("log(price)", "town", "day", "sale")))
  expect_named(plot$value, c("price", "town", "day", "sale"))
  for (column in names(plot$value)) {
    curve <- plot$value[[column]]
    expect_equal(curve$prediction, vapply(seq_along(curve$value), function(i) {
      mean(predict(fit, replace(shop, column, list(rep(curve$value[i], 300)))))
    }, 0))
  }
  expect_identical(range(plot$value$day$value), range(shop$day))
  expect_marks(plot, "x", plot$value$town$prediction)
  expect_writes(plot, c("price", "Ayr", "Bath", "Cork", "missing", "TRUE", "2024-01"))
})

test_that("SHAP plots have a point for each row, at its value", {
  shap <- predict(fit, shop, "shap")
  plot <- drawn(plot(fit, "shap", shop))
  expect_named(plot$value, ell_importance(fit, shop)$feature[1:5])
  expect_equal(plot$value[["log(price)"]], data.table::data.table(
    row = 1:300, value = log(shop$price), shap = shap[, "log(price)"]
  ))
  expect_marks(plot, "x", shap[, "town"])

  plot <- drawn(plot(fit, "dependence", shop, features = c("day", "size"), colour_by = "town"))
  expect_marks(plot, "x", as.double(shop$day))
  expect_marks(plot, "y", shap[, "day"])
  expect_identical(plot$value$size$value, shop$size)
  expect_writes(plot, c("S", "M", "L", "town:", "Bath", "missing"))
})

test_that("a source gives the plot of its table, with a blank batch too", {
  shop[1:5, c("town", "day")] <- NA
  batches <- split(shop, rep(1:3, c(5, 200, 95)))
  batches[[1L]][c("town", "day")] <- NA
  source <- counted_source(3L, function(i) rev(batches[[i]]))
  for (type in c("partial", "dependence")) {
    tables <- lapply(list(shop, source), function(data) {
      drawn(plot(fit, type, data, features = c("town", "day"), rows = 60))$value
    })
    expect_equal(tables[[1L]], tables[[2L]])
  }
  expect_length(tables[[1L]]$day$row, 60)
  expect_identical(tables[[1L]]$day$value, shop$day[tables[[1L]]$day$row])
})

test_that("a tree's conditions are in the terms of the data", {
  conditions <- function(x, y = seq_along(x) > length(x) / 2) {
    model <- ellboost(data.frame(x = rep(x, 20)), rep(10 * y, 20), rounds = 1, max_depth = 1)
    sub(" or NA", "", drawn(plot(model, "tree"))$text[c(2L, 4L)])
  }
  expect_identical(conditions(c(20180131, 20180132)), c("< 20,180,131.5", ">= 20,180,131.5"))
  expect_identical(conditions(c(-1, 1))[1L], "< 0")
  expect_identical(conditions(c(1000.01, 1000.02))[1L], "< 1000.015")
  expect_identical(conditions(as.Date("2024-02-28") + 0:1), c("< 2024-02-29", ">= 2024-02-29"))
  expect_identical(conditions(as.difftime(1:2, units = "hours"))[1L], "< 1.5 hours")
  expect_identical(conditions(ordered(c("S", "M"), c("S", "M"))), c("< M", ">= M"))
  expect_setequal(conditions(letters[1:4], c(0, 1, 0, 1)), c("a, c", "b, d"))
  expect_setequal(conditions(c(1, 2, NA, NA)), c("NA", "not NA"))

  plot <- drawn(plot(fit, "tree", tree = 2, depth = 2))
  expect_equal(plot$value, subset(ell_trees(fit), tree == 2 & depth <= 2), ignore_attr = TRUE)
  # A tree of squared error gives each row one unit of cover.
  added <- predict(fit, shop, rounds = 2) - predict(fit, shop, rounds = 1)
  branch <- subset(plot$value, depth == 2 & !is.na(left))[1L, ]
  is_within <- predict(fit, shop, "leaf")[, 2L] %in% c(branch$left, branch$right)
  expect_writes(plot, c("Tree 2", "mean of 2", as.character(signif(mean(added[is_within]), 3))))
})

test_that("a tree's conditions put a common value on the side that it takes", {
  noise <- withr::with_seed(1, rnorm(20000))
  for (rest in list(noise, 5 + noise, 5 + abs(noise))) {
    common <- round(min(median(rest), 5))
    x <- c(rep(common, 20000), rest)
    model <- ellboost(data.frame(x), 10 * (x > common), rounds = 1, max_depth = 1)
    text <- sub(" or NA", "", drawn(plot(model, "tree"))$text[c(2L, 4L)])
    expect_identical(text, paste(c("<=", ">"), common))
  }
})

test_that("every plot suits every shape of model, and leaves no trace", {
  sparse <- Matrix::Matrix(as.matrix(mtcars[-1]), sparse = TRUE)
  awkward <- data.frame(factor(1:300 %% 100), c(-Inf, Inf, NA, 1:297), NA)
  names(awkward) <- c(strrep("long name ", 30), "\u4ef7\u683c", "blank")
  shared <- ell_control(vector_leaves = TRUE)
  state <- function() {
    all <- graphics::par(no.readonly = TRUE)
    list(all[!names(all) %in% c("usr", "xaxp", "yaxp", "mfg", "fig")], globalenv()$.Random.seed)
  }
  cases <- list(
    list(ellboost(Species ~ ., iris, rounds = 2), iris),
    list(ellboost(cbind(mpg, qsec) ~ poly(wt, 2), mtcars, rounds = 2, control = shared), mtcars),
    list(ellboost(sparse, mtcars$mpg, rounds = 2), sparse),
    list(ellboost(unname(as.matrix(cars)), cars$dist > 40, rounds = 2), unname(as.matrix(cars))),
    list(ellboost(awkward, 1:300 %% 100 + 1:300 / 3, rounds = 2), awkward),
    list(ellboost(y ~ constant, shop, rounds = 1), shop[1, ])
  )
  for (case in cases) {
    for (type in c("importance", "partial", "shap", "dependence", "tree")) {
      data <- if (type != "tree") list(case[[2L]])
      expect_silent(drawn({
        graphics::par(mfrow = c(1, 2), cex = 0.7, mar = 1:4)
        before <- state()
        do.call(plot, c(list(case[[1L]], type), data))
        expect_equal(state(), before)
      }, width = 10))
    }
  }
})

test_that("several outputs are drawn by name", {
  model <- ellboost(Species ~ ., iris, rounds = 3)
  plot <- drawn(plot(model, "dependence", iris, features = "Petal.Width", output = 3:2))
  expect_equal(plot$value[[1L]]$shap, as.vector(predict(model, iris, "shap")[, "Petal.Width", 3:2]))
  expect_identical(intersect(plot$text, model$classes), c("virginica", "versicolor"))
  curve <- drawn(plot(model, "partial", iris, features = "Petal.Width"))$value[[1L]]
  expect_equal(subset(curve, value == 1)$prediction, unname(colMeans(
    predict(model, transform(iris, Petal.Width = 1))
  )))
  expect_writes(drawn(plot(model, "tree", tree = 5)), "Tree 5: versicolor")
})

test_that("what a plot cannot use is refused", {
  refuses <- function(pattern, ...) {
    expect_error(drawn(plot(...)), pattern, class = "ellboost_error")
  }
  refuses("`type`", fit, "pie")
  refuses("`data` is needed", fit, "shap")
  refuses("`data` has no rows", fit, "partial", shop[0, ])
  refuses("`data`", fit, "tree", shop)
  refuses("`data`", fit, "importance", shop, measure = "gain")
  refuses("`col`", fit, col = "red")
  refuses("`cost`", fit, "dependence", shop, features = "cost")
  refuses("`tree`", fit, "tree", tree = 21)
  refuses("`day` is numeric\\b", fit, "shap", transform(shop, day = 1))
  refuses("`valid`", ellboost(y ~ ., shop, rounds = 1), "learning")
})

test_that("an unseen level is missing, with one warning", {
  shop$town[1:3] <- "Dover"
  warnings <- capture_warnings(drawn(plot(fit, "partial", shop, features = "size")))
  expect_length(grep("`town` (3 rows)", warnings, fixed = TRUE), 1L)
})
