/* Finds the links that do worse than their like, and lays each flaw at the fewest doors. */
#include "check.h"

/* A link is slow below this share of the norm's bandwidth, or above this multiple of its latency.
 * It is lossy if TCP resends this share of its segments, and several times the norm's share. */
static const double slow_bandwidth = 0.5;
static const double slow_latency = 3;
static const double lossy_share = 0.002;
static const double lossy_multiple = 4;

enum {
    LOSSY_SEGMENTS_MIN = 10
};

const char *const judge_transports[] = {"verbs", "tcp", "shm", "unknown", NULL};

/* By flaw: of one link, of all a host's links, and of every link. */
static const struct {
    const char *link;
    const char *host;
    const char *cluster;
} kinds[] = {
    [FLAW_LOSSY] = {"lossy link", "lossy host", "lossy everywhere"},
    [FLAW_SLOW] = {"slow link", "slow host", "slow everywhere"},
    [FLAW_FALLBACK] = {"fell back to TCP", "fell back to TCP", "fell back to TCP"},
    [FLAW_FAILED] = {"dead link", "cut-off host", "no link works"},
    [FLAW_CORRUPT] = {"corrupting link", "corrupting host", "corrupting everywhere"},
};

static const char *trial_error(const struct trial *trial)
{
    return *trial->ends[0].error ? trial->ends[0].error : trial->ends[1].error;
}

bool trial_uses(const struct trial *trial, const char *transport)
{
    return !*trial_error(trial) && strncmp(trial->ends[0].link, transport, strlen(transport)) == 0;
}

double trial_bandwidth(const struct trial *trial)
{
    return trial->ends[trial->ends[1].bandwidth < trial->ends[0].bandwidth].bandwidth;
}

double trial_rate_share(const struct trial *trial)
{
    double gbps = trial->ends[trial->ends[1].gbps < trial->ends[0].gbps].gbps;
    return gbps > 0 ? trial_bandwidth(trial) * 8 / 1e9 / gbps : 0;
}

static double trial_resent(const struct trial *trial)
{
    double resent = trial->ends[0].tcp.resent + trial->ends[1].tcp.resent;
    return resent > 0 ? resent : 0;
}

double trial_resent_share(const struct trial *trial)
{
    double sent = trial->ends[0].tcp.sent + trial->ends[1].tcp.sent;
    return trial_uses(trial, "tcp") && sent > 0 ? trial_resent(trial) / sent : 0;
}

static double trial_latency(const struct trial *trial)
{
    return trial->ends[0].latency.median;
}

/* A bad link delays every message, and a busy host only most. */
static double trial_least_latency(const struct trial *trial)
{
    return trial->ends[0].latency.minimum;
}

static double trial_both_ways(const struct trial *trial)
{
    return trial->ends[0].both_ways;
}

/* The value a third of the way down from the best. The median would not do: among three or four
 * hosts, one bad one spoils half the links. */
static double norm_of(const struct pass *pass, const char *transport,
                      double (*value)(const struct trial *), bool more_is_better)
{
    double *values = allocate((size_t)pass->count * sizeof *values);
    int count = 0;
    for (int i = 0; i < pass->count; i++)
        if (trial_uses(&pass->trials[i], transport))
            values[count++] = value(&pass->trials[i]);
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    int from_best = (count - 1) / 3;
    double norm = count ? values[more_is_better ? count - 1 - from_best : from_best] : 0;
    free(values);
    return norm;
}

struct norm judge_norm(const struct pass *pass, const char *transport)
{
    return (struct norm){
        .latency = norm_of(pass, transport, trial_least_latency, false),
        .bandwidth = norm_of(pass, transport, trial_bandwidth, true),
        .both_ways = norm_of(pass, transport, trial_both_ways, true),
        .resent_share = norm_of(pass, transport, trial_resent_share, false),
    };
}

/* The next two say why, if the answer is yes. */

static bool is_slow(const struct trial *trial, struct norm norm,
                    const struct check_options *options, char why[REASON_MAX])
{
    double bandwidth = trial_bandwidth(trial);
    double latency = trial_latency(trial);
    if (bandwidth < options->min_bandwidth)
        set_text(why, REASON_MAX, "%.1f MB/s, under the %g of --min-bandwidth", bandwidth / 1e6,
                 options->min_bandwidth / 1e6);
    else if (options->max_latency > 0 && latency > options->max_latency)
        set_text(why, REASON_MAX, "%.2f us, over the %g of --max-latency", latency * 1e6,
                 options->max_latency * 1e6);
    else if (bandwidth < slow_bandwidth * norm.bandwidth)
        set_text(why, REASON_MAX, "%.1f MB/s where others have %.1f", bandwidth / 1e6,
                 norm.bandwidth / 1e6);
    else if (trial_both_ways(trial) < slow_bandwidth * norm.both_ways)
        set_text(why, REASON_MAX, "%.1f MB/s both ways where others have %.1f",
                 trial_both_ways(trial) / 1e6, norm.both_ways / 1e6);
    else if (trial_least_latency(trial) > slow_latency * norm.latency)
        set_text(why, REASON_MAX, "%.2f us at best where others have %.2f",
                 trial_least_latency(trial) * 1e6, norm.latency * 1e6);
    else
        return false;
    return true;
}

