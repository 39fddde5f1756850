#include "run/head/syncing.h"

#include "base/alloc.h"
#include "run/head/cluster.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/sync/home.h"
#include "run/sync/relocate.h"

#include <string.h>
#include <unistd.h>

enum {
    /* In milliseconds. A terminal shows progress after a few ticks, and a log now and then. */
    TICK_TIME = 250,
    TERMINAL_TICKS = 3,
    FIRST_LOG_TICKS = 12,
    LOG_TICKS = 120,
    /* From an interrupt: for the results, since it may have been meant for the ranks; and then for
     * the clerk to remove its drafts, unless it is stuck in a file system. */
    LAST_CHANCE_TIME = 1000,
    ABANDON_TIME = 1000,
};

enum stage {
    STAGE_UNSTARTED,
    STAGE_SERVING,
    STAGE_FINISHING,
    STAGE_OVER,
};

/* While it has neither, its copy is being made. */
struct mirrored {
    char *path; /* of the folder there */
    char *error;
};

static struct {
    enum stage stage;
    struct map nodes; /* of struct mirrored */
    uint32_t unready; /* of those, how many are being made */
    void (*changed)(void);
    void (*finished)(bool all_came);
    char *status; /* NULL when nothing is under way */
    unsigned ticks;
    bool interrupted;
    bool abandoned;
    struct timer *tick;
    struct timer *abandonment;
} syncing;

static struct mirrored *find(uint32_t node)
{
    return map_get(&syncing.nodes, &node, sizeof node);
}

static bool is_being_made(const struct mirrored *mirrored)
{
    return mirrored && !mirrored->path && !mirrored->error;
}

static void on_ready(uint32_t node, const char *path)
{
    struct mirrored *mirrored = find(node);
    if (!is_being_made(mirrored))
        return;
    mirrored->path = xstrdup(path);
    trace("%s has the folder as %s", this_run.pool.nodes[node].name, path);
    if (--syncing.unready == 0)
        syncing.changed();
}

static void on_failed(uint32_t node, const char *reason)
{
    struct mirrored *mirrored = find(node);
    if (!is_being_made(mirrored))
        return;
    syncing.unready--;
    mirrored->error = xstrdup(reason);
    syncing.changed();
}

static void on_say(const char *line)
{
    say("%s", line);
}

static void on_tick(void *context)
{
    (void)context;
    syncing.ticks++;
    if (isatty(STDERR_FILENO) && syncing.ticks >= TERMINAL_TICKS)
        output_status(syncing.status);
    else if (syncing.ticks % LOG_TICKS == FIRST_LOG_TICKS)
        say("%s", syncing.status);
    timer_start(syncing.tick, TICK_TIME);
}

static void on_status(const char *line)
{
    if (*line && !syncing.status) {
        syncing.ticks = 0;
        timer_start(syncing.tick, TICK_TIME);
    } else if (!*line) {
        timer_stop(syncing.tick);
        output_status(NULL);
    }
    free(syncing.status);
    syncing.status = *line ? xstrdup(line) : NULL;
}

static void on_done(bool all_is_home)
{
    if (syncing.stage == STAGE_OVER)
        return;
    syncing.stage = STAGE_OVER;
    on_status("");
    timer_stop(syncing.abandonment);
    trace("the copies are closed");
    syncing.finished(all_is_home);
}

static void abandon(void *context)
{
    (void)context;
    if (!syncing.abandoned) {
        syncing.abandoned = true;
        home_abandon();
        timer_start(syncing.abandonment, ABANDON_TIME);
        return;
    }
    say("some results may not have come back; the next run with --sync %s brings them",
        this_run.options->sync_folder);
    on_done(false);
}

static bool is_inside(const char *path)
{
    char *real = realpath(path, NULL);
    const char *folder = home_paths()->items[0];
    size_t size = strlen(folder);
    bool inside = real && strncmp(real, folder, size) == 0 && (!real[size] || real[size] == '/');
    free(real);
    return inside;
}

/* Hosts know the folder by its name, so a path that leads into it must start with that. */
static void straighten(char **path)
{
    char *real = is_inside(*path) ? realpath(*path, NULL) : NULL;
    if (!real)
        return;
    free(*path);
    *path = real;
}

/* Ranks start in the folder, unless mpirun was started in a part of it or --wdir says otherwise. */
static void start_in_folder(struct order_program *program)
{
    char **name = &program->arguments.items[0];
    if (!program->folder_required && !is_inside(program->folder)) {
        char *from_here = xasprintf("%s/%s", program->folder, *name);
        free(program->folder);
        program->folder = xstrdup(home_paths()->items[0]);
        if (**name != '/' && strchr(*name, '/') && access(from_here, F_OK) == 0) {
            char *base = strrchr(from_here, '/');
            char *folder = xstrndup(from_here, (size_t)(base - from_here));
            straighten(&folder);
            free(*name);
            *name = xasprintf("%s%s", folder, base);
            free(folder);
        }
        free(from_here);
    }
    /* If that part is excluded, ranks would otherwise write their results in the login's folder. */
    program->folder_required = true;
    straighten(&program->folder);
}

