/* How a daemon that an agent has started meets its parent. If the parent speaks on stdin, the link
 * is stdin and stdout. Otherwise the daemon stands by: it listens, prints an invitation, and takes
 * the first caller that knows the key. Then it listens no more. */
#pragma once

#include "run/tree/channel.h"

/* The daemon's first line is, or starts with, one of these. */
#define STANDBY_NEEDLESS "skiff daemon here"
#define STANDBY_INVITATION "skiff daemon at "
#define STANDBY_IMPOSSIBLE "skiff daemon cannot "

/* The arguments are those after --daemon: the seconds to stand by, or 0 for ever; the first and the
 * last port that may be used, or 0 and 0; and perhaps this word, which says that stdin is no link,
 * yet stays open for as long as the daemon is wanted. */
#define STANDBY_TETHERED "tethered"

/* It blocks, and exits if no parent comes. */
struct channel_ends standby_meet_parent(char *const *arguments);

/* Has the loop discard what else comes down a tether. Slurm holds up the stdin of all of a step's
 * tasks for one that reads no more, even if that has closed it. */
void standby_drain_tether(void);
