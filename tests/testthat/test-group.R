visits <- function(rows = 120) {
  set.seed(1)
  data.frame(x = runif(rows), id = sample(30, rows, TRUE) * 7, y = rnorm(rows))
}

test_that("groups are numbered by first appearance, whatever their type and batches", {
  d <- visits()
  wanted <- match(d$id, unique(d$id)) - 1L
  ids <- list(d$id, as.integer(d$id), d$id / 3, paste0("p", d$id), factor(d$id))
  if (requireNamespace("bit64", quietly = TRUE)) {
    small <- bit64::as.integer64(d$id / 7)
    is_late <- d$id %in% setdiff(d$id, d$id[1:17])
    ids <- c(ids, list(small, small + bit64::as.integer64(2^60) * is_late))
  }
  for (id in ids) {
    d$id <- id
    binned <- ell_data(y ~ ., d, group = id)
    expect_identical(binned$group, wanted)
    expect_identical(binned$schema$name, "x")
    expect_identical(ell_data(d["x"], d$y, group = d$id)$group, wanted)
    pieces <- split(d, seq_len(nrow(d)) %/% 17)
    for (rewinds in c(TRUE, FALSE)) {
      expect_identical(ell_data(y ~ ., source_of(pieces, rewinds), group = id)$group, wanted)
    }
    parts <- lapply(pieces, function(p) list(x = p["x"], y = p$y, group = p$id))
    expect_identical(ell_data(source_of(parts))$group, wanted)
  }
  expect_null(ell_data(y ~ ., d)$group)
})

test_that("groups come from a file, survive saving, and are read again from other rows", {
  d <- visits()
  binned <- ell_data(y ~ x, d, group = id)
  path <- tempfile()
  on.exit(unlink(path))
  utils::write.csv(d, path, row.names = FALSE)
  expect_identical(ell_data(y ~ x, ell_csv(path), group = id)$group, binned$group)
  ell_save(binned, path)
  expect_identical(ell_load(path)$group, binned$group)
  expect_null(ell_data(y ~ x, d, ref = binned)$group)

  again <- function(data) bin_like(data, binned, ell_storage(), check_hardware("cpu", 1), baseenv())
  expect_identical(again(d)$group, binned$group)
  expect_identical(again(list(x = d["x"], y = d$y, group = d$id))$group, binned$group)
  expect_error(again(d[c("x", "y")]), "`id`", class = "ellboost_error")
})

test_that("a share holds out whole groups, and the same ones for update()", {
  d <- visits()
  seen <- NULL
  spy <- ell_metric("spy", function(y, prediction, weights) length(seen <<- y))
  fit <- ellboost(y ~ ., d, group = id, valid = 0.3, metric = spy, rounds = 1)
  held <- d$y %in% seen
  expect_length(intersect(d$id[held], d$id[!held]), 0)
  expect_length(unique(d$id[held]), round(0.3 * length(unique(d$id))))
  update(fit, d, rounds = 1, valid = 0.3, metric = spy)
  expect_identical(d$y %in% seen, held)
  expect_length(predict(fit, d["x"]), nrow(d))
})

test_that("a bad or unused group is refused", {
  d <- visits()
  refused <- function(code, text) expect_error(code, text, class = "ellboost_error_input")
  refused(ell_data(y ~ x, d, group = replace(id, 5, NA)), "`group` is missing in row 5")
  refused(ell_data(y ~ x, d, group = 1:3), "`group` has 3 values")
  refused(ell_data(y ~ x, d, group = as.list(id)), "must be numbers, text or a factor")
  refused(ellboost(y ~ ., d, group = id, rounds = 1), "Unused argument: `group`")
  refused(ellboost(d["x"], d$y, group = d$id, rounds = 1), "Unused argument: `group`")
  refused(ellboost(y ~ x, d, group = id > 0, valid = 0.5), "cannot split 1 group")
  binned <- ell_data(y ~ ., d, group = id)
  refused(ellboost(binned, group = d$id), "binned already")
  expect_s3_class(ellboost(binned, rounds = 1), "ellboost")
  part <- function(...) list(x = d["x"], y = d$y, ...)
  refused(ell_data(source_of(list(part(group = d$id), part()))), "none must have `group`")
  refused(
    ell_data(source_of(list(part(group = d$id), part(group = paste(d$id))))),
    "`group` is text in batch 2"
  )
})
