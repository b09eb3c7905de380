"""librankle, as rankle.h declares it."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from importlib.util import find_spec

_KINDS = "usage busy missing damaged mismatch newer-format system mpi device internal"
_NUMBERS = POINTER(c_uint64)
_ARGUMENTS: dict[str, list[type]] = {
    "open": [c_char_p, c_char_p, POINTER(c_void_p)],
    "open_comm": [c_char_p, c_char_p, c_int, POINTER(c_void_p)],
    "protect": [c_void_p, c_char_p, c_void_p, c_size_t],
    "protect_replicated": [c_void_p, c_char_p, c_void_p, c_size_t],
    "protect_array": [c_void_p, c_char_p, c_void_p, c_size_t, c_int, *[_NUMBERS] * 4],
    "unprotect": [c_void_p, c_char_p],
    "save": [c_void_p, c_uint64],
    "wait": [c_void_p],
    "latest": [c_void_p, _NUMBERS],
    "restore": [c_void_p, c_uint64],
    "saved_size": [c_void_p, c_uint64, c_char_p, _NUMBERS],
    "should_save": [c_void_p, POINTER(c_int)],
    "stored_bytes": [c_void_p, _NUMBERS],
    "close": [c_void_p],
    "abandon": [c_void_p],
}


class Error(Exception):
    """A failure of a store or a trace. `kind` is as in rankle.h, such as "damaged" or "busy"."""

    def __init__(self, message: str, kind: str = "usage") -> None:
        super().__init__(message)
        self.kind = kind


@cache
def _library() -> ctypes.CDLL:
    found = find_spec("rankle._librankle")
    if found is None or found.origin is None:
        raise ImportError("rankle lacks its library; run `pip install .` in Rankle's checkout")
    library = ctypes.CDLL(found.origin)
    library.rankle_last_error.restype = c_char_p
    return library


@cache
def function(name: str) -> Callable[..., int]:
    """The function `rankle_store_<name>`, which gives its error code."""
    found = _library()[f"rankle_store_{name}"]
    found.argtypes = _ARGUMENTS[name]
    return found


def call(name: str, *arguments: object) -> None:
    """Calls it, without the interpreter's lock, and raises its error."""
    if code := function(name)(*arguments):
        message = _library().rankle_last_error().decode(errors="replace")
        raise Error(message, _KINDS.split()[code - 1])
