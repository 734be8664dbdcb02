importance_titles <- c(
  gain = "total gain", cover = "total cover", count = "number of splits",
  shap = "mean absolute SHAP value"
)

plot_importance <- function(model, data, features, output, measure, most, offset, device, threads,
                            main) {
  usual <- if (is.null(data)) "gain" else "shap"
  measure <- check_choice(measure %||% usual, "measure", names(importance_titles))
  if (measure != "count") require_covers(model, paste0("`measure = ", quoted(measure), "`"))
  if (measure == "shap") {
    check_has_data(data)
    table <- ell_importance(
      model, data,
      output = output, offset = offset, device = device, threads = threads
    )
  } else {
    given <- c(
      names(Filter(Negate(is.null), list(data = data, offset = offset, threads = threads))),
      if (!identical(device, "auto")) "device"
    )
    refuse_arguments(given, given, "Only `measure = \"shap\"` needs rows.")
    table <- ell_importance(model, output = output)
  }
  shown <- choose_features(features, table$feature, table[[measure]], most)
  table <- pick_table_rows(table, shown)
  values <- table[[measure]]
  x <- number_axis(values, importance_titles[[measure]], also = c(0, if (all(values == 0)) 1))
  x$limits[1L] <- 0
  y <- label_axis(table$feature)
  bars <- function() {
    graphics::rect(0, y$at - 0.35, values, y$at + 0.35, col = series_colours(1L), border = NA)
  }
  title <- naming_outputs("Importance", model, if (!is.null(output)) check_outputs(output, model))
  draw_figure(list(new_panel(x, y, bars)), main %||% title)
  table
}
