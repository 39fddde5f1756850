/* A list of ints, kept as ranges that each have a stride. A regular list takes a few bytes
 * at any length, and none takes more than six for each value. A zeroed list is empty. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

struct range {
    int index; /* of its first value, in the list */
    int first;
    int stride;
};

struct ranges {
    int size;
    int range_count;
    struct range *ranges;
    bool falls;    /* some value is less than the one before */
    int *by_value; /* the indices; made by the first search that needs them */
};

/* The difference between two values must fit an int. */
void ranges_append(struct ranges *list, int value);
void ranges_clear(struct ranges *list);

const struct range *ranges_holding(const struct ranges *list, int index);

static inline int ranges_at(const struct ranges *list, int index)
{
    const struct range *range =
        likely(list->range_count == 1) ? list->ranges : ranges_holding(list, index);
    return range->first + (index - range->index) * range->stride;
}

/* Returns an index that has the value, or -1. */
int ranges_find(struct ranges *list, int value);
