#include "mpi/btl/verbs/survey.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/verbs/adapter.h"
#include "mpi/btl/verbs/locality.h"
#include "mpi/btl/verbs/provider.h"
#include "mpi/btl/verbs/wishes.h"

#include <endian.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Soft-RoCE counts its retries per work request, even while packets get through, so a long one
     * fails on a lossy network. */
    SOFT_ROCE_VENDOR = 0xffffff,
    SOFT_ROCE_PACKETS = 8,
};

struct verbs_survey verbs_survey;

static bool surveyed;
static struct buffer why_not;

/* Containers that are given an adapter often get this, and keep the default limit. */
static bool is_exempt_from_locked_limit(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

static size_t raise_locked_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    return is_exempt_from_locked_limit() ? SIZE_MAX : limit.rlim_max;
}

/* Returns the place for one more reason. */
static struct buffer *rejection(void)
{
    if (why_not.size)
        buffer_printf(&why_not, "; ");
    return &why_not;
}

/* Keeps the best addresses, best first. */
static void add_address(const struct verbs_address *address)
{
    struct verbs_address *all = verbs_survey.addresses;
    uint64_t merit = verbs_path_merit(address, address);
    size_t place = verbs_survey.address_count;
    if (place < VERBS_ADDRESSES_MAX)
        verbs_survey.address_count++;
    for (; place > 0 && verbs_path_merit(&all[place - 1], &all[place - 1]) < merit; place--) {
        if (place < VERBS_ADDRESSES_MAX)
            all[place] = all[place - 1];
    }
    if (place < VERBS_ADDRESSES_MAX)
        all[place] = *address;
}

/* The three functions that add a port's addresses return NULL, or what is wrong with it. */

/* Adds the address once for each GID of its port. The table comes without its holes. */
static const char *add_gids(const struct verbs_wishes *wishes, size_t table_size,
                            struct verbs_address *address)
{
    struct ibv_gid_entry *table = xcalloc(table_size, sizeof *table);
    ssize_t count =
        ibv.query_gid_table(address->adapter->context, table, table_size, 0, sizeof *table);
    bool added = false;
    for (ssize_t i = 0; i < count; i++) {
        const struct ibv_gid_entry *entry = &table[i];
        if (entry->port_num != address->port || entry->gid_index > UINT8_MAX ||
            !verbs_wishes_allow_gid(wishes, address->device, address->port, entry->gid_index,
                                    entry->gid_type != IBV_GID_TYPE_IB))
            continue;
        address->gid = entry->gid;
        address->gid_index = (uint8_t)entry->gid_index;
        address->type = (uint8_t)entry->gid_type;
        add_address(address);
        added = true;
        if (address->type == IBV_GID_TYPE_IB)
            break; /* further GIDs are aliases behind the same LID */
    }
    free(table);
    if (added)
        return NULL;
    return wishes->gid_index == VERBS_ANY ? "has no such GID"
                                          : "has no such GID (see UCX_IB_GID_INDEX)";
}

/* Adds the address for the port's first partition that is wanted. A limited member can meet only
 * full ones, so the first of which the port is a full member is added too. */
static const char *add_partitions(const struct verbs_wishes *wishes, int table_size,
                                  size_t gid_table_size, struct verbs_address *address)
{
    for (int i = 0; i < table_size && !(address->partition & VERBS_FULL_MEMBER); i++) {
        __be16 entry = 0;
        ibv.query_pkey(address->adapter->context, address->port, i, &entry);
        uint16_t key = be16toh(entry);
        long number = key & ~VERBS_FULL_MEMBER;
        if (number == 0 || (address->partition && !(key & VERBS_FULL_MEMBER)) ||
            (wishes->partition != VERBS_ANY && number != (wishes->partition & ~VERBS_FULL_MEMBER)))
            continue;
        address->partition = key;
        address->partition_index = (uint16_t)i;
        const char *fault = add_gids(wishes, gid_table_size, address);
        if (fault)
            return fault;
    }
    return address->partition ? NULL : "is not in the partition (see SKIFF_VERBS_PKEY)";
}

