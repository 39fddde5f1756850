/* The calls that make, describe and free windows. */
#include "gen/bodies.h"
#include "mpi/call/text.h"
#include "mpi/comm/attribute_calls.h"
#include "mpi/comm/check.h"
#include "mpi/osc/epoch.h"

#include <string.h>

#define NONCONTIGUOUS_KEY "alloc_shared_noncontig"

/* The standard's hints. Each is given back, but Skiff's guarantees do not depend on them. */
static const struct {
    char key[32];
    char by_default[16];
    char words[32]; /* a value is made of these, with commas between; or else it is a number */
} hints[] = {
    {"no_locks", "false", "true,false"},
    {"accumulate_ordering", "rar,raw,war,waw", "none,rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op", "same_op,same_op_no_op"},
    {"mpi_accumulate_granularity", "0", ""},
    {"same_size", "false", "true,false"},
    {"same_disp_unit", "false", "true,false"},
};

static bool is_among(const char *word, size_t length, const char *words)
{
    for (; *words; words += *words == ',') {
        size_t each = strcspn(words, ",");
        if (each == length && memcmp(word, words, length) == 0)
            return true;
        words += each;
    }
    return false;
}

static bool is_valid(const char *value, const char *words)
{
    if (!*words)
        return *value && !value[strspn(value, "0123456789")];
    for (size_t length;; value += length + 1) {
        length = strcspn(value, ",");
        if (!is_among(value, length, words))
            return false;
        if (!value[length])
            return true;
    }
}

int api_win_set_info(struct win *win, struct info *info)
{
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        const char *value = info_get(info, hints[i].key);
        if (value && is_valid(value, hints[i].words))
            info_set(&win->object.hints, hints[i].key, value);
    }
    return MPI_SUCCESS;
}

int api_win_get_info(struct win *win, MPI_Info *info_used)
{
    struct info *info = info_create(&win->object.hints);
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        if (!info_get(info, hints[i].key))
            info_append(info, hints[i].key, hints[i].by_default);
    }
    info_append(info, INFO_MEMORY_KINDS_KEY, INFO_MEMORY_KINDS);
    *info_used = info->handle;
    return MPI_SUCCESS;
}

/* Constructors */

/* The address is NULL unless the memory is to be allocated. */
static int create(struct comm *comm, struct site_plan plan, struct info *info, void *address,
                  MPI_Win *handle)
{
    TRY(check_not_negative("size", plan.dimensions.size, MPI_ERR_SIZE));
    if (plan.dimensions.unit <= 0)
        return failure(MPI_ERR_DISP, "disp_unit is %lld, and must be positive",
                       (long long)plan.dimensions.unit);
    if (address)
        TRY(info_alignment(info, &plan.alignment));
    const char *hint = info_get(info, NONCONTIGUOUS_KEY);
    bool shared = plan.flavor == MPI_WIN_FLAVOR_SHARED;
    plan.contiguous = shared && !(hint && strcmp(hint, "true") == 0);

    struct win *win;
    TRY(win_create(comm, &plan, &win));
    if (address) {
        *(void **)address = site_base(win->sites.own);
        info_set(&win->object.hints, NONCONTIGUOUS_KEY, plan.contiguous ? "false" : "true");
    }
    *handle = win->object.handle;
    return api_win_set_info(win, info);
}

int api_win_create(void *base, MPI_Aint size, int64_t disp_unit, struct info *info,
                   struct comm *comm, MPI_Win *win)
{
    if (!base && size > 0)
        return failure(MPI_ERR_BASE, "base is NULL, but size is %ld", (long)size);
    struct site_plan plan = {MPI_WIN_FLAVOR_CREATE, base, {size, disp_unit}, 0, false};
    return create(comm, plan, info, NULL, win);
}

int api_win_allocate(MPI_Aint size, int64_t disp_unit, struct info *info, struct comm *comm,
                     void *baseptr, MPI_Win *win)
{
    struct site_plan plan = {.flavor = MPI_WIN_FLAVOR_ALLOCATE, .dimensions = {size, disp_unit}};
    return create(comm, plan, info, baseptr, win);
}

