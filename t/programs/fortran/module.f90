! The module mpi, for 2 ranks, with attributes.c. It prints what is wrong, then "done".
module helpers
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND), parameter :: big = 2_MPI_ADDRESS_KIND**40
  integer :: rank, ierror, handled = 0
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) print *, what
  end subroutine

  subroutine add_state(comm, key, state, value, copy, keep, error)
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: state, value, copy
    logical :: keep
    copy = value + state
    keep = comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID
    error = MPI_SUCCESS
  end subroutine

  subroutine note_delete(comm, key, value, state, error)
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: value, state
    if (comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID) deleted = value - state
    error = MPI_SUCCESS
  end subroutine

  subroutine append_digit(first, second, count, datatype)
    integer :: count, datatype, first(count), second(count)
    if (datatype == MPI_INTEGER) second = 10 * first + second
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code
    if (comm == MPI_COMM_SELF) call MPI_Error_class(code, handled, ierror)
  end subroutine

  subroutine sentinels()
    integer :: total, graph, ins, outs, placed, none(1)
    integer, volatile :: value
    integer(MPI_ADDRESS_KIND) :: address
    logical :: weighted
    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(total == 3, 'MPI_IN_PLACE')

    value = 5 + rank
    call MPI_Get_address(value, address, ierror)
    call MPI_Type_create_struct(1, [1], [address], [MPI_INTEGER], placed, ierror)
    call MPI_Type_commit(placed, ierror)
    call MPI_Sendrecv_replace(MPI_BOTTOM, 1, placed, 1 - rank, 9, 1 - rank, 9, MPI_COMM_WORLD, &
                              MPI_STATUS_IGNORE, ierror)
    call check(value == 6 - rank, 'MPI_BOTTOM')
    call check(all(MPI_STATUS_IGNORE == 0), 'MPI_STATUS_IGNORE')

    none = 0
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1 - rank, [1], MPI_UNWEIGHTED, rank, none, &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, ierror)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, ierror)
    call check(.not. weighted .and. outs == rank, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw([42], [1], [0 * big], [MPI_INTEGER], total, [1], [0 * big], &
                                [MPI_INTEGER], graph, ierror)
    call check(total == merge(42, 3, rank == 0), 'the datatypes of neighbours')
  end subroutine

  subroutine strings()
    character(8) :: value
    character(MPI_MAX_OBJECT_NAME) :: name
    integer :: info, length
    logical :: found
    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, '  key ', ' a b  ', ierror)
    value = repeat('x', 8)
    call MPI_Info_get(info, 'absent', 8, value, found, ierror)
    call check(.not. found .and. value == repeat('x', 8), 'an absent key')
    call MPI_Info_get(info, 'key', 8, value, found, ierror)
    call check(found .and. value == 'a b', 'blanks around a value')
    call MPI_Info_get(info, 'key', 1, value, found, ierror)
    call check(value == 'a', 'a value that is cut short')
    call MPI_Comm_set_name(MPI_COMM_WORLD, ' all ', ierror)
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, ierror)
    call check(name == ' all' .and. length == 4, 'a name')
  end subroutine

  subroutine arrays()
    integer, parameter :: many = 100
    integer :: requests(many), statuses(MPI_STATUS_SIZE, many), indices(many), count, i, grid
    integer :: dims(2), coords(2), inner(2), counts(1), swapped(2), vector
    integer, asynchronous :: got(many)
    integer(MPI_ADDRESS_KIND) :: addresses(1)
    logical :: periods(2)
    requests = MPI_REQUEST_NULL
    call MPI_Waitany(many, requests, i, MPI_STATUS_IGNORE, ierror)
    call check(i == MPI_UNDEFINED, 'no index')
    do i = 1, many
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), ierror)
    end do
    call MPI_Send(-1, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, ierror)
    call MPI_Waitany(many, requests, i, MPI_STATUS_IGNORE, ierror)
    call check(i == 1 .and. requests(1) == MPI_REQUEST_NULL, 'an index')
    call MPI_Send(-many, 1, MPI_INTEGER, 0, many, MPI_COMM_SELF, ierror)
    call MPI_Waitsome(many, requests, count, indices, MPI_STATUSES_IGNORE, ierror)
    call check(count == 1 .and. indices(1) == many, 'indices')
    do i = 2, many - 1
      call MPI_Send(-i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, ierror)
    end do
    call MPI_Waitall(many, requests, statuses, ierror)
    call check(all(got == [(-i, i = 1, many)]) .and. statuses(MPI_TAG, 50) == 50, 'statuses')

    call MPI_Cart_create(MPI_COMM_WORLD, 2, [1, 2], [.false., .true.], .false., grid, ierror)
    call MPI_Cart_get(grid, 2, dims, periods, coords, ierror)
    call check(all(periods .eqv. [.false., .true.]), 'logicals')

    call MPI_Alltoallw([rank, rank], [1, 1], [0, 4], [MPI_INTEGER, MPI_INTEGER], swapped, [1, 1], &
                       [4, 0], [MPI_INTEGER, MPI_INTEGER], MPI_COMM_WORLD, ierror)
    call check(all(swapped == [1, 0]), 'the datatypes of peers')

    call MPI_Type_contiguous(3, MPI_REAL, vector, ierror)
    inner = 77
    call MPI_Type_get_contents(vector, 1, 1, 2, counts, addresses, inner, ierror)
    call check(all(inner == [MPI_REAL, 77]), 'the contents of a datatype')
    call MPI_Sizeof([0d0, 0d0], count, ierror)
    call check(count == 8, 'MPI_Sizeof')
  end subroutine

  subroutine callbacks()
    external :: read_in_c, set_in_c
    integer :: key, twin, op, digits, handler, code, win
    integer(MPI_ADDRESS_KIND) :: value, address
    logical :: found
    call MPI_Comm_create_keyval(add_state, note_delete, key, 3 * big, ierror)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, big, ierror)
    call MPI_Comm_dup(MPI_COMM_WORLD, twin, ierror)
    call read_in_c(twin, key, value)
    call check(value == 4 * big, 'a copied attribute, as C sees it')
    call set_in_c(twin, key, address)
    call check(deleted == big, 'a deleted attribute')
    call MPI_Comm_get_attr(twin, key, value, found, ierror)
    call check(found .and. value == address, 'an attribute from C')

    call MPI_Win_create(digits, 4 + 0 * big, 2, MPI_INFO_NULL, MPI_COMM_SELF, win, ierror)
    call MPI_Get_address(digits, address, ierror)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierror)
    call check(value == address, 'MPI_WIN_BASE')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierror)
    call check(value == 4, 'MPI_WIN_SIZE')
    call MPI_Win_free(win, ierror)

    call MPI_Op_create(append_digit, .false., op, ierror)
    call MPI_Allreduce(rank + 1, digits, 1, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
    call check(digits == 12, 'an operator')

    call MPI_Comm_create_errhandler(note_error, handler, ierror)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, ierror)
    call MPI_Send(0, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, code)
    call check(code /= MPI_SUCCESS .and. handled == MPI_ERR_RANK, 'an error handler')
  end subroutine

  subroutine spawn()
    character(1000) :: self
    character(8) :: words(2, 3)
    integer :: children
    call get_command_argument(0, self)
    words(1, :) = [character(8) :: ' one', 'two', '']
    words(2, :) = [character(8) :: 'a b', '', 'never']
    call MPI_Comm_spawn_multiple(2, [self, self], words, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], &
                                 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, ierror)
    call MPI_Comm_disconnect(children, ierror)
  end subroutine
end module

program with_module
  use helpers
  implicit none
  integer :: parent
  character(8) :: word
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_get_parent(parent, ierror)
  if (parent == MPI_COMM_NULL) then
    call sentinels()
    call strings()
    call arrays()
    call callbacks()
    call spawn()
    print '(a)', 'done'
  else
    call get_command_argument(1, word)
    call check(command_argument_count() == 2 - rank .and. word == merge('one', 'a b', rank == 0), &
               'the arguments of a child')
    call MPI_Comm_disconnect(parent, ierror)
  end if
  call MPI_Finalize(ierror)
end program
