# The families for a numeric outcome.

gaussian_family <- function() {
  new_family(
    "gaussian", require_numbers,
    metric = "rmse", outputs = function(classes, outcomes) outcomes
  )
}

# With the log link, Newton's step overshoots on one side, and comes back by about 1 a round.
log_link_family <- function(name, refused, wanted, ...) {
  check <- function(binned, refuse) {
    require_one_number(binned, refuse)
    refuse_kinds(binned, refuse, refused, wanted)
  }
  new_family(name, check, link = "log", max_step = 2, ...)
}

poisson_family <- function() log_link_family("poisson", "negative", "0 or more")

gamma_family <- function() log_link_family("gamma", c("negative", "zero"), "above 0")

tweedie_family <- function(power = 1.5) {
  if (!is_number(power) || power <= 1 || power >= 2) {
    abort_argument("power", "a number above 1 (Poisson) and below 2 (gamma)", power)
  }
  power <- as.double(power)
  log_link_family(
    "tweedie", "negative", "0 or more",
    parameters = list(power = power), engine = list(shape = power)
  )
}

huber_family <- function(delta = NULL) {
  if (!is.null(delta)) delta <- check_positive(delta, "delta")
  settle <- function(binned, run) list(delta = delta %||% usual_delta(binned, run))
  new_family(
    "huber", require_one_number,
    parameters = list(delta = delta), engine = list(shape = delta %||% 0), settle = settle
  )
}

# Huber's 1.345 standard deviations, estimated as `mad()` does. Any delta fits a constant outcome.
usual_delta <- function(binned, run) {
  spread <- engine_outcome_spread(binned$pointer, run)
  if (spread > 0) min(1.345 * 1.4826 * spread, .Machine$double.xmax) else 1
}

absolute_family <- function() new_family("absolute", require_one_number)

quantile_family <- function(tau = 0.5) tau_family("quantile", "q", tau)

expectile_family <- function(tau = 0.5) tau_family("expectile", "e", tau)

most_taus <- 100L

tau_family <- function(name, prefix, tau) {
  is_sound <- is.numeric(tau) && isTRUE(all(tau > 0 & tau < 1))
  if (!is_sound || !length(tau) %in% seq_len(most_taus)) {
    abort_argument("tau", paste("from 1 to", most_taus, "numbers above 0 and below 1"), tau)
  }
  tau <- as.double(tau)
  names <- sprintf("%s%.10g", prefix, tau)
  if (is.unsorted(tau) || anyDuplicated(names) > 0L) {
    abort_input("`tau` must be in rising order, with no value twice.")
  }
  new_family(
    name, require_one_number,
    parameters = list(tau = tau), link = "sorted", engine = list(levels = tau),
    outputs = function(classes, outcomes) if (length(tau) > 1L) names
  )
}
