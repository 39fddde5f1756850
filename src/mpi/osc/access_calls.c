/* The calls that put, get and update. */
#include "base/copy.h"
#include "gen/bodies.h"
#include "mpi/datatype/check.h"
#include "mpi/osc/epoch.h"
#include "mpi/osc/remote.h"
#include "mpi/request/operation.h"

#include <string.h>

/* The arguments that say where in which window. */
struct place {
    struct win *win;
    int rank;
    MPI_Aint displacement;
    int64_t count;
    struct datatype *type;
};

static const struct operation_kind operation_access = {0};

static size_t size_of(const struct span *span)
{
    return (size_t)(span->count * span->layout->size);
}

/* Gives the packed size of the target's buffer, and its reach if that is not 0. */
static int measure(struct place place, struct reach *reach, size_t *size)
{
    const struct layout *layout = &place.type->layout;
    int64_t bytes;
    int64_t last;
    *reach = (struct reach){place.displacement, layout->true_lower_bound,
                            layout->true_lower_bound + layout->true_extent};
    int64_t *moving_end = layout->extent < 0 ? &reach->low : &reach->high;
    if (unlikely(__builtin_mul_overflow(place.count, layout->size, &bytes) ||
                 __builtin_mul_overflow(place.count - 1, layout->extent, &last) ||
                 __builtin_add_overflow(*moving_end, last, moving_end)))
        return failure(MPI_ERR_RMA_RANGE, "target_count is %lld, which is more than a window holds",
                       (long long)place.count);
    if (unlikely(place.displacement < 0) && place.win->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return failure(MPI_ERR_DISP, "target_disp is %ld, and must not be negative",
                       (long)place.displacement);
    *size = (size_t)bytes;
    return MPI_SUCCESS;
}

static int check_fits(size_t size, size_t room, const char *buffer)
{
    if (likely(size <= room))
        return MPI_SUCCESS;
    return failure(MPI_ERR_TRUNCATE, "%zu bytes would move, but the %s buffer holds only %zu", size,
                   buffer, room);
}

static int start_remotely(struct win *win, const struct access *access, MPI_Request *request)
{
    struct target *target;
    TRY(epoch_reach(win, access->rank, &target));
    if (!request)
        return access_remotely(access, target, win->sites.common, NULL);
    struct operation *operation = operation_create(&operation_access, win->comm, NULL);
    struct tally *tally = tally_create(&operation->request);
    int error = access_remotely(access, target, win->sites.common, tally);
    tally_release(tally, MPI_SUCCESS);
    if (error)
        operation_abandon(operation);
    else
        *request = operation->handle;
    return error;
}

/* The spans and the update are as in struct access. The request is NULL unless there is one. */
static OUT_OF_LINE int perform(struct place place, const struct span *given,
                               const struct span *fetched, const struct update *update,
                               MPI_Request *request)
{
    struct win *win = place.win;
    struct access access = {given, fetched, update, place.rank, &place.type->layout, {0}, 0};
    TRY(check_target("target_rank", place.rank, win));
    if (likely(place.rank != MPI_PROC_NULL)) {
        size_t room;
        TRY(measure(place, &access.reach, &room));
        access.size = !given                                    ? room
                      : update && update->action == UPDATE_SWAP ? room
                                                                : size_of(given);
        TRY(check_fits(access.size, room, "target"));
        if (fetched)
            TRY(check_fits(access.size, size_of(fetched), update ? "result" : "origin"));
        TRY(epoch_admit(win, place.rank));
    }
    if (likely(access.size > 0)) {
        struct site *site = sites_find(&win->sites, place.rank);
        if (unlikely(!site))
            return start_remotely(win, &access, request);
        win->unfenced |= UNFENCED_PLAIN;
        TRY(access_directly(&access, &win->sites, site));
    }
    if (request) {
        /* It is complete at this end, so it has the fence of a local flush (flush_neighbour). */
        atomic_thread_fence(memory_order_acquire);
        *request = REQUEST_SENT;
    }
    return MPI_SUCCESS;
}

/* A short cut past perform, for the usual access: to a neighbour, with the same predefined type and
 * count at both ends. For any other, and for any that is wrong, it returns false. */
static inline bool locate(struct place place, const struct span *span, struct site **site,
                          char **target)
{
    struct win *win = place.win;
    const struct layout *layout = span->layout;
    if (unlikely(layout != &place.type->layout || span->count != place.count || layout->destroy ||
                 !layout->dense || !epoch_is_known_open(win, place.rank) ||
                 !sites_find_quickly(&win->sites, place.rank, site)))
        return false;
    struct dimensions dimensions = (*site)->dimensions;
    int64_t offset;
    if (unlikely(__builtin_mul_overflow(place.displacement, dimensions.unit, &offset) ||
                 offset < 0 || (int64_t)size_of(span) > dimensions.size - offset))
        return false;
    *target = displace(site_base(*site), offset);
    return true;
}

static inline int update_one(struct place place, const void *operand, int64_t operand_count,
                             void *old, const struct update *update)
{
    struct layout *layout = &place.type->layout;
    struct site *site;
    char *target;
    if (unlikely(!locate(place, &(struct span){old, 1, layout}, &site, &target))) {
        struct span given = {(void *)operand, operand_count, layout};
        struct update copy = *update;
        return perform(place, operand_count ? &given : NULL, &(struct span){old, 1, layout}, &copy,
                       NULL);
    }
    place.win->unfenced |= UNFENCED_ATOMIC;
    update_apply(update, &place.win->sites, site, target, operand, old, (size_t)layout->size);
    return MPI_SUCCESS;
}

/* Puts and gets */

int api_rput(const struct span *origin_addr, int target_rank, MPI_Aint target_disp,
             int64_t target_count, struct datatype *target_datatype, struct win *win,
             MPI_Request *request)
{
    struct place place = {win, target_rank, target_disp, target_count, target_datatype};
    return perform(place, origin_addr, NULL, NULL, request);
}

int api_put(const struct span *origin_addr, int target_rank, MPI_Aint target_disp,
            int64_t target_count, struct datatype *target_datatype, struct win *win)
{
    struct place place = {win, target_rank, target_disp, target_count, target_datatype};
    struct site *site;
    char *target;
    if (unlikely(!locate(place, origin_addr, &site, &target))) {
        struct span copy = *origin_addr; /* so that the short cut keeps it in registers */
        return perform(place, &copy, NULL, NULL, NULL);
    }
    win->unfenced |= UNFENCED_PLAIN;
    copy_bytes(target, origin_addr->base, size_of(origin_addr));
    return MPI_SUCCESS;
}

int api_rget(const struct span *origin_addr, int target_rank, MPI_Aint target_disp,
             int64_t target_count, struct datatype *target_datatype, struct win *win,
             MPI_Request *request)
{
    struct place place = {win, target_rank, target_disp, target_count, target_datatype};
    return perform(place, NULL, origin_addr, NULL, request);
}

int api_get(const struct span *origin_addr, int target_rank, MPI_Aint target_disp,
            int64_t target_count, struct datatype *target_datatype, struct win *win)
{
    struct place place = {win, target_rank, target_disp, target_count, target_datatype};
    struct site *site;
    char *target;
    if (unlikely(!locate(place, origin_addr, &site, &target))) {
        struct span copy = *origin_addr;
        return perform(place, NULL, &copy, NULL, NULL);
    }
    win->unfenced |= UNFENCED_PLAIN;
    copy_bytes(origin_addr->base, target, size_of(origin_addr));
    return MPI_SUCCESS;
}

/* Updates */

static OUT_OF_LINE struct datatype *derived_element(const struct layout *layout);

/* The one predefined type that a layout is made of; or NULL, if there are several or none. */
static inline struct datatype *element_of(const struct layout *layout)
{
    return likely(!layout->destroy) ? container_of(layout, struct datatype, layout)
                                    : derived_element(layout);
}

static struct datatype *derived_element(const struct layout *layout)
{
    struct datatype *element = layout->size ? element_of(layout->blocks[0].layout) : NULL;
    for (int64_t i = 1; layout->shape == LAYOUT_LISTED && i < layout->block_count; i++) {
        const struct layout *inner = layout->blocks[i].layout;
        if (inner != layout->blocks[i - 1].layout && element_of(inner) != element)
            return NULL;
    }
    return element;
}

/* Two names for one C type, such as MPI_LONG and MPI_INT64_T, are let pass. */
static int check_element(const char *name, const struct span *span, const struct datatype *wanted)
{
    if (!span || likely(span->layout == &wanted->layout) || size_of(span) == 0)
        return MPI_SUCCESS;
    const struct datatype *element = element_of(span->layout);
    if (element && element->scalar == wanted->scalar && element->layout.size == wanted->layout.size)
        return MPI_SUCCESS;
    return failure(MPI_ERR_TYPE, "%s is made of %s, but target_datatype is made of %s", name,
                   element ? element->name : "several types", wanted->name);
}

static int accumulate(struct place place, const struct span *given, const struct span *fetched,
                      const struct op *op, MPI_Request *request)
{
    if (place.count == 0 || place.type->layout.size == 0)
        return perform(place, given, fetched, NULL, request);
    struct datatype *element = element_of(&place.type->layout);
    if (!element)
        return failure(MPI_ERR_TYPE, "target_datatype must be made of one predefined type");
    TRY(check_element("origin_datatype", given, element));
    TRY(check_element("result_datatype", fetched, element));
    struct update update;
    TRY(update_init(&update, op->handle, element));
    return perform(place, given, fetched, &update, request);
}

int api_raccumulate(const struct span *origin_addr, int target_rank, MPI_Aint target_disp,
                    int64_t target_count, struct datatype *target_datatype, struct op *op,
                    struct win *win, MPI_Request *request)
{
    if (op->handle == MPI_NO_OP)
        return failure(MPI_ERR_OP, "op is MPI_NO_OP, which is only for calls that fetch");
    struct place place = {win, target_rank, target_disp, target_count, target_datatype};
    return accumulate(place, origin_addr, NULL, op, request);
}

int api_accumulate(const struct span *origin_addr, int target_rank, MPI_Aint target_disp,
                   int64_t target_count, struct datatype *target_datatype, struct op *op,
                   struct win *win)
{
    return api_raccumulate(origin_addr, target_rank, target_disp, target_count, target_datatype, op,
                           win, NULL);
}

/* With MPI_NO_OP, the origin's three arguments may be anything. */
int api_rget_accumulate(const void *origin_addr, int64_t origin_count, MPI_Datatype origin_datatype,
                        const struct span *result_addr, int target_rank, MPI_Aint target_disp,
                        int64_t target_count, struct datatype *target_datatype, struct op *op,
                        struct win *win, MPI_Request *request)
{
    struct place place = {win, target_rank, target_disp, target_count, target_datatype};
    if (op->handle == MPI_NO_OP)
        return accumulate(place, NULL, result_addr, op, request);
    struct datatype *type;
    TRY(check_count("origin_count", origin_count));
    TRY(check_data_type("origin_datatype", origin_datatype, origin_count, &type));
    struct span given = {(void *)origin_addr, origin_count, &type->layout};
    TRY(check_span("origin_addr", &given));
    return accumulate(place, &given, result_addr, op, request);
}

int api_get_accumulate(const void *origin_addr, int64_t origin_count, MPI_Datatype origin_datatype,
                       const struct span *result_addr, int target_rank, MPI_Aint target_disp,
                       int64_t target_count, struct datatype *target_datatype, struct op *op,
                       struct win *win)
{
    return api_rget_accumulate(origin_addr, origin_count, origin_datatype, result_addr, target_rank,
                               target_disp, target_count, target_datatype, op, win, NULL);
}

/* Gives the type itself, or the one that a type of Fortran's kinds stands for. */
static inline int check_single(struct datatype *datatype, struct datatype **element)
{
    *element = element_of(&datatype->layout);
    if (likely(datatype->predefined && *element))
        return MPI_SUCCESS;
    return failure(MPI_ERR_TYPE, "datatype must be a predefined one");
}

int api_fetch_and_op(const void *origin_addr, void *result_addr, struct datatype *datatype,
                     int target_rank, MPI_Aint target_disp, struct op *op, struct win *win)
{
    struct datatype *element;
    TRY(check_single(datatype, &element));
    struct update update;
    TRY(update_init(&update, op->handle, element));
    struct span given = {(void *)origin_addr, 1, &element->layout};
    struct span fetched = {result_addr, 1, &element->layout};
    bool reads = update.action == UPDATE_READ;
    if (likely(target_rank != MPI_PROC_NULL)) {
        TRY(reads ? MPI_SUCCESS : check_span("origin_addr", &given));
        TRY(check_span("result_addr", &fetched));
    }
    struct place place = {win, target_rank, target_disp, 1, element};
    return update_one(place, origin_addr, !reads, result_addr, &update);
}

int api_compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                         struct datatype *datatype, int target_rank, MPI_Aint target_disp,
                         struct win *win)
{
    struct datatype *element;
    TRY(check_single(datatype, &element));
    struct update update;
    TRY(update_init(&update, MPI_OP_NULL, element));
    if (unlikely(target_rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    struct span fetched = {result_addr, 1, &element->layout};
    TRY(check_span("origin_addr", &(struct span){(void *)origin_addr, 1, fetched.layout}));
    TRY(check_span("compare_addr", &(struct span){(void *)compare_addr, 1, fetched.layout}));
    TRY(check_span("result_addr", &fetched));

    size_t size = (size_t)element->layout.size;
    char operand[2 * ELEMENT_SIZE_MAX];
    memcpy(operand, origin_addr, size);
    memcpy(operand + size, compare_addr, size);
    struct place place = {win, target_rank, target_disp, 1, element};
    return update_one(place, operand, 2, result_addr, &update);
}
