"""The library that opens and analyses traces, which crates/python builds."""

import ctypes
import json
import weakref
from ctypes import POINTER, c_char_p, c_void_p
from functools import cache
from importlib.util import find_spec
from typing import Any

from rankle._library import Error

_ARGUMENTS: dict[str, list[type]] = {
    "open": [c_char_p, c_char_p, POINTER(c_void_p)],
    "figures": [c_void_p, c_char_p],
    "write_parquet": [c_void_p, c_char_p, c_char_p],
    "close": [c_void_p],
    "free_answer": [c_void_p],
}


@cache
def _library() -> ctypes.CDLL:
    found = find_spec("rankle._librankle_python")
    if found is None or found.origin is None:
        raise ImportError("rankle lacks its library; run `pip install .` in Rankle's checkout")
    library = ctypes.CDLL(found.origin)
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, f"rankle_trace_{name}")
        function.argtypes, function.restype = arguments, c_void_p
    return library


def ask(name: str, *arguments: object) -> Any:
    """Calls `rankle_trace_<name>`, without the interpreter's lock, and raises its error."""
    if any(isinstance(it, bytes) and b"\0" in it for it in arguments):
        raise Error("an argument holds a null character")
    text = getattr(_library(), f"rankle_trace_{name}")(*arguments)
    try:
        answer = json.loads(ctypes.string_at(text))
    finally:
        _library().rankle_trace_free_answer(text)
    if "Err" in answer:
        raise Error(answer["Err"]["message"], answer["Err"]["kind"])
    return answer["Ok"]


class Handle:
    """An open trace, which lasts as long as any thread uses it."""

    def __init__(self, path: bytes, time_unit: bytes) -> None:
        pointer = c_void_p()
        ask("open", path, time_unit, ctypes.byref(pointer))
        self._as_parameter_ = pointer
        # At exit a daemon thread may still be reading it.
        weakref.finalize(self, _library().rankle_trace_close, pointer).atexit = False
