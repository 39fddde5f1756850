#include "run/plan/option_table.h"

#include "base/alloc.h"
#include "run/plan/allocation.h"
#include "run/plan/environment.h"
#include "run/plan/policy.h"

#include <string.h>

#define PROGRAM_FIELD(name) offsetof(struct program_options, name)

static void *field_of(void *record, const struct option *option)
{
    return (char *)record + option->detail;
}

char *option_set_flag(struct parser *parser, const struct option *option, const char *value)
{
    (void)value;
    *(bool *)field_of(parser->options, option) = true;
    return NULL;
}

static char *parse_count(const char *value, uint32_t *count)
{
    if (text_to_number(value, 1, JOB_RANKS_MAX, count))
        return NULL;
    return xasprintf("\"%s\" is not a number from 1 to %d", value, JOB_RANKS_MAX);
}

char *option_set_count(struct parser *parser, const struct option *option, const char *value)
{
    return parse_count(value, field_of(parser->options, option));
}

static char *set_rank_count(struct parser *parser, const struct option *option, const char *value)
{
    return parse_count(value, field_of(parser->program, option));
}

static char *set_seconds(struct parser *parser, const struct option *option, const char *value)
{
    if (text_to_milliseconds(value, field_of(parser->options, option)))
        return NULL;
    return xasprintf("\"%s\" is not a number of seconds", value);
}

static char *replace_text(char **text, const char *value)
{
    free(*text);
    *text = xstrdup(value);
    return *value ? NULL : xstrdup("the value is empty");
}

char *option_set_text(struct parser *parser, const struct option *option, const char *value)
{
    return replace_text(field_of(parser->options, option), value);
}

static char *set_program_text(struct parser *parser, const struct option *option, const char *value)
{
    return replace_text(field_of(parser->program, option), value);
}

static char *set_program_file(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return replace_text(&parser->program_file, value);
}

static char *set_setting(struct parser *parser, const struct option *option, const char *value)
{
    enum setting setting = (enum setting)option->detail;
    char *error = setting_check(setting, value);
    if (!error && !parser_is_overruled(parser, setting))
        words_take(&parser->options->environment,
                   xasprintf("%s=%s", settings[setting].variable, value));
    return error;
}

static char *set_profile(struct parser *parser, const struct option *option, const char *value)
{
    struct options *options = parser->options;
    options->profile = true;
    words_take(&options->environment, xasprintf("%s=on", settings[SETTING_PROFILE].variable));
    return option->value ? replace_text(&options->profile_json, value) : NULL;
}

static char *set_action(struct parser *parser, const struct option *option, const char *value)
{
    struct options *options = parser->options;
    options->action = (enum action)option->detail;
    words_add(&options->action_arguments, option->names);
    if (value)
        words_add(&options->action_arguments, value);
    for (const char *word = NULL; (word = parser_take(parser));)
        words_add(&options->action_arguments, word);
    return NULL;
}

static char *add_hosts(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    parser->program->hosts.allows_relative = true;
    return hosts_parse_list(&parser->program->hosts, value);
}

static char *add_files(struct parser *parser, const struct option *option, const char *value)
{
    words_split(field_of(parser->options, option), value, ",");
    return NULL;
}

static char *set_sync(struct parser *parser, const struct option *option, const char *value)
{
    struct options *options = parser->options;
    if (options->sync_folder)
        return xstrdup("a run has one such folder (give one that holds both)");
    if (option->detail != ACTION_RUN) {
        options->action = (enum action)option->detail;
        words_add(&options->action_arguments, option->names);
    }
    return replace_text(&options->sync_folder, value);
}

static char *add_word(struct parser *parser, const struct option *option, const char *value)
{
    words_add(field_of(parser->options, option), value);
    return *value ? NULL : xstrdup("the value is empty");
}

static char *set_oversubscription(struct parser *parser, const struct option *option,
                                  const char *value)
{
    (void)value;
    parser->options->map.oversubscription = (enum oversubscription)option->detail;
    return NULL;
}

