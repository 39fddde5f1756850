#include "mpi/comm/object.h"

#include "base/alloc.h"
#include "mpi/call/attribute.h"

#include <string.h>

struct object object_file_null = {
    .kind = HANDLE_FILE,
    .handle = MPI_FILE_NULL,
    .errhandler = &errors_return,
};

void object_init(struct object *object, enum handle_kind kind, void *handle,
                 struct errhandler *handler)
{
    if (handle)
        handle_define(kind, handle, object);
    *object = (struct object){
        .kind = kind,
        .handle = handle ? handle : handle_add(kind, object),
        .errhandler = errhandler_hold(handler),
    };
}

int object_delete_attributes(struct object *object)
{
    return attributes_clear(&object->attributes, object->handle);
}

void object_retire(struct object *object, void *null_handle)
{
    attributes_forget(&object->attributes);
    handle_remove(object->handle);
    object->handle = null_handle;
}

void object_destroy(struct object *object)
{
    errhandler_release(object->errhandler);
    info_clear(&object->hints);
    free(object->name);
}

void object_set_errhandler(struct object *object, struct errhandler *handler)
{
    struct errhandler *old = object->errhandler;
    object->errhandler = errhandler_hold(handler);
    errhandler_release(old);
}

void object_set_name(struct object *object, const char *name)
{
    size_t length = strnlen(name, MPI_MAX_OBJECT_NAME - 1);
    while (length > 0 && name[length - 1] == ' ')
        length--;
    free(object->name);
    object->name = xstrndup(name, length);
}
