/* Getting the data into a receive once it has been matched. Private to pml/. */
#pragma once

#include "base/copy.h"
#include "mpi/pml/arrival.h"

static ALWAYS_INLINE void note_match(struct request *request, int source, int tag, size_t size)
{
    request->status = (struct status){.source = source, .tag = tag, .size = size};
}

/* Stores bytes of the message from this offset on, leaving out any that the buffer cannot hold. */
void fill_at(const struct request *request, size_t offset, const void *bytes, size_t size);

/* Readies a receive whose data is still to come. */
void fill_begin(struct request *request, size_t length, size_t moved);

OUT_OF_LINE void fill_from_rts(struct flow *flow, struct request *request,
                               const struct announcement *rts);

/* Frees the arrival. */
OUT_OF_LINE void fill_from_arrival(struct arrival *arrival, struct request *request);

OUT_OF_LINE void fill_whole_slowly(struct request *request, const void *payload);

/* Finishes a receive whose message is all here. */
static ALWAYS_INLINE void fill_whole(struct request *request, int source, int tag,
                                     const void *payload, size_t size)
{
    note_match(request, source, tag, size);
    if (unlikely(request->layout || size > request->size || profiler_is_on)) {
        fill_whole_slowly(request, payload);
        return;
    }
    copy_bytes(request->data, payload, size);
    context_release(request->context);
    request_finish(request, MPI_SUCCESS);
}
