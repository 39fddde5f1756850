! mpif.h, in fixed form, for 2 ranks. It prints what is wrong, then "done".
      program header
      implicit none
      include 'mpif.h'
      integer rank, ierror, key, twin, value, pair, extent, sends
      integer status(MPI_STATUS_SIZE), places(2), lengths(2), types(2)
      integer numbers(4), got(4)
      logical found
      common /counted/ sends

      sends = 0
      call MPI_INIT(ierror)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, ierror)

      numbers = (/ 1, 2, 3, 4 /) + 10 * rank
      lengths = 1
      types = MPI_INTEGER
      call MPI_ADDRESS(numbers(1), places(1), ierror)
      call MPI_ADDRESS(numbers(3), places(2), ierror)
      places = places - places(1)
      call MPI_TYPE_STRUCT(2, lengths, places, types, pair, ierror)
      call MPI_TYPE_COMMIT(pair, ierror)
      call MPI_TYPE_EXTENT(pair, extent, ierror)
      if (extent .ne. 12) print *, 'the calls that MPI 3 removed'

      call MPI_SEND(numbers, 1, pair, 1 - rank, 7, MPI_COMM_WORLD,
     &              ierror)
      call MPI_RECV(got, 4, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &              MPI_COMM_WORLD, status, ierror)
      if (any(got(1:2) .ne. (/ 11, 13 /) - 10 * rank)) print *, 'data'
      if (status(MPI_SOURCE) .ne. 1 - rank) print *, 'source'
      if (status(MPI_TAG) .ne. 7) print *, 'tag'
      if (sends .ne. 1) print *, 'the profiling interface'
      call MPI_TYPE_FREE(pair, ierror)
      if (pair .ne. MPI_DATATYPE_NULL) print *, 'a freed handle'

      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &                       ierror)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, -5, ierror)
      call MPI_COMM_DUP(MPI_COMM_WORLD, twin, ierror)
      call MPI_ATTR_GET(twin, key, value, found, ierror)
      if (.not. found .or. value .ne. -5) print *, 'MPI 1 attributes'
      call MPI_ATTR_GET(twin, MPI_TAG_UB, value, found, ierror)
      if (.not. found .or. value .ne. huge(0)) print *, 'MPI_TAG_UB'
      if (MPI_WTICK() .le. 0 .or. MPI_WTICK() .gt. 1) print *, 'tick'

      call MPI_FINALIZE(ierror)
      print '(a)', 'done'
      end

      subroutine MPI_SEND(buf, count, datatype, to, tag, comm, ierror)
      implicit none
      integer buf(*), count, datatype, to, tag, comm, ierror, sends
      common /counted/ sends
      sends = sends + 1
      call PMPI_SEND(buf, count, datatype, to, tag, comm, ierror)
      end
