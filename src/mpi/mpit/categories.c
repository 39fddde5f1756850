/* Categories of variables. They are flat, and never change. */
#include "base/settings.h"
#include "gen/bodies.h"
#include "mpi/mpit/counters.h"
#include "mpi/mpit/tool.h"

#include <string.h>

/* A setting is in the first category with whose prefix its name begins. */
static const struct category {
    const char *name;
    const char *meaning;
    const char *prefix;
    bool has_counters;
} categories[] = {
    {"profile", "where the time and the bytes go", "SKIFF_PROFILE", true},
    {"tcp", "the TCP transport", "SKIFF_TCP_", false},
    {"verbs", "the InfiniBand and RoCE transport", "SKIFF_VERBS_", false},
    {"general", "the other settings", "", false},
};

static int check_index(int index)
{
    return (size_t)index < COUNT_OF(categories) ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

static int category_of(enum setting setting)
{
    const char *name = settings[setting].variable;
    int index = 0;
    while (strncmp(name, categories[index].prefix, strlen(categories[index].prefix)) != 0)
        index++;
    return index;
}

/* These two list as many as there is room for, and return how many there are. */

static int list_cvars(int category, int room, int *indices)
{
    int count = 0;
    for (int setting = 0; setting < SETTING_COUNT; setting++) {
        if (category_of(setting) == category && count++ < room)
            indices[count - 1] = setting;
    }
    return count;
}

static int list_pvars(int category, int room, int *indices)
{
    int count = categories[category].has_counters ? counter_count() : 0;
    for (int index = 0; index < count && index < room; index++)
        indices[index] = index;
    return count;
}

int api_t_category_changed(int *update_number)
{
    *update_number = 0;
    return MPI_SUCCESS;
}

int api_t_category_get_num(int *num_cat)
{
    *num_cat = COUNT_OF(categories);
    return MPI_SUCCESS;
}

int api_t_category_get_index(const char *name, int *cat_index)
{
    for (size_t index = 0; index < COUNT_OF(categories); index++) {
        if (strcmp(categories[index].name, name) == 0) {
            *cat_index = (int)index;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

int api_t_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len,
                            int *num_cvars, int *num_pvars, int *num_categories)
{
    TRY(check_index(cat_index));
    tool_give_text(categories[cat_index].name, name, name_len);
    tool_give_text(categories[cat_index].meaning, desc, desc_len);
    tool_give(list_cvars(cat_index, 0, NULL), num_cvars);
    tool_give(list_pvars(cat_index, 0, NULL), num_pvars);
    tool_give(0, num_categories);
    return MPI_SUCCESS;
}

int api_t_category_get_num_events(int cat_index, int *num_events)
{
    TRY(check_index(cat_index));
    *num_events = 0;
    return MPI_SUCCESS;
}

int api_t_category_get_cvars(int cat_index, int len, int indices[])
{
    TRY(check_index(cat_index));
    TRY(check_array("indices", indices, len));
    list_cvars(cat_index, len, indices);
    return MPI_SUCCESS;
}

int api_t_category_get_pvars(int cat_index, int len, int indices[])
{
    TRY(check_index(cat_index));
    TRY(check_array("indices", indices, len));
    list_pvars(cat_index, len, indices);
    return MPI_SUCCESS;
}

/* Of its events, and of the categories in it. */
int api_t_category_get_none(int cat_index, int len, int indices[])
{
    TRY(check_index(cat_index));
    return check_array("indices", indices, len);
}
