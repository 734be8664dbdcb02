"""XGBoost and LightGBM behind one interface, at the settings that ellboost is timed with.

Each library is imported only when it is used, since a machine may have just one of them.
"""

from collections.abc import Callable
from typing import Any, Protocol

from jobs import Job, Table, Vector
from peer_lightgbm import LightGBM
from peer_xgboost import XGBoost


class Peer(Protocol):
    version: str
    measured: float  # the metric after the last round of the last fit that had a `valid`

    def load(self) -> Table:
        """Read the job's file into the table that the peer is given. Not timed."""

    def bin(self, x: Table, y: Vector, ref: Any = None) -> Any: ...

    def fit(self, binned: Any, rounds: int, valid: Any = None) -> Any: ...

    def predictor(self, model: Any) -> Callable[[Table], Vector]:
        """Return a function from a table to margins that keeps no training data alive."""


PEERS: dict[str, Callable[[Job], Peer]] = {"xgboost": XGBoost, "lightgbm": LightGBM}
