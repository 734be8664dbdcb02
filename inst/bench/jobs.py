"""A job that measure.R describes, and the files of its table."""

from pathlib import Path
from typing import Any, NamedTuple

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
    colsample_node: float
    levels: list[float]
    group_rows: int
    monotone: int
    set_size: int
    max_step: float  # 0 if it is not limited
    dropout: float
    is_forest: bool
    learning_rate: float
    decay: float
    metric: str
    valid: float
    folds: int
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
            colsample_node=float(fields["colsample_node"]),
            levels=[float(level) for level in fields["levels"].split()],
            group_rows=int(fields["group_rows"]),
            monotone=int(fields["monotone"]),
            set_size=int(fields["set_size"]),
            max_step=float(fields["max_step"]),
            dropout=float(fields["dropout"]),
            is_forest=fields["forest"] == "TRUE",
            learning_rate=float(fields["learning_rate"]),
            decay=float(fields["decay"]),
            metric=fields["metric"],
            valid=float(fields["valid"]),
            folds=int(fields["folds"]),
            rounds=int(fields["rounds"]),
            repeat_seconds=float(fields["repeat_seconds"]),
            threads=int(fields["threads"]),
            on_gpu=fields["device"] == "cuda",
            host_binning=fields["host_binning"] == "TRUE",
        )

    def directions(self) -> list[int]:
        return [int(column < self.monotone) for column in range(self.columns)]

    def interaction_sets(self) -> list[list[int]]:
        sets: list[list[int]] = np.arange(self.columns).reshape(-1, self.set_size).tolist()
        return sets

    def group_sizes(self, rows: int) -> NDArray[np.intp] | None:
        return np.bincount(np.arange(rows) // self.group_rows) if self.group_rows else None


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


def read_outcome(job: Job) -> Vector:
    y = np.fromfile(f"{job.path}.{job.family}")
    return y if len(y) == job.rows else y.reshape(-1, job.rows).T.copy()


def log_loss_derivatives(margin: Vector, y: Vector) -> tuple[Vector, Vector]:
    """Stand for a loss that the user writes."""
    chance = 1 / (1 + np.exp(-margin))
    return chance - y, chance * (1 - chance)
