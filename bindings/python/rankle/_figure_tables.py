"""The lists among a trace's figures, as columns."""

from collections.abc import Callable
from typing import Any

Figures = dict[str, Any]
# By name: the kind of the values, and the values.
Columns = dict[str, tuple[str, list[Any]]]

_METRICS = ("percent_imbalance", "imbalance_percentage", "imbalance_time_s", "std_dev_s", "norm_s")
_PLACE = {"function": "text", "source": "text", "address": "text"}


def _of_rows(rows: list[dict[str, Any]], types: dict[str, str]) -> Columns:
    return {name: (kind, [row[name] for row in rows]) for name, kind in types.items()}


def _ranks(figures: Figures) -> Columns:
    count = figures["ranks"]
    lists = {
        **{name: figures["load"][name] for name in ("useful_s", "mpi_s", "file_io_s", "idle_s")},
        **{name: figures["waits"][name] for name in ("waited_s", "caused_s")},
        "critical_path_s": (figures["critical_path"] or {}).get("rank_s"),
    }
    columns: Columns = {"rank": ("whole", list(range(count)))}
    for name, values in lists.items():
        columns[name] = ("real", values or [None] * count)
    return columns


def _iterations(figures: Figures) -> Columns:
    loop = figures["iterations"]
    numbers = [loop["first"] + row * loop["group_size"] for row in range(len(loop["start_s"]))]
    columns: Columns = {"iteration": ("whole", numbers)}
    for name in ("start_s", "duration_s", *_METRICS):
        columns[name] = ("real", loop[name])
    columns["heaviest_rank"] = ("whole", loop["heaviest_rank"])
    return columns


def _regions(figures: Figures) -> Columns:
    metrics = {**dict.fromkeys(_METRICS, "real"), "heaviest_rank": "whole", "lost_s": "real"}
    metrics["pattern"] = "text"
    followed = {it["call"]: it for it in figures["imbalance"]["regions"]}
    unknown = dict.fromkeys(metrics)
    rows = [
        {**(unknown if it["on_gpu"] else followed.get(it["name"], unknown)), **it}
        for it in figures["regions"]
    ]
    totals = {"on_gpu": "truth", "count": "whole", "time_s": "real", "self_s": "real"}
    return _of_rows(rows, {"name": "text", **totals, **metrics})


def _call_sites(figures: Figures) -> Columns:
    totals = {"count": "whole", "time_s": "real", "bytes": "size", "time_share": "real"}
    return _of_rows(figures["mpi"]["call_sites"], {"call": "text", **_PLACE, **totals})


def _findings(figures: Figures) -> Columns:
    cost = {"cost_s": "real", "gain_s": "real", "ranks": "wholes"}
    words = {"evidence": "texts", "advice": "text"}
    types = {"id": "text", "headline": "text", **cost, **_PLACE, **words}
    return _of_rows(figures["findings"], types)


def _gpus(figures: Figures) -> Columns:
    times = ("kernel_s", "active_s", "idle_s", "idle_in_mpi_s", "idle_in_file_io_s")
    types = {"rank": "whole", "device": "whole", **dict.fromkeys(times, "real")}
    return _of_rows((figures["gpu"] or {}).get("devices", []), types)


def _exchanges(figures: Figures) -> Columns:
    parts = dict.fromkeys(("pack_s", "copy_s", "network_s", "unpack_s"), "real")
    types = {"call": "text", **_PLACE, "count": "whole", "device_memory": "truth", **parts}
    return _of_rows((figures["gpu"] or {}).get("exchanges", []), types)


TABLES: dict[str, Callable[[Figures], Columns]] = {
    "ranks": _ranks,
    "iterations": _iterations,
    "regions": _regions,
    "call_sites": _call_sites,
    "findings": _findings,
    "gpus": _gpus,
    "exchanges": _exchanges,
}
