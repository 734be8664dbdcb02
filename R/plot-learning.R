# Learning curves: a panel for each metric.

plot_learning <- function(model, main) {
  log <- model[["log"]]
  if (is.null(log)) {
    abort_input("The model has no learning curve. Train it with `valid`, or plot `ell_cv()`.")
  }
  sets <- unique(log$set)
  colours <- series_colours(length(sets))
  panels <- lapply(unique(log$metric), function(metric) {
    curve_panel(log, metric, model$best_round, function(place) {
      for (i in seq_along(sets)) {
        at <- log$metric == metric & log$set == sets[i]
        draw_curve(log$round[at], place(log$value[at]), colours[i])
      }
    })
  })
  draw_figure(panels, main %||% "Learning curve", new_key(sets, colours))
  pick_table_rows(log)
}

#' @rdname plot.ellboost
#' @export
plot.ell_cv <- function(x, ..., main = NULL) {
  check_no_dots(...length(), ...names())
  log <- x$log
  colours <- c(series_colours(1L), inks[["missing"]])
  panels <- lapply(unique(log$metric), function(metric) {
    curve_panel(log, metric, x$best_round, function(place) {
      for (at in split(which(log$metric == metric), log$fold[log$metric == metric], drop = TRUE)) {
        draw_curve(log$round[at], place(log$value[at]), colours[2L], width = 1)
      }
      own <- pick_table_rows(x$summary, x$summary$metric == metric)
      graphics::polygon(
        c(own$round, rev(own$round)), c(own$mean - own$sd, rev(own$mean + own$sd)),
        col = grDevices::adjustcolor(colours[1L], 0.15), border = NA
      )
      draw_curve(own$round, place(own$mean), colours[1L])
    })
  })
  key <- new_key(c("mean, with one standard deviation", "folds"), colours)
  draw_figure(panels, check_main(main) %||% "Cross-validated learning curve", key)
  invisible(pick_table_rows(x$summary))
}

curve_panel <- function(log, metric, best, draw) {
  y <- number_axis(log$value[log$metric == metric], metric)
  new_panel(number_axis(log$round, "round"), y, function() {
    draw(y$place)
    if (best < max(log$round)) {
      graphics::abline(v = best, lty = 2L, col = inks[["guide"]])
      graphics::text(
        best, y$limits[2L], paste(" best:", best, ""),
        adj = c(best > mean(range(log$round)), 1.4), cex = label_size, col = inks[["label"]]
      )
    }
  })
}

draw_curve <- function(x, y, colour, width = 2) {
  type <- if (length(x) > 1L) "l" else "p"
  graphics::lines(x, y, type = type, col = colour, lwd = width, pch = 16L)
}
