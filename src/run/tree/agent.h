/* A running starter. It hears the script, sends the binary when that is asked for, and keeps the
 * last of whatever else is printed, to say why it ended. */
#pragma once

#include "run/tree/channel.h"
#include "run/tree/script.h"

struct agent;

/* These are called from the loop, and may destroy the agent. */
struct agent_listener {
    /* Any line but noise and SCRIPT_SEND. The task is srun's number in a step, and otherwise 0. */
    void (*said)(void *context, uint32_t task, enum script_line kind, const char *text);
    /* It has exited and closed its output, or did one of the two a while ago. */
    void (*ended)(void *context);
};

/* If it cannot be run, it ends. */
struct agent *agent_start(const struct branch_target *target, const struct tree_settings *tree,
                          bool distrust_cache, const struct agent_listener *listener,
                          void *context);

/* Stands for a daemon that was forked. */
struct agent *agent_adopt(pid_t pid, const struct agent_listener *listener, void *context);

/* Ends the process, if it still runs. It accepts NULL. */
void agent_destroy(struct agent *agent);

/* Its stdin and stdout, or NULL if they have closed or been taken. */
struct channel *agent_channel(const struct agent *agent);

/* The script is done: what was printed so far is forgotten. If the channel is to be the link, the
 * caller takes it over. */
void agent_come_up(struct agent *agent, bool takes_channel);

/* The bytes of the binary that it has been given. */
uint64_t agent_copied(const struct agent *agent);

/* Appends its last words to a reason. If both are empty, it says how the process ended, under the
 * given name or, for NULL, its command's. */
void agent_explain(struct agent *agent, const char *name, struct buffer *reason);
