# Every method ends here, so the arguments and their checks are written once.
bin_and_fit <- function(x, y = NULL, ..., family = NULL, weights = NULL, offset = NULL,
                        group = NULL, rounds = NULL, learning_rate = NULL, max_depth = 6,
                        max_leaves = Inf, lambda = 1, alpha = 0, min_gain = 0, min_child_weight = 1,
                        subsample = 1, colsample = 1, valid = NULL, metric = NULL,
                        early_stop = NULL, max_bin = 256, device = "auto", threads = NULL,
                        storage = ell_storage(), comm = NULL, control = ell_control()) {
  comm <- comm_of(x, comm)
  together(comm, {
    refuse_arguments(control_names, ...names(), "Give it in `control = ell_control()`.")
    check_no_dots(...length(), ...names())
    family <- check_family(family)
    if (missing(control)) control <- usual_control
    open <- open_settings(check_made_by(control, "control", "ell_control"), c(
      rounds = is.null(rounds), learning_rate = is.null(learning_rate),
      max_depth = missing(max_depth), lambda = missing(lambda),
      min_child_weight = missing(min_child_weight), subsample = missing(subsample),
      colsample = missing(colsample)
    ))
    if (!is.null(open)) rounds <- rounds_allowed_by(learning_rate)
    rounds <- check_count(rounds %||% if (is.null(early_stop)) 100L else most_rounds, "rounds")
    settings <- list(
      rounds = rounds,
      learning_rate = check_rates(learning_rate %||% 0.1, rounds),
      max_depth = check_count_or_inf(max_depth, "max_depth", 1L, most_depth),
      max_leaves = check_count_or_inf(max_leaves, "max_leaves", 2L, .Machine$integer.max),
      lambda = check_not_negative(lambda, "lambda"),
      alpha = check_not_negative(alpha, "alpha"),
      min_gain = check_not_negative(min_gain, "min_gain"),
      min_child_weight = check_not_negative(min_child_weight, "min_child_weight"),
      subsample = check_share(subsample, "subsample"),
      colsample = check_share(colsample, "colsample")
    )
    settings <- fill_open(c(settings, settings_in(control)), usual_sampling, open)
    check_growth(settings)
    check_sampling(settings)
    env <- if (inherits(x, c("ell_input", "ell_data"))) x[["env"]]
    watch <- check_watch(valid, metric, early_stop, control, settings, env, has_formula(x))
    hardware <- check_hardware(device, threads, comm)
    check_same_plan(comm, settings, family, watch, open)

    if (inherits(x, "ell_data")) {
      x <- as_shard(x, comm)
      x$storage <- if (missing(storage)) x$storage else check_limits_only(storage)
    } else {
      input <- input_for_family(as_input(x, y, weights, offset, group), family)
      input <- refusing_many_rows(input, numbering_work(family, watch))
      x <- if (!is.null(open) && is.null(early_stop)) {
        bin_for_trials(input, max_bin, check_made_by(storage, "storage", "ell_storage"), hardware)
      } else {
        bin_input(refusing_unused_group(input, family, watch), NULL, max_bin, storage, hardware)
      }
      on.exit(ell_free(x))
    }
    if (!is.null(watch$folding)) {
      cross_validate(x, family, settings, hardware, watch)
    } else if (!is.null(open)) {
      if (is.null(early_stop)) x <- leave_room_for_trials(x)
      choose_and_fit(x, family, settings, open, hardware, watch)
    } else {
      fit_binned(x, family, settings, hardware, watch)
    }
  })
}

