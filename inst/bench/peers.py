"""XGBoost and LightGBM behind one interface, at the settings that ellboost is timed with.

Each library is imported only when it is used, since a machine may have just one of them.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Table = Any  # a NumPy, CuPy or sparse SciPy array of rows by columns


class Job(NamedTuple):
    name: str
    engine: str
    path: str
    rows: int
    columns: int
    tiles: int
    is_sparse: bool
    family: str
    outputs: int
    depth: int  # 0 if it is not limited
    leaves: int  # likewise
    subsample: float
    colsample: float
    rounds: int
    repeat_seconds: float
    threads: int
    on_gpu: bool
    host_binning: bool

    @staticmethod
    def parse(record: str) -> "Job":
        fields = dict(line.split(": ", 1) for line in record.splitlines())
        return Job(
            name=fields["name"],
            engine=fields["engine"],
            path=fields["path"],
            rows=int(fields["rows"]),
            columns=int(fields["columns"]),
            tiles=int(fields["tiles"]),
            is_sparse=fields["kind"] == "sparse",
            family=fields["family"],
            outputs=int(fields["outputs"]),
            depth=int(fields["depth"].replace("Inf", "0")),
            leaves=int(fields["leaves"].replace("Inf", "0")),
            subsample=float(fields["subsample"]),
            colsample=float(fields["colsample"]),
            rounds=int(fields["rounds"]),
            repeat_seconds=float(fields["repeat_seconds"]),
            threads=int(fields["threads"]),
            on_gpu=fields["device"] == "cuda",
            host_binning=fields["host_binning"] == "TRUE",
        )


class Peer(Protocol):
    version: str

    def load(self) -> Table:
        """Read the job's file into the table that the peer is given. Not timed."""

    def bin(self, x: Table, y: Vector) -> Any: ...

    def fit(self, binned: Any, rounds: int) -> Any: ...

    def predictor(self, model: Any) -> Callable[[Table], Vector]:
        """Return a function from a table to margins that keeps no training data alive."""


def read_columns(job: Job) -> NDArray[np.float64]:
    return np.memmap(job.path, np.float64, "r", shape=(job.columns, job.rows // job.tiles))


def with_other_tiles(x: Table, tiles: int, arrays: Any = np) -> Table:
    if tiles == 1:
        return x
    whole = arrays.empty((tiles * len(x), x.shape[1]), x.dtype)
    for tile in range(tiles):
        whole[tile * len(x) : (tile + 1) * len(x)] = arrays.roll(x, -3 * tile, axis=1)
    return whole


def row_major(job: Job) -> Table:
    if not job.is_sparse:
        return with_other_tiles(np.ascontiguousarray(read_columns(job).T), job.tiles)
    import scipy.sparse

    with Path(job.path).open("rb") as file:
        starts = np.fromfile(file, np.int32, job.columns + 1)
        rows = np.fromfile(file, np.int32, starts[-1])
        values = np.fromfile(file, np.float64, starts[-1])
    return scipy.sparse.csc_matrix((values, rows, starts), (job.rows, job.columns)).tocsr()


class XGBoost:
    def __init__(self, job: Job) -> None:
        import xgboost

        self.library = xgboost
        self.version: str = xgboost.__version__
        self.job = job
        objectives: dict[str, dict[str, object]] = {
            "binomial": {"objective": "binary:logistic"},
            "multinomial": {"objective": "multi:softprob", "num_class": job.outputs},
            "gaussian": {"objective": "reg:squarederror", "multi_strategy": "multi_output_tree"},
            "multilabel": {"objective": "binary:logistic"},
            "poisson": {"objective": "count:poisson"},
            "gamma": {"objective": "reg:gamma"},
            "tweedie": {"objective": "reg:tweedie"},
            "huber": {"objective": "reg:pseudohubererror"},
            "absolute": {"objective": "reg:absoluteerror"},
            "quantile": {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
        }
        self.settings = {
            **objectives[job.family],
            "tree_method": "hist",
            "device": "cuda" if job.on_gpu else "cpu",
            "nthread": job.threads,
            "max_depth": job.depth,
            "max_leaves": job.leaves,
            "grow_policy": "lossguide" if job.leaves else "depthwise",
            "subsample": job.subsample,
            "colsample_bytree": job.colsample,
            "max_bin": 256,
            "eta": 0.1,
            "lambda": 1,
            "min_child_weight": 1,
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

    def bin(self, x: Table, y: Vector) -> Any:
        if self.job.on_gpu and self.job.is_sparse:
            # Sparse rows are binned on a GPU only by a first round, which then counts as binning.
            binned = self.library.DMatrix(x, y, nthread=self.job.threads)
            self.fit(binned, 1)
            return binned
        binned = self.library.QuantileDMatrix(
            self.on_device(x), y, max_bin=256, nthread=self.job.threads
        )
        self.wait()
        return binned

    def fit(self, binned: Any, rounds: int) -> Any:
        # xgboost.train() would end by serialising the model, which is no part of growing trees.
        model = self.library.Booster(self.settings, [binned])
        for index in range(rounds):
            model.update(binned, index)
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


class LightGBM:
    """It has no vector leaves, so each target gets a model of its own, on the same bins."""

    def __init__(self, job: Job) -> None:
        import lightgbm

        self.library = lightgbm
        self.version: str = lightgbm.__version__
        self.job = job
        objectives = {
            "binomial": "binary",
            "multilabel": "binary",
            "multinomial": "multiclass",
            "gaussian": "regression",
            "absolute": "l1",
        }
        classes = job.outputs if job.family == "multinomial" else 1
        # Its softmax Hessian is this many times the others'.
        factor = classes / (2 * (classes - 1)) if classes > 1 else 1
        self.settings = {
            "objective": objectives.get(job.family, job.family),
            "alpha": 0.5 if job.family == "quantile" else 1,  # the level, or Huber's delta
            "num_class": classes,
            "num_threads": job.threads,
            "max_depth": job.depth or -1,
            "num_leaves": job.leaves or 2**job.depth,
            "bagging_fraction": job.subsample,
            "bagging_freq": int(job.subsample < 1),
            "feature_fraction": job.colsample,
            "max_bin": 255,  # its largest one-byte setting, and ellboost's 256 less "missing"
            "learning_rate": 0.1 * factor,
            "lambda_l2": factor,
            "min_sum_hessian_in_leaf": factor,
            "min_data_in_leaf": 1,
            "use_quantized_grad": False,
            "verbose": -1,
        }

    def load(self) -> Table:
        return row_major(self.job)

    def bin(self, x: Table, y: Vector) -> Any:
        targets = y.reshape(len(y), -1).T
        return self.library.Dataset(x, targets[0], params=self.settings).construct(), targets

    def fit(self, binned: Any, rounds: int) -> Any:
        rows, targets = binned
        # Without keep_training_booster the time would include a trip through the text format.
        return [
            self.library.train(self.settings, rows.set_label(y), rounds, keep_training_booster=True)
            for y in targets
        ]

    def predictor(self, model: Any) -> Callable[[Table], Vector]:
        copies = [self.library.Booster(model_str=trees.model_to_string()) for trees in model]
        return lambda x: np.column_stack([trees.predict(x, raw_score=True) for trees in copies])


PEERS: dict[str, Callable[[Job], Peer]] = {"xgboost": XGBoost, "lightgbm": LightGBM}
