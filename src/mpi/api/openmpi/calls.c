/* The bodies of functions that only Open MPI's library has, or that differ there. */
#include "mpi/api/openmpi/abi.h"
#include "mpi/comm/info.h"
#include "mpi/datatype/check.h"
#include "mpi/progress/lock.h"

#include <limits.h>

/* Open MPI reduces MPI_BYTE as an unsigned integer, so its programs may, whatever the operator. */
__attribute__((constructor)) static void make_bytes_integers(void)
{
    datatype_predefined(MPI_BYTE)->family = FAMILY_INTEGER;
}

/* The standard's answer from a library that is not of the standard ABI. */
int api_openmpi_abi_get_version(int *abi_major, int *abi_minor)
{
    *abi_major = -1;
    *abi_minor = -1;
    return MPI_SUCCESS;
}

/* Open MPI has split types of its own, from OMPI_COMM_TYPE_HWTHREAD, which is 1, to _CLUSTER. */
int api_openmpi_comm_split_type(struct comm *comm, int split_type, int key, struct info *info,
                                MPI_Comm *newcomm)
{
    enum {
        CLUSTER = 11
    };
    static const char resources[CLUSTER][12] = {
        "",        "PU",      "Core",     "L1Cache", "L2Cache",
        "L3Cache", "Package", "NUMANode", "Machine", /* a board */
        "Machine",                                   /* a host */
        "Machine",                                   /* a compute unit */
    };
    if (split_type == CLUSTER)
        return api_comm_split(comm, 0, key, newcomm);
    if (split_type < 1 || split_type > CLUSTER)
        return api_comm_split_type(comm, split_type, key, info, newcomm);
    struct info guide = {0};
    info_set(&guide, "mpi_hw_resource_type", resources[split_type]);
    int error = api_comm_split_type(comm, MPI_COMM_TYPE_HW_GUIDED, key, &guide, newcomm);
    info_clear(&guide);
    return error;
}

static MPI_T_pvar_handle pvar_in(MPI_T_pvar_handle handle)
{
    return (intptr_t)handle == OPENMPI_T_PVAR_ALL_HANDLES ? MPI_T_PVAR_ALL_HANDLES : handle;
}

int api_openmpi_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return api_t_pvar_start(session, pvar_in(handle));
}

int api_openmpi_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return api_t_pvar_stop(session, pvar_in(handle));
}

int api_openmpi_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return api_t_pvar_reset(session, pvar_in(handle));
}

/* MPI::Op::Init makes an operator of the C++ library's one intercept, and then gives it the
 * program's function, which the intercept takes as a last argument. */
typedef void intercept(const void *in, void *inout, int *count, abi_handle *datatype,
                       user_function *function);
static intercept *cxx_intercept;

static void call_through_intercept(const struct op *op, const void *in, void *inout, int64_t count,
                                   struct datatype *type)
{
    for (int64_t done = 0; done < count; done += INT_MAX) {
        int64_t offset = done * type->layout.extent;
        int part = count - done < INT_MAX ? (int)(count - done) : INT_MAX;
        abi_handle handle = abi_handle_out(HANDLE_DATATYPE, type->handle);
        cxx_intercept(displace(in, offset), displace(inout, offset), &part, &handle, op->function);
    }
}

EXPORTED void ompi_op_set_cxx_callback(abi_handle handle, user_function *function);

void ompi_op_set_cxx_callback(abi_handle handle, user_function *function)
{
    lock_enter();
    struct op *op = handle_find(HANDLE_OP, abi_handle_in(HANDLE_OP, handle));
    if (op && !op->name) {
        cxx_intercept = (intercept *)op->function;
        op->function = function;
        op->call = call_through_intercept;
    }
    lock_leave();
}
