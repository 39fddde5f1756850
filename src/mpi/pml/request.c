#include "base/alloc.h"
#include "mpi/pml/transfer.h"

#include <string.h>

/* A request has no destructor, so the texts of its failures are kept here, the latest few only. */
enum {
    FAILURES_KEPT = 64
};
static char *failures[FAILURES_KEPT];
static uint32_t last_failure;

uint64_t requests_finished;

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
