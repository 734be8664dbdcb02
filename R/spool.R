# Keeps the batches of a source for the second pass, in a file without a name. `add()` returns the
# size of the file. A replayed batch is a view of the file, and lasts only while it is visited.
new_spool <- function(dir) {
  spool <- engine_spool_new(dir)
  ends <- 0
  usual <- NULL
  add <- function(batch) {
    batch$features <- number_labels(drop_unread_columns(batch$features))
    usual <<- usual %||% batch$features[repeating_fields]
    ends[length(ends) + 1L] <<- engine_spool_write(spool, pack_batch(batch, usual))
  }
  replay_one <- function(i, visit) {
    record <- engine_spool_read(spool, ends[i], ends[i + 1L])
    on.exit(engine_free(record$pointer))
    visit(unpack_batch(record$vectors, usual))
  }
  list(
    add = add,
    is_whole = function() TRUE,
    replay = function(visit) for (i in seq_along(ends[-1L])) replay_one(i, visit),
    close = function() engine_free(spool)
  )
}

# For a source that can be read again: at the first lack of room, this gives up its file. It leaves
# as much free as it takes, since the pages may be bound for the same disk, and the host's
# other `writers` are taking as much.
new_optional_spool <- function(dir, writers = 1L) {
  spool <- NULL
  close <- function() {
    if (!is.null(spool)) spool$close()
    spool <<- NULL
  }
  trying <- function(code) tryCatch(code, ellboost_error_storage = function(e) close())
  add <- function(batch) {
    bytes <- spool$add(batch)
    if (engine_disk_room(dir) <= 2 * bytes * writers) close()
  }
  spool <- trying(new_spool(dir))
  list(
    add = function(batch) if (!is.null(spool)) trying(add(batch)),
    is_whole = function() !is.null(spool),
    replay = function(visit) spool$replay(visit),
    close = close
  )
}

# A shorter vector is quicker to serialise than to write on its own.
least_spooled_length <- 2048L

# These seldom differ between batches, and can outweigh the entries of a wide sparse one.
repeating_fields <- c("name", "vector", "column", "type", "units", "is_integer64")

# The long vectors of numbers among the features, after a raw vector that holds all the rest, less
# the fields that are as `usual`.
pack_batch <- function(batch, usual) {
  is_usual <- mapply(identical, batch$features[repeating_fields], usual)
  batch$features[repeating_fields[is_usual]] <- NULL
  vectors <- batch$features$vectors
  is_number <- vapply(vectors, typeof, "") %in% c("double", "integer")
  at <- which(is_number & lengths(vectors) >= least_spooled_length)
  batch$features$vectors[at] <- lapply(vectors[at], attributes)
  c(list(serialize(list(batch = batch, at = at), NULL, xdr = FALSE)), vectors[at])
}

unpack_batch <- function(packed, usual) {
  rest <- unserialize(packed[[1L]])
  batch <- rest$batch
  batch$features <- c(batch$features, usual[!repeating_fields %in% names(batch$features)])
  batch$features$vectors[rest$at] <- Map(
    `attributes<-`, packed[-1L], batch$features$vectors[rest$at]
  )
  batch
}

# Text becomes positions among its labels, as a factor is: R writes and reads strings one by one.
number_labels <- function(features) {
  for (j in which(lengths(features$tallies) > 0L)) {
    at <- features$vector[j]
    keys <- features$tallies[[j]]$keys
    if (is.null(keys)) next
    features$vectors[[at]] <- engine_spool_positions(features$vectors[[at]], keys)
    features$tallies[[j]]$keys <- NULL
  }
  features
}
