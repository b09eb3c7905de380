"""Writes 300,000 bytes through Python's own library."""

from pathlib import Path

from mpi4py import MPI

MPI.COMM_WORLD.Barrier()
Path("written").write_bytes(bytes(300_000))  # site: write
