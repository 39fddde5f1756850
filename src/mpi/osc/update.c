#include "mpi/osc/update.h"

#include "base/copy.h"
#include "mpi/call/check.h"

#include <errno.h>

enum {
    /* A run is long if atomics would take longer than the guard and a look at each neighbour. */
    LONG_RUN_ELEMENTS = 16,
    LONG_RUN_PER_NEIGHBOUR = 4,
    SPINS_FOR_NEIGHBOUR = 256,
    STAGED_ELEMENTS = 64,
};

int update_init(struct update *update, MPI_Op op, struct datatype *element)
{
    *update = (struct update){.element = element, .op = op};
    if (op == MPI_REPLACE || op == MPI_NO_OP) {
        update->action = op == MPI_REPLACE ? UPDATE_REPLACE : UPDATE_READ;
        return MPI_SUCCESS;
    }
    if (op == MPI_OP_NULL) {
        update->action = UPDATE_SWAP;
        if (element->family & (FAMILY_INTEGER | FAMILY_LOGICAL | FAMILY_BYTE))
            return MPI_SUCCESS;
        return failure(MPI_ERR_TYPE, "datatype is %s, and must be an integer, logical or byte type",
                       element->name);
    }
    if (!op_predefined(op))
        return failure(MPI_ERR_OP, "op must be a predefined operator in one-sided communication");
    struct reducer reducer;
    TRY(reducer_init(&reducer, op_predefined(op), element));
    update->kernel = reducer.kernel;
    update->action =
        op == MPI_SUM && element->family == FAMILY_INTEGER ? UPDATE_ADD : UPDATE_REDUCE;
    return MPI_SUCCESS;
}

/* With processor atomics. A flush orders them with other accesses (flush_neighbour). */

#define DEFINE_ATOMIC_UPDATE(name, word)                                                           \
    static inline void name(const struct update *update, void *target, const char *operand,        \
                            char *old)                                                             \
    {                                                                                              \
        _Atomic word *place = target;                                                              \
        word given = 0;                                                                            \
        word found = 0;                                                                            \
        if (update->action != UPDATE_READ)                                                         \
            memcpy(&given, operand, sizeof given);                                                 \
        if (update->action == UPDATE_ADD) {                                                        \
            found = atomic_fetch_add(place, given);                                                \
        } else if (update->action == UPDATE_REPLACE) {                                             \
            found = atomic_exchange(place, given);                                                 \
        } else if (update->action == UPDATE_SWAP) {                                                \
            memcpy(&found, operand + sizeof given, sizeof found);                                  \
            atomic_compare_exchange_strong(place, &found, given);                                  \
        } else {                                                                                   \
            found = atomic_load(place);                                                            \
            for (word reduced; update->action == UPDATE_REDUCE;) {                                 \
                update->kernel(&found, &given, &reduced, 1);                                       \
                if (atomic_compare_exchange_weak(place, &found, reduced))                          \
                    break;                                                                         \
            }                                                                                      \
        }                                                                                          \
        if (old)                                                                                   \
            memcpy(old, &found, sizeof found);                                                     \
    }

DEFINE_ATOMIC_UPDATE(update_8_bits, uint8_t)
DEFINE_ATOMIC_UPDATE(update_16_bits, uint16_t)
DEFINE_ATOMIC_UPDATE(update_32_bits, uint32_t)
DEFINE_ATOMIC_UPDATE(update_64_bits, uint64_t)

static inline void apply_atomically(const struct update *update, char *target, const char *operand,
                                    char *old, size_t size)
{
    size_t width = (size_t)update->element->layout.size;
    for (size_t done = 0; done < size; done += width) {
        const char *given = displace(operand, (int64_t)done);
        char *found = old ? old + done : NULL;
        if (width == sizeof(uint64_t))
            update_64_bits(update, target + done, given, found);
        else if (width == sizeof(uint32_t))
            update_32_bits(update, target + done, given, found);
        else if (width == sizeof(uint16_t))
            update_16_bits(update, target + done, given, found);
        else
            update_8_bits(update, target + done, given, found);
    }
}

/* Under the guard */

