/* A branch is the link to one child daemon: it runs the agent, sends the binary if asked, and then
 * carries messages. Branches are known by their child's node. */
#pragma once

#include "control/tree.h"
#include "run/tree/channel.h"

struct branch_listener {
    void (*message)(uint32_t child, uint8_t type, struct reader *body);
    /* The agent has gone, or is being killed. If that is permanent, no other parent could do
     * better. */
    void (*ended)(uint32_t child, bool permanent, const char *reason);
};

/* Both must last. */
void branch_init(const struct tree_settings *settings, const struct branch_listener *listener);

/* Any failure is reported later, from the loop. */
void branch_start(const struct branch_target *target);

/* Takes over the socket of a daemon that was forked, not started by an agent. */
void branch_attach(uint32_t child, const char *host, int socket, pid_t pid);

/* Returns NULL if there is no such daemon, or not yet. */
struct channel *branch_channel(uint32_t child);

/* Ends a branch that is taking too long to start. */
void branch_cancel(uint32_t child);

/* Sends each daemon a heartbeat, and ends the branches that have been silent for so many calls. */
void branch_beat(unsigned silence_max);

void branch_pause_all(void);

/* Tells every daemon to clean up and exit. Each branch then ends, in bounded time. */
void branch_close_all(void);
size_t branch_count(void);
