"""A folder of checkpoints, and the arrays that it protects."""

import enum
import operator
import os
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, SupportsIndex

from rankle._arrays import Memory, locate
from rankle._library import c_text, call, function


class Advice(enum.IntEnum):
    """The answer of `Store.should_save`. Only `WAIT` is false."""

    WAIT = 0
    SAVE = 1
    SAVE_AND_STOP = 2


@dataclass(frozen=True)
class _Region:
    array: Any
    global_shape: Sequence[int] | None
    start: Sequence[int] | None
    ghosts: Sequence[int] | None
    is_replicated: bool


def _unsigned(what: str, value: SupportsIndex) -> int:
    """ctypes would wrap a number that is out of range around."""
    if not 0 <= (number := operator.index(value)) < 2**64:
        raise ValueError(f"{what} cannot be {number}")
    return number


def _box(name: str, region: _Region, memory: Memory) -> list[Any]:
    """The shape, start, count and ghosts."""
    ghosts = [0] * len(memory.shape) if region.ghosts is None else region.ghosts
    shape, start = region.global_shape, region.start
    if (
        shape is None
        or start is None
        or {len(shape), len(start), len(ghosts)} != {len(memory.shape)}
    ):
        raise ValueError(f"{name!r} needs a global_shape and a start for each of its dimensions")
    count = [size - 2 * layers for size, layers in zip(memory.shape, ghosts, strict=True)]
    return [
        (c_uint64 * len(values))(*[_unsigned(f"an index of {name!r}", it) for it in values])
        for values in (shape, start, count, ghosts)
    ]


class Store:
    """Opens or creates a store. The options are those of rankle.h, such as `keep=3`.

    With an mpi4py communicator, all methods but `protect` and `unprotect` are collective.
    """

    def __init__(self, path: str | os.PathLike[str], comm: Any = None, **options: object) -> None:
        given = (f"{key}={value}" for key, value in options.items() if value is not None)
        settings = c_text(",".join(given))
        self._handle = c_void_p()
        self._regions: dict[str, _Region] = {}
        if comm is None:
            call("store_open", c_text(path), settings, byref(self._handle))
        else:
            call("store_open_comm", c_text(path), settings, comm.py2f(), byref(self._handle))
        self._abandon = weakref.finalize(self, function("store_abandon"), self._handle)

    def protect(
        self,
        name: str,
        array: Any,
        *,
        global_shape: Sequence[int] | None = None,
        start: Sequence[int] | None = None,
        ghosts: Sequence[int] | None = None,
        replicated: bool = False,
    ) -> None:
        """Adds a C-contiguous array to what is saved and restored, or replaces that of this name.

        The store holds this very array: update it in place, or protect its successor. For a restart
        on another number of ranks, give its place in a global array, or say that it is replicated.
        """
        region = _Region(array, global_shape, start, ghosts, replicated)
        self._declare(name, region)
        self._regions[name] = region

    def _declare(self, name: str, region: _Region) -> Memory:
        memory = locate(name, region.array)
        common = (self._handle, c_text(name), memory.address)
        if all(it is None for it in (region.global_shape, region.start, region.ghosts)):
            how = "store_protect_replicated" if region.is_replicated else "store_protect"
            call(how, *common, memory.size_bytes)
        else:
            box = _box(name, region, memory)
            call("store_protect_array", *common, memory.element_bytes, len(memory.shape), *box)
        return memory

    def unprotect(self, name: str) -> None:
        """Leaves an array out from now on."""
        call("store_unprotect", self._handle, c_text(name))
        del self._regions[name]

    def save(self, version: SupportsIndex) -> None:
        """Saves all arrays, and returns once they may change again. Versions rise from 1."""
        # An array that was resized may have moved.
        for name, region in self._regions.items():
            self._declare(name, region)
        call("store_save", self._handle, _unsigned("a version", version))

    def wait(self) -> None:
        """Returns once every save is durable."""
        call("store_wait", self._handle)

    def latest(self) -> int:
        """The newest intact version, or 0 where there is none."""
        version = c_uint64()
        call("store_latest", self._handle, byref(version))
        return version.value

    def restore(self, version: SupportsIndex) -> None:
        """Fills all arrays from a version."""
        for name, region in self._regions.items():
            if self._declare(name, region).is_read_only:
                raise ValueError(f"{name!r} is read-only, so it cannot be restored")
        call("store_restore", self._handle, _unsigned("a version", version))

    def saved_size(self, version: SupportsIndex, name: str) -> int:
        """The bytes that an array of this rank had in a version, for data whose size varies."""
        size_bytes, number = c_uint64(), _unsigned("a version", version)
        call("store_saved_size", self._handle, number, c_text(name), byref(size_bytes))
        return size_bytes.value

    def should_save(self) -> Advice:
        """Whether to save now, from the measured cost and the options `mtbf` and `signal`."""
        advice = c_int()
        call("store_should_save", self._handle, byref(advice))
        return Advice(advice.value)

    @property
    def stored_bytes(self) -> int:
        """What this process is known to have committed: after `wait`, all that it saved."""
        size_bytes = c_uint64()
        call("store_stored_bytes", self._handle, byref(size_bytes))
        return size_bytes.value

    def close(self) -> None:
        """Waits, and lets the next writer in."""
        if self._abandon.detach():
            self._regions.clear()
            call("store_close", self._handle)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # The other ranks may not be failing, and would never join a collective close.
        if failure is None:
            self.close()
        else:
            self._abandon()
