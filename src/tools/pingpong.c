/* Latency and bandwidth between ranks 0 and 1, for each size of message. It is built into Skiff as
 * "mpirun --pingpong", and any MPI compiles it: mpicc -O2 pingpong.c -lm */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "diagnosis.h"
#include "measure_rma.h"

#include <math.h>

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    GIB = 1 << 30,
    COLUMN_WIDTH = 12,
    BAR_DECADES = 5, /* from 1 MB/s to 100 GB/s */
};

/* Once a message takes this long, one of twice the size would keep the user waiting. */
static const double slow_message_seconds = 0.25;

/* Below this share of the link's rate, causes are looked for. Packets' headers take up to 8%. */
static const double low_share = 0.8;

/* A large message waits some four latencies for its rendezvous, so to reach that share it must be
 * on the wire for so many. */
static const double latencies_for_full_rate = 16;

static const char help[] =
    "usage: mpirun [-H HOST,HOST] [--btl LIST] --pingpong [OPTION...]\n"
    "\n"
    "  --put, --get   time that one-sided operation and its flush, not messages\n"
    "  --atomic       the same for a fetch-and-add of 8 bytes\n"
    "  --max-size N   the largest message, such as 65536, 64K or 1G (4M)\n"
    "  --time T       the time for each measure of each size, such as 0.5 or 20ms (0.1)\n"
    "  --stream       add the bandwidth of a window of messages in flight at once\n"
    "  --both-ways    add that bandwidth with both ranks sending\n"
    "  --rate         add the messages a second in a stream\n"
    "  --window N     the messages in a window (64)\n"
    "  --json         print data, not a table\n";

struct mode {
    const char *name;
    const char *title;
    const char *item; /* what a row's size is of */
    int smallest;
    enum access access;
};

static const struct mode sending = {.name = "send", .title = "Ping-pong", .item = "a message"};
static const struct mode one_sided[] = {
    {"put", "Puts", "a put", 1, ACCESS_PUT},
    {"get", "Gets", "a get", 1, ACCESS_GET},
    {"atomic", "Atomics", "a fetch-and-add", ATOMIC_BYTES, ACCESS_ATOMIC},
    {0},
};

struct options {
    const struct mode *mode;
    double max_size;
    double seconds;
    double window;
    bool stream;
    bool both_ways;
    bool rate;
    bool json;
};

struct end {
    char host[MPI_MAX_PROCESSOR_NAME];
    char cpus[DESCRIPTION_MAX];
    char link[DESCRIPTION_MAX];
    double gbps; /* of one rail, or 0 */
    struct causes causes;
};

/* How a run compares with the link's rate. */
struct verdict {
    double megabytes; /* a second: the best of any size, in one direction */
    double latency;   /* of the smallest size */
    int rails;
    double gbps; /* of all rails, or 0 if the link has no rate */
    double share;
    struct causes causes; /* none unless the share is low */
};

struct row {
    int size;
    struct latency latency;
    double one_way; /* these two are messages a second */
    double both_ways;
};

/* Returns NULL, or what the option needs. */
static const char *read_option(char ***at, void *state)
{
    struct options *options = state;
    static const struct unit sizes[] = {{"", 1},      {"k", KIB},   {"K", KIB},
                                        {"KiB", KIB}, {"M", MIB},   {"MiB", MIB},
                                        {"G", GIB},   {"GiB", GIB}, {NULL, 0}};
    const char *value = NULL;
    if ((value = option_value(at, "max-size")))
        return read_quantity(value, sizes, 0, GIB, &options->max_size) ? NULL
                                                                       : "needs a size up to 1G";
    if ((value = option_value(at, "time")))
        return read_quantity(value, time_units, 1e-3, 60, &options->seconds)
                   ? NULL
                   : "needs a time from 1ms to 60s";
    if ((value = option_value(at, "window")))
        return read_quantity(value, plain_units, 1, WINDOW_MAX, &options->window)
                   ? NULL
                   : "needs a number from 1 to 1024";

    const struct mode *mode = one_sided;
    while (mode->name && !is_flag(**at, mode->name))
        mode++;
    if (mode->name && options->mode != &sending && options->mode != mode)
        return "is a second mode; give one of --put, --get and --atomic";

    if (mode->name)
        options->mode = mode;
    else if (is_flag(**at, "stream"))
        options->stream = true;
    else if (is_flag(**at, "both-ways"))
        options->both_ways = true;
    else if (is_flag(**at, "rate"))
        options->rate = true;
    else if (is_flag(**at, "json"))
        options->json = true;
    else
        return "is not one of its options (mpirun's own go before --pingpong)";
    if (options->both_ways && options->mode != &sending)
        return "makes a conflict: --both-ways is only for messages";
    return NULL;
}

