/* Giving ranks the limits on the stack and on core files that mpirun was started with. */
#include "run/node/node.h"

#include <inttypes.h>
#include <sys/resource.h>

enum {
    USUAL_STACK_LIMIT = 8 << 20
};

static void adopt(int resource, uint64_t wanted, const char *option)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0 || limit.rlim_cur == wanted)
        return;
    /* The caller has not chosen this one, whereas a host that gives more was set up to. */
    if (resource == RLIMIT_STACK && wanted == USUAL_STACK_LIMIT && limit.rlim_cur > wanted)
        return;
    if (wanted > limit.rlim_max)
        node_say(option,
                 "%s: ranks get less than your %s, since the hard limit there is %" PRIu64 " KiB",
                 this_node.host, option, (uint64_t)limit.rlim_max >> 10);
    limit.rlim_cur = min_size(wanted, limit.rlim_max);
    setrlimit(resource, &limit);
}

void limits_adopt(const struct order *order)
{
    adopt(RLIMIT_STACK, order->stack_limit, "ulimit -s");
    adopt(RLIMIT_CORE, order->core_limit, "ulimit -c");
}
