"""XGBoost, at the settings that ellboost is timed with."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from jobs import (
    Job,
    Table,
    Vector,
    log_loss_derivatives,
    read_columns,
    row_major,
    with_other_tiles,
)


def objective_of(job: Job) -> dict[str, object]:
    pairs = {
        "lambdarank_pair_method": "topk",
        "lambdarank_num_pair_per_sample": 32,
        "lambdarank_normalization": False,
        "lambdarank_score_normalization": False,
    }
    quantiles = {"objective": "reg:quantileerror", "quantile_alpha": job.levels}
    objectives: dict[str, dict[str, Any]] = {
        "binomial": {"objective": "binary:logistic"},
        "multinomial": {"objective": "multi:softprob", "num_class": job.outputs},
        "gaussian": {"objective": "reg:squarederror", "multi_strategy": "multi_output_tree"},
        "multilabel": {"objective": "binary:logistic"},
        "poisson": {"objective": "count:poisson"},
        "gamma": {"objective": "reg:gamma"},
        "tweedie": {"objective": "reg:tweedie"},
        "huber": {"objective": "reg:pseudohubererror"},
        "absolute": {"objective": "reg:absoluteerror"},
        "quantile": quantiles,
        "quantiles": quantiles,
        "expectile": {"objective": "reg:expectileerror", "expectile_alpha": job.levels},
        "cox": {"objective": "survival:cox"},
        "aft": {"objective": "survival:aft"},
        "pairwise": {"objective": "rank:pairwise", **pairs},
        "lambdamart": {"objective": "rank:ndcg", **pairs},
        "written": {"base_score": 0},
    }
    return objectives[job.family]


def controls_of(job: Job) -> dict[str, object]:
    controls: dict[str, object] = {}
    if job.monotone:
        controls["monotone_constraints"] = str(tuple(job.directions()))
    if job.set_size:
        controls["interaction_constraints"] = json.dumps(job.interaction_sets())
    if job.max_step:
        controls["max_delta_step"] = job.max_step
    if job.dropout:
        controls["rate_drop"] = job.dropout
    if job.is_forest:
        controls["num_parallel_tree"] = job.rounds
    if job.metric != "none":
        controls["eval_metric"] = job.metric
    return controls


def labels_of(job: Job, y: Vector) -> dict[str, Any]:
    if job.family == "cox":
        return {"label": np.where(y[:, 1] == 1, y[:, 0], -y[:, 0])}
    if job.family == "aft":
        upper = np.where(y[:, 1] == 1, y[:, 0], np.inf)
        return {"label_lower_bound": y[:, 0].copy(), "label_upper_bound": upper}
    return {"label": y, "group": job.group_sizes(len(y))}


class XGBoost:
    def __init__(self, job: Job) -> None:
        import xgboost

        self.library = xgboost
        self.version: str = xgboost.__version__
        self.job = job
        self.measured = np.nan
        # Its Hessian of a pair is twice the others'.
        factor = 2 if job.group_rows else 1
        self.settings = {
            **objective_of(job),
            **controls_of(job),
            "tree_method": "hist",
            "device": "cuda" if job.on_gpu else "cpu",
            "nthread": job.threads,
            "max_depth": job.depth,
            "max_leaves": job.leaves,
            "grow_policy": "lossguide" if job.leaves else "depthwise",
            "subsample": job.subsample,
            "colsample_bytree": job.colsample,
            "colsample_bynode": job.colsample_node,
            "max_bin": 256,
            "eta": job.learning_rate * factor,
            "lambda": factor,
            "min_child_weight": factor,
        }
        if job.on_gpu:
            import cupy

            self.cupy = cupy

    def load(self) -> Table:
        if not self.job.on_gpu or self.job.is_sparse:
            return row_major(self.job)
        columns = read_columns(self.job)
        if self.job.host_binning:
            return with_other_tiles(np.array(columns).T, self.job.tiles)
        x = self.cupy.empty(columns.shape[::-1], np.float32)
        for j in range(0, len(columns), 8):
            x[:, j : j + 8] = self.cupy.asarray(columns[j : j + 8]).T
        x = with_other_tiles(x, self.job.tiles, self.cupy)
        self.cupy.get_default_memory_pool().free_all_blocks()
        return x

    def on_device(self, x: Table) -> Table:
        # Given host data, XGBoost bins on the CPU and converts in the first round: slower in all.
        return self.cupy.asarray(x) if self.job.on_gpu else x

    def wait(self) -> None:
        if self.job.on_gpu:
            self.cupy.cuda.runtime.deviceSynchronize()

    def bin(self, x: Table, y: Vector, ref: Any = None) -> Any:
        if self.job.on_gpu and self.job.is_sparse:
            # Sparse rows are binned on a GPU only by a first round, which then counts as binning.
            binned = self.library.DMatrix(x, y, nthread=self.job.threads)
            self.fit(binned, 1)
            return binned
        binned = self.library.QuantileDMatrix(
            self.on_device(x),
            ref=ref,
            max_bin=256,
            nthread=self.job.threads,
            **labels_of(self.job, y),
        )
        self.wait()
        return binned

    def fit(self, binned: Any, rounds: int, valid: Any = None) -> Any:
        job = self.job

        def written(margin: Vector, rows: Any) -> tuple[Vector, Vector]:
            return log_loss_derivatives(margin, rows.get_label())

        # xgboost.train() would end by serialising the model, which is no part of growing trees.
        model = self.library.Booster(self.settings, [binned] if valid is None else [binned, valid])
        for index in range(1 if job.is_forest else rounds):
            if job.decay < 1:
                model.set_param("eta", job.learning_rate * job.decay**index)
            model.update(binned, index, written if job.family == "written" else None)
            if valid is not None:
                self.measured = float(model.eval(valid, iteration=index).rpartition(":")[2])
        self.wait()
        return model

    def predictor(self, model: Any) -> Callable[[Table], Vector]:
        device = json.loads(model.save_config())["learner"]["generic_param"]["device"]
        if self.job.on_gpu and device == "cpu":
            raise RuntimeError("XGBoost found no usable GPU, and fell back to the CPU")
        trees = model.copy()

        def predict(x: Table) -> Vector:
            if self.job.is_sparse:
                margin = trees.predict(self.library.DMatrix(x), output_margin=True)
            else:
                margin = trees.inplace_predict(self.on_device(x), predict_type="margin")
            return np.asarray(self.cupy.asnumpy(margin) if self.job.on_gpu else margin, np.float64)

        return predict
