/* Leaving nothing behind. A daemon is two processes: the daemon proper, and its parent, the keeper,
 * which only waits. Both adopt orphans, and whichever outlives the other clears up, so that either
 * may be killed outright. */
#pragma once

#include <stdbool.h>

/* Forks. It returns only in the daemon, which gets SIGTERM if the keeper dies. The keeper holds the
 * link to the parent open until all is cleared, and closes the given descriptor unless it is -1. */
void keeper_start(int daemons_own);
bool keeper_is_alive(void);

/* Returns a private folder that goes, if it is empty, when the daemon does; or NULL and a reason to
 * free. */
const char *keeper_folder(char **why);

/* These have a file removed then too, as run/node/ledger.h says. The folder must exist already. */
void keeper_remove_draft(const char *path);
void keeper_remove_file(const char *path);
void keeper_remove_copy(const char *path, const char *original);

/* Removes those files now. */
void keeper_remove_files(void);

/* Kills all descendants of this process, and removes those files. */
void keeper_clear_up(void);
