/* Performance variables and their sessions. A handle adds up what its counter gains while it is
 * started, and the profiler runs for as long as any is. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/call/profiler.h"
#include "mpi/comm/comm.h"
#include "mpi/mpit/counters.h"
#include "mpi/mpit/tool.h"
#include "mpi/pml/pml.h"

#include <string.h>

#define NS_PER_SECOND 1e9

struct pvar_session {
    struct tool_object object;
    struct list pvars;
};

struct pvar {
    struct tool_object object;
    struct list link;
    const struct pvar_session *session;
    struct counter counter;
    struct roster *roster; /* held, if the counter is by rank */
    bool started;
    int count;
    uint64_t values[]; /* while it is started, each is less the counter's reading, modulo 2^64 */
};

static bool is_timer(struct counter counter)
{
    return counter.measure->class == MPI_T_PVAR_CLASS_TIMER;
}

/* The list */

int api_t_pvar_get_num(int *num_pvar)
{
    *num_pvar = counter_count();
    return MPI_SUCCESS;
}

int api_t_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
    struct counter counter;
    for (int index = 0; (counter = counter_at(index)).measure; index++) {
        char its_name[COUNTER_NAME_MAX];
        counter_name(counter, its_name);
        if (counter.measure->class == var_class && strcmp(its_name, name) == 0) {
            *pvar_index = index;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

int api_t_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
                        struct handles *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *readonly, int *continuous, int *atomic)
{
    struct counter counter = counter_at(pvar_index);
    if (!counter.measure)
        return MPI_T_ERR_INVALID_INDEX;
    char its_name[COUNTER_NAME_MAX];
    counter_name(counter, its_name);
    tool_give_text(its_name, name, name_len);
    tool_give_text(counter.measure->meaning, desc, desc_len);
    tool_give_type(is_timer(counter) ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG, datatype, enumtype);

    bool is_detail = counter.measure->table == PROFILE_CALLS;
    int level = is_detail ? MPI_T_VERBOSITY_USER_DETAIL : MPI_T_VERBOSITY_USER_BASIC;
    int binding = counter_is_by_rank(counter) ? MPI_T_BIND_MPI_COMM : MPI_T_BIND_NO_OBJECT;
    tool_give(face_verbosity_out(level), verbosity);
    tool_give(face_variable_class_out(counter.measure->class), var_class);
    tool_give(face_binding_out(binding), bind);
    tool_give(false, readonly);
    tool_give(false, continuous);
    tool_give(true, atomic);
    return MPI_SUCCESS;
}

/* Values */

static uint64_t reading(const struct pvar *pvar, int index)
{
    return pvar->started ? counter_read(pvar->counter, pvar->roster, index) : 0;
}

static void set_started(struct pvar *pvar, bool started)
{
    if (pvar->started == started)
        return;
    for (int i = 0; i < pvar->count; i++) {
        uint64_t now = counter_read(pvar->counter, pvar->roster, i);
        pvar->values[i] += started ? -now : now;
    }
    pvar->started = started;
    if (profiler_watch(started))
        pml_heed_profiler();
}

static void start(struct pvar *pvar)
{
    set_started(pvar, true);
}

static void stop(struct pvar *pvar)
{
    set_started(pvar, false);
}

static void reset(struct pvar *pvar)
{
    for (int i = 0; i < pvar->count; i++)
        pvar->values[i] = -reading(pvar, i);
}

/* Sessions and handles */

static void release_pvar(struct tool_object *object)
{
    struct pvar *pvar = container_of(object, struct pvar, object);
    stop(pvar);
    list_remove(&pvar->link);
    if (pvar->roster)
        roster_release(pvar->roster);
    free(pvar);
}

static void release_session(struct tool_object *object)
{
    struct pvar_session *session = container_of(object, struct pvar_session, object);
    list_each_safe(pvar, &session->pvars, struct pvar, link)
        tool_free(&pvar->object);
    free(session);
}

static int find_session(MPI_T_pvar_session handle, struct pvar_session **session)
{
    *session = tool_find(handle, release_session);
    return *session ? MPI_SUCCESS : MPI_T_ERR_INVALID_SESSION;
}

static int find(MPI_T_pvar_session session, MPI_T_pvar_handle handle, struct pvar **pvar)
{
    struct pvar_session *owner;
    TRY(find_session(session, &owner));
    *pvar = tool_find(handle, release_pvar);
    return *pvar && (*pvar)->session == owner ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int api_t_pvar_session_create(MPI_T_pvar_session *session)
{
    struct pvar_session *made = xmalloc(sizeof *made);
    list_init(&made->pvars);
    *session = tool_add(&made->object, release_session);
    return MPI_SUCCESS;
}

int api_t_pvar_session_free(MPI_T_pvar_session *session)
{
    struct pvar_session *found;
    TRY(find_session(*session, &found));
    tool_free(&found->object);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

static int hold_peers(const struct handles *communicator, struct roster **roster)
{
    TRY(check_pointer("obj_handle", communicator));
    struct comm *comm = handle_find(HANDLE_COMM, face_handle_at(HANDLE_COMM, communicator, 0));
    if (!comm)
        return MPI_T_ERR_INVALID;
    *roster = roster_hold(comm->context->roster);
    return MPI_SUCCESS;
}

int api_t_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
                            MPI_T_pvar_handle *handle, int *count)
{
    struct pvar_session *owner;
    TRY(find_session(session, &owner));
    struct counter counter = counter_at(pvar_index);
    if (!counter.measure)
        return MPI_T_ERR_INVALID_INDEX;
    struct roster *roster = NULL;
    if (counter_is_by_rank(counter))
        TRY(hold_peers(obj_handle, &roster));

    *count = roster ? roster->size : 1;
    struct pvar *pvar = xcalloc(1, sizeof *pvar + (size_t)*count * sizeof *pvar->values);
    *pvar = (struct pvar){.session = owner, .counter = counter, .roster = roster, .count = *count};
    list_append(&owner->pvars, &pvar->link);
    *handle = tool_add(&pvar->object, release_pvar);
    return MPI_SUCCESS;
}

int api_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    struct pvar *pvar;
    TRY(find(session, *handle, &pvar));
    tool_free(&pvar->object);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

/* The handle may be MPI_T_PVAR_ALL_HANDLES. */
static int apply(MPI_T_pvar_session session, MPI_T_pvar_handle handle,
                 void (*action)(struct pvar *pvar))
{
    struct pvar_session *owner;
    TRY(find_session(session, &owner));
    if (handle == MPI_T_PVAR_ALL_HANDLES) {
        list_each(pvar, &owner->pvars, struct pvar, link)
            action(pvar);
        return MPI_SUCCESS;
    }
    struct pvar *pvar;
    TRY(find(session, handle, &pvar));
    action(pvar);
    return MPI_SUCCESS;
}

int api_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return apply(session, handle, start);
}

int api_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return apply(session, handle, stop);
}

