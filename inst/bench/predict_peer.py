"""Times XGBoost on a model and a table that predict.R has written.

For each KIND=ROWS, prints its version, its best times by column and by row, and its greatest
difference from ellboost.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import xgboost


def read_forms(path: str, rows: int, columns: int) -> list[Any]:
    """The first rows of the table, by column as R holds them, and by row."""
    if Path(path).exists():
        table = np.fromfile(path).reshape(columns, -1).T[:rows]
        return [np.asfortranarray(table), np.ascontiguousarray(table)]
    indices = [np.fromfile(f"{path}.{part}", np.int32) for part in "ip"]
    height = max(rows, indices[0].max() + 1)
    sparse = scipy.sparse.csc_matrix((np.fromfile(f"{path}.x"), *indices), (height, columns))
    return [sparse[:rows], sparse[:rows].tocsr()]


def predict(booster: xgboost.Booster, table: Any, kind: str, threads: int) -> Any:
    if kind == "response" and not scipy.sparse.isspmatrix_csc(table):
        return booster.inplace_predict(table, validate_features=False)
    return booster.predict(
        xgboost.DMatrix(table, nthread=threads),
        pred_contribs=kind == "shap",
        pred_interactions=kind == "interaction",
        validate_features=False,
        strict_shape=kind != "response",
    )


def predict_from_card(booster: xgboost.Booster, table: Any) -> Any:
    """Moving the host's table first is usually XGBoost's faster route to a GPU."""
    import cupy

    return booster.inplace_predict(cupy.asarray(table), validate_features=False).get()


def best_time(work: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.25:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def main(path: str, columns: str, device: str, threads: str, *requests: str) -> None:
    xgboost.set_config(verbosity=0)
    booster = xgboost.Booster({"nthread": int(threads)}, model_file=f"{path}.json")
    booster.set_param({"nthread": int(threads), "device": device})
    for kind, rows in (request.split("=") for request in requests):
        best = []
        for table in read_forms(path, int(rows), int(columns)):
            seconds, result = best_time(partial(predict, booster, table, kind, int(threads)))
            if device != "cpu" and kind == "response" and isinstance(table, np.ndarray):
                seconds = min(seconds, best_time(partial(predict_from_card, booster, table))[0])
            best.append(seconds)
        if kind != "response":
            result = np.moveaxis(result, 1, -1)
        difference = np.abs(result.ravel("F") - np.fromfile(f"{path}.{kind}")).max()
        print(xgboost.__version__, *best, difference)


if __name__ == "__main__":
    main(*sys.argv[1:])
