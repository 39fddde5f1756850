#include "mpi/osc/pending.h"

#include "base/alloc.h"
#include "mpi/rte/failure.h"

struct tally {
    struct request *request;
    size_t parts;
    struct verdict verdict;
};

void verdict_note(struct verdict *verdict, int error)
{
    if (error && !verdict->error)
        *verdict = (struct verdict){error, xstrdup(failure_text())};
}

int verdict_take(struct verdict *verdict)
{
    int error = verdict->error;
    if (unlikely(error)) {
        failure_describe("%s", verdict->text);
        free(verdict->text);
        *verdict = (struct verdict){0};
    }
    return error;
}

struct tally *tally_create(struct request *request)
{
    request_start(request);
    return xmemdup(&(struct tally){.request = request, .parts = 1}, sizeof(struct tally));
}

void tally_release(struct tally *tally, int error)
{
    verdict_note(&tally->verdict, error);
    if (--tally->parts > 0)
        return;
    request_finish(tally->request, verdict_take(&tally->verdict));
    free(tally);
}

struct pending *pending_add(struct pendings *pendings, struct list *list, enum pending_kind kind,
                            struct tally *tally)
{
    struct pending *pending = xmalloc(sizeof *pending);
    pending->kind = kind;
    pending->number = ++pendings->last_number;
    pending->pendings = pendings;
    pending->tally = tally;
    list_append(&pendings->all, &pending->in_window);
    list_append(list, &pending->in_target);
    if (tally)
        tally->parts++;
    return pending;
}

void pending_fail(struct pending *pending, int error)
{
    verdict_note(pending->tally ? &pending->tally->verdict : &pending->pendings->verdict, error);
}

void pending_finish(struct pending *pending, int error)
{
    pending_fail(pending, error);
    if (pending->tally)
        tally_release(pending->tally, MPI_SUCCESS);
    if (pending->kind == PENDING_FETCH)
        layout_release(pending->fetch.span.layout);
    list_unlink(&pending->in_window);
    list_unlink(&pending->in_target);
    free(pending);
    progress_announce();
}

struct mark {
    const struct list *list;
    uint64_t number;
};

static bool target_has_passed(void *argument)
{
    const struct mark *mark = argument;
    return list_empty(mark->list) || pending_first(mark->list)->number > mark->number;
}

static bool window_has_passed(void *argument)
{
    const struct mark *mark = argument;
    return list_empty(mark->list) ||
           list_first(mark->list, struct pending, in_window)->number > mark->number;
}

void pendings_await_list(const struct pendings *pendings, const struct list *list)
{
    progress_wait(target_has_passed, &(struct mark){list, pendings->last_number});
}

void pendings_await_all(const struct pendings *pendings)
{
    progress_wait(window_has_passed, &(struct mark){&pendings->all, pendings->last_number});
}
