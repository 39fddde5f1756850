/* "mpirun --check": a plain MPI program, one rank a host, that describes a cluster and tests its
 * links. Rank 0 conducts: it orders surveys and measures, judges the results and reports.
 *
 * Every rank is the same binary, so these structures travel as bytes. */
#pragma once

#include "../measure.h"
#include "../sysfs.h"

enum {
    REASON_MAX = 512,
    INTERFACES_MAX = 16, /* of a host; more are not reported */
    PORTS_MAX = 16,
    COUNTERS_MAX = 16,
    ALL_PAIRS_HOSTS_MAX = 32, /* a larger cluster is sampled */
    SAMPLE_ROUNDS = 12,
};

struct check_options {
    double duration;
    double min_bandwidth; /* bytes a second; 0 for no bound */
    double max_latency;   /* seconds; 0 for no bound */
    bool all_pairs;
    bool json;
};

/* survey.c: what a host has */

struct interface {
    char name[WORD_MAX];
    char address[WORD_MAX];
    double gbps; /* 0 if it does not say */
    int mtu;
    double counters[COUNTERS_MAX];
};

struct port {
    char device[WORD_MAX];
    int number;
    char firmware[WORD_MAX];
    char state[WORD_MAX];
    char link_layer[WORD_MAX];
    bool active;
    double gbps;
    int pcie_width; /* 0 if it is not a PCIe device */
    int pcie_width_max;
    double pcie_gts;
    double counters[COUNTERS_MAX];
};

struct host {
    char name[DESCRIPTION_MAX];
    char trouble[REASON_MAX]; /* why it is unreachable. The rest is then empty */
    char program[PAGE_BYTES];
    char machine[WORD_MAX]; /* equal for containers that share a kernel, and so its CPUs */
    char cpu[DESCRIPTION_MAX];
    int cores;
    int threads;
    double memlock; /* bytes; negative for no limit */
    int interface_count;
    struct interface interfaces[INTERFACES_MAX];
    int port_count;
    struct port ports[PORTS_MAX];
};

/* The files that the counters are read from. Each list ends with NULL. */
extern const char *const survey_interface_counters[];
extern const char *const survey_port_counters[];

void survey_host(struct host *host);
int survey_active_ports(const struct host *host);

/* Writes the setting that keeps a process to one port, with any GID that the user chose for it.
 * Returns false if the port is not active, or the user's list leaves it out. */
bool survey_select_port(const struct port *port, char setting[DESCRIPTION_MAX]);
int survey_selected_ports(const struct host *host);

struct tcp_counts {
    double sent;
    double resent;
};

struct tcp_counts survey_tcp(void);

/* rounds.c: who meets whom, and when */

/* What one end of a link saw. */
struct outcome {
    char link[DESCRIPTION_MAX];
    char error[REASON_MAX];
    bool corrupt;
    double gbps;
    double bandwidth; /* bytes a second, from this end */
    double both_ways; /* this and the latency are the first end's alone */
    struct latency latency;
    struct tcp_counts tcp;
};

/* In rising order of gravity. A link has the gravest that applies. */
enum flaw {
    FLAW_NONE,
    FLAW_LOSSY,
    FLAW_SLOW,
    FLAW_FALLBACK,
    FLAW_FAILED,
    FLAW_CORRUPT,
};

struct trial {
    int hosts[2];
    struct outcome ends[2];
    int tests;
    enum flaw flaw;
};

/* Returns the pairs to test, for free(), as one round of disjoint pairs after another. */
struct trial *rounds_plan(int host_count, bool all_pairs, int *count);

/* Moves to the front of the waiting trials those that can run together, and says how many. No two
 * share a host, and each has two CPUs to itself where a machine has that many. */
int rounds_next(struct trial **waiting, int count, const struct host *hosts, int host_count);

/* crew.c: orders and answers, within the world */

/* A rank other than 0 does this alone. */
void crew_serve(void);

/* These fill one host for each rank. One that cannot be reached gets its trouble set. */
void crew_gather(struct host *hosts);
void crew_survey(struct host *hosts);

void crew_measure(struct trial **trials, int count, struct host *hosts, double seconds);
void crew_dismiss(const struct host *hosts);

void describe_error(int error, char reason[REASON_MAX]);

/* pass.c: one test of all the links */

/* With several active ports on a host, there is a pass for each. */
struct pass {
    char label[WORD_MAX];
    char trouble[REASON_MAX]; /* why it could not be made */
    bool sampled;
    int sweeps;
    int count;
    struct trial *trials;
};

void pass_conduct(struct pass *pass, struct host *hosts, const struct check_options *options);

/* Makes the pass for the nth selected port of each host, with a job spawned on those ports. */
void pass_delegate(struct pass *pass, int nth, const struct host *hosts, int host_count,
                   char **argv);
void pass_hand_back(const struct pass *pass, MPI_Comm parent);

/* judge.c: what is wrong */

/* How the better links of a pass do, among those of one transport. */
struct norm {
    double latency;
    double bandwidth;
    double both_ways;
    double resent_share;
};

struct fault {
    const char *kind; /* such as "slow host" */
    int hosts[2];     /* -1 for none */
    char detail[REASON_MAX];
};

struct report {
    const struct check_options *options;
    char date[WORD_MAX];
    char library[DESCRIPTION_MAX];
    double seconds;
    int host_count;
    struct host *hosts;
    int pass_count;
    struct pass *passes;
    int fault_count;
    struct fault *faults;
};

extern const char *const judge_transports[];

bool trial_uses(const struct trial *trial, const char *transport);
double trial_bandwidth(const struct trial *trial);    /* that of the slower direction */
double trial_rate_share(const struct trial *trial);   /* of the link's rate; 0 if it has none */
double trial_resent_share(const struct trial *trial); /* of TCP segments */

bool judge_allows_verbs(void);
struct norm judge_norm(const struct pass *pass, const char *transport);
void judge_trials(struct pass *pass, const struct host *hosts, const struct check_options *options);

/* These add to the report's faults. */
void judge_host(struct report *report, int index, const struct host *afterwards);
void judge_pass(struct report *report, const struct pass *pass);

/* report.c and json.c */

void report_print(const struct report *report);
void report_print_json(const struct report *report);
