/* A list in order of arrival, in which the oldest item with a given key is found in constant time.
 *
 * A search that ends among the first few items is a plain walk. One that does not puts the items in
 * a hash table, so only long queues that are searched out of order pay for it. The indexed items
 * are always the first ones. */
#pragma once

#include "base/list.h"

#include <stdint.h>

enum {
    QUEUE_WALK_MAX = 16
};

struct queue_item {
    struct list link;
    int32_t key;
    int32_t indexed; /* as wide as the key, so that one store sets both */
    struct list same_key;
};

/* Readies an item that may be removed without having been appended, or be put in a plain list. */
static inline void queue_item_init(struct queue_item *item)
{
    list_init(&item->link);
    item->indexed = false;
}

static inline void queue_append(struct list *queue, struct queue_item *item, int32_t key)
{
    item->key = key;
    item->indexed = false;
    list_append(queue, &item->link);
}

SLOW_PATH void queue_unindex(struct queue_item *item);

/* These two are as list_unlink and list_remove. */
static inline void queue_unlink(struct queue_item *item)
{
    list_unlink(&item->link);
    if (unlikely(item->indexed))
        queue_unindex(item);
}

static inline void queue_remove(struct queue_item *item)
{
    queue_unlink(item);
    list_init(&item->link);
}

/* Gives an item a new key. Every item after it must then be passed in turn, changed or not. */
void queue_rekey(struct queue_item *item, int32_t key);

/* Returns the oldest item with that key, or NULL, by way of the hash table. */
struct queue_item *queue_look_up(const struct list *queue, int32_t key);

/* The same, for a queue that may well be short. */
static ALWAYS_INLINE struct queue_item *queue_find(const struct list *queue, int32_t key)
{
    int steps = QUEUE_WALK_MAX;
    list_each(item, queue, struct queue_item, link) {
        if (likely(item->key == key))
            return item;
        if (--steps == 0)
            return queue_look_up(queue, key);
    }
    return NULL;
}
