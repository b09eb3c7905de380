"""Any trace, as figures and tables."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rankle import _figure_tables
from rankle._library import Error
from rankle._native_traces import Handle, ask

if TYPE_CHECKING:
    import pandas
    import pyarrow

_EVENT_TABLES = ("calls", "messages", "counters", "samples")


def _need(*packages: str) -> None:
    for package in packages:
        try:
            import_module(package)
        except ImportError as error:
            remedy = f"run `pip install {' '.join(packages)}`, or use figures()"
            raise ImportError(f"this table needs {package}; {remedy}", name=package) from error


class Trace:
    """An open trace. `open_trace` makes it."""

    def __init__(self, handle: Handle) -> None:
        self._handle: Handle | None = handle
        self._figures: dict[str, dict[str, Any]] = {}

    def figures(self, window: str = "mpi") -> dict[str, Any]:
        """What `rankle report --json` prints. `window` is "mpi", "whole" or "START:END"."""
        return copy.deepcopy(self._analysed(window))

    def arrow(
        self, table: str = "calls", *, columns: Sequence[str] | None = None, window: str = "mpi"
    ) -> pyarrow.Table:
        """A table, or some of its columns.

        "calls", "messages", "counters" and "samples" cover the whole trace. "ranks", "iterations",
        "regions", "call_sites", "findings", "gpus" and "exchanges" are from `figures(window)`.
        """
        _need("pyarrow")
        import pyarrow.parquet

        if table in _figure_tables.TABLES:
            types: dict[str, pyarrow.DataType] = {
                "whole": pyarrow.int64(),
                "size": pyarrow.uint64(),
                "real": pyarrow.float64(),
                "text": pyarrow.string(),
                "wholes": pyarrow.list_(pyarrow.int64()),
                "truth": pyarrow.bool_(),
                "texts": pyarrow.list_(pyarrow.string()),
            }
            found = _figure_tables.TABLES[table](self._analysed(window))
            arrays = {name: pyarrow.array(it, types[kind]) for name, (kind, it) in found.items()}
            return pyarrow.table(arrays).select(_chosen(table, columns, list(arrays)))
        if table not in _EVENT_TABLES:
            known = ", ".join([*_EVENT_TABLES, *_figure_tables.TABLES])
            raise Error(f"there is no table {table!r}; choose one of {known}")
        with tempfile.TemporaryDirectory(prefix="rankle-") as folder:
            path = Path(folder, f"{table}.parquet")
            ask("write_parquet", self._open(), table.encode(), os.fsencode(path))
            with pyarrow.parquet.ParquetFile(path) as file:
                return file.read(_chosen(table, columns, file.schema_arrow.names))

    def pandas(
        self, table: str = "calls", *, columns: Sequence[str] | None = None, window: str = "mpi"
    ) -> pandas.DataFrame:
        """As `arrow`. A column of whole numbers with gaps has the type Int64."""
        _need("pyarrow", "pandas")
        import pandas
        import pyarrow

        arrow = self.arrow(table, columns=columns, window=window)
        whole = pandas.Int64Dtype()
        frame = arrow.to_pandas(types_mapper=lambda it: whole if it == pyarrow.int64() else None)
        full = [it for it in frame.columns if frame[it].dtype == whole and not frame[it].hasnans]
        typed: pandas.DataFrame = frame.astype(dict.fromkeys(full, "int64"))
        return typed

    def close(self) -> None:
        """Frees its memory and temporary files. Tables that were taken stay valid."""
        self._handle, self._figures = None, {}

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Handle:
        if self._handle is None:
            raise Error("the trace is closed")
        return self._handle

    def _analysed(self, window: str) -> dict[str, Any]:
        if window not in self._figures:
            self._figures[window] = ask("figures", self._open(), window.encode())
        return self._figures[window]


def _chosen(table: str, columns: Sequence[str] | None, known: list[str]) -> list[str]:
    chosen = [columns] if isinstance(columns, str) else known if columns is None else list(columns)
    if unknown := [name for name in chosen if name not in known]:
        raise Error(f"{table} has no column {unknown[0]!r}; it has {', '.join(known)}")
    return chosen


def open_trace(path: str | os.PathLike[str], *, time_unit: str | None = None) -> Trace:
    """Opens a run folder, or another tool's trace.

    `time_unit` ("s", "ms", "us" or "ns") replaces the unit that a text file states or implies.
    """
    return Trace(Handle(os.fsencode(Path(path).expanduser()), (time_unit or "").encode()))
