#include "mpi/api/openmpi/objects.h"

#include "gen/bodies.h"

/* MPIX_C_FLOAT16, which mpi.h lacks. */
#define FLOAT16 ((MPI_Datatype)0x2fe)

/* The symbol, the size that executables expect to copy, and the standard's handle. */
#define OBJECTS(X)                                                                                 \
    X(ompi_mpi_op_null, 2048, MPI_OP_NULL)                                                         \
    X(ompi_mpi_op_sum, 2048, MPI_SUM)                                                              \
    X(ompi_mpi_op_min, 2048, MPI_MIN)                                                              \
    X(ompi_mpi_op_max, 2048, MPI_MAX)                                                              \
    X(ompi_mpi_op_prod, 2048, MPI_PROD)                                                            \
    X(ompi_mpi_op_band, 2048, MPI_BAND)                                                            \
    X(ompi_mpi_op_bor, 2048, MPI_BOR)                                                              \
    X(ompi_mpi_op_bxor, 2048, MPI_BXOR)                                                            \
    X(ompi_mpi_op_land, 2048, MPI_LAND)                                                            \
    X(ompi_mpi_op_lor, 2048, MPI_LOR)                                                              \
    X(ompi_mpi_op_lxor, 2048, MPI_LXOR)                                                            \
    X(ompi_mpi_op_minloc, 2048, MPI_MINLOC)                                                        \
    X(ompi_mpi_op_maxloc, 2048, MPI_MAXLOC)                                                        \
    X(ompi_mpi_op_replace, 2048, MPI_REPLACE)                                                      \
    X(ompi_mpi_op_no_op, 2048, MPI_NO_OP)                                                          \
    X(ompi_mpi_comm_null, 512, MPI_COMM_NULL)                                                      \
    X(ompi_mpi_comm_world, 512, MPI_COMM_WORLD)                                                    \
    X(ompi_mpi_comm_self, 512, MPI_COMM_SELF)                                                      \
    X(ompi_mpi_group_null, 256, MPI_GROUP_NULL)                                                    \
    X(ompi_mpi_group_empty, 256, MPI_GROUP_EMPTY)                                                  \
    X(ompi_mpi_win_null, 512, MPI_WIN_NULL)                                                        \
    X(ompi_mpi_file_null, 1536, MPI_FILE_NULL)                                                     \
    X(ompi_mpi_instance_null, 512, MPI_SESSION_NULL)                                               \
    X(ompi_message_null, 256, MPI_MESSAGE_NULL)                                                    \
    X(ompi_message_no_proc, 256, MPI_MESSAGE_NO_PROC)                                              \
    X(ompi_mpi_info_null, 256, MPI_INFO_NULL)                                                      \
    X(ompi_mpi_info_env, 256, MPI_INFO_ENV)                                                        \
    X(ompi_mpi_errhandler_null, 1024, MPI_ERRHANDLER_NULL)                                         \
    X(ompi_mpi_errors_are_fatal, 1024, MPI_ERRORS_ARE_FATAL)                                       \
    X(ompi_mpi_errors_abort, 1024, MPI_ERRORS_ABORT)                                               \
    X(ompi_mpi_errors_return, 1024, MPI_ERRORS_RETURN)                                             \
    X(ompi_request_null, 256, MPI_REQUEST_NULL)                                                    \
    X(ompi_mpi_datatype_null, 512, MPI_DATATYPE_NULL)                                              \
    X(ompi_mpi_aint, 512, MPI_AINT)                                                                \
    X(ompi_mpi_count, 512, MPI_COUNT)                                                              \
    X(ompi_mpi_offset, 512, MPI_OFFSET)                                                            \
    X(ompi_mpi_packed, 512, MPI_PACKED)                                                            \
    X(ompi_mpi_short, 512, MPI_SHORT)                                                              \
    X(ompi_mpi_int, 512, MPI_INT)                                                                  \
    X(ompi_mpi_long, 512, MPI_LONG)                                                                \
    X(ompi_mpi_long_long_int, 512, MPI_LONG_LONG)                                                  \
    X(ompi_mpi_unsigned_short, 512, MPI_UNSIGNED_SHORT)                                            \
    X(ompi_mpi_unsigned, 512, MPI_UNSIGNED)                                                        \
    X(ompi_mpi_unsigned_long, 512, MPI_UNSIGNED_LONG)                                              \
    X(ompi_mpi_unsigned_long_long, 512, MPI_UNSIGNED_LONG_LONG)                                    \
    X(ompi_mpi_float, 512, MPI_FLOAT)                                                              \
    X(ompi_mpi_c_float_complex, 512, MPI_C_FLOAT_COMPLEX)                                          \
    X(ompi_mpi_cxx_cplex, 512, MPI_CXX_FLOAT_COMPLEX)                                              \
    X(ompi_mpi_double, 512, MPI_DOUBLE)                                                            \
    X(ompi_mpi_c_double_complex, 512, MPI_C_DOUBLE_COMPLEX)                                        \
    X(ompi_mpi_cxx_dblcplex, 512, MPI_CXX_DOUBLE_COMPLEX)                                          \
    X(ompi_mpi_logical, 512, MPI_LOGICAL)                                                          \
    X(ompi_mpi_integer, 512, MPI_INTEGER)                                                          \
    X(ompi_mpi_real, 512, MPI_REAL)                                                                \
    X(ompi_mpi_cplex, 512, MPI_COMPLEX)                                                            \
    X(ompi_mpi_dblprec, 512, MPI_DOUBLE_PRECISION)                                                 \
    X(ompi_mpi_dblcplex, 512, MPI_DOUBLE_COMPLEX)                                                  \
    X(ompi_mpi_character, 512, MPI_CHARACTER)                                                      \
    X(ompi_mpi_long_double, 512, MPI_LONG_DOUBLE)                                                  \
    X(ompi_mpi_c_long_double_complex, 512, MPI_C_LONG_DOUBLE_COMPLEX)                              \
    X(ompi_mpi_cxx_ldblcplex, 512, MPI_CXX_LONG_DOUBLE_COMPLEX)                                    \
    X(ompi_mpi_float_int, 512, MPI_FLOAT_INT)                                                      \
    X(ompi_mpi_double_int, 512, MPI_DOUBLE_INT)                                                    \
    X(ompi_mpi_long_int, 512, MPI_LONG_INT)                                                        \
    X(ompi_mpi_2int, 512, MPI_2INT)                                                                \
    X(ompi_mpi_short_int, 512, MPI_SHORT_INT)                                                      \
    X(ompi_mpi_longdbl_int, 512, MPI_LONG_DOUBLE_INT)                                              \
    X(ompi_mpi_2real, 512, MPI_2REAL)                                                              \
    X(ompi_mpi_2dblprec, 512, MPI_2DOUBLE_PRECISION)                                               \
    X(ompi_mpi_2integer, 512, MPI_2INTEGER)                                                        \
    X(ompi_mpi_c_bool, 512, MPI_C_BOOL)                                                            \
    X(ompi_mpi_cxx_bool, 512, MPI_CXX_BOOL)                                                        \
    X(ompi_mpi_wchar, 512, MPI_WCHAR)                                                              \
    X(ompi_mpi_int8_t, 512, MPI_INT8_T)                                                            \
    X(ompi_mpi_uint8_t, 512, MPI_UINT8_T)                                                          \
    X(ompi_mpi_char, 512, MPI_CHAR)                                                                \
    X(ompi_mpi_signed_char, 512, MPI_SIGNED_CHAR)                                                  \
    X(ompi_mpi_unsigned_char, 512, MPI_UNSIGNED_CHAR)                                              \
    X(ompi_mpi_byte, 512, MPI_BYTE)                                                                \
    X(ompi_mpi_int16_t, 512, MPI_INT16_T)                                                          \
    X(ompi_mpi_uint16_t, 512, MPI_UINT16_T)                                                        \
    X(ompi_mpi_int32_t, 512, MPI_INT32_T)                                                          \
    X(ompi_mpi_uint32_t, 512, MPI_UINT32_T)                                                        \
    X(ompi_mpi_int64_t, 512, MPI_INT64_T)                                                          \
    X(ompi_mpi_uint64_t, 512, MPI_UINT64_T)                                                        \
    X(ompi_mpi_logical1, 512, MPI_LOGICAL1)                                                        \
    X(ompi_mpi_integer1, 512, MPI_INTEGER1)                                                        \
    X(ompi_mpi_logical2, 512, MPI_LOGICAL2)                                                        \
    X(ompi_mpi_integer2, 512, MPI_INTEGER2)                                                        \
    X(ompi_mpi_real2, 512, MPI_REAL2)                                                              \
    X(ompi_mpi_logical4, 512, MPI_LOGICAL4)                                                        \
    X(ompi_mpi_integer4, 512, MPI_INTEGER4)                                                        \
    X(ompi_mpi_real4, 512, MPI_REAL4)                                                              \
    X(ompi_mpi_complex4, 512, MPI_COMPLEX4)                                                        \
    X(ompi_mpi_logical8, 512, MPI_LOGICAL8)                                                        \
    X(ompi_mpi_integer8, 512, MPI_INTEGER8)                                                        \
    X(ompi_mpi_real8, 512, MPI_REAL8)                                                              \
    X(ompi_mpi_complex8, 512, MPI_COMPLEX8)                                                        \
    X(ompi_mpi_integer16, 512, MPI_INTEGER16)                                                      \
    X(ompi_mpi_real16, 512, MPI_REAL16)                                                            \
    X(ompi_mpi_complex16, 512, MPI_COMPLEX16)                                                      \
    X(ompi_mpi_complex32, 512, MPI_COMPLEX32)                                                      \
    X(ompi_mpi_short_float, 512, FLOAT16)

