/* libmpi_cxx.so.40: what programs need of Open MPI 4.1's C++ bindings. Nearly all of those are
 * inline in its headers, so a program has the methods and the virtual tables, and this is plain C
 * under the names that the Itanium C++ ABI gives. Keys, handlers and exceptions in C++ are left
 * out. */
#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void method(void);

/* An object of any of the classes. */
struct instance {
    method *const *methods;
    void *handle;
};

int MPI_File_close(void **file);
int MPI_Type_free(void **datatype);
int MPI_Win_free(void **win);

/* The program's virtual tables, which are NULL if it hides them. */
#define CLASS(name, mangled)                                                                       \
    EXPORTED extern method *const name##_table[] __asm__("_ZTVN3MPI" #mangled "E")                 \
        __attribute__((weak))

CLASS(comm, 4Comm);
CLASS(datatype, 8Datatype);
CLASS(errhandler, 10Errhandler);
CLASS(file, 4File);
CLASS(group, 5Group);
CLASS(info, 4Info);
CLASS(intracomm, 9Intracomm);
CLASS(null_comm, 9Comm_Null);
CLASS(op, 2Op);
CLASS(request, 7Request);
CLASS(win, 3Win);

enum {
    TABLE_HEAD = 2, /* an offset and the type's information come before the methods */
    METHODS_MAX = 256,
};

static void refuse(void)
{
    fputs("skiff: the program calls a virtual method of an MPI:: object, but hides its virtual "
          "tables (build it without -fvisibility=hidden, or use MPI's C interface)\n",
          stderr);
    exit(EXIT_FAILURE);
}

static method *const refusals[TABLE_HEAD + METHODS_MAX] = {
    [TABLE_HEAD... TABLE_HEAD + METHODS_MAX - 1] = refuse,
};

static struct instance instance_of(method *const *table, void *handle)
{
    return (struct instance){(table ? table : refusals) + TABLE_HEAD, handle};
}

/* The constants. A mangled name is MPI's, after its length. */
#define CONSTANT(mangled, class, object)                                                           \
    extern char object[];                                                                          \
    EXPORTED struct instance _ZN3MPI##mangled##E;                                                  \
    __attribute__((constructor)) static void make_##mangled(void)                                  \
    {                                                                                              \
        _ZN3MPI##mangled##E = instance_of(class##_table, object);                                  \
    }

CONSTANT(10COMM_WORLD, intracomm, ompi_mpi_comm_world)
CONSTANT(9COMM_SELF, intracomm, ompi_mpi_comm_self)
CONSTANT(9COMM_NULL, null_comm, ompi_mpi_comm_null)
CONSTANT(10GROUP_NULL, group, ompi_mpi_group_null)
CONSTANT(11GROUP_EMPTY, group, ompi_mpi_group_empty)
CONSTANT(15ERRHANDLER_NULL, errhandler, ompi_mpi_errhandler_null)
CONSTANT(16ERRORS_ARE_FATAL, errhandler, ompi_mpi_errors_are_fatal)
CONSTANT(13ERRORS_RETURN, errhandler, ompi_mpi_errors_return)
CONSTANT(9FILE_NULL, file, ompi_mpi_file_null)
CONSTANT(9INFO_NULL, info, ompi_mpi_info_null)
CONSTANT(12REQUEST_NULL, request, ompi_request_null)
CONSTANT(8WIN_NULL, win, ompi_mpi_win_null)
CONSTANT(7OP_NULL, op, ompi_mpi_op_null)
CONSTANT(4BAND, op, ompi_mpi_op_band)
CONSTANT(3BOR, op, ompi_mpi_op_bor)
CONSTANT(4BXOR, op, ompi_mpi_op_bxor)
CONSTANT(4LAND, op, ompi_mpi_op_land)
CONSTANT(3LOR, op, ompi_mpi_op_lor)
CONSTANT(4LXOR, op, ompi_mpi_op_lxor)
CONSTANT(3MAX, op, ompi_mpi_op_max)
CONSTANT(6MAXLOC, op, ompi_mpi_op_maxloc)
CONSTANT(3MIN, op, ompi_mpi_op_min)
CONSTANT(6MINLOC, op, ompi_mpi_op_minloc)
CONSTANT(4PROD, op, ompi_mpi_op_prod)
CONSTANT(7REPLACE, op, ompi_mpi_op_replace)
CONSTANT(3SUM, op, ompi_mpi_op_sum)
CONSTANT(4BOOL, datatype, ompi_mpi_cxx_bool)
CONSTANT(4BYTE, datatype, ompi_mpi_byte)
CONSTANT(4CHAR, datatype, ompi_mpi_char)
CONSTANT(9CHARACTER, datatype, ompi_mpi_character)
CONSTANT(7COMPLEX, datatype, ompi_mpi_cxx_cplex)
CONSTANT(13DATATYPE_NULL, datatype, ompi_mpi_datatype_null)
CONSTANT(6DOUBLE, datatype, ompi_mpi_double)
CONSTANT(14DOUBLE_COMPLEX, datatype, ompi_mpi_cxx_dblcplex)
CONSTANT(10DOUBLE_INT, datatype, ompi_mpi_double_int)
CONSTANT(16DOUBLE_PRECISION, datatype, ompi_mpi_dblprec)
CONSTANT(5FLOAT, datatype, ompi_mpi_float)
CONSTANT(9FLOAT_INT, datatype, ompi_mpi_float_int)
CONSTANT(9F_COMPLEX, datatype, ompi_mpi_cplex)
CONSTANT(16F_DOUBLE_COMPLEX, datatype, ompi_mpi_dblcplex)
CONSTANT(3INT, datatype, ompi_mpi_int)
CONSTANT(7INTEGER, datatype, ompi_mpi_integer)
CONSTANT(8INTEGER1, datatype, ompi_mpi_integer1)
CONSTANT(8INTEGER2, datatype, ompi_mpi_integer2)
CONSTANT(8INTEGER4, datatype, ompi_mpi_integer4)
CONSTANT(7LOGICAL, datatype, ompi_mpi_logical)
CONSTANT(4LONG, datatype, ompi_mpi_long)
CONSTANT(11LONG_DOUBLE, datatype, ompi_mpi_long_double)
CONSTANT(19LONG_DOUBLE_COMPLEX, datatype, ompi_mpi_cxx_ldblcplex)
CONSTANT(15LONG_DOUBLE_INT, datatype, ompi_mpi_longdbl_int)
CONSTANT(8LONG_INT, datatype, ompi_mpi_long_int)
CONSTANT(9LONG_LONG, datatype, ompi_mpi_long_long_int)
CONSTANT(13LONG_LONG_INT, datatype, ompi_mpi_long_long_int)
CONSTANT(6PACKED, datatype, ompi_mpi_packed)
CONSTANT(4REAL, datatype, ompi_mpi_real)
CONSTANT(5REAL2, datatype, ompi_mpi_real2)
CONSTANT(5REAL4, datatype, ompi_mpi_real4)
CONSTANT(5REAL8, datatype, ompi_mpi_real8)
CONSTANT(5SHORT, datatype, ompi_mpi_short)
CONSTANT(9SHORT_INT, datatype, ompi_mpi_short_int)
CONSTANT(11SIGNED_CHAR, datatype, ompi_mpi_signed_char)
CONSTANT(19TWODOUBLE_PRECISION, datatype, ompi_mpi_2dblprec)
CONSTANT(6TWOINT, datatype, ompi_mpi_2int)
CONSTANT(10TWOINTEGER, datatype, ompi_mpi_2integer)
CONSTANT(7TWOREAL, datatype, ompi_mpi_2real)
CONSTANT(8UNSIGNED, datatype, ompi_mpi_unsigned)
CONSTANT(13UNSIGNED_CHAR, datatype, ompi_mpi_unsigned_char)
CONSTANT(13UNSIGNED_LONG, datatype, ompi_mpi_unsigned_long)
CONSTANT(18UNSIGNED_LONG_LONG, datatype, ompi_mpi_unsigned_long_long)
CONSTANT(14UNSIGNED_SHORT, datatype, ompi_mpi_unsigned_short)
CONSTANT(5WCHAR, datatype, ompi_mpi_wchar)

