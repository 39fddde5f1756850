/* What rdma-core's providers can be trusted with, from their source at releases 44 and 65. Skiff
 * keeps to these rules on every adapter, and t/lab/fake-verbs holds it to them.
 *
 * A request has one part, of a byte or more. bnxt_re lays two inline parts over each other.
 * Requests are posted one at a time, with no fence. hns mishandles both chains and fences.
 * wc_flags says that data was written with an immediate. irdma's opcode calls that a SEND.
 * A send is told from a receive by its id. Of a failure, only id, status and queue pair are set.
 * The completion queue is never resized. bnxt_re, hns, qedr and vmw_pvrdma cannot.
 * Every request may complete, signalled or not, since all are flushed when a queue pair fails.
 * A queue pair outlives its completions. Some providers drop them with it; qedr then crashes.
 * Arming is followed by a poll, until which bnxt_re puts it off.
 * There may be no shared receive queue. irdma has none before its third generation.
 *
 * Faults that would cost every adapter too much are avoided by vendor, below. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Takes from a device's attributes, and from the size of inline data, what its provider gets wrong
 * in that release of rdma-core. An unknown release is 0. */
void verbs_provider_restrict(unsigned release, struct ibv_device_attr *device,
                             uint32_t *inline_max);

/* Whether the provider of that release claims a device that is newer than it can drive. */
bool verbs_provider_is_too_old(unsigned release, const struct ibv_device *device);

/* Returns what a device is, such as "an iWARP adapter", if Skiff cannot use its kind; or NULL. */
const char *verbs_provider_unfit_kind(const struct ibv_device *device);
