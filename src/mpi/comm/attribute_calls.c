/* The calls on attributes and their keys. */
#include "mpi/comm/attribute_calls.h"

#include "gen/bodies.h"
#include "mpi/call/attribute.h"
#include "mpi/call/codes.h"
#include "mpi/comm/check.h"
#include "mpi/rte/rte.h"

#include <limits.h>

static int call_copy(const struct keyval *keyval, void *owner, void *value, void **copy, int *keep)
{
    if (!keyval->copy_function)
        return MPI_SUCCESS;
    if (keyval->copy_function != (user_function *)MPI_COMM_DUP_FN)
        return face_call_copy(keyval->copy_function, keyval->serves, owner, keyval->number,
                              keyval->state, value, copy, keep);
    *copy = value;
    *keep = true;
    return MPI_SUCCESS;
}

static int call_delete(const struct keyval *keyval, void *owner, void *value)
{
    if (!keyval->delete_function)
        return MPI_SUCCESS;
    return face_call_delete(keyval->delete_function, keyval->serves, owner, keyval->number,
                            keyval->state, value);
}

static int create(enum handle_kind serves, user_function *copy, user_function *discard, void *state)
{
    return keyval_create(&(struct keyval){
        .serves = serves,
        .copy = call_copy,
        .discard = call_delete,
        .copy_function = copy,
        .delete_function = discard,
        .state = state,
    });
}

/* Returns NULL unless the key is one that the standard defines for communicators. */
static int *predefined_value(int number)
{
    static int tag_upper_bound = INT_MAX;
    static int clocks_agree = false;
    static int io_rank;
    static int host_rank;
    switch (number) {
    case MPI_TAG_UB:
        return &tag_upper_bound;
    case MPI_WTIME_IS_GLOBAL:
        return &clocks_agree;
    case MPI_IO:
        io_rank = face_rank_out(MPI_ANY_SOURCE);
        return &io_rank;
    case MPI_HOST:
        host_rank = face_rank_out(MPI_PROC_NULL);
        return &host_rank;
    case MPI_APPNUM:
        return &rte_self.appnum;
    case MPI_UNIVERSE_SIZE:
        return &rte_self.universe_size;
    case MPI_LASTUSEDCODE:
        return code_last_used();
    default:
        return NULL;
    }
}

static int check_keyval(enum handle_kind serves, int number, struct keyval **keyval)
{
    const char *name = serves == HANDLE_COMM  ? "comm_keyval"
                       : serves == HANDLE_WIN ? "win_keyval"
                                              : "type_keyval";
    *keyval = handle_find(HANDLE_KEYVAL, handle_from_int(number));
    if (*keyval && (*keyval)->serves == serves)
        return MPI_SUCCESS;
    if (*keyval)
        return failure(MPI_ERR_KEYVAL, "%s was made for another kind of object", name);
    if (predefined_value(number) || (number >= MPI_WIN_BASE && number <= MPI_WIN_MODEL))
        return failure(MPI_ERR_KEYVAL, "%s is a predefined key, which cannot be used here", name);
    return failure(MPI_ERR_KEYVAL, "%s is not an attribute key, or has been freed", name);
}

static int free_keyval(enum handle_kind serves, int *number)
{
    struct keyval *keyval;
    TRY(check_keyval(serves, *number, &keyval));
    keyval_free(keyval);
    *number = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

static int get(enum handle_kind serves, void *attributes, int number, void **value, int *flag)
{
    struct keyval *keyval;
    TRY(check_keyval(serves, number, &keyval));
    *flag = attributes_get(attributes, keyval, value);
    return MPI_SUCCESS;
}

int object_get_attribute(const struct object *object, int number, void **value, int *flag)
{
    return get(object->kind, object->attributes, number, value, flag);
}

static int set_on(struct object *object, int number, void *value)
{
    struct keyval *keyval;
    TRY(check_keyval(object->kind, number, &keyval));
    return attributes_set(&object->attributes, object->handle, keyval, value);
}

static int delete_from(struct object *object, int number)
{
    struct keyval *keyval;
    TRY(check_keyval(object->kind, number, &keyval));
    return attributes_delete(&object->attributes, object->handle, keyval);
}

/* Communicators */

int api_comm_create_keyval(MPI_Comm_copy_attr_function *comm_copy_attr_fn,
                           MPI_Comm_delete_attr_function *comm_delete_attr_fn, int *comm_keyval,
                           void *extra_state)
{
    *comm_keyval = create(HANDLE_COMM, (user_function *)comm_copy_attr_fn,
                          (user_function *)comm_delete_attr_fn, extra_state);
    return MPI_SUCCESS;
}

int api_comm_free_keyval(int *comm_keyval)
{
    return free_keyval(HANDLE_COMM, comm_keyval);
}

int api_comm_set_attr(struct comm *comm, int comm_keyval, void *attribute_val)
{
    return set_on(&comm->object, comm_keyval, attribute_val);
}

/* Every communicator has the predefined attributes, since libraries ask their own for them. */
int api_comm_get_attr(struct comm *comm, int comm_keyval, void *attribute_val, int *flag)
{
    int *value = predefined_value(comm_keyval);
    if (!value)
        return object_get_attribute(&comm->object, comm_keyval, attribute_val, flag);
    *(int **)attribute_val = value;
    *flag = true;
    return MPI_SUCCESS;
}

int api_comm_delete_attr(struct comm *comm, int comm_keyval)
{
    return delete_from(&comm->object, comm_keyval);
}

/* Windows */

int api_win_create_keyval(MPI_Win_copy_attr_function *win_copy_attr_fn,
                          MPI_Win_delete_attr_function *win_delete_attr_fn, int *win_keyval,
                          void *extra_state)
{
    *win_keyval = create(HANDLE_WIN, (user_function *)win_copy_attr_fn,
                         (user_function *)win_delete_attr_fn, extra_state);
    return MPI_SUCCESS;
}

int api_win_free_keyval(int *win_keyval)
{
    return free_keyval(HANDLE_WIN, win_keyval);
}

int api_win_set_attr(struct object *object, int win_keyval, void *attribute_val)
{
    return set_on(object, win_keyval, attribute_val);
}

int api_win_delete_attr(struct object *object, int win_keyval)
{
    return delete_from(object, win_keyval);
}

/* Datatypes */

int api_type_create_keyval(MPI_Type_copy_attr_function *type_copy_attr_fn,
                           MPI_Type_delete_attr_function *type_delete_attr_fn, int *type_keyval,
                           void *extra_state)
{
    *type_keyval = create(HANDLE_DATATYPE, (user_function *)type_copy_attr_fn,
                          (user_function *)type_delete_attr_fn, extra_state);
    return MPI_SUCCESS;
}

int api_type_free_keyval(int *type_keyval)
{
    return free_keyval(HANDLE_DATATYPE, type_keyval);
}

int api_type_set_attr(struct datatype *datatype, int type_keyval, void *attribute_val)
{
    struct keyval *keyval;
    TRY(check_keyval(HANDLE_DATATYPE, type_keyval, &keyval));
    return attributes_set(&datatype->attributes, datatype->handle, keyval, attribute_val);
}

int api_type_get_attr(struct datatype *datatype, int type_keyval, void *attribute_val, int *flag)
{
    return get(HANDLE_DATATYPE, datatype->attributes, type_keyval, attribute_val, flag);
}

int api_type_delete_attr(struct datatype *datatype, int type_keyval)
{
    struct keyval *keyval;
    TRY(check_keyval(HANDLE_DATATYPE, type_keyval, &keyval));
    return attributes_delete(&datatype->attributes, datatype->handle, keyval);
}
