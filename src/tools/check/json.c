/* The report as data. skiff-check(1) lists the keys, which later releases keep. */
#include "check.h"

enum {
    REPORT_FORMAT = 1
};

static void begin_item(int index)
{
    fputs(index ? ",\n  " : "\n  ", stdout);
}

/* Each key comes with what precedes it: "{" for an object's first, and ", " for the rest. */
static void put_text(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": ", before, key);
    print_json_string(text);
}

static void put_number(const char *key, double number)
{
    printf(", \"%s\": %.12g", key, (double)(long long)(number * 1e4 + 0.5) / 1e4);
}

static void put_number_or_null(const char *key, double number, bool known)
{
    if (known)
        put_number(key, number);
    else
        printf(", \"%s\": null", key);
}

static void put_flag(const char *key, bool flag)
{
    printf(", \"%s\": %s", key, flag ? "true" : "false");
}

static void put_hosts(const struct report *report, const int hosts[2])
{
    fputs("{\"hosts\": [", stdout);
    for (int end = 0; end < 2 && hosts[end] >= 0; end++) {
        fputs(end ? ", " : "", stdout);
        print_json_string(report->hosts[hosts[end]].name);
    }
    putchar(']');
}

static void put_interfaces(const struct host *host)
{
    fputs(", \"interfaces\": [", stdout);
    for (int i = 0; i < host->interface_count; i++) {
        const struct interface *interface = &host->interfaces[i];
        put_text(i ? ", {" : "{", "name", interface->name);
        put_text(", ", "address", interface->address);
        put_number("mtu", interface->mtu);
        put_number_or_null("gbps", interface->gbps, interface->gbps > 0);
        putchar('}');
    }
    putchar(']');
}

static void put_ports(const struct host *host)
{
    fputs(", \"ports\": [", stdout);
    for (int i = 0; i < host->port_count; i++) {
        const struct port *port = &host->ports[i];
        put_text(i ? ", {" : "{", "device", port->device);
        put_number("port", port->number);
        put_text(", ", "state", port->state);
        put_text(", ", "link_layer", port->link_layer);
        put_text(", ", "firmware", port->firmware);
        put_number("gbps", port->gbps);
        put_number_or_null("pcie_width", port->pcie_width, port->pcie_width);
        put_number_or_null("pcie_gt_per_s", port->pcie_gts, port->pcie_width);
        putchar('}');
    }
    putchar(']');
}

static void put_host(const struct host *host)
{
    put_text("{", "name", host->name);
    put_flag("reachable", !*host->trouble);
    if (*host->trouble) {
        put_text(", ", "reason", host->trouble);
    } else {
        put_text(", ", "cpu", host->cpu);
        put_number("cores", host->cores);
        put_number("threads", host->threads);
        put_number_or_null("memlock_bytes", host->memlock, host->memlock >= 0);
        put_interfaces(host);
        put_ports(host);
    }
    putchar('}');
}

static void put_trial(const struct report *report, const struct trial *trial, int pass)
{
    static const char *const verdicts[] = {
        [FLAW_NONE] = "good",         [FLAW_LOSSY] = "lossy",   [FLAW_SLOW] = "slow",
        [FLAW_FALLBACK] = "fallback", [FLAW_FAILED] = "failed", [FLAW_CORRUPT] = "corrupt",
    };
    const struct outcome *ends = trial->ends;
    put_hosts(report, trial->hosts);
    put_number("pass", pass + 1);
    put_number("tests", trial->tests);
    put_text(", ", "verdict", verdicts[trial->flaw]);
    if (trial->flaw == FLAW_FAILED) {
        put_text(", ", "reason", ends[!*ends[0].error].error);
    } else {
        printf(", \"transport\": \"%.*s\"", (int)strcspn(ends[0].link, " "), ends[0].link);
        fputs(", \"ends\": [", stdout);
        print_json_link(ends[0].link);
        fputs(", ", stdout);
        print_json_link(ends[1].link);
        printf("], \"mb_per_s\": [%.3f, %.3f]", ends[0].bandwidth / 1e6, ends[1].bandwidth / 1e6);
        put_number("both_ways_mb_per_s", ends[0].both_ways / 1e6);
        put_number("latency_us", ends[0].latency.median * 1e6);
        put_number_or_null("share_of_rate", trial_rate_share(trial), trial_rate_share(trial) > 0);
        put_number_or_null("share_resent", trial_resent_share(trial), trial_uses(trial, "tcp"));
    }
    putchar('}');
}

static void put_links(const struct report *report)
{
    int count = 0;
    bool sampled = false;
    fputs(",\n \"links\": [", stdout);
    for (int pass = 0; pass < report->pass_count; pass++) {
        sampled |= report->passes[pass].sampled;
        for (int i = 0; i < report->passes[pass].count; i++) {
            begin_item(count++);
            put_trial(report, &report->passes[pass].trials[i], pass);
        }
    }
    putchar(']');
    put_flag("sampled", sampled);
}

void report_print_json(const struct report *report)
{
    put_text("{", "date", report->date);
    put_text(", ", "version", report->library);
    put_number("format", REPORT_FORMAT);
    put_number("seconds", report->seconds);
    put_flag("passed", !report->fault_count);

    fputs(",\n \"faults\": [", stdout);
    for (int i = 0; i < report->fault_count; i++) {
        begin_item(i);
        put_hosts(report, report->faults[i].hosts);
        put_text(", ", "kind", report->faults[i].kind);
        put_text(", ", "detail", report->faults[i].detail);
        putchar('}');
    }
    fputs("],\n \"hosts\": [", stdout);
    for (int i = 0; i < report->host_count; i++) {
        begin_item(i);
        put_host(&report->hosts[i]);
    }
    putchar(']');
    put_links(report);
    puts("}");
}
