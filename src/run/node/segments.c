/* The daemon's side of control/segment.h: a segment for each round of a job, kept until every rank
 * here has left it. A rank that is given none meets the others by the handshake. */
#include "base/alloc.h"
#include "control/segment.h"
#include "run/node/node.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Each takes a descriptor, and one rank may run any number of programs ahead of another. */
    SEGMENTS_MAX = 16
};

/* Its members are the job's ranks, in the same order. */
struct segment {
    uint32_t round;
    int file;
    struct segment_head *head;
    struct list link;
    uint32_t left_count;
    bool left[];
};

static int member_of(const struct local_rank *rank)
{
    return (int)(rank - rank->job->ranks);
}

static struct segment *segment_of(const struct local_rank *rank)
{
    list_each(segment, &rank->job->segments, struct segment, link) {
        if (segment->round == rank->round)
            return segment;
    }
    return NULL;
}

static void destroy(struct local_job *job, struct segment *segment)
{
    munmap(segment->head, segment_head_size(job->rank_count));
    close(segment->file);
    list_remove(&segment->link);
    job->segment_count--;
    free(segment);
}

static void mark_left(struct segment *segment, const struct local_rank *rank)
{
    int member = member_of(rank);
    if (!segment_change(segment->head, member, MEMBER_UNKNOWN, MEMBER_HANDSHAKE))
        segment_change(segment->head, member, MEMBER_ATTACHED, MEMBER_EXITED);
    segment->left_count += !segment->left[member];
    segment->left[member] = true;
}

/* It may destroy the segment. */
static void leave(struct segment *segment, const struct local_rank *rank)
{
    mark_left(segment, rank);
    if (segment->left_count == rank->job->rank_count)
        destroy(rank->job, segment);
}

static int create_file(const struct local_job *job)
{
    uint32_t *ranks = xcalloc(job->rank_count, sizeof *ranks);
    for (uint32_t i = 0; i < job->rank_count; i++)
        ranks[i] = (uint32_t)job->ranks[i].name.rank;
    int file = segment_create(ranks, job->rank_count);
    free(ranks);
    return file;
}

static void create(const struct local_rank *first)
{
    struct local_job *job = first->job;
    int file = create_file(job);
    if (file < 0)
        return;
    struct segment_head *head = segment_map_head(file);
    if (!head) {
        close(file);
        return;
    }
    struct segment *segment = xcalloc(1, sizeof *segment + job->rank_count * sizeof(bool));
    *segment = (struct segment){.round = first->round, .file = file, .head = head};
    list_append(&job->segments, &segment->link);
    job->segment_count++;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        if (job->ranks[i].phase >= PHASE_ENDED && &job->ranks[i] != first)
            mark_left(segment, &job->ranks[i]);
    }
}

int segments_offer(const struct local_rank *rank)
{
    struct local_job *job = rank->job;
    if (rank->round == job->rounds_begun) {
        job->rounds_begun++;
        if (job->rank_count > 1 && job->segment_count < SEGMENTS_MAX)
            create(rank);
    }
    const struct segment *segment = segment_of(rank);
    return segment && !segment->left[member_of(rank)] ? segment->file : -1;
}

void segments_on_card(const struct local_rank *rank)
{
    const struct segment *segment = segment_of(rank);
    if (segment)
        segment_change(segment->head, member_of(rank), MEMBER_UNKNOWN, MEMBER_HANDSHAKE);
}

void segments_on_close(const struct local_rank *rank)
{
    struct segment *segment = segment_of(rank);
    if (segment)
        leave(segment, rank);
}

void segments_on_end(const struct local_rank *rank)
{
    /* A program that outlives its wrapper stays attached. */
    segments_on_card(rank);
    list_each_safe(segment, &rank->job->segments, struct segment, link) {
        if (!rank->connection || segment->round != rank->round)
            leave(segment, rank);
    }
}

void segments_free(struct local_job *job)
{
    list_each_safe(segment, &job->segments, struct segment, link)
        destroy(job, segment);
}
