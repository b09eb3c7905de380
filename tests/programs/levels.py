"""Prints each rank's colours down to its node, and checks splits and mistakes against them."""

import sys
from unittest import TestCase

import rankle
from mpi4py import MPI

world, check = MPI.COMM_WORLD, TestCase()
check.assertRaisesRegex(rankle.Error, "absent.toml", rankle.Topology, world, "absent.toml")
topology = rankle.Topology(world, *sys.argv[1:])
assert topology.depth() == sum(colour is not None for colour in topology.colours())
for level, name in enumerate(topology.levels):
    colours = [topology.colours(rank)[level] for rank in range(world.size)]
    own = colours[world.rank]
    if world.rank == 0 and name not in ("socket", "cache"):
        print(name, *colours)
    for parent in (None, world.Split(world.rank // 3)):
        ranks = range(world.size) if parent is None else parent.allgather(world.rank)
        part = topology.split(name, parent)
        if own is None:
            assert part == MPI.COMM_NULL
        else:
            assert part.allgather(world.rank) == [rank for rank in ranks if colours[rank] == own]
            part.Free()
check.assertRaisesRegex(rankle.Error, "no rank", topology.depth, 2**32)
check.assertRaisesRegex(rankle.Error, "no level", topology.split, "shelf")
