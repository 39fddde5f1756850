/* Attributes and their keys, across languages.
 *
 * C sees a value that Fortran set as a pointer to an integer, and Fortran sees one that C set as an
 * address. So Fortran's values are kept in boxes, which are known by their addresses. The C library
 * may copy such a pointer unseen, so a box is never changed or freed, and equal values share one.
 */
#include "base/alloc.h"
#include "gen/fortran/entries.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

struct box {
    MPI_Aint value; /* its low half is the int that C sees of MPI 1's values */

    /* A key's state is boxed too, with these. */
    procedure *copy;
    procedure *discard;
    intptr_t kind;
    intptr_t is_narrow;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_contents;
static void *by_address;

static int compare_contents(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct box));
}

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void *box_of(const struct box *contents)
{
    pthread_mutex_lock(&lock);
    void **found = tfind(contents, &by_contents, compare_contents);
    void *box = found ? *found : xmemdup(contents, sizeof *contents);
    if (!found) {
        tsearch(box, &by_contents, compare_contents);
        tsearch(box, &by_address, compare_addresses);
    }
    pthread_mutex_unlock(&lock);
    return box;
}

static void *value_in(MPI_Aint value)
{
    return box_of(&(struct box){.value = value});
}

static MPI_Aint value_out(void *value)
{
    pthread_mutex_lock(&lock);
    bool is_box = tfind(value, &by_address, compare_addresses);
    pthread_mutex_unlock(&lock);
    return is_box ? ((struct box *)value)->value : (MPI_Aint)value;
}

/* Keys. MPI 1's functions read and write only the low half of each value. */

static int call_copy(MPI_Comm owner, int keyval, void *state, void *value, void *copy, int *keep)
{
    typedef void copier(int *, int *, MPI_Aint *, MPI_Aint *, MPI_Aint *, int *, int *);
    struct box key = *(struct box *)state;
    int handle = handle_out(key.kind, owner);
    MPI_Aint given = value_out(value);
    MPI_Aint made = 0;
    int error = MPI_SUCCESS;
    *keep = false;
    ((copier *)key.copy)(&handle, &keyval, &key.value, &given, &made, keep, &error);
    if (*keep)
        *(void **)copy = value_in(key.is_narrow ? (int)made : made);
    return error;
}

static int call_delete(MPI_Comm owner, int keyval, void *value, void *state)
{
    typedef void deleter(int *, int *, MPI_Aint *, MPI_Aint *, int *);
    struct box key = *(struct box *)state;
    int handle = handle_out(key.kind, owner);
    MPI_Aint given = value_out(value);
    int error = MPI_SUCCESS;
    ((deleter *)key.discard)(&handle, &keyval, &given, &key.value, &error);
    return error;
}

void fortran_keyval_create(procedure *copy_fn, procedure *delete_fn, int *keyval,
                           const int *extra_state, int *ierror)
{
    void *key = box_of(&(struct box){*extra_state, copy_fn, delete_fn, KIND_COMM, true});
    give_error(ierror, MPI_Keyval_create(call_copy, call_delete, keyval, key));
}

void fortran_comm_create_keyval(procedure *comm_copy_attr_fn, procedure *comm_delete_attr_fn,
                                int *comm_keyval, const MPI_Aint *extra_state, int *ierror)
{
    struct box key = {*extra_state, comm_copy_attr_fn, comm_delete_attr_fn, KIND_COMM, false};
    give_error(ierror, MPI_Comm_create_keyval(call_copy, call_delete, comm_keyval, box_of(&key)));
}

void fortran_type_create_keyval(procedure *type_copy_attr_fn, procedure *type_delete_attr_fn,
                                int *type_keyval, const MPI_Aint *extra_state, int *ierror)
{
    struct box key = {*extra_state, type_copy_attr_fn, type_delete_attr_fn, KIND_DATATYPE, false};
    give_error(ierror, MPI_Type_create_keyval((MPI_Type_copy_attr_function *)call_copy,
                                              (MPI_Type_delete_attr_function *)call_delete,
                                              type_keyval, box_of(&key)));
}

