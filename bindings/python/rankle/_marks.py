"""Marks for iterations and regions, and counters. They go straight to the agent's table."""

import ctypes
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Place = tuple[CodeType, int]

_ITERATION_BEGIN, _ITERATION_END, _REGION_BEGIN, _REGION_END = 1, 2, 3, 4


class _Text(ctypes.Structure):
    _fields_ = (("start", ctypes.c_char_p), ("size_bytes", ctypes.c_size_t))


class _Mark(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint32),
        ("line", ctypes.c_uint32),
        ("name", _Text),
        ("file", _Text),
        ("function", _Text),
    )


class _Table(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_size_t),
        ("mark", ctypes.c_void_p),
        ("counter_add", ctypes.c_void_p),
    )


def _find_in_agent(name: str, since_version: int, *parameters: Any) -> Callable[..., None] | None:
    try:
        table = _Table.in_dll(ctypes.CDLL(None), "rankle_agent_hooks")
    except ValueError:
        return None
    if table.version < since_version:
        return None
    # It is too short to let go of the interpreter's lock for.
    return ctypes.PYFUNCTYPE(None, *parameters)(getattr(table, name))


_agent = _find_in_agent("mark", 1, ctypes.POINTER(_Mark))
_counter_add = _find_in_agent("counter_add", 2, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_double)


@functools.lru_cache(maxsize=4096)
def _prepared(kind: int, name: str, file: str, function: str, line: int) -> object:
    texts = [text.encode(errors="replace") for text in (name, file, function)]
    return ctypes.pointer(_Mark(kind, line, *[_Text(text, len(text)) for text in texts]))


def _mark(kind: int, name: str, place: _Place | None) -> None:
    if _agent and place:
        code, line = place
        _agent(_prepared(kind, str(name), code.co_filename, code.co_name, line))


def _caller() -> _Place:
    """The line that called the function which asks."""
    try:
        frame = sys._getframe(2)
    except ValueError:  # No Python code has, as with `atexit`.
        frame = sys._getframe(1)
    return frame.f_code, frame.f_lineno or 0


def iteration_begin() -> None:
    """Says that an iteration of the main loop begins, which ends the one before."""
    if _agent:
        _mark(_ITERATION_BEGIN, "", _caller())


def iteration_end() -> None:
    """Ends the iteration. Without this it lasts until the next one begins."""
    if _agent:
        _mark(_ITERATION_END, "", _caller())


def iterations(steps: Iterable[_T]) -> Iterator[_T]:
    """Marks each pass of `for step in iterations(steps)` as an iteration."""
    return _marked(iter(steps), _caller()) if _agent else iter(steps)


def _marked(steps: Iterator[_T], place: _Place) -> Iterator[_T]:
    for step in steps:
        _mark(_ITERATION_BEGIN, "", place)
        try:
            yield step
        finally:
            _mark(_ITERATION_END, "", place)


def region_begin(name: str) -> None:
    """Begins a named region on this thread. Regions may nest."""
    if _agent:
        _mark(_REGION_BEGIN, name, _caller())


def region_end(name: str) -> None:
    """Ends the region of this name, on the thread that began it."""
    if _agent:
        _mark(_REGION_END, name, _caller())


def counter_add(name: str, amount: float) -> None:
    """Counts work that this thread has just done. `rankle fold` gives its rate."""
    if _counter_add:
        text = str(name).encode(errors="replace")
        _counter_add(text, len(text), float(amount))


class region:
    """A named region, as `with region("solve"):` or as a function's decorator."""

    __slots__ = ("_name", "_place")

    def __init__(self, name: str) -> None:
        self._name = name
        self._place = _caller() if _agent else None

    def __enter__(self) -> None:
        if _agent:
            _mark(_REGION_BEGIN, self._name, self._place)

    def __exit__(self, *exception: object) -> None:
        if _agent:
            _mark(_REGION_END, self._name, self._place)

    def __call__(self, function: Callable[_P, _T]) -> Callable[_P, _T]:
        lazy = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if any(is_lazy(function) for is_lazy in lazy):
            raise TypeError(
                "a generator or coroutine does its work after the call has returned; "
                "use `with rankle.region(...)` inside it"
            )
        if not _agent:
            return function

        @functools.wraps(function)
        def marked(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
            with self:
                return function(*arguments, **keywords)

        return marked
