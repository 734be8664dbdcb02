# Accelerated failure time: log(time) is the link plus `scale` times an error.

# For each distribution of the error, its upper tail and the cap on a step, in units of the scale.
# The tails of the last two are straight, and leave Newton's step unbounded.
aft_errors <- list(
  normal = list(above = function(z) stats::pnorm(-z), max_step = Inf),
  logistic = list(above = function(z) stats::plogis(-z), max_step = 3),
  extreme = list(above = function(z) exp(-exp(z)), max_step = 2)
)

aft_family <- function(distribution = "normal", scale = 1) {
  distribution <- check_choice(distribution, "distribution", names(aft_errors))
  if (!is_number(scale) || scale < 1e-3 || scale > 1e3) {
    abort_argument("scale", "a number from 0.001 to 1000", scale)
  }
  scale <- as.double(scale)
  error <- aft_errors[[distribution]]
  parameters <- list(distribution = distribution, scale = scale)
  check <- function(binned, refuse) {
    require_survival(binned, refuse)
    refuse_kinds(binned, refuse, c("negative", "zero"), "a time above 0", columns = 1L)
  }
  new_family(
    "aft", check,
    parameters = parameters, link = "log",
    engine = list(distribution = distribution, shape = scale), max_step = error$max_step * scale,
    survival = function(link, times, model) error$above(outer(-link, log(times), `+`) / scale)
  )
}
