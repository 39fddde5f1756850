/* A callback may set or delete any attribute, and free any key, so nothing here keeps a place in a
 * list across one. */
#include "mpi/call/attribute.h"

#include "base/alloc.h"

/* An object's list runs from newest to oldest. */
struct attribute {
    struct attribute *older;
    struct keyval *keyval;
    void *value;
    bool deleting;
};

int keyval_create(const struct keyval *description)
{
    struct keyval *keyval = xmemdup(description, sizeof *description);
    keyval->references = 1;
    keyval->number = handle_to_int(handle_add(HANDLE_KEYVAL, keyval));
    return keyval->number;
}

static void keyval_release(struct keyval *keyval)
{
    if (--keyval->references > 0)
        return;
    handle_remove(handle_from_int(keyval->number));
    free(keyval);
}

void keyval_free(struct keyval *keyval)
{
    if (keyval->freed)
        return;
    keyval->freed = true;
    keyval_release(keyval);
}

static struct attribute *find(struct attribute *list, const struct keyval *keyval)
{
    while (list && list->keyval != keyval)
        list = list->older;
    return list;
}

static void push(void **attributes, struct keyval *keyval, void *value)
{
    struct attribute *attribute = xmalloc(sizeof *attribute);
    *attribute = (struct attribute){.older = *attributes, .keyval = keyval, .value = value};
    keyval->references++;
    *attributes = attribute;
}

static void drop(void **attributes, struct attribute *attribute)
{
    if (*attributes == attribute) {
        *attributes = attribute->older;
    } else {
        struct attribute *newer = *attributes;
        while (newer->older != attribute)
            newer = newer->older;
        newer->older = attribute->older;
    }
    keyval_release(attribute->keyval);
    free(attribute);
}

static int call_delete(struct attribute *attribute, void *owner)
{
    const struct keyval *keyval = attribute->keyval;
    if (attribute->deleting)
        return failure(MPI_ERR_KEYVAL, "the attribute of key %d is already being deleted",
                       keyval->number);
    attribute->deleting = true;
    int error = keyval->discard(keyval, owner, attribute->value);
    attribute->deleting = false;
    if (error)
        return failure(error, "the delete function of attribute key %d failed", keyval->number);
    return MPI_SUCCESS;
}

bool attributes_get(void *attributes, const struct keyval *keyval, void **value)
{
    const struct attribute *attribute = find(attributes, keyval);
    if (attribute)
        *value = attribute->value;
    return attribute != NULL;
}

int attributes_set(void **attributes, void *owner, struct keyval *keyval, void *value)
{
    struct attribute *attribute = find(*attributes, keyval);
    if (!attribute) {
        push(attributes, keyval, value);
        return MPI_SUCCESS;
    }
    int error = call_delete(attribute, owner);
    if (!error)
        attribute->value = value;
    return error;
}

int attributes_delete(void **attributes, void *owner, struct keyval *keyval)
{
    struct attribute *attribute = find(*attributes, keyval);
    if (!attribute)
        return MPI_SUCCESS;
    int error = call_delete(attribute, owner);
    if (!error)
        drop(attributes, attribute);
    return error;
}

int attributes_clear(void **attributes, void *owner)
{
    int error = MPI_SUCCESS;
    while (*attributes && !error)
        error = attributes_delete(attributes, owner, ((struct attribute *)*attributes)->keyval);
    return error;
}

void attributes_forget(void **attributes)
{
    while (*attributes)
        drop(attributes, *attributes);
}

int attributes_copy(void *attributes, void *owner, void **copies, void *new_owner)
{
    void *oldest_first = NULL;
    for (const struct attribute *each = attributes; each; each = each->older)
        push(&oldest_first, each->keyval, each->value);

    int error = MPI_SUCCESS;
    for (const struct attribute *each = oldest_first; each && !error; each = each->older) {
        void *copy = NULL;
        int keep = 0;
        error = each->keyval->copy(each->keyval, owner, each->value, &copy, &keep);
        if (error) {
            attributes_clear(copies, new_owner);
            attributes_forget(copies);
            failure_describe("the copy function of attribute key %d failed", each->keyval->number);
        } else if (keep) {
            push(copies, each->keyval, copy);
        }
    }
    attributes_forget(&oldest_first);
    return error;
}
