#include "mpi/fortran/staged.h"

#include "base/alloc.h"
#include "mpi/fortran/face.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

struct staged {
    struct staged *next;
    struct shape shape;
    bool is_written;
    bool is_active;
    int request;
    int index; /* among the requests of the call that has taken it */
    alignas(max_align_t) char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct staged *attached;
static struct staged *abandoned; /* nothing will say when their requests are done with them */
static atomic_int attached_count;

static void push(struct staged **list, struct staged *copy)
{
    copy->next = *list;
    *list = copy;
}

static struct staged *pop(struct staged **list)
{
    struct staged *copy = *list;
    if (copy)
        *list = copy->next;
    return copy;
}

static void keep(struct staged **list, struct staged *copy)
{
    pthread_mutex_lock(&lock);
    push(list, copy);
    attached_count += list == &attached;
    pthread_mutex_unlock(&lock);
}

void *staged_add(struct staged **list, const struct shape *shape, bool is_written)
{
    struct staged *copy = xmalloc(sizeof *copy + shape_size(shape));
    *copy = (struct staged){.shape = *shape, .is_written = is_written, .is_active = true};
    shape_copy(shape, copy->bytes, false);
    push(list, copy);
    return copy->bytes;
}

static void copy_back(struct staged *copy)
{
    if (copy->is_active && copy->is_written)
        shape_copy(&copy->shape, copy->bytes, true);
    copy->is_active = false;
}

void staged_finish(struct staged *list)
{
    for (struct staged *copy; (copy = pop(&list));) {
        copy_back(copy);
        free(copy);
    }
}

static bool is_complete(int request)
{
    int complete = false;
    PMPI_Request_get_status(handle_in(KIND_REQUEST, request), &complete, face.status_ignore);
    return complete;
}

void staged_attach(struct staged *list, int request, bool is_persistent)
{
    /* Requests that are complete from the start may share a handle. */
    if (list && !is_persistent && is_complete(request)) {
        staged_finish(list);
        return;
    }
    for (struct staged *copy; (copy = pop(&list));) {
        copy->request = request;
        copy->is_active = !is_persistent;
        keep(&attached, copy);
    }
}

struct staged *staged_take(const int *requests, int count)
{
    struct staged *list = NULL;
    if (likely(attached_count == 0))
        return NULL;
    pthread_mutex_lock(&lock);
    for (struct staged **link = &attached; *link;) {
        int index = 0;
        while (index < count && requests[index] != (*link)->request)
            index++;
        if (index < count) {
            (*link)->index = index;
            push(&list, pop(link));
            attached_count--;
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
    return list;
}

void staged_settle(struct staged *list, const int *requests)
{
    for (struct staged *copy; (copy = pop(&list));) {
        bool is_freed = requests[copy->index] != copy->request;
        if (is_freed || (copy->is_active && is_complete(copy->request)))
            copy_back(copy);
        if (is_freed)
            free(copy);
        else
            keep(&attached, copy);
    }
}

void staged_start(struct staged *list)
{
    for (struct staged *copy = list; copy; copy = copy->next) {
        if (!copy->is_active)
            shape_copy(&copy->shape, copy->bytes, false);
        copy->is_active = true;
    }
}

struct staged *staged_abandon(struct staged *list)
{
    if (!list || !list->is_active || is_complete(list->request))
        return list;
    for (struct staged *copy; (copy = pop(&list));)
        keep(&abandoned, copy);
    return NULL;
}
