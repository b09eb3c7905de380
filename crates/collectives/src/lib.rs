//! Finds a job's topology, and runs collectives that fit it on MPI and shared memory.
