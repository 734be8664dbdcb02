"""Times XGBoost or LightGBM on the jobs that measure.R describes, as time_ellboost.R does."""

import contextlib
import re
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peers import PEERS, Job, Peer, Table, Vector
from watch_memory import watch_device


class Run(NamedTuple):
    predict: Callable[[Table], Vector]
    bin_s: float
    fit_s: float


def train(peer: Peer, x: Table, y: Vector, rounds: int) -> Run:
    start = time.perf_counter()
    binned = peer.bin(x, y)
    middle = time.perf_counter()
    model = peer.fit(binned, rounds)
    end = time.perf_counter()
    return Run(peer.predictor(model), middle - start, end - middle)


def status_bytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else float("nan")


def watch_host() -> Callable[[], float]:
    """Reset the high-water mark, and return a function that gives the peak above this moment."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    return lambda: status_bytes("VmHWM") - before


def read_outcome(job: Job) -> Vector:
    y = np.fromfile(f"{job.path}.{job.family}")
    return y.reshape(-1, job.rows).T.copy() if job.family in ("gaussian", "multilabel") else y


def loss_of(family: str, margin: Vector, y: Vector) -> float:
    if family == "gaussian":
        return float(np.sqrt(np.mean((margin - y) ** 2)))
    if family in ("binomial", "multilabel"):
        return float(np.logaddexp(0, (1 - 2 * y.ravel()) * margin.ravel()).mean())
    if family != "multinomial":
        response = np.exp(margin) if family in ("poisson", "gamma", "tweedie") else margin
        return float(np.abs(response.ravel() - y).mean())
    chosen = margin[np.arange(len(y)), y.astype(int)]
    return float(np.mean(np.log(np.exp(margin).sum(axis=1)) - chosen))


def time_job(job: Job, x: Table) -> None:
    peer = PEERS[job.engine](job)
    y = read_outcome(job)
    train(peer, x[:2000].copy(), y[:2000], rounds=2)

    device_peak = watch_device() if job.on_gpu else lambda: float("nan")
    host_peak = watch_host()
    deadline = time.perf_counter() + job.repeat_seconds
    runs = [train(peer, x, y, job.rounds)]
    peaks = {"host_bytes": host_peak(), "device_bytes": device_peak()}
    # Sampling may slow the GPU, so a second run follows unless it is very dear.
    least_runs = 2 if job.on_gpu and not job.host_binning else 1
    while len(runs) < least_runs or (len(runs) < 7 and time.perf_counter() < deadline):
        runs.append(train(peer, x, y, job.rounds))

    tile_rows = job.rows // job.tiles
    first_tile = x[:tile_rows] if job.tiles > 1 else x
    figures = {
        "version": peer.version,
        "first_bin_s": runs[0].bin_s,
        "bin_s": min(run.bin_s for run in runs),
        "tree_ms": 1e3 * min(run.fit_s for run in runs) / job.rounds,
        "loss": loss_of(job.family, runs[0].predict(first_tile), y[:tile_rows]),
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