char *syncing_init(struct plan *first, void (*changed)(void))
{
    static const struct home_listener listener = {on_ready, on_failed, on_say, on_status, on_done};
    const struct options *options = this_run.options;
    bool clears = options->action == ACTION_SYNC_CLEAR;
    if (!options->sync_folder)
        return options->sync_excludes.count ? xstrdup("--sync-exclude needs --sync") : NULL;
    if (clears && options->programs->arguments.count)
        return xstrdup("--sync-clear runs no program");
    if (clears) {
        first->programs->count = 0;
        first->programs->one_per_machine = true;
    }
    syncing.changed = changed;
    struct home_settings given = {options->sync_folder, &options->sync_excludes, clears};
    char *error = home_init(&given, &listener);
    for (uint32_t i = 0; i < first->order.program_count && !error && !clears && !options->dry_run;
         i++)
        start_in_folder(&first->order.programs[i]);
    return error;
}

static char *start(void)
{
    char *error = home_start();
    if (error)
        return error;
    syncing.stage = STAGE_SERVING;
    syncing.tick = timer_make(on_tick, NULL);
    syncing.abandonment = timer_make(abandon, NULL);
    return NULL;
}

char *syncing_await(struct job *job)
{
    if (!this_run.options->sync_folder || this_run.options->dry_run)
        return NULL;
    const struct order *order = &job->plan.order;
    char *error = syncing.stage == STAGE_UNSTARTED ? start() : NULL;
    struct map seen = {0};
    uint32_t unready_before = syncing.unready;
    bool ready = true;
    for (uint32_t i = 0; i < order->run_count && !error; i++) {
        uint32_t node = order->runs[i].node;
        struct mirrored *mirrored = find(node);
        if (node == LOCAL_NODE || map_put(&seen, &node, sizeof node, job))
            continue;
        if (!mirrored) {
            map_put(&syncing.nodes, &node, sizeof node, mirrored = xcalloc(1, sizeof *mirrored));
            home_want(node, this_run.pool.nodes[node].name);
            syncing.unready++;
        }
        error = mirrored->error ? xstrdup(mirrored->error) : NULL;
        ready = ready && mirrored->path;
        put_u32(&job->awaited, node);
    }
    map_clear(&seen, NULL);
    if (syncing.unready > unready_before)
        home_begin();
    if (ready || error)
        buffer_free(&job->awaited);
    return error;
}

static struct move outward_move(struct name spawner)
{
    const struct job_rank *rank = job_lookup_rank(spawner);
    const struct mirrored *mirrored = rank ? find(rank->node) : NULL;
    struct move move = {0};
    if (mirrored && mirrored->path && *mirrored->path) {
        words_add(&move.from, mirrored->path);
        move.to = home_paths()->items[0];
    }
    return move;
}

char *syncing_path_at_home(struct name spawner, const char *path)
{
    struct move move = outward_move(spawner);
    char *moved = relocate_text(&move, path);
    words_free(&move.from);
    return moved;
}

void syncing_order_at_home(struct name spawner, struct order *order)
{
    struct move move = outward_move(spawner);
    if (move.to)
        relocate_order(&move, order);
    words_free(&move.from);
}

void syncing_receive(uint32_t node, struct reader *body)
{
    if (find(node))
        home_receive(node, body);
}

/* If the host is started again, its new daemon needs the folder afresh. */
static void lose(uint32_t node, const char *reason)
{
    struct mirrored *mirrored = map_remove(&syncing.nodes, &node, sizeof node);
    if (!mirrored)
        return;
    home_lose(node, reason);
    syncing.unready -= is_being_made(mirrored);
    free(mirrored->path);
    free(mirrored->error);
    free(mirrored);
}

void syncing_on_loss(void)
{
    for (uint32_t node = 0; syncing.nodes.count && node < this_run.pool.hosts.count; node++) {
        if (this_run.pool.nodes[node].dead)
            lose(node, "the host was lost");
    }
}

bool syncing_finish(void (*finished)(bool all_came))
{
    if (syncing.stage != STAGE_SERVING)
        return syncing.stage != STAGE_FINISHING;
    syncing.stage = STAGE_FINISHING;
    syncing.finished = finished;
    /* Jobs are left only if they are abandoned, and silent hosts must not hold up the rest. */
    list_each(job, &this_run.jobs, struct job, link) {
        for (uint32_t i = 0; i < job->size; i++) {
            if (!job->ranks[i].exited)
                lose(job->ranks[i].node, "its ranks have not ended");
        }
    }
    home_finish();
    return false;
}

void syncing_interrupt(void)
{
    if (syncing.stage != STAGE_FINISHING || syncing.interrupted)
        return;
    syncing.interrupted = true;
    timer_start(syncing.abandonment, LAST_CHANCE_TIME);
}
