! Fortran's own types, MPI_IN_PLACE and array sections in collectives, against known results.
program boosted
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer, parameter :: n = 5000
  integer :: rank, ranks, error, i, whole(n)
  integer, allocatable :: everyone(:)
  double precision :: reals(n), located(2)
  complex :: turned
  logical :: truths(2)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)

  whole = [(i + rank, i = 1, n)]
  call MPI_Bcast(whole, n, MPI_INTEGER, ranks - 1, MPI_COMM_WORLD, error)
  if (any(whole /= [(i + ranks - 1, i = 1, n)])) error stop 'Bcast'

  reals = [(dble(i), i = 1, n)]
  call MPI_Allreduce(MPI_IN_PLACE, reals(1:n:2), n / 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (any(reals /= [(dble(i * merge(ranks, 1, mod(i, 2) == 1)), i = 1, n)])) error stop 'a section'

  located = [dble(min(rank, 1)), dble(rank)]
  call MPI_Allreduce(MPI_IN_PLACE, located, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, error)
  if (any(located /= 1)) error stop 'MAXLOC'

  turned = (0, 1)
  call MPI_Allreduce(MPI_IN_PLACE, turned, 1, MPI_COMPLEX, MPI_PROD, MPI_COMM_WORLD, error)
  if (turned /= (0, 1)**ranks) error stop 'a complex product'

  truths = [.true., rank /= 1]
  call MPI_Allreduce(MPI_IN_PLACE, truths, 2, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
  if (.not. truths(1) .or. truths(2)) error stop 'LAND'

  allocate(everyone(ranks))
  everyone(rank + 1) = rank
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, everyone, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (any(everyone /= [(i, i = 0, ranks - 1)])) error stop 'Allgather'

  if (rank == 0) print '(a)', 'passed'
  call MPI_Finalize(error)
end program
