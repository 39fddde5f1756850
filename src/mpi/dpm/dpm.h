/* Dynamic processes: the ways in which groups come together, and part. Unless it says otherwise, a
 * function is collective over its communicator, and reads its other arguments at the root alone. */
#pragma once

#include "control/rank.h"
#include "mpi/comm/comm.h"

/* The info key "timeout" is in seconds. */
int dpm_accept(struct comm *comm, int root, const char *port, MPI_Info info,
               struct comm **intercomm);
int dpm_connect(struct comm *comm, int root, const char *port, MPI_Info info,
                struct comm **intercomm);

/* Between the two ends of a connected stream socket, which is left as it was found. */
int dpm_join(int socket, struct comm **intercomm);

/* The leader reaches the other leader as a rank of bridge. If it has found an argument bad, it
 * passes that failure's class as error, and the whole group fails with it. */
int dpm_intercomm_create(struct comm *comm, int leader, int error, struct comm *bridge,
                         int remote_leader, int tag, struct comm **intercomm);

/* Both groups are known to all, so they need only agree on an id. */
struct comm *dpm_intercomm_from_groups(struct roster *local, struct roster *remote,
                                       const char *tag);

int dpm_merge(struct comm *intercomm, bool high, struct comm **merged);

/* Completes this process's traffic on the communicator, and frees it. It waits for nobody else to
 * do the same. */
int dpm_disconnect(struct comm *comm);

struct spawn_order {
    int error; /* as for dpm_intercomm_create */
    uint32_t program_count;
    struct spawn_program *programs;
};

/* Unless codes is NULL, it gets a class for each process that the root asked for, on failure too.
 * The caller frees *codes. */
int dpm_spawn(struct comm *comm, int root, const struct spawn_order *order, int **codes,
              size_t *code_count, struct comm **intercomm);

/* The intercommunicator to this job's parents: NULL if there are none, or once it is freed. */
struct comm *dpm_parent(void);
