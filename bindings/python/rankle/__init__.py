"""Incremental checkpoints of NumPy and GPU arrays (`Store`), and marks for `rankle record`."""

from rankle._library import Error
from rankle._marks import (
    iteration_begin,
    iteration_end,
    iterations,
    region,
    region_begin,
    region_end,
)
from rankle._store import Advice, Store

__all__ = [
    "Advice",
    "Error",
    "Store",
    "iteration_begin",
    "iteration_end",
    "iterations",
    "region",
    "region_begin",
    "region_end",
]
