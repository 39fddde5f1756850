#include "base/list.h"
#include "lib/tap.h"

enum {
    ITEMS = 20,
    STEPS = 5000
};

struct item {
    int joined; /* the step at which it was appended, or 0 if it is in no list */
    struct list link;
};

static void check_order(struct list *head, const struct item *items)
{
    int count = 0;
    int previous = 0;
    list_each(item, head, struct item, link) {
        CHECK(item->joined > previous);
        previous = item->joined;
        count++;
    }
    CHECK_EQUAL(list_empty(head), count == 0);
    for (int i = 0; i < ITEMS; i++)
        count -= items[i].joined != 0;
    CHECK_EQUAL(count, 0);
}

static void a_list_keeps_its_order_through_any_changes(void)
{
    struct list head = LIST_INIT(head);
    struct item items[ITEMS] = {0};
    for (int i = 0; i < ITEMS; i++)
        list_init(&items[i].link);

    for (int step = 1; step < STEPS; step++) {
        struct item *chosen = &items[tap_random(ITEMS)];
        list_remove(&chosen->link);
        chosen->joined = tap_random(4) ? step : 0;
        if (chosen->joined)
            list_append(&head, &chosen->link);

        struct list *first = head.next;
        if (tap_random(8) == 0 && !list_empty(&head) && CHECK(list_shift(&head) == first))
            container_of(first, struct item, link)->joined = 0;
        check_order(&head, items);
    }

    list_each_safe(item, &head, struct item, link)
        list_remove(&item->link);
    CHECK(!list_shift(&head));
}

int main(void)
{
    TEST(a_list_keeps_its_order_through_any_changes);
    return tap_done();
}
