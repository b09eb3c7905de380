"""The groups that the ranks of a communicator belong to."""

import operator
import os
import weakref
from ctypes import byref, c_char_p, c_int, c_void_p
from importlib import import_module
from typing import Any

from rankle._library import Error, c_text, call, function


class Topology:
    """Finds the topology of an mpi4py communicator. Collective.

    `file` is a topology file, by default that of `RANKLE_TOPOLOGY`. `levels` has the names of the
    levels, outermost first.
    """

    def __init__(self, comm: Any, file: str | os.PathLike[str] | None = None) -> None:
        self._comm, self._handle = comm, c_void_p()
        call("topology_open_comm", c_text(file or ""), comm.py2f(), byref(self._handle))
        weakref.finalize(self, function("topology_close"), self._handle)
        self._own_rank: int = comm.rank
        self._ranks: int = comm.size
        self.levels = tuple(self._name(level) for level in range(self._ask("topology_levels")))

    def depth(self, rank: int | None = None) -> int:
        """The number of levels at which a rank, by default this one, has a colour."""
        return self._ask("topology_depth", self._rank(rank))

    def colours(self, rank: int | None = None) -> tuple[int | None, ...]:
        """The number of a rank's group at each level, or None where it may move between groups."""
        rank = self._rank(rank)
        colours = (self._ask("topology_colour", rank, at) for at in range(len(self.levels)))
        return tuple(colour if colour >= 0 else None for colour in colours)

    def split(self, level: str, comm: Any = None) -> Any:
        """Splits the communicator, or one with some of its ranks, at the level of this name.

        Collective. Ranks keep their order, and one without a colour gets `MPI.COMM_NULL`.
        """
        parent = self._comm if comm is None else comm
        part = self._ask("topology_split_comm", c_text(level), parent.py2f())
        return import_module("mpi4py.MPI").Intracomm.f2py(part)

    def _rank(self, rank: int | None) -> int:
        """ctypes would wrap a number that is out of range around."""
        number = self._own_rank if rank is None else operator.index(rank)
        if not 0 <= number < self._ranks:
            raise Error(f"there is no rank {number}: give one from 0 to {self._ranks - 1}")
        return number

    def _ask(self, name: str, *arguments: object) -> int:
        answer = c_int()
        call(name, self._handle, *arguments, byref(answer))
        return answer.value

    def _name(self, level: int) -> str:
        name = c_char_p()
        call("topology_name", self._handle, level, byref(name))
        return (name.value or b"").decode()