/* Programs that name these load, but no call accepts them. */
#define REFUSED_OBJECTS(X)                                                                         \
    X(ompi_mpi_2cplex, 512, NULL)                                                                  \
    X(ompi_mpi_2dblcplex, 512, NULL)                                                               \
    X(ompi_mpi_lb, 512, NULL)                                                                      \
    X(ompi_mpi_ub, 512, NULL)

#define DEFINE(symbol, size, handle) EXPORTED _Alignas(16) char symbol[size];
OBJECTS(DEFINE)
REFUSED_OBJECTS(DEFINE)

struct object_slot object_slots[OBJECT_SLOTS];
void *object_addresses[OBJECT_HANDLES];

OUT_OF_LINE struct object_slot *object_slot(const void *address)
{
    size_t index = object_hash(address);
    while (object_slots[index].address && object_slots[index].address != address)
        index = (index + 1) % OBJECT_SLOTS;
    return &object_slots[index];
}

/* It runs before the constructor of anything that needs this library. */
__attribute__((constructor)) static void index_objects(void)
{
#define PAIR(symbol, size, handle) {symbol, handle},
    static const struct object_slot objects[] = {OBJECTS(PAIR)};
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        *object_slot(objects[i].address) = objects[i];
        object_addresses[handle_to_int(objects[i].handle)] = (void *)objects[i].address;
    }
}
