#include "control/profile.h"

#include "base/alloc.h"

#include <string.h>

void tally_add(struct map *table, const void *key, size_t key_size, struct tally more)
{
    struct tally *tally = map_get(table, key, key_size);
    if (!tally)
        map_put(table, key, key_size, tally = xcalloc(1, sizeof *tally));
    tally->count += more.count;
    tally->amount += more.amount;
}

static int by_falling_amount(const void *first, const void *second)
{
    const struct map_entry *a = *(const struct map_entry *const *)first;
    const struct map_entry *b = *(const struct map_entry *const *)second;
    uint64_t a_amount = ((const struct tally *)a->value)->amount;
    uint64_t b_amount = ((const struct tally *)b->value)->amount;
    return a_amount != b_amount ? (a_amount < b_amount ? 1 : -1) : strcmp(a->key, b->key);
}

const struct map_entry **tally_sort(const struct map *table)
{
    const struct map_entry **rows = xcalloc(table->count + 1, sizeof(void *));
    size_t count = 0;
    map_each(entry, table)
        rows[count++] = entry;
    qsort(rows, count, sizeof(void *), by_falling_amount);
    return rows;
}

static void put_table(struct buffer *out, const struct map *table, size_t count)
{
    const struct map_entry **rows = tally_sort(table);
    put_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        const struct tally *tally = rows[i]->value;
        put_blob(out, rows[i]->key, rows[i]->key_size);
        put_u64(out, tally->count);
        put_u64(out, tally->amount);
    }
    free(rows);
}

void put_profile(struct buffer *out, const struct profile *profile)
{
    put_u64(out, profile->elapsed);
    put_u64(out, profile->in_mpi);
    put_u8(out, profile->final);
    for (int i = 0; i < PROFILE_TABLE_COUNT; i++) {
        size_t count = profile->tables[i].count;
        put_table(out, &profile->tables[i],
                  i == PROFILE_PEERS ? min_size(count, PROFILE_PEERS_MAX) : count);
    }
}

void get_profile(struct reader *in, struct profile *sum)
{
    sum->elapsed += get_u64(in);
    sum->in_mpi += get_u64(in);
    sum->final = get_u8(in);
    for (int i = 0; i < PROFILE_TABLE_COUNT; i++) {
        for (uint32_t left = get_count(in, sizeof(struct tally)); left; left--) {
            struct reader key = get_blob(in);
            struct tally more = {.count = get_u64(in)};
            more.amount = get_u64(in);
            if (!in->failed)
                tally_add(&sum->tables[i], key.data, key.size, more);
        }
    }
}

void profile_clear(struct profile *profile)
{
    for (int i = 0; i < PROFILE_TABLE_COUNT; i++)
        map_clear(&profile->tables[i], free);
    *profile = (struct profile){0};
}
