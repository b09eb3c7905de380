! Writes 300,000 bytes through a Fortran unit.
program streams
    use mpi
    implicit none
    integer :: error, unit
    character(300000), save :: text = "x"
    call MPI_Init(error)
    open (newunit=unit, file="written", access="stream")
    write (unit) text ! site: write
    close (unit)
    call MPI_Finalize(error)
end program
