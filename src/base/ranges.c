#include "base/ranges.h"

#include "base/alloc.h"

#include <stdint.h>

/* Up to this many ranges are tried in turn, which spares sorting the values. */
enum {
    RANGES_TRIED_MAX = 64
};

/* Returns false if the value does not continue the last range. */
static bool extend(struct ranges *list, int value)
{
    struct range *last = &list->ranges[list->range_count - 1];
    int length = list->size - last->index;
    int step = value - (last->first + (length - 1) * last->stride);
    list->falls |= step < 0;
    if (length == 1)
        last->stride = step;
    return step == last->stride;
}

void ranges_append(struct ranges *list, int value)
{
    if (list->size == 0 || !extend(list, value)) {
        /* The room doubles each time that the count reaches a power of two. */
        size_t count = (size_t)list->range_count++;
        if ((count & (count - 1)) == 0)
            list->ranges =
                xreallocarray(list->ranges, max_size(1, 2 * count), sizeof(struct range));
        list->ranges[count] = (struct range){.index = list->size, .first = value, .stride = 1};
    }
    list->size++;
    free(list->by_value);
    list->by_value = NULL;
}

void ranges_clear(struct ranges *list)
{
    free(list->ranges);
    free(list->by_value);
    *list = (struct ranges){0};
}

const struct range *ranges_holding(const struct ranges *list, int index)
{
    int low = 0;
    int high = list->range_count - 1;
    while (low < high) {
        int middle = high - (high - low) / 2;
        if (list->ranges[middle].index <= index)
            low = middle;
        else
            high = middle - 1;
    }
    return &list->ranges[low];
}

static int try_each_range(const struct ranges *list, int value)
{
    for (int i = 0; i < list->range_count; i++) {
        const struct range *range = &list->ranges[i];
        int end = i + 1 < list->range_count ? range[1].index : list->size;
        int64_t distance = (int64_t)value - range->first;
        int64_t steps = range->stride ? distance / range->stride : 0;
        if (steps * range->stride == distance && steps >= 0 && steps < end - range->index)
            return range->index + (int)steps;
    }
    return -1;
}

static int compare_values(const void *left, const void *right, void *list)
{
    return ranges_at(list, *(const int *)left) - ranges_at(list, *(const int *)right);
}

static void sort_by_value(struct ranges *list)
{
    list->by_value = xcalloc((size_t)list->size, sizeof *list->by_value);
    for (int index = 0; index < list->size; index++)
        list->by_value[index] = index;
    qsort_r(list->by_value, (size_t)list->size, sizeof *list->by_value, compare_values, list);
}

int ranges_find(struct ranges *list, int value)
{
    if (list->range_count <= RANGES_TRIED_MAX)
        return try_each_range(list, value);
    if (list->falls && !list->by_value)
        sort_by_value(list);
    for (int low = 0, high = list->size; low < high;) {
        int middle = low + (high - low) / 2;
        int index = list->falls ? list->by_value[middle] : middle;
        int found = ranges_at(list, index);
        if (found == value)
            return index;
        if (found < value)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}
