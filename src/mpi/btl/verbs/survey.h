/* What this process has to work with: its settings, its adapters and their addresses. */
#pragma once

#include "mpi/btl/verbs/address.h"

enum verbs_switch {
    VERBS_AUTOMATIC,
    VERBS_ON,
    VERBS_OFF,
};

struct verbs_survey {
    uint8_t service_level;
    uint8_t traffic_class;
    uint8_t timeout; /* a packet is sent again after 4.096 us << this */
    uint8_t retries;
    enum verbs_switch ring;
    enum verbs_switch cache;
    enum verbs_switch relaxed;
    bool fork_copies_pinned; /* as Linux does from 5.12 */
    size_t locked_max;       /* the limit on locked memory, in bytes */

    struct verbs_adapter *adapters; /* a chain of those that have an address */
    bool affords_all_adapters;      /* under that limit. Otherwise it keeps to as few as it can */
    struct verbs_address addresses[VERBS_ADDRESSES_MAX];
    size_t address_count;
};

extern struct verbs_survey verbs_survey;

/* Fills verbs_survey, once. Returns false, and appends why to reason, if there is no address to
 * use. */
bool verbs_survey_open(struct buffer *reason);