char *apply_quota(struct parser *parser, const struct option *option, const char *value)
{
    uint32_t quota = 0;
    char *error = parse_count(value, &quota);
    policy_set_quota(&parser->options->map, (enum level)option->detail, quota);
    parser->map_is_default = false;
    return error;
}

/* A policy replaces one that came from a file or a variable. Modifiers alone add to it. */
static char *set_mapping(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    struct map_policy *map = &parser->options->map;
    uint32_t width = map->binding.width;
    if (*value != ':' && parser->map_is_default) {
        policy_forget_map(map);
        map->binding.width = parser->width_is_default ? 0 : width;
        parser->map_is_default = false;
    }
    parser->width_is_default = parser->width_is_default && !strcasestr(value, "pe=");
    return policy_parse_map(map, value);
}

static char *set_ranking(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return policy_parse_rank(&parser->options->map, value);
}

static char *set_binding(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return policy_parse_bind(&parser->options->map.binding, value);
}

static char *set_cpus(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return policy_set_cpus(&parser->options->map, value);
}

static char *set_rankfile(struct parser *parser, const struct option *option, const char *value)
{
    char *error = set_mapping(parser, option, "rankfile");
    return error ? error : policy_set_file(&parser->options->map, value);
}

/* Intel MPI's -s says who reads stdin. */
static char *set_preload(struct parser *parser, const struct option *option, const char *value)
{
    const char *next = parser->next[0];
    if (next && parser->next[1] &&
        (text_is_one_of(next, "all|none") || (*next && !next[strspn(next, "0123456789,-")])))
        return parser_apply(parser, "stdin", parser_take(parser));
    return option_set_flag(parser, option, value);
}

static char *set_agent(struct parser *parser, const struct option *option, const char *value)
{
    struct words *words = field_of(parser->options, option);
    words_free(words);
    parser->options->starter = STARTER_AGENT;
    char *error = text_split_command(value, words);
    bool missing = !error && words == &parser->options->agent && !words->count;
    return missing ? xstrdup("the command is empty") : error;
}

static char *set_bootstrap(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    if (strcmp(value, "slurm") == 0) {
        parser->options->starter = STARTER_SRUN;
        return NULL;
    }
    if (!text_is_one_of(value, "ssh|rsh|sge|lsf|fork"))
        return xasprintf(
            "\"%s\" is not ssh, rsh, slurm, sge, lsf or fork (--agent takes any command)", value);
    parser->options->starter = STARTER_AGENT;
    struct words *agent = &parser->options->agent;
    if (!agent->count && strcmp(value, "rsh") == 0)
        words_add(agent, value);
    else if (!agent->count)
        allocation_name_agent(value, agent);
    return NULL;
}

static char *set_input(struct parser *parser, const struct option *option, const char *value)
{
    uint32_t *rank = field_of(parser->options, option);
    *rank = NO_RANK;
    if (strcmp(value, "none") == 0 || text_to_number(value, 0, JOB_RANKS_MAX - 1, rank))
        return NULL;
    if (strcmp(value, "all") == 0 || strchr(value, ','))
        return xstrdup("only one rank can read stdin (give the others a file)");
    return xasprintf("\"%s\" is neither a rank nor none", value);
}

static char *set_abi(struct parser *parser, const struct option *option, const char *value)
{
    enum face *face = field_of(parser->options, option);
    for (enum face each = FACE_ANY; each < FACE_COUNT; each++) {
        if (strcmp(value, faces[each].name) == 0) {
            *face = each;
            return NULL;
        }
    }
    return xasprintf("\"%s\" is not auto, standard, mpich, openmpi or native", value);
}

