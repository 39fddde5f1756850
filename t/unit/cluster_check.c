/* How --check pairs hosts and lays blame, on clusters larger and odder than the labs. */
#include "lib/tap.h"
#include "tools/check/check.h"

enum {
    HOSTS_MAX = 70
};

static struct host hosts[HOSTS_MAX];

static void make_hosts(int per_machine, int threads)
{
    memset(hosts, 0, sizeof hosts);
    for (int i = 0; i < HOSTS_MAX; i++) {
        SET_TEXT(hosts[i].name, "n%d", i);
        SET_TEXT(hosts[i].machine, "%d", i / per_machine);
        hosts[i].threads = threads;
    }
}

/* Returns the number of rounds. */
static int play(int host_count, bool all_pairs, int meetings[HOSTS_MAX][HOSTS_MAX])
{
    int count = 0;
    struct trial *trials = rounds_plan(host_count, all_pairs, &count);
    struct trial **waiting = allocate((size_t)count * sizeof(struct trial *));
    for (int i = 0; i < count; i++)
        waiting[i] = &trials[i];
    int rounds = 0;
    for (int done = 0; done < count; rounds++) {
        int uses[HOSTS_MAX] = {0};
        for (int end = done + rounds_next(waiting + done, count - done, hosts, host_count);
             done < end; done++) {
            const int *pair = waiting[done]->hosts;
            CHECK(++uses[pair[0]] == 1 && ++uses[pair[1]] == 1);
            meetings[pair[0]][pair[1]]++;
            meetings[pair[1]][pair[0]]++;
        }
    }
    free(waiting);
    free(trials);
    return rounds;
}

static void all_pairs_meet_once_in_the_fewest_rounds(void)
{
    make_hosts(1, 1);
    for (int count = 1; count <= 40; count++) {
        int meetings[HOSTS_MAX][HOSTS_MAX] = {0};
        CHECK(play(count, count > ALL_PAIRS_HOSTS_MAX, meetings) <= count);
        for (int i = 0; i < count * count; i++)
            CHECK_EQUAL(meetings[i / count][i % count], i / count != i % count);
    }
}

static void a_sample_gives_every_host_about_a_dozen_partners(void)
{
    make_hosts(1, 1);
    for (int count = ALL_PAIRS_HOSTS_MAX + 1; count <= HOSTS_MAX; count++) {
        int meetings[HOSTS_MAX][HOSTS_MAX] = {0};
        play(count, false, meetings);
        for (int host = 0; host < count; host++) {
            int partners = 0;
            for (int other = 0; other < count; other++)
                partners += meetings[host][other] == 1;
            CHECK(partners == SAMPLE_ROUNDS || partners == SAMPLE_ROUNDS - 1);
        }
    }
}

static void pairs_that_share_CPUs_take_turns(void)
{
    int meetings[HOSTS_MAX][HOSTS_MAX] = {0};
    make_hosts(8, 2);
    CHECK_EQUAL(play(8, true, meetings), 28);
    make_hosts(8, 1);
    CHECK_EQUAL(play(8, true, meetings), 28);
    make_hosts(8, 8);
    CHECK_EQUAL(play(8, true, meetings), 7);
}

/* Returns the faults, without details, of a cluster that is healthy but for what spoil does. */
static const char *faults_of(int host_count, void (*spoil)(struct trial *trial))
{
    struct check_options options = {.min_bandwidth = 100};
    struct pass pass = {0};
    pass.trials = rounds_plan(host_count, true, &pass.count);
    for (struct trial *trial = pass.trials; trial < pass.trials + pass.count; trial++) {
        double bandwidth = 900.0 + (double)tap_random(200);
        trial->ends[0] = (struct outcome){.link = "verbs",
                                          .bandwidth = bandwidth,
                                          .both_ways = 2 * bandwidth,
                                          .latency = {1e-6, 1e-6}};
        trial->ends[1] = trial->ends[0];
        spoil(trial);
    }
    make_hosts(1, 1);
    struct report report = {.options = &options, .host_count = host_count, .hosts = hosts};
    judge_trials(&pass, hosts, &options);
    judge_pass(&report, &pass);

    static char text[PAGE_BYTES];
    *text = '\0';
    for (int i = 0; i < report.fault_count; i++)
        set_text(text + strlen(text), WORD_MAX, "%s %d %d;", report.faults[i].kind,
                 report.faults[i].hosts[0], report.faults[i].hosts[1]);
    free(report.faults);
    free(pass.trials);
    return text;
}

