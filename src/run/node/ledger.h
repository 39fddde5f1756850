/* The files that a daemon has made, written down so that it or its keeper can remove them. Only
 * what is in the ledger is ever removed, and only while it is as the daemon left it: whatever a job
 * has changed or added is the user's. */
#pragma once

/* Enters a file that no job has been given yet, or a folder, which goes if it is empty. */
void ledger_add_draft(const char *folder, const char *path);

/* Enters a file as it is now. The original, unless it is NULL, is an entry with the same bytes. */
void ledger_add_file(const char *folder, const char *path, const char *original);

/* Removes the entries, newest first, and then the folder that holds the ledger. */
void ledger_clear(const char *folder);
