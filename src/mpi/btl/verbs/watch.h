/* Learns from the kernel, through userfaultfd, when pages leave an address: by munmap, mremap, brk,
 * madvise or a mapping made over them, however the call was made. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Watches whole pages. Returns false if they could leave unreported: because they are shared or
 * belong to a file, or because the kernel will not watch. The first call starts a thread. */
bool verbs_watch(uintptr_t start, size_t size);

/* Passes to lost each watched range that has lost its pages since the last call, and perhaps more.
 * Returns false if another thread is unmapping a range that has yet to be reported. */
bool verbs_watch_collect(void (*lost)(uintptr_t start, uintptr_t end));