static bool is_lossy(const struct trial *trial, struct norm norm, char why[REASON_MAX])
{
    double share = trial_resent_share(trial);
    set_text(why, REASON_MAX, "TCP lost %.1f%% of its segments", share * 100);
    return trial_resent(trial) >= LOSSY_SEGMENTS_MIN && share > lossy_share &&
           share > lossy_multiple * norm.resent_share;
}

bool judge_allows_verbs(void)
{
    const char *list = getenv("SKIFF_BTL");
    return !list || !*list || (strstr(list, "verbs") || strstr(list, "openib")) != (*list == '^');
}

void judge_trials(struct pass *pass, const struct host *hosts, const struct check_options *options)
{
    bool others_have_verbs = judge_norm(pass, "verbs").bandwidth > 0;
    for (const char *const *transport = judge_transports; *transport; transport++) {
        struct norm norm = judge_norm(pass, *transport);
        for (struct trial *trial = pass->trials; trial < pass->trials + pass->count; trial++) {
            bool has_ports = survey_active_ports(&hosts[trial->hosts[0]]) &&
                             survey_active_ports(&hosts[trial->hosts[1]]);
            char why[REASON_MAX];
            if (trial->ends[0].corrupt || trial->ends[1].corrupt)
                trial->flaw = FLAW_CORRUPT;
            else if (*trial_error(trial))
                trial->flaw = FLAW_FAILED;
            else if (trial_uses(trial, "tcp") && judge_allows_verbs() &&
                     (has_ports || others_have_verbs))
                trial->flaw = FLAW_FALLBACK;
            else if (trial_uses(trial, *transport) && is_slow(trial, norm, options, why))
                trial->flaw = FLAW_SLOW;
            else if (trial_uses(trial, *transport))
                trial->flaw = is_lossy(trial, norm, why) ? FLAW_LOSSY : FLAW_NONE;
        }
    }
}

static struct fault *add_fault(struct report *report, const char *kind, int first, int second)
{
    size_t count = (size_t)report->fault_count++;
    struct fault *faults = allocate((count + 1) * sizeof *faults);
    if (count)
        memcpy(faults, report->faults, count * sizeof *faults);
    free(report->faults);
    report->faults = faults;
    faults[count] = (struct fault){kind, {first, second}, ""};
    return &faults[count];
}

static void judge_counters(struct report *report, int host, const char *where,
                           const char *const *names, const double *before, const double *after)
{
    for (int i = 0; names[i]; i++)
        if (after[i] > before[i])
            SET_TEXT(add_fault(report, "port errors", host, -1)->detail, "%s: %s rose by %.0f",
                     where, basename(names[i]), after[i] - before[i]);
}

void judge_host(struct report *report, int index, const struct host *afterwards)
{
    const struct host *host = &report->hosts[index];
    if (*afterwards->trouble) {
        SET_TEXT(add_fault(report, "unreachable host", index, -1)->detail, "%s",
                 afterwards->trouble);
        return;
    }
    for (int i = 0; i < host->interface_count; i++)
        if (strcmp(host->interfaces[i].name, afterwards->interfaces[i].name) == 0)
            judge_counters(report, index, host->interfaces[i].name, survey_interface_counters,
                           host->interfaces[i].counters, afterwards->interfaces[i].counters);
    for (int i = 0; i < host->port_count; i++) {
        const struct port *port = &host->ports[i];
        char where[DESCRIPTION_MAX];
        SET_TEXT(where, "%s port %d", port->device, port->number);
        judge_counters(report, index, where, survey_port_counters, port->counters,
                       afterwards->ports[i].counters);
        if (port->active && port->pcie_width && port->pcie_width < port->pcie_width_max)
            SET_TEXT(add_fault(report, "narrow PCIe link", index, -1)->detail,
                     "%s has x%d and can use x%d", where, port->pcie_width, port->pcie_width_max);
    }
}

/* The links of a pass that no fault has yet accounted for. */
struct blame {
    struct report *report;
    const struct pass *pass;
    bool *settled; /* by trial */
};

