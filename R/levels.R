# From labels to codes. Labels are counted over the whole stream and coded at its end, so the codes
# do not depend on how the rows were batched.

most_codes <- 255L

as_utf8 <- function(x) {
  if (!l10n_info()[["UTF-8"]] && length(x) > 0L) {
    # In the C locale, `enc2utf8()` would spell out the bytes of text that is UTF-8 already.
    Encoding(x)[Encoding(x) == "unknown" & validUTF8(x)] <- "UTF-8"
  }
  enc2utf8(x)
}

# R looks for an interrupt only once in a thousand calls, and one call on millions of labels is
# slow. This looks as soon as `x` is computed.
interruptible <- function(x) {
  if (length(x) > 1e5) Sys.sleep(0)
  x
}

byte_order <- function(labels) interruptible(order(labels, method = "radix"))

# The labels of one factor or character vector, with their counts. `keys` are for the engine.
tally_labels <- function(x, weights = NULL) {
  tally <- engine_tally(x, weights)
  tally$keys <- if (is.character(x)) tally$labels
  tally$labels <- interruptible(as_utf8(tally$labels))
  tally
}

# Labels in order of arrival. A factor that declares one level just before another links them.
new_census <- function() {
  list(labels = character(), counts = double(), before = integer(), after = integer())
}

add_to_census <- function(census, labels, counts, keep_order) {
  if (anyNA(labels)) {
    counts <- counts[!is.na(labels)]
    labels <- labels[!is.na(labels)]
  }
  at <- interruptible(match(labels, census$labels))
  if (anyNA(at)) {
    fresh <- labels[is.na(at)]
    first <- interruptible(match(fresh, fresh))
    is_first <- first == seq_along(first)
    at[is.na(at)] <- length(census$labels) + cumsum(is_first)[first]
    census$labels <- interruptible(c(census$labels, fresh[is_first]))
    census$counts <- c(census$counts, double(sum(is_first)))
  }
  if (anyDuplicated(at) > 0L) { # the same text in two batches or encodings
    counts <- rowsum(counts, at, reorder = FALSE)[, 1L]
    at <- unique(at)
  }
  census$counts[at] <- census$counts[at] + counts
  if (keep_order && !identical(at, census$latest)) census <- link_levels(census, at)
  census
}

# A merge takes time in the size of the census, so tallies wait until they are as large together.
queue_for_census <- function(census, labels, counts) {
  census$queue <- c(census$queue, list(list(labels = labels, counts = counts)))
  census$waiting <- sum(census$waiting, length(labels))
  if (census$waiting < length(census$labels)) census else settle_census(census)
}

settle_census <- function(census) {
  if (is.null(census$queue)) {
    return(census)
  }
  joined <- function(part) unlist(lapply(census$queue, `[[`, part))
  add_to_census(census[names(new_census())], joined("labels"), joined("counts"), FALSE)
}

# Takes in the settled census of `later` rows.
merge_censuses <- function(census, later) {
  census <- add_to_census(census %||% new_census(), later$labels, later$counts, keep_order = FALSE)
  if (is.null(later$latest)) {
    return(census)
  }
  at <- match(later$labels, census$labels)
  link_levels(census, at[later$latest], at[later$before], at[later$after])
}

# Gives `find(labels, j)`, which is `match(labels, levels[[j]])`. That hashes all the levels anew at
# each call, so once many small batches have asked, a column gets a table that lasts.
new_level_finder <- function(levels) {
  lookup_cost <- 30 # of one label in a lasting table, against one level in `match()`
  calls <- integer(length(levels))
  tables <- vector("list", length(levels))
  function(labels, j) {
    known <- levels[[j]]
    calls[j] <<- calls[j] + 1L
    if (calls[j] <= lookup_cost || length(known) <= lookup_cost * length(labels)) {
      return(interruptible(match(labels, known)))
    }
    if (is.null(tables[[j]])) {
      tables[[j]] <<- table <- utils::hashtab(size = length(known))
      put <- utils::sethash
      for (at in seq_along(known)) put(table, known[[at]], at)
    }
    vapply(labels, utils::gethash, 0L, h = tables[[j]], nomatch = NA_integer_, USE.NAMES = FALSE)
  }
}

