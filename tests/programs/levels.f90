! Prints each rank's colours down to its node, and checks splits and mistakes against them.
program levels
    use mpi_f08
    use rankle
    implicit none
    type(rankle_topology) :: topology
    type(MPI_Comm) :: part
    character(:), allocatable :: name
    character(256) :: file
    integer, allocatable :: colours(:), table(:, :)
    integer :: rank, ranks, other, level, total, depth, members, ierr

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call topology%open(MPI_COMM_WORLD%MPI_VAL, "absent.toml", ierr)
    if (ierr == 0 .or. index(rankle_last_error(), "absent.toml") == 0) error stop "no file"
    call get_command_argument(1, file)
    call topology%open(MPI_COMM_WORLD%MPI_VAL, file)
    call topology%levels(total)
    allocate (table(total, 0:ranks - 1))
    do other = 0, ranks - 1
        call topology%colours(other, colours)
        table(:, other) = colours
    end do
    call topology%depth(rank, depth)
    if (depth /= count(table(:, rank) /= RANKLE_NO_COLOUR)) error stop "depth"
    do level = 1, total - 2
        call topology%name(level, name)
        if (rank == 0) print "(a,*(1x,i0))", name, table(level, :)
        call topology%split(name, MPI_COMM_WORLD%MPI_VAL, part%MPI_VAL)
        call MPI_Comm_size(part, members)
        if (members /= count(table(level, :) == table(level, rank))) error stop "split"
        call MPI_Comm_free(part)
    end do
    call topology%name(0, name, ierr)
    if (ierr == 0 .or. index(rankle_last_error(), "from 1 to") == 0) error stop "no level"
    call topology%close()
    call MPI_Finalize()
end program
