/* The order in which a leader tries the paths to a peer. Nothing here touches hardware. */
#pragma once

#include "mpi/btl/verbs/address.h"

enum {
    VERBS_ATTEMPTS_MAX = 6,
};

struct verbs_path {
    const struct verbs_address *local;
    const struct verbs_address *remote;
};

struct verbs_search {
    const struct verbs_address *locals;
    size_t local_count;
    struct verbs_address remotes[VERBS_ADDRESSES_MAX];
    size_t remote_count;

    /* The pair's rails. Another must be as good, and between other ports. */
    const struct verbs_path *rails;
    size_t rail_count;

    /* The rank's place on its host. Among equal paths, each rank starts with another. */
    unsigned local_rank;

    struct verbs_path tried[VERBS_ATTEMPTS_MAX];
    size_t attempts;
};

/* Returns the best path that is left, and counts it as tried; or NULL. */
const struct verbs_path *verbs_search_next(struct verbs_search *search);