int api_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return apply(session, handle, reset);
}

static int give(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf, bool resetting)
{
    struct pvar *pvar;
    TRY(find(session, handle, &pvar));
    TRY(check_pointer("buf", buf));
    for (int i = 0; i < pvar->count; i++) {
        uint64_t value = pvar->values[i] + reading(pvar, i);
        if (is_timer(pvar->counter))
            ((double *)buf)[i] = (double)value / NS_PER_SECOND;
        else
            ((unsigned long long *)buf)[i] = value;
        if (resetting)
            pvar->values[i] -= value;
    }
    return MPI_SUCCESS;
}

int api_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return give(session, handle, buf, false);
}

int api_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return give(session, handle, buf, true);
}

static bool is_duration(double seconds)
{
    return seconds >= 0 && seconds * NS_PER_SECOND < (double)INT64_MAX;
}

int api_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    struct pvar *pvar;
    TRY(find(session, handle, &pvar));
    TRY(check_pointer("buf", buf));
    const double *seconds = is_timer(pvar->counter) ? buf : NULL;
    for (int i = 0; seconds && i < pvar->count; i++) {
        if (!is_duration(seconds[i]))
            return MPI_T_ERR_INVALID;
    }
    reset(pvar);
    for (int i = 0; i < pvar->count; i++)
        pvar->values[i] +=
            seconds ? (uint64_t)(seconds[i] * NS_PER_SECOND) : ((const unsigned long long *)buf)[i];
    return MPI_SUCCESS;
}
