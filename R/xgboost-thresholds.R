# XGBoost sends a row left if its value, rounded to a float, is below a float. We compare doubles.

most_float <- 2^128 - 2^104

# The least double that rounds to each float or above, so that both tests agree on every double.
double_thresholds <- function(floats) {
  # A double overflows where it would round to 2^128.
  bounded <- function(x) pmin(pmax(x, -2^128), 2^128)
  middle <- (bounded(engine_floats(floats, -1L)) + bounded(floats)) / 2
  is_low <- engine_floats(middle) < floats
  middle[is_low] <- engine_next_doubles(middle[is_low], 1L)
  replace(middle, floats == -Inf, -Inf)
}

# For the thresholds of some splits on numbers: their `floats`, and whether each `is_kept`.
float_thresholds <- function(thresholds, feature, model) {
  floats <- thresholds
  is_kept <- logical(length(thresholds))
  for (at in split(seq_along(feature), feature)) {
    j <- feature[at[1L]]
    cuts <- sort(unique(c(model$cuts[[j]], thresholds[at])))
    place <- match(thresholds[at], cuts)
    cuts <- as_column_values(cuts, model$schema, rep(j, length(cuts)))
    nearest <- floats_for_cuts(cuts)
    floats[at] <- nearest[place]
    is_kept[at] <- survives_rounding(cuts, nearest)[place]
  }
  # XGBoost takes no infinite values, and other runtimes no infinite thresholds.
  list(floats = pmin(pmax(floats, -most_float), most_float), is_kept = is_kept)
}

# Whether each double is a float, or halfway between two.
is_coarse <- function(x) {
  mirrored <- 2 * x - engine_floats(x)
  is.infinite(x) | is.finite(mirrored) & engine_floats(mirrored) == mirrored
}

# The decimal of so many digits that each double is, but for rounding errors. NA if there is none.
as_decimal <- function(x, digits) {
  decimal <- as.double(sprintf("%.*e", digits - 1L, x))
  replace(decimal, !(abs(decimal - x) <= 4 * .Machine$double.eps * abs(x)) %in% TRUE, NA)
}

# All the doubles that round to the same float as a cut must go one way. They follow the one among
# them that is likeliest to be in the data: a float, a short decimal, or a common value. The sketch
# puts cuts at such a value and at the next double, and only the first if the value is the largest.
floats_for_cuts <- function(cuts) {
  nearest <- engine_floats(cuts)
  below <- engine_next_doubles(cuts, -1L)
  goes_left <- data.table::fcase(
    is_coarse(cuts) | is_coarse(below), nearest < cuts,
    below %in% cuts, TRUE,
    cuts %in% below, FALSE,
    !is.na(as_decimal(cuts, 12L)), as_decimal(cuts, 12L) < cuts,
    default = NA
  )
  is_open <- is.na(goes_left)
  goes_left[is_open] <- which(is_open) < length(cuts)
  ifelse(goes_left, engine_floats(cuts, 1L), nearest)
}

# A cut is lost if floats there are too sparse for the column: if they skip whole numbers, or lie
# further apart than a thousandth of the bins beside it. Short decimals are safe at any spacing.
survives_rounding <- function(cuts, floats) {
  spacing <- engine_floats(abs(cuts), 1L) - engine_floats(abs(cuts))
  gaps <- diff(cuts)
  is_twin <- cuts[-1L] == engine_next_doubles(cuts[-length(cuts)], 1L)
  gaps[is_twin | !is.finite(gaps)] <- Inf
  width <- pmin(c(Inf, gaps), c(gaps, Inf))
  # A lone cut of many decimal digits lies between values that differ in the last of them.
  is_fine <- width == Inf & !is.na(as_decimal(cuts, 13L))
  is_short <- !is.na(as_decimal(cuts, 7L)) | is_coarse(cuts)
  is_roomy <- spacing <= 1 & (is_short & spacing <= width | spacing <= width / 1000 & !is_fine)
  is.infinite(cuts) | double_thresholds(floats) == cuts | is_roomy %in% TRUE
}
