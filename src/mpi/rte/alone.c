/* A program that no launcher started is a job of one. */
#include "base/host.h"
#include "base/log.h"
#include "base/settings.h"
#include "mpi/rte/daemon.h"
#include "mpi/rte/source.h"
#include "mpi/rte/stray.h"

#include <stdlib.h>

/* Running alone under a launcher that started several of us would make each one rank 0. */
static int refuse_foreign_launcher(void)
{
    static const struct {
        const char *size_variable;
        const char *launcher;
        const char *remedy;
    } launchers[] = {
        {"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", "start it with Skiff's mpirun"},
        {"PMI_SIZE", "a launcher that gave it no PMI_FD", "start it with Skiff's mpirun"},
        {"SLURM_STEP_NUM_TASKS", "srun without PMI-1", "use srun --mpi=pmi2, or Skiff's mpirun"},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *size = getenv(launchers[i].size_variable);
        if (size && strtol(size, NULL, 10) > 1)
            return failure(MPI_ERR_OTHER,
                           "this Skiff program is one of %s started by %s, through which it "
                           "cannot find the others (%s; to run alone, unset %s)",
                           size, launchers[i].launcher, launchers[i].remedy,
                           launchers[i].size_variable);
    }
    const char *rank = getenv("PMIX_RANK");
    if (rank && strtol(rank, NULL, 10) > 0)
        return failure(MPI_ERR_OTHER, "this Skiff program was started by a launcher that speaks "
                                      "only PMIx (start it with Skiff's mpirun)");
    return MPI_SUCCESS;
}

static int open_alone(void)
{
    int error = daemon_sent_away() ? MPI_SUCCESS : refuse_foreign_launcher();
    if (error)
        return error;
    stray_check();
    rte_self.name.rank = 0;
    host_random(&rte_self.name.job, sizeof rte_self.name.job);
    host_random(rte_self.key, sizeof rte_self.key);
    rte_self.size = 1;
    rte_self.crowded = setting_is_on(SETTING_CROWDED, false);
    rte_self.universe_size = (int)uv_available_parallelism();
    source_set_nodes(&(struct node_run){.count = 1}, 1);
    return MPI_SUCCESS;
}

static void say_cause(int status, const char *cause)
{
    (void)status;
    log_say("%s", cause);
}

const struct source source_alone = {
    .open = open_alone,
    .inquire = source_inquire_nobody,
    .notice = source_notice_by_log,
    .abort = say_cause,
};
