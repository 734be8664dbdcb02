"""Fits CatBoost, with its defaults, to a split that defaults.R has written to a folder."""

import sys
import time
from pathlib import Path

import catboost
import numpy
import pandas

folder, task, threads = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
train, test = (pandas.read_csv(folder / name) for name in ("train.csv", "test.csv"))
outcome = train.pop("y")
factors = [name for name in train if name.startswith("factor")]

learner = catboost.CatBoostClassifier if task == "classes" else catboost.CatBoostRegressor
model = learner(thread_count=threads, verbose=False, allow_writing_files=False)
wall, cpu = time.perf_counter(), time.process_time()
model.fit(train, outcome, cat_features=factors)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

prediction = model.predict_proba(test) if task == "classes" else model.predict(test)
numpy.savetxt(folder / "prediction.txt", prediction)
print(catboost.__version__, wall, cpu, sep="\n")