static bool has(const struct trial *trial, int host)
{
    return trial->hosts[0] == host || trial->hosts[1] == host;
}

static void spoil_nothing(struct trial *trial)
{
    (void)trial;
}

static void slow_host_2(struct trial *trial)
{
    trial->ends[1].bandwidth /= has(trial, 2) ? 3 : 1;
}

static void slow_everything(struct trial *trial)
{
    trial->ends[0].bandwidth = 50;
}

static void spoil_several(struct trial *trial)
{
    slow_host_2(trial);
    trial->ends[0].latency.minimum *= has(trial, 9) ? 5 : 1;
    trial->ends[1].corrupt = has(trial, 0) && has(trial, 1);
    trial->ends[0].both_ways /= has(trial, 3) && has(trial, 4) ? 4 : 1;
    if (has(trial, 5) && has(trial, 6))
        SET_TEXT(trial->ends[1].error, "no route");
    if (has(trial, 7))
        SET_TEXT(trial->ends[0].link, "tcp");
}

static void each_fault_is_named_once(void)
{
    CHECK_TEXT(faults_of(20, spoil_nothing), "");
    for (int count = 3; count <= 20; count++)
        CHECK_TEXT(faults_of(count, slow_host_2), "slow host 2 -1;");
    CHECK_TEXT(faults_of(8, slow_everything), "slow everywhere -1 -1;");
    CHECK_TEXT(faults_of(2, slow_everything), "slow link 0 1;");
    CHECK_TEXT(faults_of(20, spoil_several), "fell back to TCP 7 -1;slow host 2 -1;slow host 9 -1;"
                                             "corrupting link 0 1;slow link 3 4;dead link 5 6;");
}

static void a_rising_counter_and_a_narrow_slot_are_faults(void)
{
    make_hosts(1, 1);
    hosts[0].port_count = 1;
    hosts[0].ports[0] = (struct port){.device = "mlx5_0",
                                      .number = 1,
                                      .active = true,
                                      .pcie_width = 8,
                                      .pcie_width_max = 16,
                                      .counters = {3, 9}};
    hosts[1] = hosts[0];
    hosts[1].ports[0].counters[0] = 5;
    struct report report = {.host_count = 1, .hosts = hosts};
    judge_host(&report, 0, &hosts[1]);
    if (CHECK_EQUAL(report.fault_count, 2)) {
        CHECK_TEXT(report.faults[0].detail, "mlx5_0 port 1: symbol_error rose by 2");
        CHECK_TEXT(report.faults[1].detail, "mlx5_0 port 1 has x8 and can use x16");
    }
    free(report.faults);
}

static void a_list_of_devices_is_tested_port_by_port(void)
{
    static const char *const cases[][2] = {
        {"", "mlx5_1:2"},
        {"mlx5_10,mlx5_1:1,mlx5_", NULL},
        {"mlx5_0:2:1,mlx5_1", "mlx5_1:2"},
        {"mlx5_1:2:3,mlx5_2", "mlx5_1:2:3"},
        {"mlx5_?:*:5", "mlx5_1:2:5"},
        {"^mlx5_0,mlx5_1:2", NULL},
        {"^mlx5_1:1", "mlx5_1:2"},
    };
    struct port port = {.device = "mlx5_1", .number = 2, .active = true};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char setting[DESCRIPTION_MAX];
        setenv("SKIFF_VERBS_DEVICE", cases[i][0], true);
        if (CHECK_EQUAL(survey_select_port(&port, setting), cases[i][1] != NULL) && cases[i][1])
            CHECK_TEXT(strchr(setting, '=') + 1, cases[i][1]);
    }
    unsetenv("SKIFF_VERBS_DEVICE");
}

int main(void)
{
    unsetenv("SKIFF_BTL");
    TEST(all_pairs_meet_once_in_the_fewest_rounds);
    TEST(a_sample_gives_every_host_about_a_dozen_partners);
    TEST(pairs_that_share_CPUs_take_turns);
    TEST(each_fault_is_named_once);
    TEST(a_rising_counter_and_a_narrow_slot_are_faults);
    TEST(a_list_of_devices_is_tested_port_by_port);
    return tap_done();
}
