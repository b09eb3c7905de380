! The iterations, regions and grid of marks.c.
program marks
    use mpi
    use rankle
    implicit none
    integer :: error, grid, step
    character(40) :: name
    call MPI_Init(error)
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [1, 2], [.false., .true.], .false., grid, error)
    do step = 0, 2
        call rankle_iteration_begin() ! site: iteration begins
        write (name, '("solve ", i0)') mod(step, 2)
        call rankle_region_begin(name) ! site: region begins
        call MPI_Barrier(MPI_COMM_WORLD, error)
        call rankle_region_end(name) ! site: region ends
        call rankle_iteration_end() ! site: iteration ends
    end do
    call MPI_Finalize(error)
end program
