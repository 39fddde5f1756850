/* The fake's regions, and how bytes reach them. */
#include "fake.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    ON_DEMAND_OPERATIONS = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ,
};

bool fake_verbs_refuses_memory;

static size_t page_span(const void *address, size_t length)
{
    size_t page = (size_t)getpagesize();
    return ((uintptr_t)address % page + length + page - 1) / page * page;
}

/* Brings the pages in, as pinning would. Returns false if they do not allow the access. */
static bool populate(char *address, size_t length, int access)
{
    return madvise(address - (uintptr_t)address % getpagesize(), page_span(address, length),
                   access & IBV_ACCESS_LOCAL_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

static size_t locked_limit(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    struct rlimit limit;
    REQUIRE(syscall(SYS_capget, &header, sets) == 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
    return sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK) ? SIZE_MAX : limit.rlim_cur;
}

/* Returns 0 or an errno. */
static int pin(void *address, size_t length, int access)
{
    struct counts *counts = &fake_verbs_counts;
    if (fake_verbs_refuses_memory || counts->locked + page_span(address, length) > locked_limit())
        return ENOMEM;
    if (!populate(address, length, access))
        return EFAULT;
    counts->locked += page_span(address, length);
    if (counts->locked > counts->locked_peak)
        counts->locked_peak = counts->locked;
    return 0;
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *address, size_t length, int access)
{
    const struct port *port = port_of(pd->context, 1);
    bool on_demand = access & IBV_ACCESS_ON_DEMAND;
    REQUIRE(length > 0 && (!on_demand || port->on_demand));
    REQUIRE(!(access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) ||
            (access & IBV_ACCESS_LOCAL_WRITE));
    REQUIRE(!(access & IBV_ACCESS_REMOTE_ATOMIC) || port->atomics);
    errno = on_demand ? 0 : pin(address, length, access);
    if (errno)
        return NULL;

    fake_verbs_counts.registrations++;
    uint32_t place = TAKE_PLACE(fabric->regions);
    fabric_lock();
    uint32_t key = ++fabric->keys_made * REGIONS_MAX + place;
    fabric->regions[place] = (struct shared_region){
        getpid(), key, pd, (uintptr_t)address, (uintptr_t)address + length, .access = access};
    fabric_unlock();
    struct ibv_mr *mr = malloc(sizeof *mr);
    *mr = (struct ibv_mr){pd->context, pd, address, length, place, key, ~key};
    pd->handle++;
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    struct shared_region *region = &fabric->regions[mr->handle];
    fabric_lock();
    if (region->lags_in && fabric->completions[region->lags_in - 1].owner == region->owner)
        land_lagging(&fabric->completions[region->lags_in - 1]);
    if (!(region->access & IBV_ACCESS_ON_DEMAND))
        fake_verbs_counts.locked -= page_span(mr->addr, mr->length);
    region->owner = 0;
    fabric_unlock();
    mr->pd->handle--;
    free(mr);
    return 0;
}

int fake_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                         struct ibv_device_attr_ex *attributes, size_t size)
{
    REQUIRE(!input && size == sizeof *attributes);
    *attributes = (struct ibv_device_attr_ex){0};
    if (port_of(context, 1)->on_demand)
        attributes->odp_caps =
            (struct ibv_odp_caps){IBV_ODP_SUPPORT, {.rc_odp_caps = ON_DEMAND_OPERATIONS}};
    return ibv_query_device(context, &attributes->orig_attr);
}

static bool covers(const struct shared_region *region, struct ibv_sge part, int access)
{
    return region->key == part.lkey && region->start <= part.addr &&
           part.addr + part.length <= region->end && (region->access & access) == access;
}

int fake_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                struct ibv_sge *parts, uint32_t count)
{
    struct shared_region *region = &fabric->regions[parts->lkey % REGIONS_MAX];
    int access = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0;
    REQUIRE(count == 1 && flags == IBV_ADVISE_MR_FLAG_FLUSH);
    REQUIRE(region->pd == pd && covers(region, *parts, access | IBV_ACCESS_ON_DEMAND));
    region->fetched = populate(pointer_to(parts->addr), parts->length, access);
    return region->fetched ? 0 : EFAULT;
}

bool allows(const struct shared_pair *pair, struct ibv_sge part, int access)
{
    struct shared_region *region = &fabric->regions[part.lkey % REGIONS_MAX];
    if (region->owner != pair->owner || region->pd != pair->pd || !covers(region, part, access))
        return false;
    if (!(region->access & IBV_ACCESS_ON_DEMAND))
        return true;
    fake_verbs_counts.page_faults += !region->fetched;
    /* As in mlx5, a fault asks for the region's access, not the request's. */
    return region->owner != getpid() ||
           populate(pointer_to(part.addr), part.length, region->access);
}

bool store(const struct shared_pair *pair, struct ibv_sge target, const char *bytes)
{
    struct shared_region *region = &fabric->regions[target.lkey % REGIONS_MAX];
    struct shared_completions *queue = &fabric->completions[pair->completions];
    bool relaxed = region->access & IBV_ACCESS_RELAXED_ORDERING;
    *(relaxed ? &fake_verbs_counts.relaxed_bytes : &fake_verbs_counts.strict_bytes) +=
        target.length;
    size_t held = 0;
    if (relaxed && queue->lagging_count < LAGGING_MAX) {
        held = target.length / 2 < LAGGING_SIZE ? target.length / 2 : LAGGING_SIZE;
        struct lagging *lagging = &queue->lagging[queue->lagging_count++];
        *lagging = (struct lagging){.address = target.addr, .size = held};
        memcpy(lagging->bytes, bytes, held);
        region->lags_in = (uint32_t)pair->completions + 1;
    }
    size_t size = target.length - held;
    struct iovec here = {pointer_to((uintptr_t)bytes + held), size};
    struct iovec there[] = {{pointer_to(target.addr + held), size - 1},
                            {pointer_to(target.addr + target.length - 1), 1}};
    ssize_t copied = process_vm_writev(pair->owner, &here, 1, there, 2, 0);
    REQUIRE(copied == (ssize_t)size || errno == ESRCH);
    return copied == (ssize_t)size;
}

/* The newest go first, since writes to one place may land in any order too. The program may have
 * unmapped the place, which memcpy would not survive. */
void land_lagging(struct shared_completions *queue)
{
    while (queue->lagging_count > 0) {
        struct lagging *lagging = &queue->lagging[--queue->lagging_count];
        process_vm_writev(queue->owner, &(struct iovec){lagging->bytes, lagging->size}, 1,
                          &(struct iovec){pointer_to(lagging->address), lagging->size}, 1, 0);
    }
}
