# The losses of the speed benchmarks, found from any engine's margins on the training rows.

log_loss <- function(margin, y) -mean(plogis((2 * y - 1) * margin, log.p = TRUE))

lopsided_loss <- function(margin, y, levels, power) {
  mean(abs(rep(levels, each = length(y)) - (margin > y)) * abs(margin - y)^power)
}

# For each event. The times do not tie.
cox_loss <- function(margin, time, is_event) {
  latest_first <- order(time, decreasing = TRUE)
  margin <- margin[latest_first]
  mean((log(cumsum(exp(margin))) - margin)[is_event[latest_first]])
}

aft_loss <- function(margin, time, is_event) {
  z <- log(time) - margin
  -mean(ifelse(is_event, dnorm(z, log = TRUE) - log(time), pnorm(-z, log.p = TRUE)))
}

ndcg <- function(margin, y, group) {
  discount <- 1 / log2(1 + sequence(rle(group)$lengths))
  gains <- function(score) rowsum((2^y[order(group, -score)] - 1) * discount, group)
  mean(gains(margin) / gains(y), na.rm = TRUE)
}

# `margin` has a column for each output.
loss_of <- function(case, margin, y, levels, group) {
  switch(case$family,
    multilabel = ,
    written = ,
    binomial = log_loss(margin, y),
    gaussian = sqrt(mean((margin - y)^2)),
    multinomial = mean(log(rowSums(exp(margin))) - margin[cbind(seq_along(y), as.integer(y))]),
    poisson = ,
    gamma = ,
    tweedie = mean(abs(exp(margin) - y)),
    quantiles = lopsided_loss(margin, y, levels, 1),
    expectile = lopsided_loss(margin, y, levels, 2),
    cox = cox_loss(margin, y[, 1], y[, 2] == 1),
    aft = aft_loss(margin, y[, 1], y[, 2] == 1),
    pairwise = ,
    lambdamart = 1 - ndcg(margin, y, group),
    mean(abs(margin - y))
  )
}

# Stands for a loss that the user writes.
log_loss_derivatives <- function(y, link) {
  chance <- 1 / (1 + exp(-link))
  list(gradient = chance - y, hessian = chance * (1 - chance))
}
