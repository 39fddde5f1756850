#include "run/tree/starter.h"

#include "base/alloc.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* sbatch and salloc export the shape of the job's tasks, and srun takes its defaults from the same
 * variables. A daemon is no such task: it needs all that the job has on its node. */
static bool shapes_a_step(const char *entry)
{
    /* clang-format off */
    static const char *const starts[] = {
        /* How many tasks, and where. */
        "NTASKS", "NPROCS", "DISTRIBUTION", "DIST_PLANESIZE", "HOSTFILE", "ARBITRARY_NODELIST",
        "CONSTRAINT", "OVERCOMMIT", "EXACT", "EXCLUSIVE",
        /* What each gets. */
        "CPUS_PER_", "CPU_BIND", "HINT", "THREADS_PER_CORE", "NCORES_PER_", "NSOCKETS_PER_",
        "CORE_SPEC", "THREAD_SPEC", "MEM_PER_", "MEM_BIND", "TRES_PER_TASK", "TRES_BIND", "GPUS",
        "GPU_BIND", "GRES", "STEP_GRES",
        /* What runs, and until when. */
        "BCAST", "SEND_LIBS", "SRUN_MULTI", "TEST_EXEC", "EXPORT_ENV", "MPI_TYPE", "REMOTE_CWD",
        "WORKING_DIR", "TIMELIMIT", "WAIT=", "KILL_BAD_EXIT", "OOM_KILL_STEP",
        /* Its input and output. */
        "LABELIO", "UNBUFFEREDIO", "STDINMODE", "STDOUTMODE", "STDERRMODE", "INPUT", "OUTPUT",
        "ERROR", "DEBUG=",
    };
    /* clang-format on */
    if (strncmp(entry, "SLURM_", strlen("SLURM_")) != 0 &&
        strncmp(entry, "SRUN_", strlen("SRUN_")) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strncmp(strchr(entry, '_') + 1, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static void use_srun(struct starter *starter, const struct branch_target *target, const char *text)
{
    size_t count = 1;
    for (const char *comma = target->host; (comma = strchr(comma, ',')); comma++)
        count++;
    /* The step shares the nodes with any other, and outlasts any one of its daemons. */
    char *words =
        xasprintf("srun --nodes=%zu --ntasks=%zu --ntasks-per-node=1 --nodelist=%s "
                  "--overlap --whole --cpu-bind=none --mpi=none --kill-on-bad-exit=0 "
                  "--wait=0 --no-kill %s --input=all --quiet --export=ALL "
                  "--job-name=skiff /bin/sh -c",
                  count, count, target->host, target->way == WAY_STEP ? "--label" : "--unbuffered");
    words_split(&starter->command, words, " ");
    free(words);
    /* These would pass through the ranks to any srun of theirs. */
    words_take(
        &starter->command,
        xasprintf("unset SLURM_EXTERNAL_LAUNCHER SLURM_LABELIO SLURM_UNBUFFEREDIO; %s", text));
    /* An srun older than 23.11 would refuse the option, but passes over the variable. */
    words_add(&starter->environment, "SLURM_EXTERNAL_LAUNCHER=1");
    /* This ends an srun that still waits for its step. One that has it goes on while the daemons
     * clear up, for which SIGTERM would leave them no time. */
    starter->death_signal = SIGALRM;
}

/* ssh takes the first value of each option, so the user's own come first and win. */
static void add_options(struct words *command, const struct branch_target *target)
{
    const char *name = basename(command->items[0]);
    if (strcmp(name, "qrsh") == 0 && !words_contain(command, "-inherit"))
        words_split(command, "-inherit -V", " ");
    if (strcmp(name, "ssh") == 0) {
        words_split(command, "-T -o BatchMode=yes", " ");
        if (target->patience) {
            words_add(command, "-o");
            words_take(command, xasprintf("ConnectTimeout=%u", target->patience));
        }
    }
    if (target->port) {
        words_add(command, "-p");
        words_take(command, xasprintf("%u", target->port));
    }
    if (*target->user) {
        words_add(command, "-l");
        words_add(command, target->user);
    }
}

/* The batch systems' starters relay streams through daemons of their own, made for a job's text. */
static enum script_link link_through(const struct words *agent)
{
    const char *name = basename(agent->items[0]);
    return strcmp(name, "qrsh") == 0 || strcmp(name, "blaunch") == 0 ? SCRIPT_STANDBY
                                                                     : SCRIPT_STDIO;
}

void starter_init(struct starter *starter, const struct branch_target *target,
                  const struct tree_settings *tree, struct script *script)
{
    const struct words *agent = target->way == WAY_BATCH ? &tree->batch_agent : &tree->agent;
    bool by_srun = target->way == WAY_STEP || target->way == WAY_SRUN;
    script->link = target->way == WAY_STEP ? SCRIPT_TETHERED
                   : by_srun               ? SCRIPT_STDIO
                                           : link_through(agent);
    char *text = script_text(script, tree);
    *starter = (struct starter){.death_signal = SIGTERM};
    if (by_srun) {
        use_srun(starter, target, text);
    } else {
        words_add_all(&starter->command, agent);
        add_options(&starter->command, target);
        words_add(&starter->command, target->host);
        words_take(&starter->command, xasprintf("exec /bin/sh -c '%s'", text));
    }
    free(text);
    for (char **entry = environ; *entry; entry++) {
        if (!by_srun || !shapes_a_step(*entry))
            words_add(&starter->environment, *entry);
    }
}

void starter_free(struct starter *starter)
{
    words_free(&starter->command);
    words_free(&starter->environment);
}
