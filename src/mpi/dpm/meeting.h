/* Two groups meet, and get an intercommunicator. Each leader describes its group as a party, the
 * leaders swap parties by some means, and each tells its own group what came of it. Every member
 * then has the card of every other, so any two can connect with no help. */
#pragma once

#include "mpi/comm/comm.h"

struct meeting {
    struct comm *comm;
    int leader;

    /* Called at the leader alone, which appends the other side's party to theirs. If that is
     * nothing, there is nobody to meet, and no intercommunicator is made. */
    int (*swap)(struct meeting *meeting, const struct buffer *ours, struct buffer *theirs);

    /* Set if the groups may well be of one job. They then swap names first, and cards only if those
     * show the need, so that a job that meets nobody else listens to nobody else. */
    bool may_be_one_job;

    /* What the leader puts here reaches its whole group, whether or not the swap succeeds. The
     * caller frees it. */
    struct buffer minutes;
    bool has_nobody;
};

/* It is collective over meeting->comm. If the leader fails, all fail, with its reason. */
int meeting_hold(struct meeting *meeting, struct comm **intercomm);