/* A kernel needs its values aligned, and would write the holes in a pair. */
static void reduce_staged(const struct update *update, char *target, const char *operand,
                          size_t size)
{
    const struct layout *layout = &update->element->layout;
    alignas(max_align_t) char given[STAGED_ELEMENTS * ELEMENT_SIZE_MAX];
    alignas(max_align_t) char found[STAGED_ELEMENTS * ELEMENT_SIZE_MAX];
    size_t step = STAGED_ELEMENTS * (size_t)layout->size;
    for (size_t done = 0; done < size; done += step, target += STAGED_ELEMENTS * layout->extent) {
        size_t part = min_size(step, size - done);
        layout_unpack(layout, given, 0, part, operand + done);
        layout_copy(layout, target, layout, found, part);
        update->kernel(found, given, found, part / (size_t)layout->size);
        layout_copy(layout, found, layout, target, part);
    }
}

static void apply_plainly(const struct update *update, char *target, const char *operand, char *old,
                          size_t size)
{
    const struct layout *layout = &update->element->layout;
    if (old)
        layout_pack(layout, target, 0, size, old);
    if (update->action == UPDATE_READ)
        return;
    if (!update->kernel) {
        if (update->action == UPDATE_REPLACE || memcmp(target, operand + size, size) == 0)
            layout_unpack(layout, target, 0, size, operand);
    } else if (layout->dense && ((uintptr_t)target | (uintptr_t)operand) % layout->alignment == 0) {
        update->kernel(target, operand, target, size / (size_t)layout->size);
    } else {
        reduce_staged(update, target, operand, size);
    }
}

/* A holder that has died leaves an update half done, as it might have with atomics. */
static void take_guard(struct site *site)
{
    if (pthread_mutex_lock(&site->guard) == EOWNERDEAD) {
        atomic_store(&site->plain_updates, false);
        pthread_mutex_consistent(&site->guard);
    }
}

/* The store and the loads pair with those of update_apply: of the two, one sees the other. It gives
 * up on a neighbour that stays in mid-atomic, which may be stopped or dead. */
static bool hold_off_atomics(const struct sites *sites, struct site *site)
{
    if (site->adapter_updates)
        return false;
    atomic_store(&site->plain_updates, true);
    for (int i = 0; i < sites->count; i++) {
        for (int spins = 0; atomic_load(&sites->all[i].updating) == site - sites->all + 1;
             spins++) {
            if (spins == SPINS_FOR_NEIGHBOUR)
                return false;
            progress_relax();
        }
    }
    return true;
}

static bool suits_atomics(const struct layout *layout, const char *target)
{
    size_t width = (size_t)layout->size;
    return layout->dense && width <= sizeof(uint64_t) && ((uintptr_t)target & (width - 1)) == 0;
}

static OUT_OF_LINE void apply_guarded(struct update update, const struct sites *sites,
                                      struct site *site, char *target, const char *operand,
                                      char *old, size_t size)
{
    take_guard(site);
    if (!suits_atomics(&update.element->layout, target) || hold_off_atomics(sites, site))
        apply_plainly(&update, target, operand, old, size);
    else
        apply_atomically(&update, target, operand, old, size);
    atomic_store(&site->plain_updates, false); /* pairs with the load in update_apply */
    pthread_mutex_unlock(&site->guard);
}

void update_apply(const struct update *update, const struct sites *sites, struct site *site,
                  char *target, const char *operand, char *old, size_t size)
{
    const struct layout *layout = &update->element->layout;
    size_t long_run = LONG_RUN_ELEMENTS + LONG_RUN_PER_NEIGHBOUR * (size_t)sites->count;
    if (likely(suits_atomics(layout, target) && size < long_run * (size_t)layout->size)) {
        /* Both stores pair with the loads in hold_off_atomics, and the load with its store. */
        atomic_store(&sites->own->updating, (int)(site - sites->all) + 1);
        bool held_off = atomic_load(&site->plain_updates);
        if (likely(!held_off))
            apply_atomically(update, target, operand, old, size);
        atomic_store_explicit(&sites->own->updating, 0, memory_order_release);
        if (likely(!held_off))
            return;
    }
    apply_guarded(*update, sites, site, target, operand, old, size);
}

void update_admit_adapter(struct site *site)
{
    take_guard(site);
    site->adapter_updates = true;
    pthread_mutex_unlock(&site->guard);
}
