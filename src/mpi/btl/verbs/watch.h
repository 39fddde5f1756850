/* Learns from the kernel, through userfaultfd, when pages leave an address: by munmap, mremap, brk,
 * madvise or a mapping made over them, however the call was made. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Is given a range that has lost its pages, or may have. */
typedef void verbs_loss_handler(uintptr_t start, uintptr_t end);

/* Watches whole pages. Returns false if they could leave unreported: because they are shared or
 * belong to a file, or because the kernel will not watch. The first call starts a thread. */
bool verbs_watch(uintptr_t start, size_t size, verbs_loss_handler *lost);

/* Whether the next verbs_watch_collect tells all about these pages. It does not if shmat has
 * replaced them, which raises no event, or while another thread is still inside munmap. */
bool verbs_watch_holds(uintptr_t start, size_t size);

/* Reports the losses since the last call. */
void verbs_watch_collect(verbs_loss_handler *lost);
