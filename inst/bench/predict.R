# Prediction and SHAP values beside XGBoost, which is given the same model through its JSON.

# Of a table of `rows`, the first `shap` are explained, and the first `interaction` by pairs. A GPU
# explains ten times as many.
prediction_case <- function(rows, columns, rounds, depth, kind = "uniform", leaves = Inf,
                            classes = 1, shap = 0, interaction = 0) {
  as.list(environment())
}

prediction_cases <- list(
  "1k" = prediction_case(1000, 32, 100, 6),
  "1M" = prediction_case(1e6, 32, 100, 6, shap = 5000, interaction = 1000),
  "trees" = prediction_case(1e5, 64, 1000, 8, shap = 200, interaction = 64),
  "deep" = prediction_case(1e5, 64, 100, 12, shap = 300, interaction = 64),
  "leaves" = prediction_case(2e5, 64, 100, Inf, leaves = 255, shap = 1000, interaction = 200),
  "classes" = prediction_case(1e5, 64, 50, 6, classes = 10, shap = 1000, interaction = 100),
  "missing" = prediction_case(2e5, 128, 100, 8, "missing", shap = 1000, interaction = 200),
  "wide" = prediction_case(1e5, 512, 100, 6, shap = 5000),
  "sparse" = prediction_case(2e5, 2000, 100, 8, "sparse", shap = 2000),
  "diamonds" = prediction_case(53940, 9, 500, 6, "diamonds", shap = 2000, interaction = 1000)
)

most_rows_trained <- 5e4

prediction_model <- function(case, table) {
  rows <- seq_len(min(case$rows, most_rows_trained))
  y <- if (case$kind == "diamonds") table$y[rows] else factor(table$y[rows])
  ellboost::ellboost(
    table$x[rows, ], y,
    rounds = case$rounds, learning_rate = 0.1, max_depth = case$depth, max_leaves = case$leaves
  )
}

# The best of the runs that begin within a quarter of a second, and of three at least.
best_seconds <- function(work) {
  times <- double()
  while (length(times) < 3 || sum(times) < 0.25) {
    start <- Sys.time()
    work()
    times <- c(times, as.double(Sys.time() - start, units = "secs"))
  }
  min(times)
}

# The results are compared in any case.
export_quietly <- function(model, path) {
  as.data.frame(suppressWarnings(ellboost::ell_to_xgboost(model, path), "ellboost_warning"))
}

with_codes <- function(x, codes) {
  for (own in split(codes, codes$feature)) {
    x[[own$feature[1]]] <- own$code[match(x[[own$feature[1]]], own$level)]
  }
  x
}

# As one vector of doubles by column, or as the three vectors of a sparse matrix.
write_features <- function(x, codes, path) {
  if (isS4(x)) {
    for (part in c("x", "i", "p")) writeBin(methods::slot(x, part), paste0(path, ".", part))
    return(invisible())
  }
  writeBin(as.double(unlist(with_codes(x, codes), use.names = FALSE)), path)
}

time_prediction_case <- function(case, name, settings) {
  table <- case$draw(case)
  model <- prediction_model(case, table)
  path <- tempfile()
  on.exit(unlink(paste0(path, "*")))
  codes <- export_quietly(model, paste0(path, ".json"))
  write_features(table$x, codes, path)

  more <- if (settings$device == "cpu") 1 else 10
  rows <- c(response = case$rows, more * c(shap = case$shap, interaction = case$interaction))
  rows <- rows[rows > 0]
  devices <- if (settings$device == "cpu") "cpu" else c(settings$device, "cpu", "auto")
  seconds <- do.call(rbind, lapply(names(rows), function(type) {
    x <- if (type == "response") table$x else table$x[seq_len(rows[[type]]), ]
    work <- function(device) predict(model, x, type, device = device, threads = settings$threads)
    writeBin(as.vector(work(settings$device)), paste0(path, ".", type))
    vapply(devices, function(device) best_seconds(function() work(device)), 0)
  }))
  arguments <- c(
    "-B", file.path(settings$scripts, "predict_peer.py"), path, case$columns, settings$device,
    settings$threads, paste0(names(rows), "=", whole_number(rows))
  )
  peer <- utils::read.table(text = system2(settings$python, shQuote(arguments), stdout = TRUE))
  data.frame(
    case = name, type = names(rows), rows = whole_number(rows), ms = signif(1e3 * seconds, 3),
    xgboost = peer[[1]], its_ms = signif(1e3 * peer[[2]], 3),
    ratio = signif(peer[[2]] / seconds[, 1], 3), by_row_ratio = signif(peer[[3]] / seconds[, 1], 3),
    difference = signif(peer[[4]], 1)
  )
}

whole_number <- function(x) format(x, scientific = FALSE, trim = TRUE)

compare_prediction <- function(cases, settings) {
  figures <- do.call(rbind, Map(time_prediction_case, cases, names(cases), list(settings)))
  print(figures[order(match(figures$type, unique(figures$type))), ], row.names = FALSE)
}

# One row at a time, beside XGBoost's R package. Both have one thread.
compare_one_row <- function(cases) {
  calls <- 200
  cases <- Filter(function(case) case$kind != "sparse", cases)
  figures <- Map(names(cases), cases, f = function(name, case) {
    case$rows <- min(case$rows, most_rows_trained)
    table <- case$draw(case)
    model <- prediction_model(case, table)
    path <- tempfile(fileext = ".json")
    codes <- export_quietly(model, path)
    booster <- xgboost::xgb.load(path)
    xgboost::xgb.model.parameters(booster) <- list(nthread = 1)
    forms <- list(matrix = if (is.matrix(table$x)) identity, "data frame" = as.data.frame)
    do.call(rbind, lapply(names(Filter(is.function, forms)), function(form) {
      rows <- lapply(seq_len(calls), function(i) forms[[form]](table$x[i, , drop = FALSE]))
      each_row <- function(rows, ...) best_seconds(function() lapply(rows, predict, ...)) / calls
      ours <- each_row(rows, object = model, threads = 1)
      # XGBoost's R package takes factors only as codes, so it is spared their look-up.
      if (nrow(codes) > 0) {
        rows <- lapply(rows, function(row) as.matrix(with_codes(row, codes)))
      }
      theirs <- each_row(rows, object = booster)
      data.frame(
        case = name, form, us = round(1e6 * ours), xgboost = format(packageVersion("xgboost")),
        its_us = round(1e6 * theirs), ratio = signif(theirs / ours, 3)
      )
    }))
  })
  print(do.call(rbind, figures), row.names = FALSE)
}
