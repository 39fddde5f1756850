/* Growing the tree of daemons, and knowing which are up.
 *
 * The tree has no fixed shape. Each daemon that comes up is given the next hosts in line, so a dead
 * host holds up nobody. What a daemon fails to start, the head tries itself. A launch is given up
 * when no host has answered for --launch-timeout, so a large one is not cut short for being slow.
 *
 * Under Slurm, the nodes that are wanted together start in one step, and are then called into the
 * tree in the same order. One that cannot be had so gets a step of its own, which needs no port.
 * Where qrsh or blaunch fails, the ordinary agent is tried. */
#pragma once

#include "control/tree.h"
#include "run/plan/options.h"
#include "run/plan/pool.h"

struct cluster_listener {
    void (*settled)(void); /* every host that was wanted is up or dead */
    /* A daemon that was up has gone, and those below it with it. The pool says which are dead. */
    void (*lost)(uint32_t node);
};

/* Adds to the tree's settings what the batch system and calls need. The other arguments must last.
 * The local daemon counts as being started. */
void cluster_init(struct pool *hosts, const struct options *given, struct tree_settings *shared,
                  const struct cluster_listener *listener);

/* Returns whether the node's daemon is up. If it has not been tried, it now will be. */
bool cluster_want(uint32_t node);

/* Why a node is dead. */
const char *cluster_reason(uint32_t node);

/* Lets a dead node be tried again. */
void cluster_forgive(uint32_t node);

/* The bodies of HEAD_READY and HEAD_LOST. */
void cluster_on_ready(uint32_t node, struct reader *body);
void cluster_on_lost(uint32_t parent, struct reader *body);

/* How far the launch has come and whom it waits for, to free. It is NULL if all is settled. */
char *cluster_describe_launch(void);

/* Starts no more daemons. */
void cluster_stop(void);

/* Ends all daemons too, and then calls back. */
void cluster_close(void (*closed)(void));
