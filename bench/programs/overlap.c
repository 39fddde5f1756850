/* How long one rank waits for another that computes: overlap GATE-FILE SECONDS MEASURE...
 *
 * Rank 1 starts its part, and computes for as many milliseconds as the measure's number says. With
 * 0 it waits in MPI, which gives the time of the transfer itself. Rank 0 starts a little later, and
 * times its part, in milliseconds:
 *     first:MS        a synchronous send of 8 bytes. As the first measure, it makes first contact
 *     sender:MS       receiving 1 MiB
 *     receiver:MS     sending 1 MiB
 *     credit:MS       4,096 blocking sends of 1 KiB, to posted receives
 *     collective:MS   an Iallreduce of 1 MiB, and its Wait
 * And, with both in MPI:
 *     latency:BYTES   microseconds one way
 */
#include "gate.h"

enum {
    LARGE = 1 << 20,
    SMALL = 1 << 10,
    SMALL_COUNT = 4096,
    DELAY_MILLISECONDS = 10,
    SAMPLES = 5,
};

static struct gate *gate;
static unsigned char *out;
static unsigned char *in;
static MPI_Request requests[SMALL_COUNT];

/* A part returns how many requests it has started, and how many bytes it will have received. */
struct part {
    int requests;
    size_t received;
};

static struct part start_first(bool is_busy)
{
    if (is_busy)
        MPI_Irecv(in, 8, MPI_BYTE, MPI_ANY_SOURCE, TAG_DATA, MPI_COMM_WORLD, requests);
    else
        MPI_Issend(out, 8, MPI_BYTE, 1, TAG_DATA, MPI_COMM_WORLD, requests);
    return (struct part){1, is_busy ? 8 : 0};
}

static struct part start_large(bool sends)
{
    if (sends)
        MPI_Isend(out, LARGE, MPI_BYTE, !world_rank(), TAG_DATA, MPI_COMM_WORLD, requests);
    else
        MPI_Irecv(in, LARGE, MPI_BYTE, !world_rank(), TAG_DATA, MPI_COMM_WORLD, requests);
    return (struct part){1, sends ? 0 : LARGE};
}

static struct part start_to_busy(bool is_busy)
{
    return start_large(!is_busy);
}

static struct part start_many(bool is_busy)
{
    for (int i = 0; i < SMALL_COUNT; i++) {
        if (is_busy)
            MPI_Irecv(in + i * SMALL, SMALL, MPI_BYTE, 0, TAG_DATA, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Send(out + i * SMALL, SMALL, MPI_BYTE, 1, TAG_DATA, MPI_COMM_WORLD);
    }
    return is_busy ? (struct part){SMALL_COUNT, SMALL_COUNT * SMALL} : (struct part){0};
}

/* Both give the same values, which are therefore the result. */
static struct part start_collective(bool is_busy)
{
    (void)is_busy;
    MPI_Iallreduce(out, in, LARGE / sizeof(int), MPI_INT, MPI_MAX, MPI_COMM_WORLD, requests);
    return (struct part){1, LARGE};
}

static double time_part(struct part (*start)(bool is_busy), int milliseconds)
{
    bool is_busy = world_rank() == 1;
    gate_pass(gate);
    if (!is_busy)
        compute(DELAY_MILLISECONDS);
    double begun = milliseconds_now();
    struct part part = start(is_busy);
    if (is_busy)
        compute(milliseconds);
    MPI_Waitall(part.requests, requests, MPI_STATUSES_IGNORE);
    double spent = milliseconds_now() - begun;

    MPI_Barrier(MPI_COMM_WORLD);
    require(memcmp(in, out, part.received) == 0, "a message arrived changed");
    memset(in, 0, part.received);
    return spent;
}

static double median_time(struct part (*start)(bool is_busy), int milliseconds)
{
    double times[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        times[i] = time_part(start, milliseconds);
    return median_of(times, SAMPLES);
}

static double first(int milliseconds, double seconds)
{
    (void)seconds;
    return time_part(start_first, milliseconds);
}

static double sender(int milliseconds, double seconds)
{
    (void)seconds;
    return median_time(start_large, milliseconds);
}

static double receiver(int milliseconds, double seconds)
{
    (void)seconds;
    return median_time(start_to_busy, milliseconds);
}

static double credit(int milliseconds, double seconds)
{
    (void)seconds;
    return median_time(start_many, milliseconds);
}

static double collective(int milliseconds, double seconds)
{
    (void)seconds;
    return median_time(start_collective, milliseconds);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(world_size() == 2, "it takes two ranks");
    gate = gate_map(argv[1]);
    out = payload_make(SMALL_COUNT * SMALL, true);
    in = allocate(SMALL_COUNT * SMALL);
    take_measures(argv + 2, (const struct measure[]){{"first", first},
                                                     {"sender", sender},
                                                     {"receiver", receiver},
                                                     {"credit", credit},
                                                     {"collective", collective},
                                                     {"latency", latency},
                                                     {0}});
    free(out);
    free(in);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