static const char *add_port(const struct verbs_wishes *wishes, struct verbs_adapter *adapter,
                            uint8_t number, size_t gid_table_size, bool soft)
{
    const struct ibv_device *device = adapter->context->device;
    struct ibv_port_attr port;
    if (verbs_query_port(adapter->context, number, &port) < 0 || port.state <= IBV_PORT_DOWN)
        return "is down";
    if (port.state != IBV_PORT_ACTIVE)
        return "is not active (is a subnet manager running?)";

    bool ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
    double gigabits =
        verbs_sysfs_number(0, host_read_line("%s/ports/%u/rate", device->ibdev_path, number));
    struct verbs_address address = {
        .port = number,
        .mtu = port.active_mtu,
        .needs_global_route = ethernet || (port.flags & IBV_QPF_GRH_REQUIRED),
        .lid = port.lid,
        .megabits = (uint32_t)(1000 * gigabits),
        .message_max =
            soft ? SOFT_ROCE_PACKETS * verbs_mtu_bytes(port.active_mtu) : port.max_msg_sz,
        .adapter = adapter,
    };
    memcpy(address.device, device->name, sizeof address.device);
    return ethernet ? add_gids(wishes, gid_table_size, &address)
                    : add_partitions(wishes, port.pkey_tbl_len, gid_table_size, &address);
}

/* Returns whether any port of the adapter can be used. */
static bool add_ports(const struct verbs_wishes *wishes, struct verbs_adapter *adapter)
{
    const char *name = adapter->context->device->name;
    struct ibv_device_attr *device = &adapter->device;
    if (ibv.query_device(adapter->context, device) != 0 || !verbs_adapter_suits(device)) {
        buffer_printf(rejection(), "%s has no completion queue of %d entries", name,
                      VERBS_COMPLETIONS);
        return false;
    }
    verbs_provider_restrict(ibv.release, device, &adapter->inline_max);

    size_t gid_table_size = 0; /* one table holds the GIDs of all ports */
    for (unsigned number = 1; number <= device->phys_port_cnt; number++) {
        struct ibv_port_attr port;
        verbs_query_port(adapter->context, (uint8_t)number, &port);
        gid_table_size += (size_t)port.gid_tbl_len;
    }

    bool usable = false;
    for (unsigned number = 1; number <= device->phys_port_cnt; number++) {
        if (!verbs_wishes_allow(wishes, name, number))
            continue;
        const char *fault = add_port(wishes, adapter, (uint8_t)number, gid_table_size,
                                     device->vendor_id == SOFT_ROCE_VENDOR);
        if (fault)
            buffer_printf(rejection(), "%s port %u %s", name, number, fault);
        else
            usable = true;
    }
    return usable;
}

static void add_device(const struct verbs_wishes *wishes, struct ibv_device *device)
{
    const char *kind = verbs_provider_unfit_kind(device);
    if (kind) {
        buffer_printf(rejection(), "%s is %s, and Skiff's verbs need InfiniBand or RoCE",
                      device->name, kind);
        return;
    }
    struct ibv_context *context = ibv.open_device(device);
    if (!context) {
        const char *error = strerror(errno);
        buffer_printf(rejection(), "cannot open %s: %s", device->name, error);
        return;
    }
    struct verbs_adapter *adapter = verbs_adapter_create(context);
    if (!add_ports(wishes, adapter)) {
        verbs_adapter_destroy(adapter);
        return;
    }
    /* libibverbs drops the flag for a kernel that lacks it, and the kernel for an adapter. */
    adapter->relaxed = verbs_survey.relaxed == VERBS_OFF ? 0 : IBV_ACCESS_RELAXED_ORDERING;
    adapter->next = verbs_survey.adapters;
    verbs_survey.adapters = adapter;
}

/* Half of the limit is for users' buffers. */
static bool affords_all_adapters(void)
{
    size_t need = 0;
    for (struct verbs_adapter *adapter = verbs_survey.adapters; adapter; adapter = adapter->next)
        need += VERBS_LOCKED_NEED;
    return need <= verbs_survey.locked_max / 2;
}

static void survey(void)
{
    struct verbs_wishes wishes;
    if (!verbs_wishes_read(&wishes, &why_not))
        return;
    verbs_survey.locked_max = raise_locked_limit();
    struct ibv_device **devices = verbs_library_open(&why_not);
    if (!devices)
        return;
    verbs_survey.fork_copies_pinned = ibv.is_fork_initialized() == IBV_FORK_UNNEEDED;
    for (struct ibv_device **device = devices; *device; device++) {
        if (verbs_wishes_allow(&wishes, (*device)->name, VERBS_ANY))
            add_device(&wishes, *device);
    }
    ibv.free_device_list(devices);
    verbs_mark_near(verbs_survey.addresses, verbs_survey.address_count);
    verbs_survey.affords_all_adapters = affords_all_adapters();
    if (wishes.variable)
        buffer_printf(rejection(), "no active port matches %s=%s", wishes.variable,
                      getenv(wishes.variable));
}

bool verbs_survey_open(struct buffer *reason)
{
    if (!surveyed)
        survey();
    surveyed = true;
    if (verbs_survey.address_count == 0)
        buffer_append(reason, why_not.data, why_not.size);
    return verbs_survey.address_count > 0;
}
