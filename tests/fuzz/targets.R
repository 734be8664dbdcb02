# What tools/fuzz feeds to the readers.
#
# A target makes valid files, and gives a function that writes an altered one to a path and uses it.
# Checksums are made to match. What R serialises is altered as values: `unserialize()` is R's own.

any_of <- function(x) x[[sample.int(length(x), 1)]]

a_few_times <- function(x, mutate, ...) {
  for (i in seq_len(any_of(c(1, 1, 1, 2, 4)))) x <- mutate(x, ...)
  x
}

edge_integers <- c(0:3, -1L, -2L, 15L, 16L, 255L, 256L, 65535L, 65536L, 16777216L, 2147483647L, NA)
edge_doubles <- c(0, 1, -1, 0.5, 3, 255, 2^31, 2^53, 2^63, 1e308, 5e-324, Inf, -Inf, NaN, NA)

# The length stays.
overwrite_bytes <- function(bytes) {
  width <- any_of(c(1, 1, 2, 4, 8))
  if (length(bytes) < width) {
    return(bytes)
  }
  at <- width * (sample.int(length(bytes) %/% width, 1) - 1) + seq_len(width)
  nudged <- as.raw((as.integer(bytes[at[1]]) + any_of(c(-1, 1, 2^(1:7)))) %% 256)
  edge <- writeBin(any_of(if (width == 8) edge_doubles else edge_integers), raw())
  replace(bytes, at, any_of(list(c(nudged, bytes[at[-1]]), edge[seq_len(width)])))
}

# Replaces a few bytes by one of the `tokens`, by other bytes of the text or by nothing, or cuts it.
splice_bytes <- function(bytes, tokens) {
  stretch <- function(from) bytes[intersect(from + seq_len(any_of(c(1, 5, 40))), seq_along(bytes))]
  at <- sample.int(length(bytes) + 1, 2, replace = TRUE) - 1
  token <- charToRaw(any_of(tokens))
  middle <- any_of(list(token, token, token, raw(), stretch(at[2]), as.raw(sample(0:255, 1))))
  dropped <- if (runif(1) < 0.03) Inf else any_of(c(0, 0, 1, 1, 3, 20))
  c(bytes[seq_len(at[1])], middle, bytes[seq_along(bytes) > at[1] + dropped])
}

# Changes one part, at any depth.
mutate_value <- function(x) {
  if (is.list(x) && length(x) > 0 && runif(1) < 0.92) {
    at <- sample.int(length(x), 1)
    kind <- oldClass(x)
    x <- unclass(x)
    x[at] <- list(mutate_value(x[[at]]))
    return(`oldClass<-`(x, kind))
  }
  mutate_whole(x)
}

mutate_whole <- function(x) {
  if (is.atomic(x) && length(x) > 0 && runif(1) < 0.7) {
    x[sample.int(length(x), 1)] <- any_of(switch(typeof(x),
      integer = edge_integers, double = edge_doubles, raw = as.raw(0:255),
      logical = c(TRUE, FALSE, NA), c(x, NA, "", "factor", "number", "-1", "3", "2147483647")
    ))
    return(x)
  }
  if (!is.atomic(x) && !is.list(x)) x <- NULL
  any_of(list(NULL, x[0], x[-1], rev(x), c(x, x), unname(x), as.list(x), list(x), "a", 1, 1L, NA))
}

as_word <- function(x) writeBin(as.integer(x), raw())

word_at <- function(bytes, offset) readBin(bytes[offset + 1:4], "integer")

saved_bytes <- function(x, save = ell_save) {
  path <- withr::local_tempfile()
  save(x, path)
  file_bytes(path)
}

# Each use may be refused apart from the others.
use_each <- function(...) {
  for (i in seq_len(...length())) tryCatch(...elt(i), ellboost_error = refuse_internal)
}

refuse_internal <- function(error) if (inherits(error, "ellboost_error_internal")) stop(error)