int api_win_allocate_shared(MPI_Aint size, int64_t disp_unit, struct info *info, struct comm *comm,
                            void *baseptr, MPI_Win *win)
{
    struct site_plan plan = {.flavor = MPI_WIN_FLAVOR_SHARED, .dimensions = {size, disp_unit}};
    return create(comm, plan, info, baseptr, win);
}

int api_win_create_dynamic(struct info *info, struct comm *comm, MPI_Win *win)
{
    struct site_plan plan = {.flavor = MPI_WIN_FLAVOR_DYNAMIC, .dimensions.unit = 1};
    return create(comm, plan, info, NULL, win);
}

int api_win_free(struct win *win)
{
    TRY(epoch_check_none(win));
    TRY(object_delete_attributes(&win->object));
    return win_free(win);
}

/* Memory */

static int check_dynamic(const struct win *win)
{
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_SUCCESS;
    return failure(MPI_ERR_RMA_FLAVOR, "win was not made by MPI_Win_create_dynamic");
}

int api_win_attach(struct win *win, void *base, MPI_Aint size)
{
    TRY(check_dynamic(win));
    TRY(check_not_negative("size", size, MPI_ERR_SIZE));
    if (!base && size > 0)
        return failure(MPI_ERR_BASE, "base is NULL, but size is %ld", (long)size);
    return attached_add(&win->service.attached, base, (size_t)size);
}

int api_win_detach(struct win *win, const void *base)
{
    TRY(check_dynamic(win));
    return attached_remove(&win->service.attached, base);
}

static const struct site *first_with_memory(const struct sites *sites)
{
    for (int i = 0; i < sites->count; i++) {
        if (sites->all[i].dimensions.size > 0)
            return &sites->all[i];
    }
    return sites->all;
}

/* Memory that this process cannot load and store has a size of 0. */
int api_win_shared_query(struct win *win, int rank, MPI_Aint *size, int64_t *disp_unit,
                         void *baseptr)
{
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return failure(MPI_ERR_RMA_FLAVOR, "win is a dynamic window");
    TRY(check_target("rank", rank, win));
    const struct site *site =
        rank == MPI_PROC_NULL ? first_with_memory(&win->sites) : sites_find(&win->sites, rank);
    *size = site ? site->dimensions.size : 0;
    *disp_unit = site ? site->dimensions.unit : win->sites.common.unit;
    *(void **)baseptr = site && *size > 0 ? site_base(site) : NULL;
    return MPI_SUCCESS;
}

/* Descriptions */

int api_win_get_group(struct win *win, MPI_Group *group)
{
    return api_comm_group(win->comm, group);
}

int api_win_set_name(struct win *win, const char *win_name)
{
    object_set_name(&win->object, win_name);
    return MPI_SUCCESS;
}

int api_win_get_name(MPI_Win win, char *win_name, int *resultlen)
{
    const char *name = "MPI_WIN_NULL";
    if (win != MPI_WIN_NULL) {
        struct win *named;
        TRY(check_win("win", win, &named));
        name = object_name(&named->object);
    }
    *resultlen = text_give(name, win_name, face_max_object_name);
    return MPI_SUCCESS;
}

int api_win_get_attr(struct win *win, int win_keyval, void *attribute_val, int *flag)
{
    void **value = attribute_val;
    if (win_keyval == MPI_WIN_BASE)
        *value = site_base(win->sites.own);
    else if (win_keyval == MPI_WIN_SIZE)
        *value = &win->told.size;
    else if (win_keyval == MPI_WIN_DISP_UNIT)
        *value = &win->told.unit;
    else if (win_keyval == MPI_WIN_CREATE_FLAVOR)
        *value = &win->told.flavor;
    else if (win_keyval == MPI_WIN_MODEL)
        *value = &win->told.model;
    else
        return object_get_attribute(&win->object, win_keyval, value, flag);
    *flag = true;
    return MPI_SUCCESS;
}
