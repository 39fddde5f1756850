/* An intrusive, circular, doubly linked list. The head and the links have one type; a link that is
 * in no list points to itself. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

struct list {
    struct list *next;
    struct list *previous;
};

#define LIST_INIT(name)                                                                            \
    {                                                                                              \
        &(name), &(name)                                                                           \
    }

#define list_first(head, type, member) container_of((head)->next, type, member)

/* Visits each item. The body must not remove one. */
#define list_each(item, head, type, member)                                                        \
    for (type *item = list_first(head, type, member); &item->member != (head);                     \
         item = list_first(&item->member, type, member))

/* Visits each item. The body may remove the current one, and no other. */
#define list_each_safe(item, head, type, member)                                                   \
    for (type *item = list_first(head, type, member),                                              \
              *item##_next = list_first(&item->member, type, member);                              \
         &item->member != (head);                                                                  \
         item = item##_next, item##_next = list_first(&item->member, type, member))

static inline void list_init(struct list *head)
{
    head->next = head;
    head->previous = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

/* Takes a link out and leaves it as garbage, for a caller that will not look at it again. */
static inline void list_unlink(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

/* Removing a link that is in no list does nothing. */
static inline void list_remove(struct list *link)
{
    list_unlink(link);
    list_init(link);
}

/* Removes and returns the first link, or NULL if there is none. */
static inline struct list *list_shift(struct list *head)
{
    struct list *link = head->next;
    if (link == head)
        return NULL;
    head->next = link->next;
    head->next->previous = head;
    list_init(link);
    return link;
}
