#include "run/head/profile.h"

#include "base/alloc.h"
#include "run/head/output.h"
#include "run/head/profile_sum.h"
#include "run/head/run.h"

#include <sys/stat.h>

static struct profile_sum sum;
static FILE *json_file;

char *profile_prepare(void)
{
    const char *path = this_run.options->profile_json;
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR))
        return xasprintf("--profile-json takes the name of a file to write, and %s is a program",
                         path);
    json_file = path ? fopen(path, "we") : NULL;
    return path && !json_file ? xasprintf("cannot write %s: %m", path) : NULL;
}

void profile_on_report(const struct job *job, uint32_t rank, struct reader *body)
{
    struct name name = {job->id, rank};
    struct rank_profile *known = map_get(&sum.by_name, &name, sizeof name);
    if (!known) {
        map_put(&sum.by_name, &name, sizeof name, known = xcalloc(1, sizeof *known));
        known->job_number = job->number;
        known->rank = rank;
        known->host = xstrdup(this_run.pool.nodes[job->ranks[rank].node].name);
    }
    get_profile(body, &known->profile);
}

static bool write_json(void)
{
    struct buffer text = {0};
    profile_sum_write_json(&sum, &text);
    bool written = fwrite(text.data, text.size, 1, json_file) == 1;
    written = fclose(json_file) == 0 && written;
    if (!written)
        say("cannot write %s: %m", this_run.options->profile_json);
    buffer_free(&text);
    return written;
}

bool profile_show(void)
{
    profile_sum_up(&sum);
    if (sum.count) {
        struct buffer text = {0};
        profile_sum_write_screen(&sum, &text);
        say("%.*s", (int)text.size - 1, text.data);
        buffer_free(&text);
    } else if (this_run.options->profile && this_run.jobs_launched) {
        say("no profile: the ranks ended early, or do not use this release's MPI library");
    }
    return !json_file || write_json();
}
