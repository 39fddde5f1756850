/* A fence that x86-64 does not need. */
#pragma once

#include <stdatomic.h>

/* A full fence, for just after a read-modify-write or the unlocking of a mutex. On x86-64 those are
 * one already. On arm64 a later load or store can pass them, seq_cst or not. */
static inline void fence_after_atomic(void)
{
#if defined(__x86_64__)
    atomic_signal_fence(memory_order_seq_cst);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}
