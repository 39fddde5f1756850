/* The head of a segment. With arguments this is a rank for t/265-segment.t, which has the run-time
 * environment and nothing above it:
 *
 *     segment attach|ignore|vanish [RANK=STATE]...
 *
 * It waits until each of those ranks is in that state, and prints what its segment holds. */
#include "control/segment.h"

#include "lib/tap.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *const state_names[] = {"unknown", "attached", "handshake", "exited"};

static void members_are_found_by_rank_and_change_only_from_the_given_state(void)
{
    int file = segment_create((const uint32_t[]){2, 5, 70000}, 3);
    struct segment_head *head = segment_map_head(file);
    struct segment_head *other = segment_map_head(file);
    CHECK_EQUAL(segment_find(head, 70000), 2);
    CHECK_EQUAL(segment_find(head, 3), -1);
    CHECK(segment_change(head, 1, MEMBER_UNKNOWN, MEMBER_ATTACHED));
    CHECK(!segment_change(other, 1, MEMBER_UNKNOWN, MEMBER_HANDSHAKE));
    CHECK_EQUAL(other->members[1].state, MEMBER_ATTACHED);
    segment_unmap_head(head);
    segment_unmap_head(other);
    close(file);
}

static void a_low_limit_on_files_is_an_error_and_no_signal(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    int file = segment_create((const uint32_t[]){0, 1}, 2);
    setrlimit(RLIMIT_FSIZE, &limit);
    CHECK_EQUAL(file, -EFBIG);
}

static void await_state(const struct segment_head *head, const char *wish)
{
    char *state = NULL;
    int member = segment_find(head, (uint32_t)strtoul(wish, &state, 10));
    while (strcmp(state_names[head->members[member].state], state + 1) != 0)
        usleep(2000);
}

static int be_rank(const char *role, char **wishes)
{
    if (rte_open() != MPI_SUCCESS)
        rte_abort(EXIT_FAILURE, failure_text());
    uint32_t rank = (uint32_t)rte_self.name.rank;
    int file = strcmp(role, "ignore") == 0 ? -1 : rte_take_segment();
    struct segment_head *head = file < 0 ? NULL : segment_map_head(file);
    if (head && rte_take_segment() >= 0)
        rte_abort(EXIT_FAILURE, "the segment was given twice");
    if (strcmp(role, "vanish") == 0) {
        rte_close();
        return EXIT_SUCCESS;
    }
    if (head && !segment_change(head, segment_find(head, rank), MEMBER_UNKNOWN, MEMBER_ATTACHED))
        rte_abort(EXIT_FAILURE, "the segment is not fresh");
    rte_publish(&(struct buffer){.data = (char[]){"card"}, .size = 4}, 0);

    for (; head && *wishes; wishes++)
        await_state(head, *wishes);
    printf("%u:%s", rank, head ? "" : " none");
    for (uint32_t i = 0; head && i < head->count; i++)
        printf(" %u", head->members[i].rank);
    printf("\n");
    rte_close();
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return be_rank(argv[1], argv + 2);
    TEST(members_are_found_by_rank_and_change_only_from_the_given_state);
    TEST(a_low_limit_on_files_is_an_error_and_no_signal);
    return tap_done();
}