#' Train gradient boosted trees
#'
#' Trains a model for regression or classification, on a GPU or on CPUs, from data in memory or
#' from a source of batches. The same rows in the same order give `identical()` trees on every
#' device, for any number of threads, batch size and storage.
#'
#' @section Defaults:
#' With `rounds` given, nothing is tuned, and the other settings default to the values in the usage.
#' With `rounds = NULL`, the package chooses those of these that are not given:
#'
#' * `rounds`, `learning_rate` and `max_depth`, by trials. A trial grows trees of one depth until
#'   the family's metric on held-out rows stops improving, and neighbouring depths among 1, 2, 4, 6,
#'   8 and 10 are tried while that helps. The model is then trained on every row, at the best depth
#'   and a lower rate. If the trials show nothing to learn, it gets one round.
#' * `lambda` and `min_child_weight`, from the family, the median weight and the rarest class. A
#'   leaf never needs more than the Hessian that ten rows have at the start, so rare events are
#'   learned too.
#' * `subsample`, as 0.75.
#' * `vector_leaves`, for a multinomial model. After the depths, one more trial has the classes
#'   share their trees, at depth 4 (6 from 10,000 rows), with a tenth of the `lambda` and a fiftieth
#'   of the `min_child_weight`. It is left out if classes times features times `max_bin` exceeds
#'   2^19. Give `vector_leaves` in [ell_control()] to be sure how many trees a round has.
#' * `colsample_node`, unless some share of the columns is given. It is 0.3, or 0.7 if that does
#'   better in one more trial, which is made when the best depth was found in 150 rounds or fewer.
#'
#' The trials use five-fold cross-validation, with fewer of the folds as the rows grow, down to one
#' from 12,500 rows. Classes keep their proportions, and a `group` stays whole: give one if rows
#' are related, or the model will be too bold for new groups. There is only one trial with a given
#' `max_depth`, with `dropout`, or above a million rows, where its depth is 8. Below 10 rows or
#' groups, above 20 million rows, or if a fold cannot be trained on, there are no trials and the
#' table's size decides. A loss from [ell_loss()] is judged by its derivatives.
#'
#' With `valid` and `early_stop`, that set and its first metric judge the trials and end the
#' training, within 10,000 rounds; no other rows are held out. Without `early_stop`, `valid` judges
#' nothing. A schedule of rates allows as many rounds as it has rates above zero. Callbacks and
#' checkpoints see only the final training, and a fit that resumes repeats the trials.
#'
#' The choice follows [set.seed()], and is the same for every device, number of threads and storage.
#' It takes several times as long as the final training. Holding rows out takes about 50 bytes a
#' row, which must fit in half of any `host_bytes`; the pages then get the other half. `print()`
#' shows the choice. The model's `settings`, given after the same seed, train the same trees, and
#' its `chosen` has the names of the chosen `settings`, what they were chosen `by`, and a table of
#' the `trials`.
#'
#' @section Columns:
#' Features are read where they lie, with no copy of the table and no dummy variables. They can be
#' numbers, logicals, `integer64`, dates, date-times, durations, factors or text.
#'
#' * `NA` and `NaN` are missing. Each split learns which way missing values go; no row is dropped.
#' * Factors and text are split into two groups of levels. Beyond 255 levels, all but the 254
#'   commonest are pooled. An ordered factor is split in its order.
#' * `integer64` values are told apart exactly up to 4e18 in size, and within 2^53 of the size of
#'   the first that is larger. Other values are read in steps of 16, and it is an error if two share
#'   a step (they are compared in runs of 4,096 distinct values). Beyond 2^53, a cut across a wide
#'   gap lies toward the value of greater size, not halfway.
#' * The model remembers the columns' names, types, levels and units, and checks new data by them.
#'
#' @section Sparse matrices:
#' Any sparse matrix of the Matrix package can stand where a matrix can, and is never made dense. A
#' `dgCMatrix` is read where it lies, and the other classes are first converted to one. An absent
#' entry is zero; only an entry of `NA` or `NaN` is missing. The sparse and dense forms of a table,
#' and any mix of them among batches, give `identical()` models and predictions.
#'
#' @section Formulas:
#' Join terms with `+` and remove them with `-`. A `.` stands for every column other than those in
#' the outcome and one that is named alone as the weights, the offset or the group. Trees find
#' interactions themselves, so `:`, `*` and their kin are refused. A variable that is not in `data`
#' is looked up where the formula was made.
#'
#' A term must give a row the same value whichever rows come with it. It can use:
#'
#' * arithmetic, comparisons and logic, within `I()`; `log()`, `sqrt()`, `round()` and the other
#'   mathematical functions; `ifelse()`, `pmin()`, `pmax()`, `is.na()`; `%in%` with a constant.
#' * `factor()`, `cut()` with given break points, `findInterval()`, `as.numeric()` and the like.
#' * `substr()`, `paste()`, `grepl()`, `sub()`, `tolower()` and the like; `weekdays()`, `months()`,
#'   `difftime()`. A difference of date-times is in seconds unless `units` says otherwise, and
#'   a date-time is read in the time zone that its column had in training.
#' * for data in memory only: summaries such as `mean()`, `sd()` and `quantile()`, and `scale()`,
#'   `poly()`, `splines::ns()` and `splines::bs()`. They are frozen at their values in training.
#'
#' A term that would have to round `integer64` values beyond 2^53 to give whole numbers or groups,
#' such as `abs()`, `pmin()` or `%in%`, is an error; `as.double()` allows the rounding.
#'
#' Anything not listed is refused: compute the column first. For data in memory, the outcome and the
#' weights can be any expression.
#'
#' @section Several outcomes:
#' `cbind(y1, y2) ~ .`, or a `y` with several columns, fits a gaussian model of them all in the same
#' passes over the data. Each outcome has its own intercept; the weights and the offset apply to
#' every one. Between batches, and with the `ref` of [ell_data()], they are matched by name.
#'
#' Each outcome gets a tree of its own in every round, or all share one if `vector_leaves` is set in
#' [ell_control()]. Their sizes may differ by a factor of up to 1e40.
#'
#' @section Validation:
#' `valid` is one of these, or a named list of several:
#'
#' * a data frame or a source, if training used a formula. The outcome, and weights and groups that
#'   come from columns, are read as the formula says.
#' * `list(x = , y = )`, with any `weights`, `offset` and `group`, or a source of such lists.
#' * binned data with the same bins, from `ell_data(ref = )`.
#' * a share of the rows, such as 0.2. Those rows are drawn at random, and help to choose the bins
#'   but not the trees. Classes, and the events of survival times, keep their proportions. With a
#'   `group`, it is a share of the groups, which are held out whole.
#'
#' The model's `log` is a data.table of `round`, `set`, `metric` and `value`. With `early_stop`,
#' `best_round` is the first round with the best value, and [predict()] uses the trees up to it.
#' A set takes about 24 bytes a row beside its bins, within the limits of `storage`.
#'
#' @param x A data frame or a dense or sparse matrix of features, an [ell_batches()] source of
#'   `list(x = , y = )`, or the result of [ell_data()].
#' @param y The outcome: numbers, logicals, a factor or text, with none missing. Several outcomes
#'   are a matrix or data frame. Survival times come from [survival::Surv()].
#' @param formula A formula such as `y ~ .` or `y ~ . - id + offset(log(hours))`.
#' @param data A data frame, a matrix with column names, or an [ell_batches()] source of them.
#' @param ... For the other methods, the arguments of the data frame method. An unknown or unused
#'   argument is an error, as are `weights`, `offset`, `group` and `max_bin` with binned data.
#' @param family The loss: a name such as `"poisson"`, one of R's families, or an object such as
#'   `ell_tweedie(1.5)`. [ell_families] lists them. The default is gaussian for numbers, binomial
#'   for logicals and for two levels, multinomial for more, and multilabel for several columns of
#'   logicals. A binomial model gives the probability of the second level, or of 1 if the outcome is
#'   numeric. A factor keeps the order of its levels, and text is sorted by its UTF-8 bytes.
#' @param weights A weight for each row, finite and not negative. With a formula, it is looked up in
#'   `data` first.
#' @param offset A known part of the link for each row, looked up like `weights`. One that comes
#'   from columns is computed again from new data; any other must be given to `predict()`. A
#'   multinomial model cannot have one.
#' @param group Each row's group, such as its query or its patient, looked up like `weights`:
#'   numbers, text or a factor, in any order, with none missing. Rows are ranked within their
#'   groups, and are held out by whole groups. It takes 4 bytes a row in R's memory.
#' @param rounds The number of boosting rounds. `NULL` lets the package choose it, along with other
#'   settings that are not given: see the section on defaults. A round grows one tree, or one for
#'   each output: a class of a multinomial model, or one of several outcomes.
#' @param learning_rate The factor by which each tree is shrunk. `NULL` means 0.1 if `rounds` is
#'   given, and otherwise lets the package choose. For a schedule, one for each round, or a function
#'   of the round's number.
#' @param max_depth The most splits from a root to a leaf, up to 1,024. With a finite `max_leaves`
#'   it can be `Inf`; a tree that then reaches a depth of 1,024 is an error.
#' @param max_leaves The most leaves in a tree. If it is finite, the tree grows best first: each
#'   split is the one that gains most among all its leaves. `max_depth` still holds, and its
#'   default allows 64 leaves: raise it for more.
#' @param lambda,alpha The L2 and L1 penalties on the values of leaves.
#' @param min_gain The gain that a split must exceed, on the scale of XGBoost's `gamma`.
#' @param min_child_weight The least sum of Hessians on each side of a split. In a gaussian model
#'   that is the sum of the rows' weights. Only the rows that were drawn count.
#' @param subsample,colsample The shares of the rows and of the columns that are drawn, without
#'   replacement, for each round. Each row is drawn with this chance; the columns are a fixed
#'   number, and at least one. [set.seed()] fixes the draws. [ell_control()] has other kinds of
#'   sampling.
#' @param valid Rows on which the model is measured after each round: see the section on validation.
#' @param metric What is measured there: one or more of the names in [ell_metrics], or results of
#'   [ell_metric()]. The default is the family's own.
#' @param early_stop Training stops once the first metric has not improved for this many rounds, on
#'   the first set of `valid` or on the one named, as in `c(test = 20)`.
#' @param max_bin The most bins for a numeric or ordered column, from 2 to 65,536, counting the
#'   one for missing values. Above 256 a value takes two bytes, and training is slower.
#' @param device `"cpu"`, `"cuda"`, or a GPU by number, as in `"cuda:1"`. A GPU that is not usable
#'   is an error. `"auto"` takes a usable GPU for storage on the GPU and, if 256 MB of it are free,
#'   for a source or for two million cells or more; otherwise the CPU.
#' @param threads The number of CPU threads. The default is the environment variable
#'   `ELLBOOST_THREADS`, then the option `ellboost.threads`, then every usable core.
#' @param storage Where the binned data is kept, and the limits on memory: see [ell_storage()]. With
#'   binned data it can only change the limits, which are otherwise those of the binning.
#' @param comm [ell_mpi()], if this process has one shard of the rows and other ranks have the rest.
#'   Data that was binned with a `comm` brings it along.
#' @param control Rarer settings: see [ell_control()].
#' @return A model of class `ellboost`. It is plain R data, with no training rows and no environment
#'   in it, so [saveRDS()] keeps it. Its elements include `family`, `classes`, `outcomes` (their
#'   names, if there are several), `intercept`, `settings`, `best_round` (the last, without
#'   `early_stop`), `log`, `rows` and `usage` (see [ell_storage()]).
#' @seealso [predict.ellboost()], [update.ellboost()], [ell_cv()], [ell_trees()], [ell_cuts()]
#' @examples
#' # The package chooses the settings
#' ellboost(mpg ~ ., data = mtcars, threads = 2)
#'
#' # Regression, with missing values among the features
#' ozone <- airquality[!is.na(airquality$Ozone), ]
#' fit <- ellboost(log(Ozone) ~ . - Day, data = ozone, rounds = 50, max_depth = 3, threads = 2)
#' fit
#' exp(predict(fit, head(ozone), threads = 2))
#'
#' # Classification, from a matrix
#' x <- as.matrix(iris[1:4])
#' fit <- ellboost(x, iris$Species, rounds = 20, threads = 2)
#' predict(fit, x[c(1, 51, 101), ], threads = 2)
#'
#' # Two outcomes, in trees of eight leaves that each see half the rows
#' fit <- ellboost(
#'   cbind(mpg, qsec) ~ ., data = mtcars,
#'   rounds = 100, max_leaves = 8, max_depth = Inf, subsample = 0.5, threads = 2
#' )
#' predict(fit, head(mtcars), threads = 2)
#' @export
ellboost <- function(x, ...) {
  UseMethod("ellboost", together(comm_among(...), dispatch_target(x, ...names())))
}

