/* A queue pair's send queue, and the numbering of frames. Functions that return bool have done
 * nothing if they return false. */
#pragma once

#include "mpi/btl/verbs/buffers.h"
#include "mpi/btl/verbs/pair.h"

/* A request's id is its number doubled, plus this. A receive's is even. */
enum {
    VERBS_ID_SEND = 1
};

struct verbs_sender {
    struct verbs_pair *pair;

    /* Frames. Whoever takes one counts it in received, and sets acknowledged from it. */
    uint64_t sent;
    uint64_t received;
    uint8_t acknowledged; /* the peer's count of received, as last heard */
    uint8_t reported;     /* ours, as last sent */

    /* Work requests, numbered from 1. */
    uint64_t posted;
    uint64_t completed;
    uint64_t signalled;    /* the latest that asked for a completion */
    struct list buffers;   /* that frames are using, oldest first */
    unsigned buffer_count; /* of all that it has borrowed */

    uint32_t small_max;       /* payloads up to this size go inline, unless that is 0 */
    uint64_t peer_ring;       /* its address, or 0 */
    struct ibv_send_wr small; /* for inline requests, so that none has to be cleared */
    struct ibv_sge part;
};

void verbs_send_init(struct verbs_sender *sender, struct verbs_pair *pair);

bool verbs_send(struct verbs_sender *sender, const struct frame *frame, const void *payload);

/* Send the BTL's own frames. If there is no room, they call verbs_attend_later. */
bool verbs_send_data(struct verbs_sender *sender, const void *data, uint32_t size);
bool verbs_send_control(struct verbs_sender *sender, uint8_t kind, struct verbs_target target);

/* Whether a request could be posted now. */
bool verbs_has_room(const struct verbs_sender *sender);

/* There must be room. The request's number is then in posted. */
void verbs_post_signalled(struct verbs_sender *sender, struct ibv_send_wr *request);

/* A send buffer for such a request, or NULL if there is none for this channel now. */
struct verbs_buffer *verbs_send_borrow(struct verbs_sender *sender);
void verbs_send_return(struct verbs_sender *sender, struct verbs_buffer *buffer);

/* Posts an RDMA read or write of the whole target, in as many requests as that takes, going on from
 * the count of bytes in posted. The last request is signalled, and alone has any immediate data,
 * which is the size. If there is no room for all, it calls verbs_attend_later and returns false. */
bool verbs_post_rdma(struct verbs_sender *sender, enum ibv_wr_opcode opcode, const char *data,
                     uint32_t key, struct verbs_target target, size_t *posted);

/* Posts a signalled write of bytes that nobody reads. There must be room. */
void verbs_write_scratch(struct verbs_sender *sender, uint32_t size);

/* Directs small frames to the peer's ring, or with address 0 to its receive queue. */
void verbs_send_route(struct verbs_sender *sender, struct verbs_target ring);

/* Takes note that a signalled request, and so all before it, has completed. */
void verbs_send_completed(struct verbs_sender *sender, uint64_t request);

/* Whether every request is known to have completed. If not, it sees that this will be known. */
bool verbs_send_flushed(struct verbs_sender *sender);

/* Gives back what the requests of a stopped queue pair held, and starts counting afresh. */
void verbs_send_reset(struct verbs_sender *sender);
