/* The report as people read it. */
#include "check.h"

#include <ctype.h>

enum {
    MAP_CELLS_MAX = 16, /* a side. Beyond that, a cell is the worst link between two blocks */
    MAP_LABEL_MAX = 14,
    CELL_EMPTY = -1,
    CELL_FAILED = -2,
};

static void describe_port(FILE *out, const struct port *port)
{
    fprintf(out, "    %s port %d: %s, %s, %g Gb/s, firmware %s", port->device, port->number,
            port->state, port->link_layer, port->gbps,
            *port->firmware ? port->firmware : "unknown");
    if (port->pcie_width)
        fprintf(out, ", PCIe x%d at %g GT/s", port->pcie_width, port->pcie_gts);
    fputc('\n', out);
}

/* Returns, for free(), all that is said of a host but its name. */
static char *describe_host(const struct host *host)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (*host->trouble) {
        fprintf(out, "    unreachable: %s\n", host->trouble);
        fclose(out);
        return text;
    }
    fprintf(out, "    %s: %d cores, %d threads\n", host->cpu, host->cores, host->threads);
    if (host->memlock < 0)
        fputs("    memlock limit: none\n", out);
    else
        fprintf(out, "    memlock limit: %.0f KiB\n", host->memlock / 1024);
    for (int i = 0; i < host->interface_count; i++) {
        fprintf(out, "    %s: MTU %d", host->interfaces[i].name, host->interfaces[i].mtu);
        if (host->interfaces[i].gbps > 0)
            fprintf(out, ", %g Gb/s", host->interfaces[i].gbps);
        fputc('\n', out);
    }
    for (int i = 0; i < host->port_count; i++)
        describe_port(out, &host->ports[i]);
    if (!host->port_count)
        fputs("    no RDMA adapter\n", out);
    fclose(out);
    return text;
}

/* The length of a name without the number that ends it. */
static int stem_size(const char *name)
{
    int size = (int)strlen(name);
    while (size && isdigit((unsigned char)name[size - 1]))
        size--;
    return size;
}

static bool is_successor(const char *name, const char *next)
{
    int stem = stem_size(name);
    char expected[DESCRIPTION_MAX];
    SET_TEXT(expected, "%.*s%0*lu", stem, name, (int)strlen(name + stem),
             strtoul(name + stem, NULL, 10) + 1);
    return name[stem] && strcmp(next, expected) == 0;
}

/* Writes runs as a hostfile does: node[1-8]. */
static void print_names(const char **names, int count)
{
    for (int first = 0; first < count;) {
        int last = first;
        while (last + 1 < count && is_successor(names[last], names[last + 1]))
            last++;
        int stem = stem_size(names[first]);
        fputs(first ? ", " : "  ", stdout);
        if (last == first)
            fputs(names[first], stdout);
        else
            printf("%.*s[%s-%s]", stem, names[first], names[first] + stem, names[last] + stem);
        first = last + 1;
    }
    putchar('\n');
}

static void print_hosts(const struct report *report)
{
    int count = report->host_count;
    char **texts = allocate((size_t)count * sizeof *texts);
    const char **names = allocate((size_t)count * sizeof *names);
    for (int i = 0; i < count; i++)
        texts[i] = describe_host(&report->hosts[i]);

    puts("\nHosts");
    for (int first = 0; first < count; first++) {
        char *text = texts[first];
        if (!text)
            continue;
        int alike = 0;
        names[alike++] = report->hosts[first].name;
        for (int i = first + 1; i < count; i++) {
            if (!texts[i] || strcmp(texts[i], text) != 0)
                continue;
            names[alike++] = report->hosts[i].name;
            free(texts[i]);
            texts[i] = NULL;
        }
        print_names(names, alike);
        fputs(text, stdout);
        free(text);
    }
    free(names);
    free(texts);
}

static double latency_microseconds(const struct trial *trial)
{
    return trial->ends[0].latency.median * 1e6;
}

static double one_way_megabytes(const struct trial *trial)
{
    return trial_bandwidth(trial) / 1e6;
}

static double both_ways_megabytes(const struct trial *trial)
{
    return trial->ends[0].both_ways / 1e6;
}

static double rate_percent(const struct trial *trial)
{
    return trial_rate_share(trial) * 100;
}

static void print_spread(const struct pass *pass, const char *transport, const char *title,
                         double (*value)(const struct trial *))
{
    double *values = allocate((size_t)pass->count * sizeof *values);
    int count = 0;
    for (int i = 0; i < pass->count; i++)
        if (trial_uses(&pass->trials[i], transport) && value(&pass->trials[i]) > 0)
            values[count++] = value(&pass->trials[i]);
    double median = median_of(values, count);
    if (count)
        printf("    %-26s %10.2f %10.2f %10.2f\n", title, values[0], median, values[count - 1]);
    free(values);
}

