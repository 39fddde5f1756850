#include "mpi/btl/verbs/proof.h"

#include "base/alloc.h"
#include "base/host.h"

#include <string.h>

enum {
    WRITES = 2,
    ETHERNET_MTU = IBV_MTU_1024, /* the most that fits a 1,500-byte frame */
    PROOF_SECONDS = 10,          /* for a device that does not give up by itself */
    DEAD_SECONDS = 60,
};

static const uint64_t second = 1000000000;

struct finding {
    uint8_t mtu; /* or 0 */
    uint64_t dead_until;
    char *reason;
};

static struct map findings; /* by the path's description */

static struct finding *finding_of(const struct verbs_pair *pair)
{
    struct buffer key = {0};
    verbs_pair_describe(pair, &key);
    struct finding *finding = map_get(&findings, key.data, key.size);
    if (!finding) {
        finding = xcalloc(1, sizeof *finding);
        map_put(&findings, key.data, key.size, finding);
    }
    buffer_free(&key);
    return finding;
}

uint8_t verbs_path_mtu(const struct verbs_pair *pair)
{
    size_t found = finding_of(pair)->mtu;
    return (uint8_t)min_size(min_size(pair->local->mtu, pair->remote.mtu),
                             found ? found : IBV_MTU_4096);
}

void verbs_path_mark_proven(const struct verbs_pair *pair)
{
    finding_of(pair)->mtu = pair->mtu;
}

bool verbs_path_is_dead(const struct verbs_pair *pair, struct buffer *reason)
{
    const struct finding *finding = finding_of(pair);
    if (finding->dead_until < host_now())
        return false;
    buffer_printf(reason, "%s", finding->reason);
    return true;
}

void verbs_path_mark_dead(const struct verbs_pair *pair, const char *reason)
{
    struct finding *finding = finding_of(pair);
    finding->dead_until = host_now() + DEAD_SECONDS * second;
    free(finding->reason);
    finding->reason = xstrdup(reason);
}

/* Among thousands of proofs, one may have to wait for room. That time does not count. */
void verbs_proof_post(struct verbs_proof *proof, struct verbs_sender *sender)
{
    if (sender->posted == sender->completed)
        proof->deadline = host_now() + PROOF_SECONDS * second;
    while (sender->posted < WRITES && verbs_has_room(sender))
        verbs_write_scratch(sender, sender->posted ? verbs_mtu_bytes(sender->pair->mtu) : 1);
    verbs_attend_later(sender->pair);
}

static enum verbs_verdict judge_failure(struct verbs_proof *proof, struct verbs_sender *sender,
                                        const char *cause, struct buffer *reason)
{
    struct verbs_pair *pair = sender->pair;
    /* Soft-RoCE now and then gives this answer to a sound first write. */
    if (!proof->is_repeated && strcmp(cause, ibv.wc_status_str(IBV_WC_REM_INV_REQ_ERR)) == 0) {
        proof->is_repeated = true;
        return VERBS_TRY_AGAIN;
    }
    /* Only the large packet was lost: a switch has a smaller MTU than both ports. */
    if (sender->completed > 0 && pair->mtu > ETHERNET_MTU) {
        pair->mtu = ETHERNET_MTU;
        return VERBS_TRY_AGAIN;
    }
    proof->is_repeated = false;
    buffer_printf(reason, "no data passes ");
    verbs_pair_describe(pair, reason);
    buffer_printf(reason, ": %s", cause);
    if (!verbs_pair_abandoned(pair))
        verbs_path_mark_dead(pair, buffer_text(reason));
    return VERBS_DISPROVEN;
}

enum verbs_verdict verbs_proof_attend(struct verbs_proof *proof, struct verbs_sender *sender,
                                      bool idle, struct buffer *reason)
{
    if (sender->pair->failure)
        return judge_failure(proof, sender, sender->pair->failure, reason);
    if (sender->completed == WRITES)
        return VERBS_PROVEN;
    if (idle && sender->posted > sender->completed && host_now() > proof->deadline)
        return judge_failure(proof, sender, "no answer came", reason);
    verbs_proof_post(proof, sender);
    return VERBS_UNDECIDED;
}
