/* One process's place in the tree: it passes messages on, keeps watch on its neighbours, and hands
 * over what is meant for it. The head is the root, and has no node number.
 *
 * The head decides who starts whom. A router learns which child leads to a node when that node's
 * HEAD_READY passes by, and which children lead to a job from its JOB_ORDER. */
#pragma once

#include "control/tree.h"
#include "run/tree/channel.h"

#define ROUTER_HEAD UINT32_MAX

struct router_listener {
    /* In the head: a HEAD_ message, after its node. */
    void (*from_node)(uint32_t node, uint8_t type, struct reader *body);

    /* In a daemon: its name has arrived; a NODE_ or JOB_ message, after its address; the parent has
     * gone or fallen silent. */
    void (*ready)(const char *host, bool survey, const struct tree_settings *settings);
    void (*for_node)(uint8_t type, struct reader *body);
    void (*for_job)(uint64_t job, uint8_t type, struct reader *body);
    void (*orphaned)(void);
};

/* The listener must last. The head's settings are taken over. */
void router_init_head(const struct tree_settings *settings, const struct router_listener *listener);
void router_init_daemon(struct channel_ends ends, const struct router_listener *listener);

/* This process's node, or ROUTER_HEAD. */
uint32_t router_self(void);

/* Each starts a message, addresses it, and returns the buffer for the rest of its body, which
 * lasts until the next message. With no way to the receiver, the message is dropped. */
struct buffer *router_to_parent(uint8_t type);
struct buffer *router_to_head(uint8_t type);
struct buffer *router_to_node(uint32_t node, uint8_t type);

/* One NODE_ message for all these u32 nodes. It crosses each link once. */
void router_to_nodes(struct reader nodes, uint8_t type, struct reader body);

/* The rest of the body may be NULL. */
void router_to_job(uint64_t job, uint8_t type, const struct buffer *rest);

/* Ends the daemons below, and then calls back. Nothing more is delivered. */
void router_close(void (*closed)(void));
