#include "run/head/spawn.h"

#include "base/alloc.h"
#include "run/head/cluster.h"
#include "run/head/placing.h"
#include "run/head/run.h"
#include "run/head/syncing.h"

/* A host that is asked for by name gets another chance, however it failed before. */
static void forgive_named_hosts(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->order.program_count; i++) {
        for (uint32_t j = 0; j < plan->programs[i].claims.count; j++)
            cluster_forgive(plan->programs[i].claims.items[j].node);
    }
}

void spawn_on_request(struct name spawner, struct reader *body)
{
    struct spawn_request request;
    bool readable = get_spawn_request(body, &request);
    bool ending = job_lookup(spawner.job)->phase != JOB_RUNNING;
    char *folder = syncing_path_at_home(spawner, readable ? request.folder : "");
    request.folder = folder;
    struct job *job = job_create(0);
    job->spawner = spawner;
    job->spawn_id = request.id;
    job->tolerated = request.tolerate;

    char *error = ending ? xstrdup("the job is being ended")
                  : !readable
                      ? xstrdup("the request is malformed")
                      : plan_from_spawn(&job->plan, &this_run.pool, this_run.options, &request);
    spawn_request_free(&request);
    free(folder);
    if (error) {
        job_answer_spawn(job, error);
        job_destroy(job);
        free(error);
        return;
    }
    syncing_order_at_home(spawner, &job->plan.order);
    forgive_named_hosts(&job->plan);
    placing_try(job);
}
