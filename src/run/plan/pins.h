/* Hosts that are chosen by position: relative names, and the mappings that pin each rank to a host,
 * by a rankfile or in the sequence in which hosts are mentioned. */
#pragma once

#include "run/plan/plan.h"

/* Copies a list, with the supply's host N, from 0, in place of each +nN. In place of +e[:N] come N
 * of its hosts, or all, that neither the list nor an earlier program has named. */
char *pins_resolve(const struct host_list *list, const struct host_list *supply,
                   const struct pool *pool, struct host_list *resolved);

/* Appends the node of each mention in the list, as a u32. Its hosts have been offered. */
char *pins_add_sequence(struct pool *pool, const struct host_list *list, struct buffer *pins);

/* Pins the first program's ranks, and so all that follow, by the file in the plan's policy. If the
 * pool offers no host yet, the file brings its own. */
char *pins_read_file(struct plan *plan, struct pool *pool);
