"""Times XGBoost or LightGBM on the jobs that measure.R describes, as time_ellboost.R does."""

import contextlib
import re
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jobs import Job, Table, Vector, read_outcome
from peers import PEERS, Peer
from watch_memory import watch_device

Rows = tuple[Table, Vector]
Split = tuple[Rows, Rows | None]  # to train on, and to measure on


class Run(NamedTuple):
    predict: Callable[[Table], Vector]
    measured: float
    bin_s: float
    fit_s: float


def splits_of(job: Job, x: Table, y: Vector) -> list[Split]:
    def rows(chosen: Any) -> Rows:
        return x[np.flatnonzero(chosen)], y[chosen]

    if job.folds:
        fold = np.arange(len(y)) % job.folds
        return [(rows(fold != k), rows(fold == k)) for k in range(job.folds)]
    return [((x, y), rows(np.arange(len(y)) < int(job.valid * len(y))) if job.valid else None)]


def train_one(peer: Peer, split: Split, rounds: int) -> Run:
    start = time.perf_counter()
    binned = peer.bin(*split[0])
    valid = peer.bin(*split[1], binned) if split[1] else None
    middle = time.perf_counter()
    model = peer.fit(binned, rounds, valid)
    end = time.perf_counter()
    return Run(peer.predictor(model), peer.measured, middle - start, end - middle)


def train(peer: Peer, splits: list[Split], rounds: int) -> Run:
    predictors, measured, bin_s, fit_s = zip(
        *(train_one(peer, split, rounds) for split in splits), strict=True
    )
    return Run(predictors[0], sum(measured) / len(splits), sum(bin_s), sum(fit_s))


def status_bytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else float("nan")


def watch_host() -> Callable[[], float]:
    """Reset the high-water mark, and return a function that gives the peak above this moment."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    return lambda: status_bytes("VmHWM") - before


def time_job(job: Job, x: Table) -> None:
    peer = PEERS[job.engine](job)
    y = read_outcome(job)
    train(peer, splits_of(job, x[:2000].copy(), y[:2000]), rounds=2)
    splits = splits_of(job, x, y)

    device_peak = watch_device() if job.on_gpu else lambda: float("nan")
    host_peak = watch_host()
    deadline = time.perf_counter() + job.repeat_seconds
    runs = [train(peer, splits, job.rounds)]
    peaks = {"host_bytes": host_peak(), "device_bytes": device_peak()}
    # Sampling may slow the GPU, so a second run follows unless it is very dear.
    least_runs = 2 if job.on_gpu and not job.host_binning else 1
    while len(runs) < least_runs or (len(runs) < 7 and time.perf_counter() < deadline):
        runs.append(train(peer, splits, job.rounds))

    first_tile = x[: job.rows // job.tiles] if job.tiles > 1 else x
    if job.metric == "none":
        runs[0].predict(first_tile).T.astype(np.float64).tofile(f"{job.path}.{job.name}.margins")
    figures = {
        "version": peer.version,
        "first_bin_s": runs[0].bin_s,
        "bin_s": min(run.bin_s for run in runs),
        "tree_ms": 1e3 * min(run.fit_s for run in runs) / job.rounds,
        "measured": runs[0].measured,
        **peaks,
    }
    for name, value in figures.items():
        print(f"{job.name} {name}: {value}", flush=True)


def main(jobs: list[Job]) -> None:
    x = PEERS[jobs[0].engine](jobs[0]).load()
    for job in jobs:
        try:
            time_job(job, x)
        except Exception:
            traceback.print_exc()


if __name__ == "__main__":
    main([Job.parse(record) for record in Path(sys.argv[1]).read_text().split("\n\n")])
