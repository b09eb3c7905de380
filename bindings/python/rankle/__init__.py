"""Traces as tables (`open_trace`), checkpoints (`Store`), a job's `Topology`, and marks."""

from rankle._library import Error
from rankle._marks import (
    counter_add,
    iteration_begin,
    iteration_end,
    iterations,
    region,
    region_begin,
    region_end,
)
from rankle._store import Advice, Store
from rankle._topology import Topology
from rankle._trace import Trace, open_trace

__all__ = [
    "Advice",
    "Error",
    "Store",
    "Topology",
    "Trace",
    "counter_add",
    "iteration_begin",
    "iteration_end",
    "iterations",
    "open_trace",
    "region",
    "region_begin",
    "region_end",
]
