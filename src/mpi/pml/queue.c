#include "mpi/pml/queue.h"

#include "base/alloc.h"
#include "base/map.h"

struct place {
    const struct list *queue;
    intptr_t key; /* wide, so that there is no padding to hash */
};

/* The indexed items of one queue that have one key, oldest first. It is never empty. */
struct chain {
    struct list items;
    struct place place;
};

/* All queues share one table, so a queue takes no more room than a list. */
static struct map chains;

static void index_item(const struct list *queue, struct queue_item *item)
{
    struct place place = {queue, item->key};
    struct chain *chain = map_get(&chains, &place, sizeof place);
    if (!chain) {
        chain = xmalloc(sizeof *chain);
        list_init(&chain->items);
        chain->place = place;
        map_put(&chains, &place, sizeof place, chain);
    }
    list_append(&chain->items, &item->same_key);
    item->indexed = true;
}

void queue_unindex(struct queue_item *item)
{
    struct list *next = item->same_key.next;
    list_unlink(&item->same_key);
    item->indexed = false;
    if (!list_empty(next))
        return;
    struct chain *chain = container_of(next, struct chain, items);
    map_remove(&chains, &chain->place, sizeof chain->place);
    free(chain);
    if (chains.count == 0)
        map_clear(&chains, NULL);
}

void queue_rekey(struct queue_item *item, int32_t key)
{
    if (item->indexed)
        queue_unindex(item);
    item->key = key;
}

static struct queue_item *item_at(struct list *link)
{
    return container_of(link, struct queue_item, link);
}

struct queue_item *queue_look_up(const struct list *queue, int32_t key)
{
    const struct list *last_indexed = queue->previous;
    while (last_indexed != queue && !item_at((struct list *)last_indexed)->indexed)
        last_indexed = last_indexed->previous;
    for (struct list *link = last_indexed->next; link != queue; link = link->next)
        index_item(queue, item_at(link));

    struct place place = {queue, key};
    struct chain *chain = map_get(&chains, &place, sizeof place);
    return chain ? list_first(&chain->items, struct queue_item, same_key) : NULL;
}
