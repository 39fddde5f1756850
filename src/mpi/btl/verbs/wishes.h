/* What the user has asked of verbs, in Skiff's variables or, where those are unset, in UCX's. */
#pragma once

#include "base/buffer.h"

enum {
    VERBS_ANY = -1,
    VERBS_WISHES_MAX = 32,
};

/* Those that limit the choice of addresses. */
struct verbs_wishes {
    const char *variable; /* the one that names devices, or NULL */
    struct verbs_wish {
        const char *device;
        size_t device_size;
        long port;
        long gid_index;
    } items[VERBS_WISHES_MAX];
    size_t count;
    bool excludes;  /* the items are those to leave alone */
    long gid_index; /* on a RoCE port for which no item gives one */
    long partition;
};

/* The other settings go to verbs_survey. Returns false, and appends why, if any is ill-formed. */
bool verbs_wishes_read(struct verbs_wishes *wishes, struct buffer *reason);

/* With VERBS_ANY for the port, whether any of the device's may be allowed. */
bool verbs_wishes_allow(const struct verbs_wishes *wishes, const char *device, long port);

bool verbs_wishes_allow_gid(const struct verbs_wishes *wishes, const char *device, long port,
                            long index, bool is_roce);