static const struct command command = {"pingpong", help, read_option};

#ifdef BUILT_IN
int pingpong_vet(int argc, char **argv)
{
    (void)argc;
    return read_options(&command, argv, true, &(struct options){.mode = &sending});
}
#endif

static double megabytes(const struct row *row, double messages_a_second)
{
    return row->size * messages_a_second / 1e6;
}

static double pingpong_megabytes(const struct row *row)
{
    return row->latency.median > 0 ? megabytes(row, 1 / row->latency.median) : 0;
}

static void print_json_two(const char *key, const char *first, const char *second,
                           void (*print)(const char *text))
{
    printf(",\n \"%s\": [", key);
    print(first);
    fputs(", ", stdout);
    print(second);
    putchar(']');
}

static void print_json_header(const struct end ends[2], const char *library,
                              const struct options *options)
{
    printf("{\"transport\": \"%.*s\"", (int)strcspn(ends[0].link, " "), ends[0].link);
    printf(",\n \"mode\": \"%s\"", options->mode->name);
    print_json_two("hosts", ends[0].host, ends[1].host, print_json_string);
    print_json_two("cpus", ends[0].cpus, ends[1].cpus, print_json_string);
    fputs(",\n \"library\": ", stdout);
    print_json_string(library);
    fputs(",\n \"results\": [", stdout);
}

static void print_json_row(const struct row *row, const struct options *options)
{
    printf("%s\n  {\"bytes\": %d, \"min_us\": %.4f, \"median_us\": %.4f, \"p99_us\": %.4f, "
           "\"mb_per_s\": %.3f, \"samples\": %d",
           row->size > options->mode->smallest ? "," : "", row->size, row->latency.minimum * 1e6,
           row->latency.median * 1e6, row->latency.p99 * 1e6, pingpong_megabytes(row),
           row->latency.samples);
    if (options->stream)
        printf(", \"stream_mb_per_s\": %.3f", megabytes(row, row->one_way));
    if (options->both_ways)
        printf(", \"both_ways_mb_per_s\": %.3f", megabytes(row, row->both_ways));
    if (options->rate)
        printf(", \"messages_per_s\": %.1f", row->one_way);
    putchar('}');
}

static void print_json_verdict(const struct end ends[2], struct verdict *verdict)
{
    print_json_two("links", ends[0].link, ends[1].link, print_json_link);
    if (verdict->gbps == 0)
        return;
    printf(",\n \"link_gbps\": %g, \"share_of_link\": %.4f,\n \"likely_causes\": [", verdict->gbps,
           verdict->share);
    char *text = verdict->causes.text;
    char *rest = NULL;
    for (char *cause = strtok_r(text, "\n", &rest); cause; cause = strtok_r(NULL, "\n", &rest)) {
        fputs(cause == text ? "" : ", ", stdout);
        print_json_string(cause);
    }
    putchar(']');
}

/* Returns the width that is left for a bar. */
static int print_header(const struct end ends[2], const char *library,
                        const struct options *options)
{
    printf("%s over %.*s, with %s\n", options->mode->title, (int)strcspn(ends[0].link, " "),
           ends[0].link, library);
    for (int rank = 0; rank < 2; rank++)
        printf("  rank %d: %s, CPU %s%s%s\n", rank, ends[rank].host, ends[rank].cpus,
               strchr(ends[rank].link, ' ') ? ", " : "",
               strchr(ends[rank].link, ' ') ? ends[rank].link : "");
    if (options->mode == &sending)
        puts("Times are one way.\n");
    else
        printf("Times are of %s and its flush.\n\n", options->mode->item);

    int width = printf("%8s%10s%10s%10s%10s", "size", "min us", "median us", "99% us", "MB/s");
    if (options->stream)
        width += printf("%*s", COLUMN_WIDTH, "stream MB/s");
    if (options->both_ways)
        width += printf("%*s", COLUMN_WIDTH, "both MB/s");
    if (options->rate)
        width += printf("%*s", COLUMN_WIDTH, "messages/s");
    static const char bar_title[] = "  MB/s, log scale";
    int room = terminal_columns() - width - 3;
    room = room >= (int)sizeof bar_title ? room : 0;
    puts(room ? bar_title : "");
    return room;
}

