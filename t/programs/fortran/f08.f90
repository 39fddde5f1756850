! What every MPI's mpi_f08 has, for 2 ranks. It prints what is wrong, then "done".
module f08_helpers
  use mpi_f08
  implicit none
  integer(MPI_ADDRESS_KIND) :: freed = 0
contains
  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(state)
    call MPI_Status_set_cancelled(status, .true., ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    freed = state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: ierror
    if (.not. complete) state = state + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine measure(datatype, extent, state, ierror)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, state
    integer :: ierror
    extent = merge(state, 0 * state, datatype == MPI_INTEGER)
    ierror = MPI_SUCCESS
  end subroutine
end module

program f08
  use, intrinsic :: iso_c_binding
  use f08_helpers
  implicit none
  integer(MPI_ADDRESS_KIND), parameter :: four = 4
  integer(MPI_ADDRESS_KIND) :: state = 4
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_File) :: file
  type(c_ptr) :: memory, detached
  integer, pointer :: buffer(:)
  integer :: rank, size, total(2)
  logical :: cancelled

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (MPI_COMM_WORLD == MPI_COMM_SELF .or. .not. MPI_SUM /= MPI_MAX) print *, 'comparisons'
  total = rank + 1
  call PMPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  if (any(total /= 3)) print *, 'MPI_IN_PLACE'

  call MPI_Alloc_mem(1000 * four, MPI_INFO_NULL, memory)
  call c_f_pointer(memory, buffer, [1000])
  call MPI_Buffer_attach(buffer, 4000)
  call MPI_Bsend(rank, 1, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD)
  call MPI_Recv(total, 2, MPI_INTEGER, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_INTEGER, size)
  if (status%MPI_SOURCE /= 1 - rank .or. size /= 1) print *, 'a status'
  call MPI_Buffer_detach(detached, size)
  if (.not. c_associated(detached, memory) .or. size /= 4000) print *, 'a detached buffer'
  call MPI_Free_mem(buffer)

  call MPI_Grequest_start(query, release, cancel, state, request)
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call MPI_Test_cancelled(status, cancelled)
  if (.not. cancelled .or. status%MPI_TAG /= 5 .or. freed /= 5) print *, 'a generalized request'

  call MPI_Register_datarep('mine', MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, measure, four)
  call MPI_File_open(MPI_COMM_WORLD, 'ranks.data  ', &
                     MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
  call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'mine', MPI_INFO_NULL)
  call MPI_File_write_ordered(file, rank + 7, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_sync(file)
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, total, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_close(file)
  if (any(total /= [7, 8]) .or. file /= MPI_FILE_NULL) print *, 'a file'
  if (MPI_STATUS_IGNORE%MPI_TAG /= 0) print *, 'MPI_STATUS_IGNORE'

  call MPI_Finalize()
  print '(a)', 'done'
end program
