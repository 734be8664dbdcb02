"""Times XGBoost's external memory on the table that paging.R describes.

Prints the milliseconds a tree, the loss on the first batch, and the peak bytes in training: on a
GPU those in use in its memory pool, and on the CPU the process's own.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import xgboost
from watch_memory import watch_process

JOB = dict(argument.split("=", 1) for argument in sys.argv[1:])
ROWS, BATCHES, COLUMNS = (int(JOB[name]) for name in ("batch_rows", "batches", "columns"))
ON_GPU = JOB["device"] == "cuda"


class Batches(xgboost.DataIter):  # type: ignore[misc]
    def __init__(self, folder: str, arrays: Any) -> None:
        values = np.fromfile(JOB["path"]).astype(np.float32)
        self.arrays = arrays
        self.block = arrays.asarray(values[: COLUMNS * ROWS].reshape(COLUMNS, ROWS))
        self.outcomes = values[COLUMNS * ROWS :].reshape(BATCHES, ROWS)
        self.done = 0
        # By default a large card would join all the batches into one page, and keep that.
        super().__init__(
            cache_prefix=f"{folder}/cache",
            on_host=JOB["share"] != "NA",
            min_cache_page_bytes=0 if ON_GPU else None,
        )

    def rows(self, batch: int) -> Any:
        return self.arrays.ascontiguousarray(self.arrays.roll(self.block, -3 * batch, axis=0).T)

    def next(self, input_data: Callable[..., None]) -> bool:
        if self.done == BATCHES:
            return False
        self.done += 1
        input_data(data=self.rows(self.done), label=self.outcomes[self.done - 1])
        return True

    def reset(self) -> None:
        self.done = 0


def prepare_gpu() -> tuple[Any, Callable[[], Callable[[], int]]]:
    """Give XGBoost the memory pool that its manual asks for. CuPy's arrays stay outside it."""
    import cupy

    runtime = cupy.cuda.runtime
    pool = runtime.deviceGetMemPool(0)
    runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 1 << 60)
    xgboost.set_config(use_cuda_async_pool=True)

    def watch() -> Callable[[], int]:
        runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrUsedMemHigh, 0)
        return lambda: int(runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrUsedMemHigh))

    return cupy, watch


def main(folder: str) -> None:
    arrays, watch = prepare_gpu() if ON_GPU else (np, lambda: watch_process(os.getpid()))
    batches = Batches(folder, arrays)
    share = None if JOB["share"] == "NA" else float(JOB["share"])
    threads = int(JOB["threads"])
    data = xgboost.ExtMemQuantileDMatrix(batches, nthread=threads, cache_host_ratio=share)
    settings = {
        "objective": "binary:logistic",
        "device": JOB["device"],
        "nthread": threads,
        "max_depth": int(JOB["depth"].replace("Inf", "0")),
        "max_leaves": int(JOB["leaves"].replace("Inf", "0")),
        "grow_policy": "depthwise" if JOB["leaves"] == "Inf" else "lossguide",
        "subsample": float(JOB["subsample"]),
        "eta": 0.1,
    }
    peak = watch()
    model = xgboost.Booster(settings, [data])
    # The first round also sets up, and is left out in XGBoost's favour.
    model.update(data, 0)
    start = time.perf_counter()
    rounds = int(JOB["rounds"])
    for index in range(1, rounds):
        model.update(data, index)
    tree_ms = 1e3 * (time.perf_counter() - start) / (rounds - 1)
    peak_bytes = peak()
    margin = model.inplace_predict(batches.rows(1), predict_type="margin")
    loss = arrays.logaddexp(0, arrays.asarray(1 - 2 * batches.outcomes[0]) * margin).mean()
    print(tree_ms, float(loss), peak_bytes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache_folder:
        main(cache_folder)
