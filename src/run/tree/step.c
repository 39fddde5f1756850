#include "run/tree/step.h"

#include "base/alloc.h"
#include "base/list.h"
#include "base/map.h"
#include "run/kit/kit.h"
#include "run/kit/payload.h"
#include "run/tree/agent.h"
#include "run/tree/loop.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NAMES_SIZE_MAX = 100 << 10, /* they are one argument, of which Linux takes 128 KiB */
    CLOSE_TIME = 2000,          /* milliseconds */
};

struct task {
    uint32_t node;
    bool heard;
    bool reported;
    enum step_outcome outcome;
    char *text; /* NULL until there is an outcome */
};

struct step {
    struct agent *agent;
    struct buffer names;
    struct map by_name;
    struct map by_number; /* those that have been heard from */
    struct buffer tasks;  /* pointers to them all, in the order given */
    uint64_t progress;
    struct list link;
};

static const struct tree_settings *tree;
static step_listener *owner;
static struct step *next_step;
static struct list steps = LIST_INIT(steps);
static void (*on_all_closed)(void);

static struct task *task_at(const struct step *step, size_t index)
{
    return ((struct task **)step->tasks.data)[index];
}

static bool has_begun_everywhere(const struct step *step)
{
    return step->by_number.count == step->by_name.count;
}

static void report(struct task *task)
{
    if (!task->text || task->reported)
        return;
    task->reported = true;
    if (!on_all_closed)
        owner(task->node, task->outcome, task->text);
}

static void decide(struct task *task, enum step_outcome outcome, char *text)
{
    free(task->text);
    task->outcome = outcome;
    task->text = text;
}

static void fail_the_rest(struct step *step, const char *reason)
{
    for (size_t i = 0; i < step->by_name.count; i++) {
        struct task *task = task_at(step, i);
        bool innocent = task->heard && !has_begun_everywhere(step);
        if (!task->text || task->outcome == STEP_INVITED)
            decide(task, innocent ? STEP_SPOILT : STEP_FAILED, xstrdup(reason));
        report(task);
    }
}

static void destroy(struct step *step)
{
    agent_destroy(step->agent);
    for (size_t i = 0; i < step->by_name.count; i++)
        free(task_at(step, i)->text);
    map_clear(&step->by_name, free);
    map_clear(&step->by_number, NULL);
    buffer_free(&step->tasks);
    buffer_free(&step->names);
    list_remove(&step->link);
    free(step);
    if (on_all_closed && list_empty(&steps))
        on_all_closed();
}

static void on_ended(void *context)
{
    struct step *step = context;
    struct buffer reason = {0};
    agent_explain(step->agent, NULL, &reason);
    fail_the_rest(step, buffer_text(&reason));
    buffer_free(&reason);
    destroy(step);
}

static void on_said(void *context, uint32_t number, enum script_line kind, const char *text)
{
    struct step *step = context;
    struct task *task = kind == SCRIPT_TASK ? map_get(&step->by_name, text, strlen(text))
                                            : map_get(&step->by_number, &number, sizeof number);
    if (!task && kind == SCRIPT_TASK) {
        fail_the_rest(step, "Slurm knows it by another name");
        destroy(step);
    }
    if (!task || task->text)
        return;
    if (kind == SCRIPT_TASK) {
        task->heard = true;
        map_put(&step->by_number, &number, sizeof number, task);
    } else if (kind == SCRIPT_INVITATION) {
        decide(task, STEP_INVITED, xstrdup(text));
    } else if (kind == SCRIPT_FAIL) {
        decide(task, STEP_UNFIT, xstrdup(text));
    } else if (kind == SCRIPT_IMPOSSIBLE) {
        decide(task, STEP_FAILED, xasprintf("its daemon cannot %s", text));
    }
    if (!has_begun_everywhere(step))
        return;
    report(task);
    for (size_t i = 0; kind == SCRIPT_TASK && i < step->by_name.count; i++)
        report(task_at(step, i));
}

void step_init(const struct tree_settings *settings, step_listener *listener)
{
    tree = settings;
    owner = listener;
}

bool step_add(uint32_t node, const char *name)
{
    struct step *step = next_step = next_step ? next_step : xcalloc(1, sizeof *step);
    if (step->names.size > NAMES_SIZE_MAX || map_get(&step->by_name, name, strlen(name)))
        return false;
    struct task *task = xmemdup(&(struct task){.node = node}, sizeof *task);
    map_put(&step->by_name, name, strlen(name), task);
    buffer_append(&step->tasks, &task, sizeof(struct task *));
    buffer_printf(&step->names, "%s%s", step->names.size ? "," : "", name);
    return true;
}

/* Or else, on the first run of a build, all nodes would write it to a shared home at once. If this
 * fails, that is all that happens. */
static void cache_binary(void)
{
    char *why = NULL;
    const char *cache = kit_cache(&why);
    free(why);
    if (!cache)
        return;
    char *path = xasprintf("%s/mpirun", cache);
    int own = access(path, F_OK) < 0 ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1;
    if (own >= 0) {
        size_t size = (size_t)lseek(own, 0, SEEK_END);
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, own, 0);
        if (bytes != MAP_FAILED) {
            file_replace(path, bytes, size, S_IRWXU);
            munmap(bytes, size);
        }
        close(own);
    }
    free(path);
}

void step_start(uint32_t patience)
{
    static const struct agent_listener listener = {on_said, on_ended};
    struct step *step = next_step;
    next_step = NULL;
    struct branch_target target = {
        .host = buffer_text(&step->names), .user = "", .way = WAY_STEP, .patience = patience};
    cache_binary();
    step->agent = agent_start(&target, tree, false, &listener, step);
    list_append(&steps, &step->link);
}

bool step_has_advanced(void)
{
    bool advanced = false;
    list_each(step, &steps, struct step, link) {
        uint64_t progress = step->by_number.count + agent_copied(step->agent);
        advanced = advanced || progress > step->progress;
        step->progress = progress;
    }
    return advanced;
}

void step_hurry(bool final)
{
    list_each_safe(step, &steps, struct step, link) {
        if (!final && step->by_number.count == 0)
            continue;
        struct buffer reason = {0};
        buffer_printf(&reason, "no answer in time (see --launch-timeout)");
        agent_explain(step->agent, NULL, &reason);
        fail_the_rest(step, buffer_text(&reason));
        buffer_free(&reason);
        if (!has_begun_everywhere(step))
            destroy(step);
    }
}

static void destroy_all(void *context)
{
    (void)context;
    list_each_safe(step, &steps, struct step, link)
        destroy(step);
}

void step_close_all(void (*closed)(void))
{
    on_all_closed = closed;
    if (list_empty(&steps)) {
        closed();
        return;
    }
    /* That ends the daemons that were never called. */
    list_each(step, &steps, struct step, link) {
        if (agent_channel(step->agent))
            channel_shut(agent_channel(step->agent));
    }
    timer_start(timer_make(destroy_all, NULL), CLOSE_TIME);
}
