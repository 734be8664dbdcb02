in_new_session <- function(...) {
  libraries <- paste0("R_LIBS=", shQuote(paste(.libPaths(), collapse = ":")))
  code <- shQuote(paste(..., sep = "; "))
  system2(file.path(R.home("bin"), "Rscript"), c("-e", code), stdout = TRUE, env = libraries)
}

test_that("loading ellboost loads no framework", {
  loaded <- in_new_session("library(ellboost)", "writeLines(loadedNamespaces())")
  expect_identical(intersect(c("ellboost", "parsnip", "mlr3", "shapviz", "R6"), loaded), "ellboost")
})

# The other tests load ellboost first.
test_that("frameworks that were loaded first learn of ellboost, which can be loaded again", {
  skip_if_not_installed("parsnip")
  skip_if_not_installed("mlr3", "1.0.0")
  found <- in_new_session(
    "engines <- function() sum(parsnip::show_engines('boost_tree')$engine == 'ellboost')",
    "learners <- function() length(mlr3::mlr_learners$keys('ellboost'))",
    "count <- function() cat(engines(), learners(), '\\n', sep = '')",
    "count(); library(ellboost); count(); unloadNamespace('ellboost'); count()",
    "library(ellboost); count()"
  )
  expect_identical(found, c("00", "22", "20", "22"))
})
