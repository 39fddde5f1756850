/* ompi_info and mpichversion, which scripts run to learn what an MPI can do. The answers have the
 * shape that those scripts read, and are true of Skiff: neither claims to be the other MPI. */
#include "base/alloc.h"
#include "base/log.h"
#include "base/version.h"
#include "base/words.h"
#include "run/kit/install.h"
#include "run/kit/kit.h"

#include <stdio.h>
#include <string.h>

enum topic {
    TOPIC_VERSION = 1 << 0,
    TOPIC_BUILD = 1 << 1,
    TOPIC_COMPONENTS = 1 << 2,
    TOPIC_PARAMETERS = 1 << 3,
    TOPIC_PATHS = 1 << 4,
    TOPICS_ALL = (1 << 5) - 1,
};

/* "ompi_info | grep cuda" takes any line for a yes, so what Skiff lacks is only a parameter. */
static const struct fact {
    enum topic topic;
    const char *label;
    const char *key;
    const char *value; /* for a path, what follows the prefix */
} facts[] = {
    {TOPIC_VERSION, "Package", "package", "Skiff"},
    {TOPIC_VERSION, "Skiff", "skiff:version:full", SKIFF_VERSION},
    {TOPIC_VERSION, "MPI API", "mpi-api:version:full", "5.0"},
    {TOPIC_PATHS, "Prefix", "path:prefix", ""},
    {TOPIC_PATHS, "Bindir", "path:bindir", "/bin"},
    {TOPIC_PATHS, "Libdir", "path:libdir", "/lib"},
    {TOPIC_PATHS, "Incdir", "path:incdir", "/include"},
    {TOPIC_PATHS, "Mandir", "path:mandir", "/share/man"},
    {TOPIC_BUILD, "C bindings", "bindings:c", "yes"},
    {TOPIC_BUILD, "C++ bindings", "bindings:cxx", "no"},
    {TOPIC_BUILD, "Fort mpif.h", "bindings:mpif.h", "yes (all)"},
    {TOPIC_BUILD, "Fort use mpi", "bindings:use_mpi", "yes (full: ignore TKR)"},
    {TOPIC_BUILD, "Fort use mpi_f08", "bindings:use_mpi_f08", "yes"},
    {TOPIC_BUILD, "Java bindings", "bindings:java", "no"},
    {TOPIC_BUILD, "C profiling", "option:profiling:c", "yes"},
    {TOPIC_BUILD, "Thread support", "option:threads", "posix (MPI_THREAD_MULTIPLE: yes)"},
    {TOPIC_BUILD, "Heterogeneous support", "options:heterogeneous", "no"},
    {TOPIC_BUILD, "IPv6 support", "options:ipv6", "yes"},
    {TOPIC_COMPONENTS, "MCA btl", "mca:btl", "self"},
    {TOPIC_COMPONENTS, "MCA btl", "mca:btl", "shm"},
    {TOPIC_COMPONENTS, "MCA btl", "mca:btl", "tcp"},
    {TOPIC_COMPONENTS, "MCA btl", "mca:btl", "verbs"},
    {TOPIC_COMPONENTS, "MCA ras", "mca:ras", "slurm"},
    {TOPIC_COMPONENTS, "MCA ras", "mca:ras", "pbs"},
    {TOPIC_COMPONENTS, "MCA ras", "mca:ras", "gridengine"},
    {TOPIC_COMPONENTS, "MCA ras", "mca:ras", "lsf"},
    {TOPIC_PARAMETERS, "mpi_built_with_cuda_support",
     "mca:mpi:base:param:mpi_built_with_cuda_support:value", "false"},
    {TOPIC_PARAMETERS, "opal_built_with_cuda_support",
     "mca:opal:base:param:opal_built_with_cuda_support:value", "false"},
};

struct probe {
    unsigned topics;
    const char *path; /* the one that is asked for, or NULL for all */
    bool parsable;
    bool version_alone;
};