static void explain(const struct blame *blame, const struct trial *trial, char why[REASON_MAX])
{
    const char *const *transport = judge_transports;
    while (transport[1] && !trial_uses(trial, *transport))
        transport++;
    struct norm norm = judge_norm(blame->pass, *transport);
    const struct host *first = &blame->report->hosts[trial->hosts[0]];
    const struct host *portless =
        survey_active_ports(first) ? &blame->report->hosts[trial->hosts[1]] : first;

    char loss[REASON_MAX];
    bool lossy = is_lossy(trial, norm, loss);
    char speed[REASON_MAX];
    SET_TEXT(speed, "%.1f MB/s and %.2f us", trial_bandwidth(trial) / 1e6,
             trial_latency(trial) * 1e6);
    is_slow(trial, norm, blame->report->options, speed);

    if (trial->flaw == FLAW_CORRUPT)
        set_text(why, REASON_MAX, "a message arrived changed");
    else if (trial->flaw == FLAW_FAILED)
        set_text(why, REASON_MAX, "%s", trial_error(trial));
    else if (trial->flaw == FLAW_FALLBACK && !survey_active_ports(portless))
        set_text(why, REASON_MAX, "%s has no active port", portless->name);
    else if (trial->flaw == FLAW_FALLBACK)
        set_text(why, REASON_MAX, "both ends have an active port (--btl verbs says what is wrong)");
    else
        set_text(why, REASON_MAX, "%s%s%s", speed, lossy ? "; " : "", lossy ? loss : "");
}

/* Loss slows some of a host's links and not others, and is still one fault. */
static bool is_like(enum flaw flaw, enum flaw wanted)
{
    return flaw == wanted || (wanted == FLAW_SLOW && flaw == FLAW_LOSSY);
}

static bool touches(const struct trial *trial, int host)
{
    return host < 0 || trial->hosts[0] == host || trial->hosts[1] == host;
}

/* Makes one fault of the flawed links of a host, or of the whole cluster if that is -1. */
static void settle(struct blame *blame, enum flaw flaw, int host)
{
    const struct trial *example = NULL;
    int flawed = 0;
    int links = 0;
    for (int i = 0; i < blame->pass->count; i++) {
        const struct trial *trial = &blame->pass->trials[i];
        links += touches(trial, host);
        if (!touches(trial, host) || blame->settled[i] || !is_like(trial->flaw, flaw))
            continue;
        blame->settled[i] = true;
        flawed++;
        if (!example || trial->flaw > example->flaw)
            example = trial;
    }
    if (!example)
        return;
    char why[REASON_MAX];
    explain(blame, example, why);
    const char *kind = host < 0 ? kinds[example->flaw].cluster : kinds[example->flaw].host;
    SET_TEXT(add_fault(blame->report, kind, host, -1)->detail,
             "%d of %d links, such as %s - %s: %s", flawed, links,
             blame->report->hosts[example->hosts[0]].name,
             blame->report->hosts[example->hosts[1]].name, why);
}

/* Settles the cluster if every link has the flaw, or else the host with the most such links, if
 * they are at least two and most of its own. Returns whether it settled any. */
static bool settle_worst(struct blame *blame, enum flaw flaw)
{
    struct {
        int links;
        int flawed;
    } all = {0}, *tallies = allocate((size_t)blame->report->host_count * sizeof all);
    int worst = 0;
    for (int i = 0; i < blame->pass->count; i++) {
        const struct trial *trial = &blame->pass->trials[i];
        for (int end = 0; end < 2 && !blame->settled[i]; end++) {
            int host = trial->hosts[end];
            tallies[host].links++;
            tallies[host].flawed += is_like(trial->flaw, flaw);
            worst = tallies[host].flawed > tallies[worst].flawed ? host : worst;
        }
        all.links += !blame->settled[i];
        all.flawed += !blame->settled[i] && is_like(trial->flaw, flaw);
    }
    bool found = tallies[worst].flawed >= 2 && 2 * tallies[worst].flawed > tallies[worst].links;
    free(tallies);
    if (found)
        settle(blame, flaw, all.flawed == all.links ? -1 : worst);
    return found;
}

void judge_pass(struct report *report, const struct pass *pass)
{
    int first_fault = report->fault_count;
    if (*pass->trouble)
        SET_TEXT(add_fault(report, "untested ports", -1, -1)->detail, "%s", pass->trouble);

    /* The links of an unreachable host say nothing new. */
    struct blame blame = {report, pass, allocate((size_t)pass->count * sizeof(bool))};
    for (int i = 0; i < pass->count; i++)
        blame.settled[i] = *report->hosts[pass->trials[i].hosts[0]].trouble ||
                           *report->hosts[pass->trials[i].hosts[1]].trouble;
    for (enum flaw flaw = FLAW_CORRUPT; flaw >= FLAW_SLOW; flaw--)
        while (settle_worst(&blame, flaw))
            continue;
    for (int i = 0; i < pass->count; i++) {
        const struct trial *trial = &pass->trials[i];
        if (trial->flaw && !blame.settled[i])
            explain(&blame, trial,
                    add_fault(report, kinds[trial->flaw].link, trial->hosts[0], trial->hosts[1])
                        ->detail);
    }
    free(blame.settled);

    for (int i = first_fault; *pass->label && i < report->fault_count; i++) {
        struct fault bare = report->faults[i];
        SET_TEXT(report->faults[i].detail, "on %s: %s", pass->label, bare.detail);
    }
}
