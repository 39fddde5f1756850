/* A pass is one sweep over the planned links, or as many as fill --duration. */
#include "check.h"

#include <math.h>

enum {
    RETESTS = 3,
    BAR_WIDTH = 30,
};

/* The time for each bandwidth. A suspect's tests are longer, so that a hiccup weighs less. */
static const double first_seconds = 0.03;
static const double retest_seconds = 0.06;

static void show_progress(const char *doing, int done, int count)
{
    if (!terminal_columns())
        return;
    if (done == count) {
        fputs("\r\033[K", stderr);
        return;
    }
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', (size_t)((long)done * BAR_WIDTH / count));
    fprintf(stderr, "\r%s [%-*s] %d of %d\033[K", doing, BAR_WIDTH, bar, done, count);
}

static void run_trials(struct trial **trials, int count, struct host *hosts, double seconds,
                       const char *doing)
{
    for (int done = 0; done < count;) {
        show_progress(doing, done, count);
        int together = rounds_next(trials + done, count - done, hosts, world_size());
        crew_measure(trials + done, together, hosts, seconds);
        done += together;
    }
    show_progress(doing, count, count);
}

static bool is_suspect(const struct trial *trial)
{
    return trial->flaw == FLAW_SLOW || trial->flaw == FLAW_LOSSY;
}

/* Whatever else the machines are doing can only slow a test, so the best figure is the link's. */
static void keep_best(struct trial *trial, const struct trial *earlier)
{
    for (int end = 0; end < 2; end++) {
        struct outcome *now = &trial->ends[end];
        const struct outcome *then = &earlier->ends[end];
        now->bandwidth = fmax(now->bandwidth, then->bandwidth);
        now->both_ways = fmax(now->both_ways, then->both_ways);
        now->latency.median = fmin(now->latency.median, then->latency.median);
        now->latency.minimum = fmin(now->latency.minimum, then->latency.minimum);
        now->tcp.sent += then->tcp.sent;
        now->tcp.resent += then->tcp.resent;
    }
}

static void sweep(struct pass *pass, struct host *hosts, const struct check_options *options)
{
    size_t count = (size_t)pass->count;
    struct trial **chosen = allocate(count * sizeof(struct trial *));
    struct trial *earlier = allocate(count * sizeof *earlier);
    for (int test = 0; test <= RETESTS; test++) {
        memcpy(earlier, pass->trials, count * sizeof *earlier);
        int wanted = 0;
        for (int i = 0; i < pass->count; i++)
            if (test == 0 || is_suspect(&pass->trials[i]))
                chosen[wanted++] = &pass->trials[i];
        run_trials(chosen, wanted, hosts, test ? retest_seconds : first_seconds,
                   test ? "testing suspects again" : "testing links");
        for (int i = 0; test && i < wanted; i++)
            keep_best(chosen[i], &earlier[chosen[i] - pass->trials]);
        judge_trials(pass, hosts, options);
    }
    free(earlier);
    free(chosen);
}

/* A flaw that one sweep confirmed stays in the report, though later sweeps find the link well. */
void pass_conduct(struct pass *pass, struct host *hosts, const struct check_options *options)
{
    long host_count = world_size();
    pass->trials = rounds_plan(world_size(), options->all_pairs, &pass->count);
    pass->sampled = pass->count < host_count * (host_count - 1) / 2;
    double end = MPI_Wtime() + options->duration;
    do {
        struct pass latest = {0};
        latest.trials = rounds_plan(world_size(), options->all_pairs, &latest.count);
        sweep(&latest, hosts, options);
        for (int i = 0; i < pass->count; i++) {
            latest.trials[i].tests = pass->trials[i].tests += latest.trials[i].tests;
            if (latest.trials[i].flaw >= pass->trials[i].flaw)
                pass->trials[i] = latest.trials[i];
        }
        free(latest.trials);
        pass->sweeps++;
    } while (pass->count && MPI_Wtime() < end);
}

void pass_hand_back(const struct pass *pass, MPI_Comm parent)
{
    MPI_Send(pass, sizeof *pass, MPI_BYTE, 0, TAG_CONTROL, parent);
    for (int i = 0; i < pass->count; i++)
        MPI_Send(&pass->trials[i], sizeof *pass->trials, MPI_BYTE, 0, TAG_DATA, parent);
}

static int take_back(struct pass *pass, const int *members, MPI_Comm child)
{
    int error = MPI_Recv(pass, sizeof *pass, MPI_BYTE, 0, TAG_CONTROL, child, MPI_STATUS_IGNORE);
    pass->trials = allocate((size_t)pass->count * sizeof *pass->trials);
    for (int i = 0; i < pass->count && !error; i++) {
        struct trial *trial = &pass->trials[i];
        error = MPI_Recv(trial, sizeof *trial, MPI_BYTE, 0, TAG_DATA, child, MPI_STATUS_IGNORE);
        trial->hosts[0] = members[trial->hosts[0]];
        trial->hosts[1] = members[trial->hosts[1]];
    }
    return error;
}

/* A host with fewer ports than others goes round them again, so that every port has partners. */
static MPI_Info place_on_port(const struct host *host, int nth)
{
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "host", host->name);
    int seen = 0;
    for (const struct port *port = host->ports; port < host->ports + host->port_count; port++) {
        char setting[DESCRIPTION_MAX];
        if (survey_select_port(port, setting) && seen++ == nth % survey_selected_ports(host))
            MPI_Info_set(info, "env", setting);
    }
    return info;
}

static int spawn_members(const int *members, int count, int nth, const struct host *hosts,
                         char **argv, MPI_Comm *child)
{
    char **programs = allocate((size_t)count * sizeof *programs);
    char ***arguments = allocate((size_t)count * sizeof *arguments);
    int *ones = allocate((size_t)count * sizeof *ones);
    MPI_Info *infos = allocate((size_t)count * sizeof(MPI_Info));
    for (int i = 0; i < count; i++) {
        programs[i] = (char *)hosts[members[i]].program;
        arguments[i] = argv;
        ones[i] = 1;
        infos[i] = place_on_port(&hosts[members[i]], nth);
    }
    int error = MPI_Comm_spawn_multiple(count, programs, arguments, ones, infos, 0, MPI_COMM_SELF,
                                        child, MPI_ERRCODES_IGNORE);
    for (int i = 0; i < count; i++)
        MPI_Info_free(&infos[i]);
    free(infos);
    free(ones);
    free(arguments);
    free(programs);
    return error;
}

void pass_delegate(struct pass *pass, int nth, const struct host *hosts, int host_count,
                   char **argv)
{
    int *members = allocate((size_t)host_count * sizeof *members);
    int count = 0;
    for (int i = 0; i < host_count; i++)
        if (!*hosts[i].trouble && (nth == 0 || survey_selected_ports(&hosts[i])))
            members[count++] = i;

    MPI_Comm child = MPI_COMM_NULL;
    int error = spawn_members(members, count, nth, hosts, argv, &child);
    if (!error)
        error = take_back(pass, members, child);
    if (error) {
        describe_error(error, pass->trouble);
        pass->count = 0;
    }
    if (child != MPI_COMM_NULL)
        MPI_Comm_disconnect(&child);
    SET_TEXT(pass->label, "active port %d of each host", nth + 1);
    free(members);
}
