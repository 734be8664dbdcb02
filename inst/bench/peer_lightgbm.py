"""LightGBM, at the settings that ellboost is timed with."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jobs import Job, Table, Vector, log_loss_derivatives, row_major


def objective_of(job: Job) -> object:
    def written(margin: Vector, rows: Any) -> tuple[Vector, Vector]:
        return log_loss_derivatives(margin, rows.get_label())

    objectives = {
        "binomial": "binary",
        "multilabel": "binary",
        "multinomial": "multiclass",
        "gaussian": "regression",
        "absolute": "l1",
        "quantiles": "quantile",
        "lambdamart": "lambdarank",
        "written": written,
    }
    return objectives.get(job.family, job.family)


def controls_of(job: Job) -> dict[str, object]:
    controls: dict[str, object] = {}
    if job.monotone:
        controls["monotone_constraints"] = job.directions()
    if job.set_size:
        controls["interaction_constraints"] = job.interaction_sets()
    if job.dropout:
        controls.update(boosting="dart", drop_rate=job.dropout, skip_drop=0, max_drop=0)
        controls.update(uniform_drop=True, xgboost_dart_mode=True)
    if job.is_forest:
        controls["boosting"] = "rf"
    return controls


class LightGBM:
    """Each target, and each quantile, gets a model of its own, on the same bins."""

    def __init__(self, job: Job) -> None:
        import lightgbm

        self.library = lightgbm
        self.version: str = lightgbm.__version__
        self.job = job
        self.measured = np.nan
        classes = job.outputs if job.family == "multinomial" else 1
        # Its softmax Hessian is this many times the others'.
        factor = classes / (2 * (classes - 1)) if classes > 1 else 1
        self.settings = {
            **controls_of(job),
            "metric": job.metric.replace("logloss", "binary_logloss"),
            "lambdarank_truncation_level": 32,
            "lambdarank_norm": False,
            "max_delta_step": job.max_step,
            "num_class": classes,
            "num_threads": job.threads,
            "max_depth": job.depth or -1,
            "num_leaves": job.leaves or 2**job.depth,
            "bagging_fraction": job.subsample,
            "bagging_freq": int(job.subsample < 1),
            "feature_fraction": job.colsample,
            "feature_fraction_bynode": job.colsample_node,
            "max_bin": 255,  # its largest one-byte setting, and ellboost's 256 less "missing"
            "learning_rate": job.learning_rate * factor,
            "lambda_l2": factor,
            "min_sum_hessian_in_leaf": factor,
            "min_data_in_leaf": 1,
            "use_quantized_grad": False,
            "verbose": -1,
        }

    def load(self) -> Table:
        return row_major(self.job)

    def bin(self, x: Table, y: Vector, ref: Any = None) -> Any:
        targets = y.reshape(len(y), -1).T
        rows = self.library.Dataset(
            x,
            targets[0],
            reference=ref and ref[0],
            group=self.job.group_sizes(len(y)),
            params=self.settings,
        )
        return rows.construct(), targets

    def fit(self, binned: Any, rounds: int, valid: Any = None) -> Any:
        rows, targets = binned
        job = self.job
        alphas = job.levels if job.family.startswith("quantile") else [1]  # Huber's delta
        rates = [job.learning_rate * job.decay**index for index in range(rounds)]
        schedule = self.library.reset_parameter(learning_rate=rates)
        # Without keep_training_booster the time would include a trip through the text format.
        models = [
            self.library.train(
                {**self.settings, "objective": objective_of(job), "alpha": alpha},
                rows.set_label(y),
                rounds,
                valid_sets=valid and [valid[0]],
                callbacks=[schedule] if job.decay < 1 else None,
                keep_training_booster=True,
            )
            for y in targets
            for alpha in alphas
        ]
        if valid:
            (self.measured,) = models[0].best_score["valid_0"].values()
        return models

    def predictor(self, model: Any) -> Callable[[Table], Vector]:
        copies = [self.library.Booster(model_str=trees.model_to_string()) for trees in model]
        # A forest's raw score is the sum of its trees.
        count = self.job.rounds if self.job.is_forest else 1
        return lambda x: np.column_stack([one.predict(x, raw_score=True) / count for one in copies])