use_model <- function(model, table) {
  force(model)
  predicted <- function(type) predict(model, table, type, device = "cpu", threads = 1)
  use_each(
    print(model), print(summary(model)), ell_trees(model), ell_cuts(model), ell_importance(model),
    predicted("response"), predicted("class"), predicted("leaf"), predicted("interaction"),
    update(model, table, rounds = 1, device = "cpu", threads = 1),
    saved_bytes(model, ell_to_xgboost)
  )
}

fuzzed_table <- function() {
  table <- mixed_table(48)
  cbind(table, class = classes_of(table$y, 3), w = 1:2, o = table$count / 8)
}

fuzzed_models <- function(table) {
  fit <- function(formula, ...) ellboost(formula, table, rounds = 2, max_depth = 3, ...)
  list(
    fit(y ~ text + grade + day + log1p(count), valid = 0.3),
    fit(flag %in% TRUE ~ number + text + offset(o)), fit(class ~ number + count + text),
    fit(cbind(y, o) ~ count + text, control = ell_control(vector_leaves = TRUE)),
    fit(y ~ count + number, family = ell_quantile(1:2 / 3))
  )
}

fuzz_model <- function() {
  table <- fuzzed_table()
  models <- fuzzed_models(table)
  function(path) {
    model <- any_of(models)
    if (runif(1) < 0.1) {
      bytes <- saved_bytes(model)
      writeBin(c(overwrite_bytes(bytes[1:32]), bytes[-(1:32)]), path)
    } else {
      # Most of a model's parts are small, and its forest is what the engine reads.
      part <- any_of(c(names(model), rep(c("forest", "schema", "terms", "settings"), 3)))
      model[part] <- list(a_few_times(model[[part]], mutate_value))
      save_model(model, path)
    }
    use_model(ell_load(path), table)
  }
}

fuzz_xgboost <- function() {
  table <- cbind(fuzzed_table(), x = 1, fruit = "fig", size = 20)
  texts <- c(
    rep(list(file_bytes("tests/testthat/fixtures/xgboost-3.5.json")), 2),
    lapply(fuzzed_models(table)[-(1:2)], saved_bytes, ell_to_xgboost)
  )
  tokens <- c(strsplit("[]{},:\"\\-.0129e", "")[[1]], "null", "NaN", "1e39", "[]", "\\u0000")
  function(path) {
    text <- any_of(texts)
    if (runif(1) < 0.3) {
      writeBin(a_few_times(text, splice_bytes, tokens), path)
    } else {
      json <- jsonlite::parse_json(rawToChar(text))
      # The trees are most of the file, and lie deep.
      at <- c("learner", "gradient_booster", "model", "trees")[seq_len(any_of(c(1, 1, 3, 4, 4)))]
      json[[at]] <- a_few_times(json[[at]], mutate_value)
      jsonlite::write_json(json, path, auto_unbox = TRUE, digits = NA, null = "null")
    }
    use_model(ell_from_xgboost(path), table)
  }
}

# The pieces of a file of one page, as src/data/page_file.h has them. Those whose lengths it does
# not state end where their checksums match.
split_page_file <- function(bytes) {
  length_of <- function(from, before, checksum) {
    matches <- function(count) identical(checksum_of(bytes[from + seq_len(count)]), checksum)
    Find(matches, seq(before, length(bytes) - from, 4))
  }
  described <- 56 + word_at(bytes, 36)
  front_end <- 24 + length_of(24, described - 24, bytes[21:24])
  end <- 4096 * ceiling(front_end / 4096)
  parts <- lapply(1:3, function(part) {
    count <- length_of(end, 0, bytes[40 + 4 * part + 1:4])
    end <<- end + count
    bytes[end - count + seq_len(count)]
  })
  c(
    list(header = bytes[1:44], description = unserialize(bytes[57:described])),
    list(appendix = bytes[(described + 1):front_end]),
    stats::setNames(parts, c("by_row", "by_column", "labels"))
  )
}

