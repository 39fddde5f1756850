#include "mpi/dpm/meeting.h"

#include "base/alloc.h"
#include "mpi/link/link.h"
#include "mpi/link/peer.h"
#include "mpi/rte/rte.h"

/* A party is a random u64, a u32 count, and for each member its name and a blob: its card, or
 * nothing. The two random numbers together make the communicator's id. */
enum {
    MEMBER_SIZE_MIN = 16
};

/* A member that cannot listen gives an empty card, and says why itself. */
static int gather_cards(struct meeting *meeting, struct buffer *party)
{
    struct comm *comm = meeting->comm;
    struct buffer card = {0};
    if (link_go_public() == MPI_SUCCESS)
        put_card(&card, link_card());
    else
        rte_notice("cannot-listen", "%s: %s", rte_self.host, failure_text());
    struct buffer member = {0};
    put_name(&member, rte_self.name);
    put_blob(&member, card.data, card.size);

    size_t count = comm->rank == meeting->leader ? (size_t)comm->size : 0;
    size_t *sizes = xcalloc(count, sizeof *sizes);
    int error = coll_gather(&comm->coll, &member.size, sizeof *sizes, sizes, meeting->leader, NULL);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += sizes[i];
    int later_error = coll_gatherv(&comm->coll, member.data, member.size,
                                   buffer_reserve(party, total), sizes, meeting->leader, NULL);
    party->size += total;
    free(sizes);
    buffer_free(&member);
    buffer_free(&card);
    return error ? error : later_error;
}

static void list_names(const struct roster *group, struct buffer *party)
{
    for (int rank = 0; rank < group->size; rank++) {
        put_name(party, roster_name(group, rank));
        put_blob(party, NULL, 0);
    }
}

/* Shares the leader's bytes with its group. */
static int broadcast(struct meeting *meeting, struct buffer *bytes)
{
    struct coll *coll = &meeting->comm->coll;
    size_t size = bytes->size;
    int error = coll_bcast(coll, &size, sizeof size, meeting->leader, NULL);
    if (error)
        size = 0;
    buffer_reserve(bytes, size);
    bytes->size = size;
    int later_error = coll_bcast(coll, bytes->data, size, meeting->leader, NULL);
    return error ? error : later_error;
}

/* The report is a u32 class, a string for the failure, the minutes, our number and their party. */
static int confer(struct meeting *meeting, bool with_cards, struct buffer *report)
{
    struct comm *comm = meeting->comm;
    bool leads = comm->rank == meeting->leader;
    uint64_t number = leads ? context_draw_id() : 0;
    struct buffer ours = {0};
    put_u64(&ours, number);
    put_u32(&ours, (uint32_t)comm->size);
    int error = with_cards ? gather_cards(meeting, &ours) : MPI_SUCCESS;
    if (leads) {
        struct buffer theirs = {0};
        if (!with_cards)
            list_names(comm->group, &ours);
        if (!error)
            error = meeting->swap(meeting, &ours, &theirs);
        put_u32(report, (uint32_t)error);
        put_string(report, error ? failure_text() : "");
        put_blob(report, meeting->minutes.data, meeting->minutes.size);
        put_u64(report, number);
        buffer_append(report, theirs.data, theirs.size);
        buffer_free(&theirs);
    }
    buffer_free(&ours);
    return broadcast(meeting, report);
}

/* Fails if the member is of another job and has no card. */
static bool read_member(struct reader *party, struct roster *roster)
{
    struct name name = get_name(party);
    struct reader bytes = get_blob(party);
    struct card card;
    if (name.job == rte_self.name.job && !party->failed) {
        if (name.rank >= (uint64_t)rte_self.size)
            return false;
        roster_append_rank(roster, (int)name.rank);
        return true;
    }
    struct peer *peer = get_card(bytes, &card) ? peer_import(&card) : NULL;
    if (!peer)
        return false;
    roster_append_peer(roster, peer);
    peer_release(peer);
    return true;
}

static struct roster *read_members(struct reader *party)
{
    uint32_t count = get_count(party, MEMBER_SIZE_MIN);
    struct roster *roster = roster_create();
    while ((uint32_t)roster->size < count && read_member(party, roster))
        continue;
    if (count && (uint32_t)roster->size == count)
        return roster;
    roster_release(roster);
    return NULL;
}

/* Leaves remote NULL if names are not enough. */
static int read_report(struct meeting *meeting, struct reader report, uint64_t *id,
                       struct roster **remote)
{
    int error = (int)get_u32(&report);
    const char *text = get_string(&report);
    struct reader minutes = get_blob(&report);
    meeting->minutes.size = 0;
    buffer_append(&meeting->minutes, minutes.data, minutes.size);
    if (error)
        return failure(error, "%s", text);
    *id = get_u64(&report);
    meeting->has_nobody = !report.size && !report.failed;
    *id ^= get_u64(&report);
    *remote = read_members(&report);
    return MPI_SUCCESS;
}

static int hold_round(struct meeting *meeting, bool with_cards, uint64_t *id,
                      struct roster **remote)
{
    struct buffer report = {0};
    int error = confer(meeting, with_cards, &report);
    if (!error)
        error = read_report(meeting, reader_of(report.data, report.size), id, remote);
    buffer_free(&report);
    return error;
}

static bool is_of_this_job(const struct roster *group)
{
    for (int rank = 0; rank < group->size; rank++) {
        if (roster_name(group, rank).job != rte_self.name.job)
            return false;
    }
    return true;
}

int meeting_hold(struct meeting *meeting, struct comm **intercomm)
{
    struct comm *comm = meeting->comm;
    uint64_t id = 0;
    struct roster *remote = NULL;
    int error = meeting->may_be_one_job ? hold_round(meeting, false, &id, &remote) : MPI_SUCCESS;
    /* Every member of both groups must come to the same conclusion. */
    if (remote && !is_of_this_job(comm->group)) {
        roster_release(remote);
        remote = NULL;
    }
    if (!error && !remote)
        error = hold_round(meeting, true, &id, &remote);
    if (error || meeting->has_nobody)
        return error;
    if (!remote)
        return failure(MPI_ERR_OTHER, "a process of the other group cannot take connections");

    if (remote->rank != MPI_UNDEFINED)
        error = failure(MPI_ERR_COMM, "this process is in both groups");
    else
        *intercomm = comm_create(id, comm->group, remote, comm);
    roster_release(remote);
    return error;
}
