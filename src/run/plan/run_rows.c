/* The functions of the table's rows for a job that is running: its output, signals and failures. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"
#include "run/tree/process.h"

#include <string.h>

char *apply_output(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    struct options *options = parser->options;
    return output_parse_directives(&options->output, value, &options->merge_streams);
}

char *apply_output_folder(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return output_parse_folder(&parser->options->output, value);
}

char *apply_output_file(struct parser *parser, const struct option *option, const char *value)
{
    return output_parse_file(&parser->options->output, (enum stream)option->detail, value);
}

char *apply_output_prefix(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return output_parse_prefix(&parser->options->output, value ? value : "[%r] ");
}

char *apply_output_from(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    uint32_t rank = 0;
    if (!text_to_number(value, 0, JOB_RANKS_MAX - 1, &rank))
        return xasprintf("\"%s\" is not a rank", value);
    parser->options->output.only_rank = rank + 1;
    return NULL;
}

char *apply_no_recovery(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    (void)value;
    parser->options->survival.any_failure = false;
    return NULL;
}

/* Open MPI takes the last word of a name too. */
char *apply_errhandler(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    const char *start = text_is_one_of(value, "fatal")          ? "mpi_errors_are_"
                        : text_is_one_of(value, "abort|return") ? "mpi_errors_"
                                                                : "";
    char *entry = xasprintf("%s=%s%s", settings[SETTING_ERRHANDLER].variable, start, value);
    words_take(&parser->options->environment, entry);
    return setting_check(SETTING_ERRHANDLER, strchr(entry, '=') + 1);
}

char *apply_truth(struct parser *parser, const struct option *option, const char *value)
{
    *(bool *)((char *)parser->options + option->detail) = text_is_true(value);
    return NULL;
}

char *apply_opposite(struct parser *parser, const struct option *option, const char *value)
{
    return apply_truth(parser, option, text_is_true(value) ? "0" : "1");
}

static bool is_passed_on(const char *name)
{
    sigset_t passed = process_warnings();
    sigaddset(&passed, SIGTSTP);
    sigaddset(&passed, SIGCONT);
    uint32_t number = 0;
    if (text_to_number(name, 1, NSIG - 1, &number))
        return sigismember(&passed, (int)number) == 1;
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigabbrev_np(signal) && strcasecmp(name, sigabbrev_np(signal)) == 0)
            return sigismember(&passed, signal);
    }
    return false;
}

char *apply_forward_signals(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    parser->options->withholds_warnings = strcasecmp(value, "none") == 0;
    struct words names = {0};
    if (!text_is_one_of(value, "none|all"))
        words_split(&names, value, ",");
    char *error = NULL;
    for (size_t i = 0; i < names.count && !error; i++) {
        if (!is_passed_on(names.items[i]))
            error = xasprintf("%s cannot be passed on as a warning (use USR1, USR2, ALRM, URG, "
                              "XCPU or a real-time signal)",
                              names.items[i]);
    }
    words_free(&names);
    return error;
}

/* "[[[days:]hours:]minutes:]seconds", for the option that is the row's help. */
static char *set_duration(struct parser *parser, const struct option *option, const char *value)
{
    static const uint64_t units[] = {1, 60, 3600, 86400};
    struct words parts = {0};
    words_split(&parts, value, ":");
    uint64_t seconds = 0;
    bool valid = parts.count > 0 && parts.count <= COUNT_OF(units);
    for (size_t i = 0; i < parts.count && valid; i++) {
        uint32_t number = 0;
        valid = text_to_number(parts.items[i], 0, UINT32_MAX, &number);
        seconds += number * units[parts.count - 1 - i];
    }
    words_free(&parts);
    char text[24];
    snprintf(text, sizeof text, "%ju", (uintmax_t)seconds);
    return valid ? parser_translate(parser, option->help, text)
                 : xasprintf("\"%s\" is not [[[DAYS:]HOURS:]MINUTES:]SECONDS", value);
}

static const struct option runtime_options[] = {
    {"error-nonzero-status", "0", apply_opposite, FIELD(survival.bad_status), NULL},
    {"abort-nonzero-status", "0", apply_opposite, FIELD(survival.bad_status), NULL},
    IF_TRUE("recoverable", "--keep-going"),
    IF_TRUE("continuous", "--keep-going"),
    IF_TRUE("report-child-jobs-separately", "--report-child-jobs-separately"),
    IF_TRUE("donotlaunch", "--do-not-launch"),
    IF_TRUE("output-proctable", "--display-map"),
    IF_FALSE("fwd-environment", "-genvnone"),
    {"timeout", "TIME", set_duration, 0, "--timeout $"},
    {"spawn-timeout", "TIME", set_duration, 0, "--launch-timeout $"},
    IGNORED("notifyerrors", "1", "calls that involve a failed rank return errors"),
    IGNORED("show-progress", "1", "a slow launch always shows it"),
    IGNORED("report-state-on-timeout", "1", "--timeout always does"),
    IGNORED("get-stack-traces", "1", "--timeout says what each rank waits for"),
    IGNORED("aggregate-help-messages", "1", "each notice is given once"),
    IGNORED("default-exec-agent", "1", "there is no other"),
    ONLY("autorestart", "0|f|false", "no rank is restarted; --keep-going lets the others go on"),
    ONLY("max-restarts", "0", "no rank is restarted; --keep-going lets the others go on"),
    REFUSED("exec-agent", "COMMAND", "put the command before the program"),
    REFUSED("stop-on-exec", "1", "run the rank under a debugger: mpirun -n 1 gdb PROGRAM : ..."),
    REFUSED("stop-in-init", "1", "run the rank under a debugger: mpirun -n 1 gdb PROGRAM : ..."),
    REFUSED("stop-in-app", "1", "run the rank under a debugger: mpirun -n 1 gdb PROGRAM : ..."),
};

/* A name may be cut short, and with no value it is true. */
static char *apply_runtime_option(struct parser *parser, const char *word)
{
    size_t size = strcspn(word, "=");
    for (size_t i = 0; size && i < COUNT_OF(runtime_options); i++) {
        const struct option *row = &runtime_options[i];
        if (strncasecmp(row->names, word, size) != 0)
            continue;
        const char *value = word[size] ? word + size + 1 : row->apply == set_duration ? "" : "1";
        return text_locate(row->names, row->apply(parser, row, value));
    }
    return xasprintf("\"%s\" is not recoverable, error-nonzero-status=false, timeout=TIME or "
                     "another of Open MPI's",
                     word);
}

char *apply_runtime_options(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    struct words words = {0};
    words_split(&words, value, ",");
    char *error = NULL;
    for (size_t i = 0; i < words.count && !error; i++)
        error = apply_runtime_option(parser, words.items[i]);
    words_free(&words);
    return error;
}
