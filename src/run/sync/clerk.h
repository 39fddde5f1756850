/* The clerk is a thread that does a process's work on files from start to finish, in calls that may
 * block for any time, while the loop keeps up heartbeats, signals and output. The two share nothing
 * but letters. A process has at most one. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

struct letter {
    uint8_t type;           /* an enum sync_message */
    uint32_t node;          /* that it comes from, or is about */
    struct buffer audience; /* the u32 nodes that it is for */
    struct buffer body;
    struct list link;
};

/* In the loop. Starting returns NULL, or an error to free. A letter lasts while it is heard. */
char *clerk_start(void (*work)(void), void (*heard)(const struct letter *letter));
void clerk_give(uint8_t type, uint32_t node, struct reader body);

/* In the clerk: waits for the next letter, and returns its type. The body lasts until the next
 * call. The node may be NULL. */
uint8_t clerk_take(uint32_t *node, struct reader *body);

/* In the clerk. Each takes over the buffers. The second leaves its own empty, and accepts NULL. */
void clerk_post(struct letter letter);
void clerk_send(uint8_t type, struct buffer *body);
void clerk_send_text(uint8_t type, uint32_t node, const char *text);