#' @rdname ellboost
#' @export
ellboost.formula <- function(formula, data = NULL, ..., weights = NULL, offset = NULL,
                             group = NULL) {
  together(comm_among(...), {
    refuse_arguments(c("x", "y"), ...names(), "The formula names the outcome and the features.")
    input <- formula_input(
      formula, data, deferred(substitute(weights), weights), deferred(substitute(offset), offset),
      deferred(substitute(group), group)
    )
    input$env <- environment(formula) %||% globalenv()
    bin_and_fit(input, NULL, ...)
  })
}

#' @rdname ellboost
#' @export
ellboost.data.frame <- bin_and_fit

#' @rdname ellboost
#' @export
ellboost.matrix <- function(x, y = NULL, ...) bin_and_fit(x, y, ...)

#' @rdname ellboost
#' @export
ellboost.ell_batches <- function(x, ...) {
  together(comm_among(...), {
    refuse_parts_beside_source(...names())
    bin_and_fit(x, NULL, ...)
  })
}

#' @rdname ellboost
#' @export
ellboost.ell_data <- function(x, ...) {
  x$env <- parent.frame() # binned data keeps no environment for its formula's functions
  together(comm_of(x, comm_among(...)), {
    refuse_arguments(
      c("y", "weights", "offset", "group", "max_bin"), ...names(),
      "The data is binned already, so this belongs in the call to `ell_data()`."
    )
    bin_and_fit(check_live(x), NULL, ...)
  })
}

#' @export
ellboost.default <- function(x, ...) together(comm_among(...), abort_unusable_input(x))