static int finish(void)
{
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool is_among(const char *word, const char *names)
{
    struct words list = {0};
    words_split(&list, names, " ");
    bool found = words_contain(&list, word + strspn(word, "-"));
    words_free(&list);
    return found;
}

/* Returns false if the option is unknown. The words that are no options are their values. */
static bool read_option(struct probe *probe, char *const *words)
{
    if (is_among(*words, "parsable parseable pretty-print")) {
        probe->parsable = !is_among(*words, "pretty-print");
    } else if (is_among(*words, "V version v")) {
        probe->version_alone = true;
    } else if (is_among(*words, "a all")) {
        probe->topics = TOPICS_ALL;
    } else if (is_among(*words, "c config")) {
        probe->topics |= TOPIC_BUILD;
    } else if (is_among(*words, "param params type t")) {
        probe->topics |= TOPIC_PARAMETERS;
    } else if (is_among(*words, "path") && words[1]) {
        probe->topics |= TOPIC_PATHS;
        probe->path = strcmp(words[1], "all") == 0 ? NULL : words[1];
    } else {
        return is_among(*words, "l level internal s selected-only mca gmca");
    }
    return true;
}

/* Returns whether there were any. */
static bool print_facts(const struct probe *probe, const char *prefix)
{
    bool any = false;
    for (const struct fact *fact = facts; fact < facts + COUNT_OF(facts); fact++) {
        bool is_path = fact->topic == TOPIC_PATHS;
        if (!(probe->topics & fact->topic) ||
            (is_path && probe->path && strcasecmp(probe->path, fact->label) != 0))
            continue;
        printf(probe->parsable ? "%s:%s%s\n" : "%24s: %s%s\n",
               probe->parsable ? fact->key : fact->label, is_path ? prefix : "", fact->value);
        any = true;
    }
    return any;
}

int kit_ompi_info(char **arguments)
{
    struct probe probe = {0};
    log_set_prefix("ompi_info");
    for (; *arguments; arguments++) {
        if (**arguments == '-' && !read_option(&probe, arguments)) {
            log_say("this is Skiff's, which takes --version, --all, --config, --param, --path NAME "
                    "and --parsable");
            return is_among(*arguments, "h help") ? EXIT_SUCCESS : EXIT_FAILURE;
        }
    }
    if (probe.version_alone && !probe.parsable && !probe.topics) {
        puts("Skiff v" SKIFF_VERSION);
        return finish();
    }
    if (!probe.topics)
        probe.topics = probe.version_alone ? TOPIC_VERSION : TOPICS_ALL & ~TOPIC_PARAMETERS;

    char *prefix = probe.topics & TOPIC_PATHS ? install_find() : xstrdup("");
    bool answered = prefix && print_facts(&probe, prefix);
    if (prefix && !answered)
        log_say("Skiff has no %s (try --path all)", probe.path);
    free(prefix);
    return answered ? finish() : EXIT_FAILURE;
}

int kit_mpichversion(char **arguments)
{
    static const struct {
        const char *options;
        const char *line; /* empty if there is nothing to say */
    } answers[] = {
        {"v version", "Skiff Version:      " SKIFF_VERSION "\n"},
        {"d device", "Skiff Device:       shm verbs tcp\n"},
        {"f features",
         "Skiff features:     standard ABI, threads, dynamic processes, RMA, MPI-IO, Fortran\n"},
        {"D date patches c configure b compiler u custom", ""},
    };
    unsigned asked = *arguments ? 0 : ~0U;
    log_set_prefix("mpichversion");
    for (; *arguments; arguments++) {
        size_t i = 0;
        while (i < COUNT_OF(answers) && !is_among(*arguments, answers[i].options))
            i++;
        if (i == COUNT_OF(answers)) {
            log_say("this is Skiff's, which takes --version, --device and --features");
            return EXIT_FAILURE;
        }
        asked |= 1U << i;
    }
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        fputs(asked & 1U << i ? answers[i].line : "", stdout);
    return finish();
}