link_levels <- function(census, at, before = at[-length(at)], after = at[-1L]) {
  before <- c(census$before, before)
  after <- c(census$after, after)
  is_new <- !duplicated(paste(before, after))
  census$before <- before[is_new]
  census$after <- after[is_new]
  census$latest <- at
  census
}

# For levels that no batch has put in order. `factor()` sorts numbers by value, so this does too.
fallback_order <- function(census) {
  values <- if (is.null(census$latest)) NA else suppressWarnings(as.double(census$labels))
  if (anyNA(values)) byte_order(census$labels) else order(values, census$labels, method = "radix")
}

# An order of the labels that honours every link. NULL if links conflict.
declared_order <- function(census) {
  count <- length(census$labels)
  if (length(census$before) == 0L) {
    return(fallback_order(census))
  }
  if (identical(census$before, seq_len(count - 1L)) && all(census$after == census$before + 1L)) {
    return(seq_len(count))
  }
  rank <- order(fallback_order(census))
  followers <- split(census$after, factor(census$before, seq_len(count)))
  waiting_for <- tabulate(census$after, count)
  ready <- which(waiting_for == 0L)
  sorted <- integer(count)
  for (position in seq_len(count)) {
    if (length(ready) == 0L) {
      return(NULL)
    }
    first <- which.min(rank[ready])
    sorted[position] <- ready[first]
    freed <- followers[[ready[first]]]
    waiting_for[freed] <- waiting_for[freed] - 1L
    ready <- c(ready[-first], freed[waiting_for[freed] == 0L])
  }
  sorted
}

code_unordered <- function(census) {
  sorted <- byte_order(census$labels)
  sorted <- sorted[census$counts[sorted] > 0]
  codes <- seq_along(sorted) - 1L
  if (length(sorted) > most_codes) {
    pooled_code <- most_codes - 1L
    commonest <- order(census$counts[sorted], decreasing = TRUE, method = "radix")
    codes[] <- pooled_code
    codes[sort(commonest[seq_len(pooled_code)])] <- seq_len(pooled_code) - 1L
  }
  list(levels = interruptible(census$labels[sorted]), codes = codes)
}

code_ordered <- function(census, name, most) {
  sorted <- declared_order(census)
  if (is.null(sorted)) {
    abort_input("The batches disagree on the order of the levels of column ", ticked(name), ".")
  }
  counts <- census$counts[sorted]
  is_used <- counts > 0
  if (!any(is_used)) {
    return(list(levels = character(), codes = integer()))
  }
  nearest_used <- pmax(cumsum(is_used), 1L)
  list(levels = census$labels[sorted], codes = pool_neighbours(counts[is_used], most)[nearest_used])
}

# Codes for at most `most` runs of neighbours, with about equal counts.
pool_neighbours <- function(counts, most) {
  if (length(counts) <= most) {
    return(seq_along(counts) - 1L)
  }
  counts <- pmin(counts, fair_share(counts, most))
  group <- floor(most * (cumsum(counts) - counts / 2) / sum(counts))
  match(group, unique(group)) - 1L
}

# The rows for each code, once every level with more than that has a code of its own. A heavy level
# counts for no more than this, or it would use up codes that the others need.
fair_share <- function(counts, most) {
  heaviest <- sort(counts, decreasing = TRUE)[seq_len(most)]
  shares <- (sum(counts) - cumsum(heaviest) + heaviest) / rev(seq_len(most))
  shares[which.max(heaviest <= shares)]
}

# The cuts that give each code a symbol of its own.
code_cuts <- function(codes) seq_len(max(codes, 0L)) - 0.5