static void print_figures(const struct pass *pass, const char *transport)
{
    int count = 0;
    for (int i = 0; i < pass->count; i++)
        count += trial_uses(&pass->trials[i], transport);
    if (!count)
        return;
    char title[WORD_MAX];
    SET_TEXT(title, "%d over %s", count, transport);
    printf("  %-28s %10s %10s %10s\n", title, "least", "median", "most");
    print_spread(pass, transport, "latency, us", latency_microseconds);
    print_spread(pass, transport, "one way, MB/s", one_way_megabytes);
    print_spread(pass, transport, "one way, % of link's rate", rate_percent);
    print_spread(pass, transport, "both ways, MB/s", both_ways_megabytes);
}

struct heat_map {
    int block; /* hosts a cell */
    int side;
    int cells[MAP_CELLS_MAX][MAP_CELLS_MAX];
};

static void fill_map(struct heat_map *map, const struct pass *pass, int host_count, double norm)
{
    map->block = (host_count + MAP_CELLS_MAX - 1) / MAP_CELLS_MAX;
    map->side = (host_count + map->block - 1) / map->block;
    for (int i = 0; i < MAP_CELLS_MAX * MAP_CELLS_MAX; i++)
        map->cells[i / MAP_CELLS_MAX][i % MAP_CELLS_MAX] = CELL_EMPTY;
    for (const struct trial *trial = pass->trials; trial < pass->trials + pass->count; trial++) {
        for (int end = 0; end < 2; end++) {
            int *cell =
                &map->cells[trial->hosts[end] / map->block][trial->hosts[!end] / map->block];
            int percent = trial->flaw >= FLAW_FAILED
                              ? CELL_FAILED
                              : (int)(100 * trial->ends[end].bandwidth / norm + 0.5);
            if (*cell == CELL_EMPTY || percent < *cell)
                *cell = percent;
        }
    }
}

static void print_cell(int percent)
{
    /* Of the 256 colours, from red to green, for each fifth. */
    static const int colours[] = {196, 202, 214, 190, 77};
    bool coloured = percent != CELL_EMPTY && terminal_columns() && !getenv("NO_COLOR");
    if (coloured)
        printf("\033[30;48;5;%dm", colours[percent < 0 ? 0 : percent >= 80 ? 4 : percent / 20]);
    if (percent >= 0)
        printf("%4d", percent < 1000 ? percent : 999);
    else
        printf("%4s", percent == CELL_FAILED ? "x" : ".");
    if (coloured)
        fputs("\033[m", stdout);
}

static void print_map(const struct report *report, const struct pass *pass)
{
    double norm = 0;
    for (const char *const *transport = judge_transports; *transport && norm == 0; transport++)
        norm = judge_norm(pass, *transport).bandwidth;
    if (norm == 0)
        return;
    struct heat_map map;
    fill_map(&map, pass, report->host_count, norm);

    printf("\n  Bandwidth from row to column, as a percentage of %.1f MB/s", norm / 1e6);
    if (map.block > 1)
        printf(";\n  a cell is the worst link between two blocks of %d hosts", map.block);
    printf("\n%*s", MAP_LABEL_MAX + 5, "");
    for (int column = 0; column < map.side; column++)
        printf("%4d", column + 1);
    for (int row = 0; row < map.side; row++) {
        printf("\n  %2d %-*.*s", row + 1, MAP_LABEL_MAX, MAP_LABEL_MAX,
               report->hosts[(size_t)row * (size_t)map.block].name);
        for (int column = 0; column < map.side; column++)
            print_cell(map.cells[row][column]);
    }
    putchar('\n');
}

static void print_pass(const struct report *report, const struct pass *pass)
{
    printf("\nLinks%s%s: ", *pass->label ? " on " : "", pass->label);
    if (!pass->count) {
        puts(*pass->trouble ? "not tested" : "none, since there is one host to test");
        return;
    }
    if (pass->sampled)
        printf("a sample of %d pairs (--all-pairs tests every one)", pass->count);
    else
        printf("all pairs");
    if (pass->sweeps > 1)
        printf(", %d times over", pass->sweeps);
    putchar('\n');
    for (const char *const *transport = judge_transports; *transport; transport++)
        print_figures(pass, *transport);
    print_map(report, pass);
}

static void print_fault(const struct report *report, const struct fault *fault)
{
    printf("%s: ", fault->kind);
    for (int end = 0; end < 2 && fault->hosts[end] >= 0; end++)
        printf("%s%s", end ? " - " : "", report->hosts[fault->hosts[end]].name);
    if (fault->hosts[0] >= 0)
        printf(" (%s)\n", fault->detail);
    else
        puts(fault->detail);
}

void report_print(const struct report *report)
{
    printf("Cluster check of %d host%s, %s, by %s\n", report->host_count,
           report->host_count == 1 ? "" : "s", report->date, report->library);
    print_hosts(report);
    for (int i = 0; i < report->pass_count; i++)
        print_pass(report, &report->passes[i]);

    putchar('\n');
    for (int i = 0; i < report->fault_count; i++)
        print_fault(report, &report->faults[i]);
    if (report->fault_count)
        printf("FAILED: %d fault%s", report->fault_count, report->fault_count == 1 ? "" : "s");
    else
        printf("PASSED: no faults");
    printf(" in %.1f s of tests\n", report->seconds);
}
