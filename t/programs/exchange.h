/* Checked messages between many ranks at once. */
#pragma once

#include "witness.h"

/* One message, whose bytes follow from its key. */
struct message {
    uint64_t key;
    int size;
    char *bytes;
    MPI_Request request;
};

static inline struct message message_send(uint64_t key, int size, int to, int tag, MPI_Comm comm)
{
    char *bytes = allocate((size_t)size);
    MPI_Request request;
    stamp(bytes, (size_t)size, key);
    MPI_Isend(bytes, size, MPI_BYTE, to, tag, comm, &request);
    return (struct message){key, size, bytes, request};
}

static inline struct message message_expect(uint64_t key, int size, int from, int tag,
                                            MPI_Comm comm)
{
    char *bytes = allocate((size_t)size);
    MPI_Request request;
    MPI_Irecv(bytes, size, MPI_BYTE, from, tag, comm, &request);
    return (struct message){key, size, bytes, request};
}

/* Waits for each, checks it and frees its bytes. */
static inline void messages_finish(struct message *messages, int count)
{
    for (struct message *message = messages; message < messages + count; message++) {
        MPI_Wait(&message->request, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(message->bytes, (size_t)message->size, message->key));
        free(message->bytes);
    }
}

/* Most are small. One in `rarity` has up to 16 KiB, and one in 16 of those up to 256 KiB. */
static inline int seeded_size(uint64_t key, unsigned rarity)
{
    unsigned most = key % rarity ? 128 : key / rarity % 16 ? 16 << 10 : 256 << 10;
    return (int)(mix(key) % most);
}

static inline uint64_t key_of(int round, int from, int to)
{
    return mix(mix(mix((uint64_t)round) + (uint64_t)from) + (uint64_t)to);
}

/* Every rank starts a message to every rank before it waits for any. */
static inline void all_pairs_exchange(MPI_Comm comm, int round, unsigned rarity)
{
    int rank = rank_in(comm);
    int size = size_of(comm);
    struct message *messages = allocate(2 * (size_t)size * sizeof *messages);
    for (int other = 0; other < size; other++) {
        uint64_t key = key_of(round, other, rank);
        messages[other] = message_expect(key, seeded_size(key, rarity), other, round, comm);
    }
    for (int other = 0; other < size; other++) {
        uint64_t key = key_of(round, rank, other);
        messages[size + other] = message_send(key, seeded_size(key, rarity), other, round, comm);
    }
    messages_finish(messages, 2 * size);
    free(messages);
}