join_page_file <- function(pieces) {
  parts <- pieces[c("by_row", "by_column", "labels")]
  description <- serialize(pieces$description, NULL)
  front <- c(pieces$header, sapply(parts, checksum_of), description, pieces$appendix)
  front[37:40] <- as_word(length(description))
  front[21:24] <- checksum_of(front[-(1:24)])
  c(front, raw(-length(front) %% 4096), unlist(parts, use.names = FALSE))
}

fuzz_pages <- function() {
  table <- fuzzed_table()
  bin <- function(format, formula, ...) {
    binned <- with_format(format, do.call(ell_data, list(formula, ..., device = "cpu")))
    split_page_file(saved_bytes(binned))
  }
  files <- list(
    bin("dense", y ~ number + text + grade + log1p(count) + offset(o), table, weights = quote(w)),
    bin("words", cbind(y, o) ~ number + day, source_of(cut_rows(table, 30))),
    bin("sparse", class ~ number + flag + text, table, weights = quote(w)),
    bin("wide_sparse", count ~ number + text, table, group = quote(w)),
    bin("bytes", y > 5 ~ number + count, table)
  )
  function(path) {
    pieces <- any_of(files)
    at <- any_of(c(names(pieces), "description", "description"))
    mutate <- if (at == "description") mutate_value else overwrite_bytes
    pieces[at] <- list(a_few_times(pieces[[at]], mutate))
    writeBin(join_page_file(pieces), path)
    binned <- ell_load(path, threads = 1)
    on.exit(ell_free(binned))
    fit <- function(...) ellboost(binned, rounds = 2, device = "cpu", threads = 1, ...)
    use_each(
      print(binned), ell_cuts(binned), saved_bytes(binned), predict(fit(), table),
      fit(valid = 0.3, colsample = 0.5, max_leaves = 6), fit(valid = table), fit(family = "rank"),
      fit(family = "absolute"), fit(family = "poisson")
    )
  }
}

# A file that is accepted must give the same rows in small batches, compressed, and across the end
# of the reader's block.
fuzz_csv <- function() {
  table <- file_table(12)
  table$text[1:3] <- c("a,\"b\"", "two\nlines", " \u00e9 ")
  written <- function(...) saved_bytes(table, function(x, path) data.table::fwrite(x, path, ...))
  texts <- list(written(), written(sep = ";", eol = "\r\n", quote = TRUE), written(sep = "\t"))
  marks <- strsplit(",;\t\"\r\n \2\3\32\\-.e0#", "")[[1]]
  tokens <- c(marks, "\"\"", "NA", "1e999", strrep("9", 19))
  binned_from <- function(source) {
    binned <- ell_data(y ~ ., source, device = "cpu", threads = 1)
    on.exit(ell_free(binned))
    list(binned$cuts, binned$schema$levels, symbols_of(binned), engine_data_labels(binned$pointer))
  }
  function(path) {
    text <- a_few_times(any_of(texts), splice_bytes, tokens)
    writeBin(text, path)
    whole <- binned_from(ell_csv(path))
    zipped <- withr::local_tempfile()
    title <- rep(charToRaw("t"), 2^17 - 100 - sample.int(length(text), 1))
    output <- gzfile(zipped, "wb")
    writeBin(c(title, charToRaw("\n"), text), output)
    close(output)
    stopifnot(identical(binned_from(ell_csv(zipped, sample(6, 1), skip = 1)), whole))
    writeBin(overwrite_bytes(file_bytes(zipped)), zipped)
    use_each(stopifnot(identical(binned_from(ell_csv(zipped, skip = 1)), whole)))
  }
}

fuzz_targets <- list(csv = fuzz_csv, pages = fuzz_pages, model = fuzz_model, xgboost = fuzz_xgboost)