static void print_bar(double megabytes_a_second, int room)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    double share = log10(1 + megabytes_a_second) / BAR_DECADES;
    int length = (int)((share < 1 ? share : 1) * room * 8);
    fputs("  ", stdout);
    for (; length >= 8; length -= 8)
        fputs("█", stdout);
    fputs(eighths[length], stdout);
}

static void print_row(const struct row *row, const struct options *options, int room)
{
    if (row->size && row->size % MIB == 0)
        printf("%4d MiB", row->size / MIB);
    else if (row->size && row->size % KIB == 0)
        printf("%4d KiB", row->size / KIB);
    else
        printf("%4d B  ", row->size);
    int digits = row->latency.p99 < 1e-4 ? 3 : 1;
    printf(" %9.*f %9.*f %9.*f %9.1f", digits, row->latency.minimum * 1e6, digits,
           row->latency.median * 1e6, digits, row->latency.p99 * 1e6, pingpong_megabytes(row));
    if (options->stream)
        printf("%*.1f", COLUMN_WIDTH, megabytes(row, row->one_way));
    if (options->both_ways)
        printf("%*.1f", COLUMN_WIDTH, megabytes(row, row->both_ways));
    if (options->rate)
        printf("%*.0f", COLUMN_WIDTH, row->one_way);
    if (room)
        print_bar(pingpong_megabytes(row), room);
    putchar('\n');
    fflush(stdout);
}

