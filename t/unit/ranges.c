#include "base/ranges.h"
#include "lib/tap.h"

enum {
    VALUES = 3000,
    LOWEST = -100,
    LISTS = 60,
};

struct model {
    int size;
    int values[VALUES];
    int indices[VALUES]; /* by value, from LOWEST: one more than its index, or 0 */
};

static void check_agreement(struct ranges *list, const struct model *model)
{
    CHECK_EQUAL(list->size, model->size);
    CHECK(list->range_count <= (model->size + 1) / 2);
    for (int index = 0; index < model->size; index++)
        CHECK_EQUAL(ranges_at(list, index), model->values[index]);
    for (int i = 0; i < VALUES; i++)
        CHECK_EQUAL(ranges_find(list, LOWEST + i), model->indices[i] - 1);
    CHECK_EQUAL(ranges_find(list, INT32_MIN), -1);
    CHECK_EQUAL(ranges_find(list, INT32_MAX), -1);
}

static void add_random_ranges(struct ranges *list, struct model *model, int count, bool rising)
{
    for (; count > 0; count--) {
        int last = model->size ? model->values[model->size - 1] - LOWEST : 0;
        int at = rising ? last + (int)tap_random(5) : (int)tap_random(VALUES);
        int stride = (1 + (int)tap_random(3)) * (rising || tap_random(2) ? 1 : -1);
        for (int left = (int)tap_random(9); left > 0 && at >= 0 && at < VALUES; left--) {
            if (!model->indices[at]) {
                ranges_append(list, LOWEST + at);
                model->values[model->size] = LOWEST + at;
                model->indices[at] = ++model->size;
            }
            at += stride;
        }
    }
}

static void a_list_agrees_with_an_array(void)
{
    for (int round = 0; round < LISTS; round++) {
        struct ranges list = {0};
        struct model model = {0};
        for (int count = 0; count < 300; count = 5 * count + 2) {
            add_random_ranges(&list, &model, count, round % 2);
            check_agreement(&list, &model);
        }
        ranges_clear(&list);
    }
}

static void a_stride_is_one_range(void)
{
    struct ranges list = {0};
    for (int value = 1000000; value > 0; value -= 7)
        ranges_append(&list, value);
    CHECK_EQUAL(list.range_count, 1);
    CHECK_EQUAL(ranges_find(&list, 1000000 - 7 * 5000), 5000);
    CHECK(!list.by_value);
    ranges_clear(&list);
}

static void so_is_a_value_repeated(void)
{
    struct ranges list = {0};
    for (int index = 0; index < 1000; index++)
        ranges_append(&list, index / 100);
    CHECK_EQUAL(list.range_count, 10);
    CHECK_EQUAL(ranges_at(&list, 399), 3);
    CHECK_EQUAL(ranges_find(&list, 3) / 100, 3);
    CHECK_EQUAL(ranges_find(&list, 10), -1);
    ranges_clear(&list);
}

int main(void)
{
    TEST(a_list_agrees_with_an_array);
    TEST(a_stride_is_one_range);
    TEST(so_is_a_value_repeated);
    return tap_done();
}
