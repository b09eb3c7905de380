"""marks.py plain|with|early: the iterations, regions and grid of marks.c, in three styles."""

import sys

import rankle
from mpi4py import MPI

world = MPI.COMM_WORLD
world.Create_cart([1, 2], [False, True])
if sys.argv[1] == "plain":
    for step in range(3):
        rankle.iteration_begin()  # plain: iteration begins
        rankle.region_begin(f"solve {step % 2}")  # plain: region begins
        world.Barrier()
        rankle.region_end(f"solve {step % 2}")  # plain: region ends
        rankle.iteration_end()  # plain: iteration ends
elif sys.argv[1] == "with":
    for step in rankle.iterations(range(3)):  # with: iteration begins, with: iteration ends
        with rankle.region(f"solve {step % 2}"):  # with: region begins, with: region ends
            world.Barrier()
else:
    # The loop is left early.
    for step in rankle.iterations(range(9)):  # early: iteration begins, early: iteration ends

        @rankle.region(f"solve {step % 2}")  # early: region begins, early: region ends
        def solve(answer: int) -> int:
            world.Barrier()
            return answer

        if solve(step) == 2:
            break