static const struct option rows[] = {
    {.help = "Ranks and hosts"},
    {"-n -np -c", "N", set_rank_count, PROGRAM_FIELD(count), "start N ranks (default: one a slot)"},
    {"-H --host", "HOSTS", add_hosts, 0, "run on these: a,b:4,user@c,n[01-16]"},
    {"--hostfile -machinefile", "FILE", set_program_text, PROGRAM_FIELD(hostfile),
     "run on the hosts in FILE; see hostfile(5)"},
    {"--default-hostfile", "FILE", option_set_text, FIELD(default_hostfile),
     "the same, unless hosts are given otherwise"},
    {"--app", "FILE", set_program_file, 0, "read the programs from FILE, one a line"},
    {"--nolocal", NULL, option_set_flag, FIELD(map.no_local), "put no rank on this host"},
    {"--oversubscribe", NULL, set_oversubscription, OVERSUBSCRIBE_ALLOW,
     "say nothing of more ranks than slots"},
    {"--nooversubscribe", NULL, set_oversubscription, OVERSUBSCRIBE_REFUSE,
     "refuse more ranks than slots"},
    {"--universe-size", "N", option_set_count, FIELD(universe_size),
     "set MPI_UNIVERSE_SIZE (default: all slots)"},

    {.help = "Mapping and binding"},
    {"-N", "N", apply_quota, LEVEL_DEFAULT, "put N ranks on each host"},
    {"--map-by", "POLICY", set_mapping, 0,
     "slot, node, core, l3cache, numa, package, seq, ppr:N:PART; :PE=N"},
    {"--rank-by", "ORDER", set_ranking, 0, "number the ranks by slot, node, core or package"},
    {"--bind-to", "PART", set_binding, 0, "none, hwthread, core, l3cache, numa or package"},
    {"--cpu-list", "CORES", set_cpus, 0, "use only these cores of each host: 0,2-4"},
    {"-rf --rankfile", "FILE", set_rankfile, 0,
     "give each rank its host and cores; see hostfile(5)"},
    {"--use-hwthread-cpus", NULL, option_set_flag, FIELD(map.binding.threads_are_cores),
     "count hardware threads as cores"},
    {"--display-map", NULL, option_set_flag, FIELD(display_map), "say which ranks each host gets"},
    {"--report-bindings", NULL, option_set_flag, FIELD(report_bindings),
     "say which CPUs each rank gets"},

    {.help = "Environment and files"},
    {"-x", "KEY[=VALUE]", apply_export, SCOPE_FIRST_IS_JOB, "give the ranks a variable"},
    {"--wdir -wd", "FOLDER", set_program_text, PROGRAM_FIELD(folder), "run in FOLDER"},
    {"--path", "FOLDERS", set_program_text, PROGRAM_FIELD(search),
     "look for the program here before PATH"},
    {"-s --preload-binary", NULL, set_preload, FIELD(preload_binary),
     "send the program even to hosts that have one"},
    {"--preload-files", "FILES", add_files, FIELD(preload_files),
     "put these in each working folder for the run"},
    {"--sync", "FOLDER", set_sync, ACTION_RUN, "run in copies of FOLDER; bring the results back"},
    {"--sync-exclude", "PATTERN", add_word, FIELD(sync_excludes), "leave these out, both ways"},
    {"--sync-clear", "FOLDER", set_sync, ACTION_SYNC_CLEAR, "remove the copies, and run nothing"},
    {"--abi", "ABI", set_abi, FIELD(face), "force standard, mpich or openmpi; or native"},

    {.help = "Input and output"},
    {"--stdin", "RANK", set_input, FIELD(input_rank), "who reads stdin (default: 0), or none"},
    {"--tag-output", NULL, option_set_flag, FIELD(output.tag),
     "start lines with [job,rank]<stream>:"},
    {"-l -prepend-rank", NULL, apply_output_prefix, 0, "start lines with [rank]"},
    {"--timestamp-output", NULL, option_set_flag, FIELD(output.timestamp),
     "start lines with the time"},
    {"--merge-stderr-to-stdout", NULL, option_set_flag, FIELD(merge_streams),
     "make the two one stream"},
    {"--output-filename", "FOLDER", apply_output_folder, 0,
     "copy output to FOLDER/1/rank.N/stdout and stderr"},
    {"--profile", NULL, set_profile, 0, "say at the end where the time and the bytes went"},
    {"--profile-json", "FILE", set_profile, 0, "and write that here, for every rank"},

    {.help = "Launch"},
    {"--agent -launcher-exec -bootstrap-exec", "COMMAND", set_agent, FIELD(agent),
     "reach hosts with COMMAND (default: ssh)"},
    {"--agent-args -bootstrap-exec-args", "WORDS", set_agent, FIELD(agent_arguments),
     "add WORDS to that command"},
    {"-bootstrap -launcher", "KIND", set_bootstrap, 0, "ssh, rsh, slurm, sge, lsf or fork"},
    {"--fanout", "N", option_set_count, FIELD(fanout),
     "let each daemon start N others (default: 32)"},
    {"--no-tree", NULL, option_set_flag, FIELD(no_tree), "start every daemon from this host"},
    {"--skip-dead-hosts", NULL, option_set_flag, FIELD(skip_dead_hosts),
     "run on the hosts that answer"},
    {"--keep-going", NULL, option_set_flag, FIELD(survival.any_failure),
     "let the other ranks go on when one fails"},
    {"-v --verbose", NULL, option_set_flag, FIELD(verbose), "give a timed account of the launch"},

    {.help = "Time limits, in seconds (0 for none)"},
    {"--timeout", "SECONDS", set_seconds, FIELD(timeout),
     "say what ranks wait for and end with status 110"},
    {"--launch-timeout", "SECONDS", set_seconds, FIELD(launch_timeout),
     "give up on hosts that do not answer (default: 60)"},
    {"--dead-after", "SECONDS", set_seconds, FIELD(dead_after),
     "end the job if a host falls silent (default: 60)"},
    {"--grace", "SECONDS", set_seconds, FIELD(grace),
     "time to exit before SIGKILL (default: 3; 0 is at once)"},

    {.help = "Transports"},
    {"--btl", "TRANSPORTS", set_setting, SETTING_BTL,
     "use only these of shm,verbs,tcp; ^ excludes"},
    {"--tcp-include", "NETWORKS", set_setting, SETTING_TCP_INCLUDE,
     "use only these interfaces or CIDR networks"},
    {"--tcp-exclude", "NETWORKS", set_setting, SETTING_TCP_EXCLUDE, "never use these"},
    {"--tcp-ports --port-range", "FIRST-LAST", set_setting, SETTING_TCP_PORTS,
     "listen on these ports"},
    {"--verbs-device", "DEVICE[:PORT[:GID]]", set_setting, SETTING_VERBS_DEVICE,
     "use only these adapters"},
    {"--verbs-level", "N", set_setting, SETTING_VERBS_LEVEL, "use this service level"},
    {"--verbs-pkey", "KEY", set_setting, SETTING_VERBS_PKEY, "use this InfiniBand partition"},
    {"--verbs-traffic-class", "N", set_setting, SETTING_VERBS_TRAFFIC_CLASS,
     "give RoCE packets this traffic class"},
    {"--verbs-timeout", "N", set_setting, SETTING_VERBS_TIMEOUT,
     "send a packet again after 4.096 us << N"},
    {"--verbs-retries", "N", set_setting, SETTING_VERBS_RETRIES, "and at most so many times"},
    {"--mca", "KEY VALUE", apply_mca, 0, "set one of Open MPI's parameters"},

    {.help = "Instead of a program; what follows each is its own"},
    {"--pingpong", NULL, set_action, ACTION_PINGPONG, "measure latency and bandwidth"},
    {"--check", NULL, set_action, ACTION_CHECK, "test every host and link"},
    {"--cc", NULL, set_action, ACTION_CC, "compile and link C"},
    {"--cxx", NULL, set_action, ACTION_CXX, "compile and link C++"},
    {"--fc", NULL, set_action, ACTION_FC, "compile and link Fortran"},
    {"--install", "FOLDER", set_action, ACTION_INSTALL, "lay out bin, include, lib and manuals"},
    {"--adopt", NULL, set_action, ACTION_ADOPT, "serve a lone program; only the library uses it"},
    {"--licenses", NULL, set_action, ACTION_LICENSES, "print the licences of what is built in"},
    {"-V --version", NULL, set_action, ACTION_VERSION, "print the version"},
    {"-h --help", NULL, set_action, ACTION_HELP,
     "print this; --help all adds other launchers' options"},
};

const struct option_list own_options = {rows, COUNT_OF(rows)};
