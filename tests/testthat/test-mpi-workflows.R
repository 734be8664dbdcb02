skip_without_mpi()

folder <- withr::local_tempdir()

# The calls that each rank makes, and that one process makes with `comm = NULL`.
workflows <- quote({
  table <- shard_table(600)
  shares <- c(2, 0, 3)
  x <- table$x[c("V1", "V5", "V20", "V35", "kind")]
  plain <- list(x = x, y = table$score, max_depth = 3, subsample = 0.8)
  fit <- function(..., with = ellboost) {
    fit_shard(utils::modifyList(plain, list(...)), comm, shares, fit = with)
  }
  own <- shard_of(plain, comm, shares)
  fit_own <- function(..., x = own$x, y = own$y) ellboost(x, y, ..., threads = 1, comm = comm)
  is_last <- rank_of(comm) == count_ranks(comm) - 1L
  log_cosh <- ell_loss(function(y, link) list(gradient = tanh(link - y), hessian = 1))
  set.seed(1)
  start <- fit_own(rounds = 2, subsample = 0.7)
  given <- shard_of(list(x = x, y = rep_len(c("b", "a", "c"), 600)), comm, shares)$y
  list(
    chosen = fit(y = table$score > 0.5, weights = table$weights, learning_rate = 0.7),
    chosen_written = fit(family = log_cosh, learning_rate = rep(0.5, 4)),
    updated = without_usage(update(start, own[c("x", "y")], 2, threads = 1, comm = comm)),
    stopped = fit(rounds = 9, control = list(
      callbacks = if (is_last) function(state) if (state$model()$best_round == 4) "stop"
    )),
    cv = fit(rounds = 3, folds = 3, group = table$query %% 17, with = ell_cv),
    cv_given = fit(rounds = 2, folds = given, with = ell_cv),
    diverged = error_of(fit_own(
      y = own$y * 1e3, rounds = 90, learning_rate = 1e6, max_depth = 1
    ))$message,
    split_group = error_of(
      fit_own(family = ell_rank("pairwise"), group = rep_len(1:7, length(own$y)), rounds = 1)
    ),
    other_stop = error_of(fit_own(rounds = 3, valid = 0.2, early_stop = 1 + is_last)),
    bad_loss = error_of(fit_own(family = ell_loss(function(y, link) {
      if (is_last) stop("no slope here")
      list(gradient = link - y, hessian = 1)
    }))),
    sent = vapply(c(1, 0.5), function(share) {
      wide <- fit_own(x = own$x[rep(1L, 48)], rounds = 1, max_depth = 3, colsample = share)
      wide$usage$sent_bytes
    }, 0),
    symbols = length(start$cuts[[1L]]) + 2
  )
})
alone <- eval(workflows, list(comm = NULL))
ranks <- on_ranks(3, eval(workflows), with = list(workflows = workflows))

test_that("ranks choose settings, go on and stop as one process does", {
  expect_identical(alone$stopped$best_round, 4L)
  expect_identical(alone$chosen$chosen$by, "5-fold cross-validation")
  names <- c("chosen", "chosen_written", "updated", "stopped")
  expect_fits_of_one_process(lapply(ranks, `[`, names), alone)
})

test_that("cross-validation measures all the rows, and each rank predicts its own", {
  for (name in c("cv", "cv_given")) {
    found <- lapply(ranks, `[[`, name)
    for (part in c("log", "summary", "best_round")) {
      for (cv in found) expect_identical(cv[[part]], alone[[name]][[part]])
    }
    for (part in c("fold", "predictions")) {
      expect_identical(unlist(lapply(found, `[[`, part)), alone[[name]][[part]])
    }
  }
})

test_that("what cannot be trained ends all ranks with its cause", {
  expect_match(alone$diverged, "diverged in round")
  for (rank in ranks) expect_match(rank$diverged, alone$diverged, fixed = TRUE)
  expect_all_refused(ranks, "split_group", "all the rows of a `group` on one rank, but rank 2")
  expect_all_refused(ranks, "other_stop", "`early_stop` must be the same on all ranks")
  expect_all_refused(ranks, "bad_loss", "^On rank 2: Cannot use .*no slope here")
})

# Of a full tree's seven histograms, four are built. A rank keeps a third of each, and also sends
# its counts of exponents and its splits.
test_that("only the built histograms of the sampled features travel", {
  expect_identical(alone$sent, c(0, 0))
  histograms <- 4 * c(48, 24) * alone$symbols * 16 * 2 / 3
  for (rank in ranks) {
    expect_identical(rank$sent - histograms, rep(2 * 256 * 8 + 16 + 7 * 64, 2))
  }
})

test_that("a killed job resumes from its checkpoint", {
  path <- file.path(folder, "checkpoint")
  job <- quote({
    case <- shard_cases("binomial")[[1L]]
    case$early_stop <- NULL
    case$rounds <- 6
    case$subsample <- 0.7
    seen <- NULL
    case$control <- list(callbacks = function(state) {
      seen <<- c(seen, state$round)
      if (dies && state$round == 5 && comm$rank == 1) tools::pskill(Sys.getpid(), tools::SIGKILL)
    })
    # Only rank 0 can reach the file.
    if (!is.null(comm)) {
      case$control$checkpoint <- if (comm$rank == 0) path else file.path(path, "nowhere")
      case$control$checkpoint_every <- 2
    }
    list(fit = fit_shard(case, comm, c(1, 2)), seen = seen)
  })
  expect_false(launch_ranks(2, job, list(path = path, dies = TRUE))$status == 0L)
  resumed <- on_ranks(2, eval(job), with = list(job = job, path = path, dies = FALSE))
  whole <- eval(job, list(comm = NULL, dies = FALSE))
  for (rank in resumed) {
    expect_identical(rank$seen, 5:6)
    expect_identical(rank$fit, whole$fit)
  }
  expect_refusal(
    ellboost(y ~ ., two_groups(), rounds = 6, control = ell_control(checkpoint = path)),
    "it has other shards"
  )
})
