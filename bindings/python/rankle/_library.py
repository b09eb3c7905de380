"""librankle, as rankle.h declares it."""

import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from importlib.util import find_spec

_KINDS = "usage busy missing damaged mismatch newer-format system mpi device internal"
_NUMBERS = POINTER(c_uint64)
_ARGUMENTS: dict[str, list[type]] = {
    "store_open": [c_char_p, c_char_p, POINTER(c_void_p)],
    "store_open_comm": [c_char_p, c_char_p, c_int, POINTER(c_void_p)],
    "store_protect": [c_void_p, c_char_p, c_void_p, c_size_t],
    "store_protect_replicated": [c_void_p, c_char_p, c_void_p, c_size_t],
    "store_protect_array": [c_void_p, c_char_p, c_void_p, c_size_t, c_int, *[_NUMBERS] * 4],
    "store_unprotect": [c_void_p, c_char_p],
    "store_save": [c_void_p, c_uint64],
    "store_wait": [c_void_p],
    "store_latest": [c_void_p, _NUMBERS],
    "store_restore": [c_void_p, c_uint64],
    "store_saved_size": [c_void_p, c_uint64, c_char_p, _NUMBERS],
    "store_should_save": [c_void_p, POINTER(c_int)],
    "store_stored_bytes": [c_void_p, _NUMBERS],
    "store_close": [c_void_p],
    "store_abandon": [c_void_p],
    "topology_open_comm": [c_char_p, c_int, POINTER(c_void_p)],
    "topology_levels": [c_void_p, POINTER(c_int)],
    "topology_name": [c_void_p, c_int, POINTER(c_char_p)],
    "topology_depth": [c_void_p, c_int, POINTER(c_int)],
    "topology_colour": [c_void_p, c_int, c_int, POINTER(c_int)],
    "topology_split_comm": [c_void_p, c_char_p, c_int, POINTER(c_int)],
    "topology_close": [c_void_p],
}


class Error(Exception):
    """A failure in Rankle. `kind` is as in rankle.h, such as "damaged" or "busy"."""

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
    """The function `rankle_<name>`, which gives its error code."""
    found = _library()[f"rankle_{name}"]
    found.argtypes = _ARGUMENTS[name]
    return found


def c_text(text: str | os.PathLike[str]) -> bytes:
    """ctypes would cut a text at a null character."""
    if b"\0" in (encoded := os.fsencode(text)):
        raise ValueError(f"{text!r} holds a null character")
    return encoded


def call(name: str, *arguments: object) -> None:
    """Calls it, without the interpreter's lock, and raises its error."""
    if code := function(name)(*arguments):
        message = _library().rankle_last_error().decode(errors="replace")
        raise Error(message, _KINDS.split()[code - 1])
