#include "mpi/comm/session.h"

#include "gen/bodies.h"
#include "mpi/call/text.h"
#include "mpi/comm/group.h"
#include "mpi/comm/info.h"

#include <strings.h>

static const struct {
    const char *name;
    struct roster *(*roster)(void);
} psets[] = {
    {"mpi://WORLD", roster_world},
    {"mpi://SELF", roster_self},
};

int session_pset(const char *name, struct roster **roster)
{
    for (size_t i = 0; i < COUNT_OF(psets); i++) {
        if (strcasecmp(psets[i].name, name) == 0) {
            *roster = psets[i].roster();
            return MPI_SUCCESS;
        }
    }
    return failure(MPI_ERR_ARG, "pset_name is \"%s\", but the sets are mpi://WORLD and mpi://SELF",
                   name);
}

int api_session_get_num_psets(struct session *session, struct info *info, int *npset_names)
{
    (void)session;
    (void)info;
    *npset_names = COUNT_OF(psets);
    return MPI_SUCCESS;
}

int api_session_get_nth_pset(struct session *session, struct info *info, int n, int *pset_len,
                             char *pset_name)
{
    (void)session;
    (void)info;
    if (n >= (int)COUNT_OF(psets))
        return failure(MPI_ERR_ARG, "n is %d, but there are %zu process sets", n, COUNT_OF(psets));
    TRY(check_natural("pset_len", *pset_len));
    TRY(check_array("pset_name", pset_name, *pset_len));
    text_give_sized(psets[n].name, pset_name, pset_len);
    return MPI_SUCCESS;
}

int api_session_get_pset_info(struct session *session, const char *pset_name, MPI_Info *info)
{
    (void)session;
    struct roster *roster;
    TRY(session_pset(pset_name, &roster));
    struct info *made = info_create(NULL);
    info_set_number(made, "mpi_size", roster->size);
    roster_release(roster);
    *info = made->handle;
    return MPI_SUCCESS;
}

int api_group_from_session_pset(struct session *session, const char *pset_name, MPI_Group *newgroup)
{
    struct roster *roster;
    TRY(session_pset(pset_name, &roster));
    *newgroup = group_create(roster, session->object.handle);
    return MPI_SUCCESS;
}