void fortran_win_create_keyval(procedure *win_copy_attr_fn, procedure *win_delete_attr_fn,
                               int *win_keyval, const MPI_Aint *extra_state, int *ierror)
{
    struct box key = {*extra_state, win_copy_attr_fn, win_delete_attr_fn, KIND_WIN, false};
    give_error(ierror, MPI_Win_create_keyval((MPI_Win_copy_attr_function *)call_copy,
                                             (MPI_Win_delete_attr_function *)call_delete,
                                             win_keyval, box_of(&key)));
}

/* Setting */

void fortran_attr_put(const int *comm, const int *keyval, const int *attribute_val, int *ierror)
{
    give_error(ierror,
               MPI_Attr_put(handle_in(KIND_COMM, *comm), *keyval, value_in(*attribute_val)));
}

void fortran_comm_set_attr(const int *comm, const int *comm_keyval, const MPI_Aint *attribute_val,
                           int *ierror)
{
    MPI_Comm owner = handle_in(KIND_COMM, *comm);
    give_error(ierror, MPI_Comm_set_attr(owner, *comm_keyval, value_in(*attribute_val)));
}

void fortran_type_set_attr(const int *datatype, const int *type_keyval,
                           const MPI_Aint *attribute_val, int *ierror)
{
    MPI_Datatype owner = handle_in(KIND_DATATYPE, *datatype);
    give_error(ierror, MPI_Type_set_attr(owner, *type_keyval, value_in(*attribute_val)));
}

void fortran_win_set_attr(const int *win, const int *win_keyval, const MPI_Aint *attribute_val,
                          int *ierror)
{
    MPI_Win owner = handle_in(KIND_WIN, *win);
    give_error(ierror, MPI_Win_set_attr(owner, *win_keyval, value_in(*attribute_val)));
}

/* Getting */

static bool points_to_int(int keyval)
{
    for (size_t i = 0; i < COUNT_OF(face.integer_keyvals); i++)
        if (keyval == face.integer_keyvals[i])
            return true;
    return false;
}

static int get(enum kind kind, int owner, int keyval, MPI_Aint *value, int *flag)
{
    int shifted = keyval - face.keyval_shift;
    if (points_to_int(shifted) || shifted == face.win_base || shifted == face.win_size)
        keyval = shifted;

    void *handle = handle_in(kind, owner);
    void *found = NULL;
    int error = kind == KIND_COMM  ? MPI_Comm_get_attr(handle, keyval, &found, flag)
                : kind == KIND_WIN ? MPI_Win_get_attr(handle, keyval, &found, flag)
                                   : MPI_Type_get_attr(handle, keyval, &found, flag);
    if (error != MPI_SUCCESS || !*flag)
        return error;
    if (points_to_int(keyval))
        *value = *(int *)found;
    else
        *value = keyval == face.win_size ? *(MPI_Aint *)found : value_out(found);
    return MPI_SUCCESS;
}

void fortran_attr_get(const int *comm, const int *keyval, int *attribute_val, int *flag,
                      int *ierror)
{
    MPI_Aint value = 0;
    int error = get(KIND_COMM, *comm, *keyval, &value, flag);
    if (error == MPI_SUCCESS && *flag)
        *attribute_val = (int)value;
    give_error(ierror, error);
}

void fortran_comm_get_attr(const int *comm, const int *comm_keyval, MPI_Aint *attribute_val,
                           int *flag, int *ierror)
{
    give_error(ierror, get(KIND_COMM, *comm, *comm_keyval, attribute_val, flag));
}

void fortran_type_get_attr(const int *datatype, const int *type_keyval, MPI_Aint *attribute_val,
                           int *flag, int *ierror)
{
    give_error(ierror, get(KIND_DATATYPE, *datatype, *type_keyval, attribute_val, flag));
}

void fortran_win_get_attr(const int *win, const int *win_keyval, MPI_Aint *attribute_val, int *flag,
                          int *ierror)
{
    give_error(ierror, get(KIND_WIN, *win, *win_keyval, attribute_val, flag));
}