EXPORTED void *const bottom __asm__("_ZN3MPI6BOTTOME") = NULL;
EXPORTED void *const in_place __asm__("_ZN3MPI8IN_PLACEE") = (void *)1;
EXPORTED const char **no_arguments __asm__("_ZN3MPI9ARGV_NULLE");
EXPORTED const char ***no_argument_lists __asm__("_ZN3MPI10ARGVS_NULLE");

/* MPI::Comm is abstract, so only its constructors as a base are called. */
EXPORTED void comm_construct(struct instance *comm) __asm__("_ZN3MPI4CommC2Ev");
EXPORTED void comm_copy(struct instance *comm,
                        const struct instance *from) __asm__("_ZN3MPI4CommC2ERKNS_9Comm_NullE");
EXPORTED void datatype_free(struct instance *datatype) __asm__("_ZN3MPI8Datatype4FreeEv");
EXPORTED void file_close(struct instance *file) __asm__("_ZN3MPI4File5CloseEv");
EXPORTED void win_free(struct instance *win) __asm__("_ZN3MPI3Win4FreeEv");
EXPORTED void initialize_intercepts(void) __asm__("_ZN3MPI20InitializeInterceptsEv");

typedef void operator_function(const void *in, void *inout, int count, const struct instance *type);
EXPORTED void ompi_mpi_cxx_op_intercept(const void *in, void *inout, const int *count,
                                        void *const *datatype, operator_function *function);

void comm_construct(struct instance *comm)
{
    *comm = instance_of(comm_table, ompi_mpi_comm_null);
}

void comm_copy(struct instance *comm, const struct instance *from)
{
    *comm = instance_of(comm_table, from->handle);
}

void datatype_free(struct instance *datatype)
{
    MPI_Type_free(&datatype->handle);
}

void file_close(struct instance *file)
{
    MPI_File_close(&file->handle);
}

void win_free(struct instance *win)
{
    MPI_Win_free(&win->handle);
}

/* MPI::Init calls it to prepare MPI::ERRORS_THROW_EXCEPTIONS, which is not here. */
void initialize_intercepts(void)
{
}

void ompi_mpi_cxx_op_intercept(const void *in, void *inout, const int *count, void *const *datatype,
                               operator_function *function)
{
    struct instance type = instance_of(datatype_table, *datatype);
    function(in, inout, *count, &type);
}
