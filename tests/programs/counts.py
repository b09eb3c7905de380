"""Counts 100 cells in each of 40 threads, which are too short to be sampled."""

import threading

import rankle
from mpi4py import MPI

for _ in range(40):
    thread = threading.Thread(target=rankle.counter_add, args=("cells", 100))
    thread.start()
    thread.join()
for ignored in (-1, float("nan"), float("inf")):
    rankle.counter_add("cells", ignored)
MPI.COMM_WORLD.Barrier()
