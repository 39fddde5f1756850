#include "base/alloc.h"
#include "mpi/pml/match.h"

#include <string.h>

/* A request has no destructor, so the texts of its failures are kept here, the latest few only. */
enum {
    FAILURES_KEPT = 64
};
static char *failures[FAILURES_KEPT];
static uint32_t last_failure;

void request_start(struct request *request)
{
    request->done = false;
    request->on_done = NULL;
    request->stage = STAGE_FOREIGN;
    request->status = (struct status){.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG};
}

void request_keep_failure(struct request *request)
{
    const char *latest = failures[last_failure % FAILURES_KEPT];
    if (!latest || strcmp(latest, failure_text()) != 0) {
        char **place = &failures[++last_failure % FAILURES_KEPT];
        free(*place);
        *place = xstrdup(failure_text());
    }
    request->ticket = last_failure;
}

void request_recall_failure(const struct request *request)
{
    const char *text = failures[request->ticket % FAILURES_KEPT];
    bool kept = text && last_failure - request->ticket < FAILURES_KEPT;
    failure_describe("%s", kept ? text : "the operation failed, and many others have since");
}

bool request_is_unmatchable(const struct request *request)
{
    return !request->done && unlikely(peer_departures) && request->stage == STAGE_POSTED &&
           departure_check(request->context, request->rank, true);
}

static bool is_settled(void *argument)
{
    const struct request *request = argument;
    return request->done || request_is_unmatchable(request);
}

static OUT_OF_LINE void wait_long(struct request *request)
{
    pml_awaited = request;
    progress_wait_on(request, is_settled, request);
    pml_awaited = NULL;
    if (unlikely(!request->done)) {
        list_remove(&request->link);
        request_complete(request, departure_check(request->context, request->rank, true));
    }
}

int request_wait(struct request *request)
{
    if (!request->done && !receive_try_finish(request))
        wait_long(request);
    return request_result(request);
}
