! Works in a module's procedure, and counts that.
module grid
    use rankle
    implicit none
    real(8), volatile :: sink = 0
contains
    subroutine relax()
        integer :: i, row
        do row = 1, 100
            do i = 1, 10000
                sink = sink * 0.5d0 + i
            end do
            call rankle_counter_add("rows  ", 1d0)
        end do
    end subroutine
end module

program sampled
    use grid
    use mpi
    implicit none
    integer :: step, error
    call MPI_Init(error)
    do step = 1, 200
        call relax()
        call MPI_Barrier(MPI_COMM_WORLD, error)
    end do
    call MPI_Finalize(error)
end program
