/* What schedule.c and nbc.c share: steps as they are written down, and how they are taken. */
#pragma once

#include "mpi/coll/schedule.h"

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_WAIT,
    STEP_COPY,
    STEP_PACK,
    STEP_UNPACK,
    STEP_REDUCE,
};

struct step {
    enum step_kind kind;
    struct span span; /* what is sent or packed; for the others, where the data goes */
    union {
        struct {
            struct context *context;
            int rank;
        } peer;
        struct span source;
        struct {
            void *bytes;
            size_t offset;
            size_t size;
        } packed;
        struct {
            const void *left;
            const void *right;
        } operands;
    };
};

/* Appends a step, holding all that it points to. The reducer is NULL except for STEP_REDUCE. */
void nbc_add(struct nbc *nbc, const struct step *step, const struct reducer *reducer);

/* Takes a step now. For STEP_WAIT, every transfer must already be done. */
void schedule_take_step(struct schedule *schedule, const struct step *step,
                        const struct reducer *reducer);