static struct row measure_row(struct pair *pair, int size, const struct options *options)
{
    double seconds = options->seconds;
    bool sends = options->mode == &sending;
    enum access access = options->mode->access;
    struct row row = {.size = size};
    row.latency = sends ? measure_latency(pair, size, seconds)
                        : measure_access(pair, access, size, 1, seconds);
    int window = fit_window(pair, (int)options->window, row.latency.median, seconds);
    if (options->stream || options->rate)
        row.one_way = sends ? measure_stream(pair, size, window, false, seconds).median
                            : 1 / measure_access(pair, access, size, window, seconds).median;
    if (options->both_ways)
        row.both_ways = measure_stream(pair, size, window, true, seconds).median;
    if (pair->corrupt) {
        fprintf(stderr, "pingpong: %s of %d bytes from rank %d arrived changed\n",
                options->mode->item, size, pair->peer);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return row;
}

/* The header cannot name them, since further rails are made for the first large message. */
static void print_rails(const struct end *end)
{
    char device[DESCRIPTION_MAX];
    char others[DESCRIPTION_MAX];
    link_value(end->link, "device", device);
    link_value(end->link, "others", others);
    printf("Rails on %s: %s:%g,%s\n", end->host, device, link_number(end->link, "port"), others);
}

static void print_verdict(const struct end ends[2], struct verdict *verdict)
{
    if (verdict->gbps == 0)
        return;
    putchar('\n');
    for (int rank = 0; rank < 2 && verdict->rails > 1; rank++)
        print_rails(&ends[rank]);
    printf("The best, %.1f MB/s, is %.0f%% of the link's %g Gbit/s", verdict->megabytes,
           100 * verdict->share, verdict->gbps);
    if (verdict->rails > 1)
        printf(" over %d rails", verdict->rails);
    char *text = verdict->causes.text;
    if (verdict->share >= low_share)
        puts(".");
    else
        puts(*text ? ". Likely causes:" : ". These hosts show no cause; the fabric may be busy.");
    char *rest = NULL;
    for (char *cause = strtok_r(text, "\n", &rest); cause; cause = strtok_r(NULL, "\n", &rest))
        printf("  %s\n", cause);
}

/* Which adapter a link uses is known only once it has been made. But its buffers are then pinned
 * where the rank was running, so the rank first goes near those that it might use. */
static void settle_in(struct pair *pair)
{
    cpu_set_t given;
    CPU_ZERO(&given);
    sched_getaffinity(0, sizeof given, &given);
    bind_near_active_ports();
    pair_agree(pair, 1);
    sched_setaffinity(0, sizeof given, &given);

    char link[DESCRIPTION_MAX];
    describe_link(pair->peer, link);
    bind_near_link(link);
}

static void describe_ends(struct pair *pair, struct end ends[2])
{
    struct end self = {0};
    int size = 0;
    MPI_Get_processor_name(self.host, &size);
    describe_link(pair->peer, self.link);
    describe_cpus(self.cpus);
    self.gbps = link_gbps(self.link);
    SET_TEXT(self.causes.host, "%s", self.host);
    diagnose_end(self.link, &self.causes);
    ends[0] = self;
    MPI_Sendrecv(&self, sizeof self, MPI_BYTE, pair->peer, TAG_CONTROL, &ends[1], sizeof self,
                 MPI_BYTE, pair->peer, TAG_CONTROL, pair->comm, MPI_STATUS_IGNORE);
}

static void note_row(struct verdict *verdict, const struct row *row)
{
    if (verdict->latency == 0)
        verdict->latency = row->latency.median;
    verdict->megabytes = fmax(verdict->megabytes, pingpong_megabytes(row));
    verdict->megabytes = fmax(verdict->megabytes, megabytes(row, row->one_way));
}

static void judge(struct verdict *verdict, const struct end ends[2], int largest)
{
    verdict->rails = (int)fmax(1, link_number(ends[0].link, "rails"));
    verdict->gbps = verdict->rails * fmin(ends[0].gbps, ends[1].gbps);
    double bytes_a_second = verdict->gbps * 1e9 / CHAR_BIT;
    verdict->share = verdict->gbps > 0 ? verdict->megabytes * 1e6 / bytes_a_second : 1;
    if (verdict->share >= low_share)
        return;
    struct causes *causes = &verdict->causes;
    bool alike = strcmp(ends[0].causes.text, ends[1].causes.text) == 0;
    SET_TEXT(causes->text, "%s%s", ends[0].causes.text, alike ? "" : ends[1].causes.text);
    diagnose_link(ends[0].link, causes);
    if (largest / bytes_a_second < latencies_for_full_rate * verdict->latency)
        add_cause(causes, "messages of %d bytes are too short to fill it (raise --max-size)",
                  largest);
}

/* Sizes double, and the largest is measured even if it is not a power of two. */
static int next_size(int size, int largest)
{
    if (size == 0)
        return 1;
    return size > largest / 2 ? largest : 2 * size;
}

static void run_pair(struct pair *pair, const struct options *options)
{
    struct end ends[2];
    char library[DESCRIPTION_MAX];
    settle_in(pair);
    describe_ends(pair, ends);
    describe_library(library);
    bool table = pair->leads && !options->json;
    bool json = pair->leads && options->json;
    int room = table ? print_header(ends, library, options) : 0;
    if (json)
        print_json_header(ends, library, options);

    struct verdict verdict = {0};
    bool is_atomic = options->mode->access == ACCESS_ATOMIC;
    int size = options->mode->smallest;
    int largest = is_atomic ? size : (int)fmax(size, options->max_size);
    for (;; size = next_size(size, largest)) {
        struct row row = measure_row(pair, size, options);
        note_row(&verdict, &row);
        if (table)
            print_row(&row, options, room);
        if (json)
            print_json_row(&row, options);
        if (size == largest || pair_agree(pair, row.latency.median > slow_message_seconds))
            break;
    }
    describe_ends(pair, ends); /* large messages may have brought up more rails */
    if (!is_atomic)
        judge(&verdict, ends, size);
    if (table && size < largest)
        puts("Larger messages were left out: on this link each would take over half a second.");
    if (table)
        print_verdict(ends, &verdict);
    if (json) {
        putchar(']');
        print_json_verdict(ends, &verdict);
        printf(",\n \"complete\": %s}\n", size == largest ? "true" : "false");
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = world_rank();
    struct options options = {.mode = &sending, .max_size = 4 * MIB, .seconds = 0.1, .window = 64};
    int status = read_options(&command, argv, rank == 0, &options);
    if (status == KEEP_GOING && world_size() < 2) {
        fputs("pingpong: it takes two ranks (use -n 2)\n", stderr);
        status = STATUS_USAGE;
    }
    struct pair pair = world_pair();
    if (status == KEEP_GOING && options.mode != &sending)
        MPI_Comm_split(MPI_COMM_WORLD, rank < 2, rank, &pair.comm);
    if (status == KEEP_GOING && rank < 2)
        run_pair(&pair, &options);
    if (pair.comm != MPI_COMM_WORLD)
        MPI_Comm_free(&pair.comm);
    fflush(stdout);
    MPI_Finalize();
    return status == KEEP_GOING ? EXIT_SUCCESS : status;
}
