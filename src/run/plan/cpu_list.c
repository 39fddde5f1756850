#include "run/plan/cpu_list.h"

#include "base/alloc.h"
#include "run/plan/text.h"

#include <string.h>

static bool parse_range(char *range, struct buffer *numbers)
{
    uint32_t first = 0;
    uint32_t last = 0;
    const char *from = strsep(&range, "-");
    if (!text_to_number(from, 0, CPU_NUMBERS_MAX - 1, &first) ||
        !text_to_number(range ? range : from, first, CPU_NUMBERS_MAX - 1, &last) ||
        numbers->size / sizeof first + (last - first) >= CPU_NUMBERS_MAX)
        return false;
    for (uint32_t number = first; number <= last; number++)
        put_u32(numbers, number);
    return true;
}

static bool parse_ranges(const char *text, const char *separator, struct buffer *numbers)
{
    char *copy = xstrdup(text);
    bool valid = true;
    for (char *rest = copy; rest && valid;)
        valid = parse_range(strsep(&rest, separator), numbers);
    free(copy);
    return valid;
}

bool cpu_list_parse(const char *text, struct buffer *numbers)
{
    return parse_ranges(text, ",", numbers);
}

static bool parse_set(const char *text, const char *separator, hwloc_bitmap_t set)
{
    struct buffer numbers = {0};
    bool valid = parse_ranges(text, separator, &numbers);
    for (struct reader left = reader_of(numbers.data, numbers.size); set && left.size;)
        hwloc_bitmap_set(set, get_u32(&left));
    buffer_free(&numbers);
    return valid;
}

bool cpu_list_to_set(const char *text, hwloc_bitmap_t set)
{
    return parse_set(text, ",", set);
}

bool cpu_list_pick(const char *text, uint32_t turn, uint32_t *count, hwloc_bitmap_t set)
{
    *count = 1;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
        ++*count;
    char *copy = xstrdup(text);
    char *rest = copy;
    bool valid = true;
    for (uint32_t i = 0; rest && valid; i++)
        valid = parse_set(strsep(&rest, ","), "+", i == turn % *count ? set : NULL);
    free(copy);
    return valid;
}

static bool parse_starred(const char *text, hwloc_bitmap_t set)
{
    hwloc_bitmap_zero(set);
    if (strcmp(text, "*") != 0)
        return cpu_list_to_set(text, set);
    hwloc_bitmap_fill(set);
    return true;
}

bool cpu_list_each_slot(const char *text,
                        bool (*visit)(void *context, hwloc_const_bitmap_t packages,
                                      hwloc_const_bitmap_t cores),
                        void *context)
{
    hwloc_bitmap_t packages = hwloc_bitmap_alloc();
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    char *copy = xstrdup(text);
    bool valid = true;
    for (char *rest = copy; rest && valid;) {
        char *second = strsep(&rest, ";");
        const char *first = strsep(&second, ":");
        valid = (!second || parse_starred(first, packages)) &&
                parse_starred(second ? second : first, cores) &&
                (!visit || visit(context, second ? packages : NULL, cores));
    }
    free(copy);
    hwloc_bitmap_free(packages);
    hwloc_bitmap_free(cores);
    return valid;
}
