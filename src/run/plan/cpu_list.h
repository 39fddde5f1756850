/* The ways in which users name CPUs. Each function returns false if the text is not of its form. */
#pragma once

#include "base/buffer.h"

#include <hwloc.h>

enum {
    CPU_NUMBERS_MAX = 1 << 16
};

/* "3,0-2". Appends each number as a u32, in the order given. */
bool cpu_list_parse(const char *text, struct buffer *numbers);

/* The same, into a set. */
bool cpu_list_to_set(const char *text, hwloc_bitmap_t set);

/* Hydra's "0+2,1,4-7", which gives each rank one of the sets between commas, and then starts
 * again. It counts the sets, and fills the one for that turn unless that is NULL. */
bool cpu_list_pick(const char *text, uint32_t turn, uint32_t *count, hwloc_bitmap_t set);

/* A rankfile's "1-2", "1:0,2", "0:*" or "0:0;1:0". For each piece between semicolons, visit gets
 * the packages, or NULL, and the cores. A star is a full set. It may be NULL, to check the form,
 * and otherwise stops the reading by returning false. */
bool cpu_list_each_slot(const char *text,
                        bool (*visit)(void *context, hwloc_const_bitmap_t packages,
                                      hwloc_const_bitmap_t cores),
                        void *context);
