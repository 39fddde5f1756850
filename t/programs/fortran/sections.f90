! Array sections and large counts, for 2 ranks. It prints what is wrong, then "done".
program sections
  use mpi_f08
  implicit none
  integer, asynchronous :: cube(7, 6, 5), got(7, 6, 5), line(12), sums(12)
  integer :: rank, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (.not. MPI_SUBARRAYS_SUPPORTED) print *, 'MPI_SUBARRAYS_SUPPORTED'
  cube = reshape([(i, i = 1, size(cube))], shape(cube))
  call random_sections()
  call copies()
  call refusals()
  call large_counts()
  call MPI_Finalize()
  print '(a)', 'done'

contains
  integer function draw(most)
    integer, intent(in) :: most
    integer, save :: seed = 1
    seed = mod(75 * seed + 74, 65537)
    draw = 1 + mod(seed, most)
  end function

  ! Any number of the elements of any section, in items of 1 to 3, arrive as Fortran orders them.
  subroutine random_sections()
    integer, parameter :: steps(5) = [1, 1, 2, -1, -3]
    integer :: a(3), b(3), s(3), round, d, items, width, expected(7, 6, 5)
    integer, allocatable :: flat(:)
    type(MPI_Request) :: requests(2)
    type(MPI_Datatype) :: item
    do round = 1, 500
      do d = 1, 3
        s(d) = steps(draw(5))
        a(d) = merge(draw(2), size(cube, d), s(d) > 0)
        b(d) = merge(size(cube, d) + 1 - draw(2), draw(2), s(d) > 0)
      end do
      flat = pack(cube(a(1):b(1):s(1), a(2):b(2):s(2), a(3):b(3):s(3)), .true.)
      width = draw(3)
      items = draw(size(flat) / width + 1) - 1
      flat(items * width + 1:) = 0
      expected = 0
      expected(a(1):b(1):s(1), a(2):b(2):s(2), a(3):b(3):s(3)) = reshape(flat, (b - a) / s + 1)

      got = 0
      call MPI_Type_contiguous(width, MPI_INTEGER, item)
      call MPI_Type_commit(item)
      call MPI_Irecv(got(a(1):b(1):s(1), a(2):b(2):s(2), a(3):b(3):s(3)), items, item, 1 - rank, &
                     0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(cube(a(1):b(1):s(1), a(2):b(2):s(2), a(3):b(3):s(3)), items * width, &
                     MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Type_free(item)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      if (any(got /= expected)) print *, 'section', a, b, s, 'with', items, 'of', width
    end do
  end subroutine

  subroutine copies()
    type(MPI_Request) :: request
    logical :: complete
    integer :: round
    line = [(i, i = 1, 12)]
    sums = 0
    call MPI_Allgather(line(1:3:2), 2, MPI_INTEGER, sums(::3), 2, MPI_INTEGER, MPI_COMM_WORLD)
    if (any(sums(::3) /= [1, 3, 1, 3]) .or. sum(sums) /= 8) print *, 'a blocking collective'

    sums = 0
    call MPI_Iallreduce(line(::2), sums(12:1:-2), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    complete = .false.
    do while (.not. complete)
      call MPI_Test(request, complete, MPI_STATUS_IGNORE)
    end do
    if (any(sums(12:1:-2) /= 2 * line(::2)) .or. sum(sums) /= 72) print *, 'an immediate one'

    call MPI_Allreduce_init(MPI_IN_PLACE, sums(::2), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                            MPI_INFO_NULL, request)
    do round = 1, 3
      sums = round
      call MPI_Start(request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      if (any(sums(::2) /= 2 * round) .or. any(sums(2::2) /= round)) print *, 'a persistent one'
    end do
    sums = 0
    call MPI_Request_free(request)
    if (any(sums /= 0)) print *, 'a freed request'
  end subroutine

  subroutine refused(code, words)
    integer, intent(in) :: code
    character(*), intent(in) :: words
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: class, length
    call MPI_Error_class(code, class)
    call MPI_Error_string(code, text, length)
    if (class /= MPI_ERR_BUFFER .or. index(text, words) == 0) print *, 'not refused: ', words
  end subroutine

  subroutine refusals()
    type(MPI_Win) :: win
    integer :: code
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Send(line(::2), 7, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, code)
    call refused(code, 'more than the array section holds')
    call MPI_Win_create(sums(::2), 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, code)
    call refused(code, 'not contiguous')

    call MPI_Win_create(sums, 48_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(line(::4), 3, MPI_INTEGER, 1 - rank, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, &
                        MPI_SUM, win)
    call MPI_Win_fence(0, win)
    if (any(sums(:4) /= [1, 5, 9, 0])) print *, 'a section as an origin'
    call MPI_Win_free(win)
  end subroutine

  subroutine large_counts()
    integer(MPI_COUNT_KIND), parameter :: many = 5000000000_MPI_COUNT_KIND
    integer(MPI_COUNT_KIND) :: bytes
    type(MPI_Datatype) :: vast
    call MPI_Type_contiguous(many, MPI_INTEGER, vast)
    call MPI_Type_size(vast, bytes)
    if (bytes /= 4 * many) print *, 'a large count'
    line = rank
    call MPI_Bcast(line(::2), 5_MPI_COUNT_KIND, MPI_INTEGER, 1, MPI_COMM_WORLD)
    if (sum(line) /= merge(5, 12, rank == 0)) print *, 'a large form with a section'
  end subroutine
end program
