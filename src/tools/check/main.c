/* The check's options, and its course: survey, test, survey again, judge, report. */
#include "check.h"

#include <time.h>

static const char help[] =
    "usage: mpirun --hostfile FILE [--btl LIST] --check [OPTION...]\n"
    "\n"
    "  --min-bandwidth B   fail links under B, one way: MB/s, or as 11GB/s or 90Gb/s\n"
    "  --max-latency L     fail links over L: microseconds, or as 2ms\n"
    "  --duration T        keep testing for T: seconds, or as 30m or 8h\n"
    "  --all-pairs         test every pair, even among more than 32 hosts\n"
    "  --json              print data, not a report\n";

/* Returns NULL, or what the option needs. */
static const char *read_option(char ***at, void *state)
{
    static const struct unit rates[] = {{"", 1e6},         {"MB/s", 1e6},     {"GB/s", 1e9},
                                        {"Mb/s", 1e6 / 8}, {"Gb/s", 1e9 / 8}, {NULL, 0}};
    static const struct unit delays[] = {{"", 1e-6}, {"us", 1e-6}, {"ms", 1e-3}, {NULL, 0}};
    struct check_options *options = state;
    const char *value = NULL;
    if ((value = option_value(at, "min-bandwidth")))
        return read_quantity(value, rates, 1, 1e15, &options->min_bandwidth)
                   ? NULL
                   : "needs a rate in MB/s, or such as 11GB/s or 90Gb/s";
    if ((value = option_value(at, "max-latency")))
        return read_quantity(value, delays, 1e-12, 60, &options->max_latency)
                   ? NULL
                   : "needs a time in microseconds, or such as 2ms";
    if ((value = option_value(at, "duration")))
        return read_quantity(value, time_units, 0, 1000 * 3600, &options->duration)
                   ? NULL
                   : "needs a time in seconds, or such as 30m or 8h, up to 1000h";

    if (is_flag(**at, "all-pairs"))
        options->all_pairs = true;
    else if (is_flag(**at, "json"))
        options->json = true;
    else
        return "is not one of its options (mpirun's own go before --check)";
    return NULL;
}

static const struct command command = {"check", help, read_option};

#ifdef BUILT_IN
int check_vet(int argc, char **argv)
{
    (void)argc;
    return read_options(&command, argv, true, &(struct check_options){0});
}
#endif

/* The launcher lists the hosts that it could not start, as lines of "HOST<TAB>REASON". They follow
 * the ranks. */
static void list_hosts(struct report *report)
{
    const char *stated = getenv("SKIFF_DEAD_HOSTS");
    const char *dead = stated ? stated : "";
    size_t room = (size_t)world_size() + 1;
    for (const char *at = dead; *at; at++)
        room += *at == '\n';
    report->hosts = allocate(room * sizeof *report->hosts);
    report->host_count = world_size();

    while (*(dead += strspn(dead, "\n"))) {
        struct host *host = &report->hosts[report->host_count++];
        int name_size = (int)strcspn(dead, "\t\n");
        SET_TEXT(host->name, "%.*s", name_size, dead);
        dead += name_size + (dead[name_size] == '\t');
        int reason_size = (int)strcspn(dead, "\n");
        SET_TEXT(host->trouble, "%.*s", reason_size, dead);
        if (!reason_size)
            SET_TEXT(host->trouble, "it could not be started");
        dead += reason_size;
    }
}

/* A process stripes over all the ports that it may use, which would hide a bad one. So each pass
 * has processes of its own, with one port each. */
static int count_passes(const struct report *report)
{
    int most = 1;
    for (int i = 0; i < report->host_count; i++)
        if (survey_selected_ports(&report->hosts[i]) > most)
            most = survey_selected_ports(&report->hosts[i]);
    return !judge_allows_verbs() || world_size() == 1 ? 1 : most;
}

static void make_passes(struct report *report, char **argv)
{
    report->pass_count = count_passes(report);
    report->passes = allocate((size_t)report->pass_count * sizeof *report->passes);
    if (report->pass_count == 1)
        pass_conduct(report->passes, report->hosts, report->options);
    else
        for (int nth = 0; nth < report->pass_count; nth++)
            pass_delegate(&report->passes[nth], nth, report->hosts, world_size(), argv);
}

static void find_faults(struct report *report)
{
    size_t size = (size_t)report->host_count * sizeof *report->hosts;
    struct host *afterwards = memcpy(allocate(size), report->hosts, size);
    crew_survey(afterwards);
    crew_dismiss(afterwards);
    for (int i = 0; i < report->host_count; i++)
        judge_host(report, i, &afterwards[i]);
    for (int i = 0; i < report->pass_count; i++)
        judge_pass(report, &report->passes[i]);
    free(afterwards);
}

static int conduct(const struct check_options *options, char **argv)
{
    struct report report = {.options = options};
    time_t now = time(NULL);
    struct tm date;
    strftime(report.date, sizeof report.date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &date));
    describe_library(report.library);

    double start = MPI_Wtime();
    list_hosts(&report);
    crew_gather(report.hosts);
    make_passes(&report, argv);
    find_faults(&report);
    report.seconds = MPI_Wtime() - start;
    if (options->json)
        report_print_json(&report);
    else
        report_print(&report);

    for (int i = 0; i < report.pass_count; i++)
        free(report.passes[i].trials);
    free(report.passes);
    free(report.faults);
    free(report.hosts);
    return fflush(stdout) == 0 && !report.fault_count ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void conduct_for(MPI_Comm parent, const struct check_options *options)
{
    struct host *hosts = allocate((size_t)world_size() * sizeof *hosts);
    struct pass pass = {0};
    crew_gather(hosts);
    pass_conduct(&pass, hosts, options);
    crew_dismiss(hosts);
    pass_hand_back(&pass, parent);
    free(pass.trials);
    free(hosts);
}

/* Inside mpirun, argv[0] is the option that selects this program, which a child needs too. */
int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);

    struct check_options options = {0};
    int status = read_options(&command, argv, world_rank() == 0, &options);
    if (status == KEEP_GOING && world_rank() != 0)
        crew_serve();
    else if (status == KEEP_GOING && parent != MPI_COMM_NULL)
        conduct_for(parent, &options);
    else if (status == KEEP_GOING)
        status = conduct(&options, argv);

    if (parent != MPI_COMM_NULL)
        MPI_Comm_disconnect(&parent);
    MPI_Finalize();
    return status == KEEP_GOING ? EXIT_SUCCESS : status;
}
