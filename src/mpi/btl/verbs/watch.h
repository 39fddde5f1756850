/* Learns from the kernel, through userfaultfd, when pages leave an address: by munmap, mremap, brk,
 * madvise or a mapping made over them, however the call was made. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Is given a range that has lost its pages, or may have. */
typedef void verbs_loss_handler(uintptr_t start, uintptr_t end);

/* Returns whether the kernel will watch. The first call starts a thread. The handler is called by
 * the functions below, and from the loop once much has been lost. */
bool verbs_watch_open(verbs_loss_handler *handler);

/* Watches whole pages, once open. Returns false if they could leave unreported, because they are
 * shared or belong to a file. */
bool verbs_watch(uintptr_t start, size_t size);

/* Whether the next verbs_watch_collect tells all about these pages. It does not if shmat has
 * replaced them, which raises no event, or while another thread is still inside munmap. */
bool verbs_watch_holds(uintptr_t start, size_t size);

/* Reports the losses since the last call. */
void verbs_watch_collect(void);
