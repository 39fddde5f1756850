/* The fake's devices, as FAKE_VERBS_PORTS describes them, and the fabric that joins them. */
#include "fake.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct fabric *fabric;
struct counts fake_verbs_counts;

static struct device devices[DEVICES_MAX];
static size_t device_count;

void fake_abort(const char *function, const char *rule)
{
    fprintf(stderr, "fake verbs: %s requires %s\n", function, rule);
    abort();
}

void fabric_lock(void)
{
    if (pthread_mutex_lock(&fabric->mutex) == EOWNERDEAD)
        pthread_mutex_consistent(&fabric->mutex);
}

void fabric_unlock(void)
{
    pthread_mutex_unlock(&fabric->mutex);
}

static void join_fabric(void)
{
    const char *path = getenv("FAKE_VERBS_FABRIC");
    REQUIRE(path);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(file >= 0 && flock(file, LOCK_EX) == 0);
    bool first = lseek(file, 0, SEEK_END) == 0;
    REQUIRE(ftruncate(file, sizeof *fabric) == 0);
    fabric = mmap(NULL, sizeof *fabric, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(fabric != MAP_FAILED);
    if (first) {
        pthread_mutexattr_t kind;
        pthread_mutexattr_init(&kind);
        pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
        pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
        pthread_mutex_init(&fabric->mutex, &kind);
    }
    flock(file, LOCK_UN);
    close(file);
    prctl(PR_SET_PTRACER, getppid()); /* the daemon's other children write to our memory */
}

static void parse_gids(char *list, struct port *port, uint8_t number)
{
    port->ethernet = true;
    for (uint32_t i = 0; list; i++) {
        const char *word = strsep(&list, "+");
        REQUIRE(i < TABLE_SIZE);
        port->gids[i] = (struct ibv_gid_entry){0};
        if (*word == '-')
            continue;
        port->gids[i] = (struct ibv_gid_entry){
            .gid_index = i,
            .port_num = number,
            .gid_type = word[1] == '1' ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2,
        };
        char address[64];
        snprintf(address, sizeof address, "%s%s", strchr(word, ':') ? "" : "::ffff:", word + 3);
        REQUIRE(inet_pton(AF_INET6, address, port->gids[i].gid.raw) == 1);
    }
}

static bool parse_simple_option(const char *name, const char *value, struct port *port)
{
    const struct {
        const char *name;
        unsigned *number;
        bool *flag;
    } options[] = {
        {"lid", .number = &port->lid},
        {"fabric", .number = &port->fabric},
        {"mtu", .number = &port->mtu},
        {"switch-mtu", .number = &port->switch_mtu},
        {"inline", .number = &port->inline_max},
        {"reads", .number = &port->reads},
        {"atomics", .number = &port->atomics},
        {"cut-after", .number = &port->cut_after},
        {"fatal-after", .number = &port->fatal_after},
        {"vendor", .number = &port->vendor},
        {"true-inline", .number = &port->true_inline},
        {"transport", .number = &port->transport},
        {"invalid", .number = &port->invalid},
        {"no-srq", .flag = &port->no_srq},
        {"forgiving", .flag = &port->forgiving},
        {"grh", .flag = &port->needs_grh},
        {"ordered", .flag = &port->ordered},
        {"odp", .flag = &port->on_demand},
        {"dontfork", .flag = &port->dontfork},
        {"slow", .flag = &port->slow},
    };
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        if (strcmp(name, options[i].name) != 0)
            continue;
        if (options[i].flag)
            *options[i].flag = true;
        else if (value)
            *options[i].number = (unsigned)strtoul(value, NULL, 0);
        return true;
    }
    return false;
}

static void parse_option(char *value, struct port *port, uint8_t number)
{
    const char *name = strsep(&value, "=");
    if (strcmp(name, "down") == 0) {
        port->state = IBV_PORT_DOWN;
    } else if (strcmp(name, "unmanaged") == 0) {
        port->state = IBV_PORT_INIT;
    } else if (strcmp(name, "gids") == 0) {
        parse_gids(value, port, number);
    } else if (strcmp(name, "pkeys") == 0) {
        for (size_t i = 0; value && i < TABLE_SIZE; i++)
            port->pkeys[i] = (uint16_t)strtoul(strsep(&value, "+"), NULL, 0);
    } else {
        REQUIRE(parse_simple_option(name, value, port));
    }
}

static void parse_port(char *word)
{
    const char *name = strsep(&word, ",");
    if (device_count == 0 || strcmp(devices[device_count - 1].base.name, name) != 0)
        device_count++;
    REQUIRE(device_count <= DEVICES_MAX);
    struct device *device = &devices[device_count - 1];
    const char *root = getenv("SYSFS_PATH");
    snprintf(device->base.name, sizeof device->base.name, "%s", name);
    snprintf(device->base.ibdev_path, sizeof device->base.ibdev_path, "%s/class/infiniband/%s",
             root ? root : "/sys", name);

    REQUIRE(device->port_count < PORTS_MAX);
    struct port *port = &device->ports[device->port_count++];
    *port = (struct port){
        .state = IBV_PORT_ACTIVE,
        .lid = 1,
        .mtu = 4096,
        .switch_mtu = 4096,
        .inline_max = INLINE_MAX,
        .true_inline = INLINE_MAX,
        .reads = 16,
        .atomics = IBV_ATOMIC_HCA,
        .pkeys = {0xffff},
        .gids = {{.gid.raw = {0xfe, 0x80}, .port_num = device->port_count}},
    };
    while (word)
        parse_option(strsep(&word, ","), port, device->port_count);
    device->base.transport_type = port->transport;
    if (!port->ethernet)
        port->gids[0].gid.global.interface_id = htobe64(port->lid);
}

struct ibv_device **(ibv_get_device_list)(int *count)
{
    const char *description = getenv("FAKE_VERBS_PORTS");
    if (!fabric && description && *description) {
        join_fabric();
        char *words = strdup(description);
        for (char *rest = words; rest;)
            parse_port(strsep(&rest, " "));
        free(words);
    }
    struct ibv_device **list = calloc(DEVICES_MAX + 1, sizeof(struct ibv_device *));
    for (size_t i = 0; i < device_count; i++)
        list[i] = &devices[i].base;
    if (count)
        *count = (int)device_count;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return devices[0].ports[0].dontfork ? IBV_FORK_ENABLED : IBV_FORK_UNNEEDED;
}

int ibv_fork_init(void)
{
    REQUIRE(fake_verbs_counts.registrations == 0);
    return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    int events[2];
    REQUIRE(pipe2(events, O_CLOEXEC) == 0 && fcntl(events[1], F_SETFL, O_NONBLOCK) == 0);
    struct context *context = calloc(1, sizeof *context);
    context->event_writer = events[1];
    context->extended = (struct verbs_context){
        .query_device_ex = fake_query_device_ex,
        .advise_mr = fake_advise,
        .sz = sizeof context->extended,
    };
    context->extended.context = (struct ibv_context){
        .abi_compat = __VERBS_ABI_IS_EXTENDED,
        .device = device,
        .async_fd = events[0],
        .num_comp_vectors = 1,
        .ops = {.post_send = fake_post_send,
                .post_srq_recv = fake_post_receive,
                .post_recv = fake_post_own_receive,
                .poll_cq = fake_poll,
                .req_notify_cq = fake_notify},
    };
    return &context->extended.context;
}

int ibv_close_device(struct ibv_context *base)
{
    struct context *context = context_of(base);
    REQUIRE(context->objects == 0);
    close(base->async_fd);
    close(context->event_writer);
    free(context);
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
    const struct port *port = port_of(context, 1);
    *attributes = (struct ibv_device_attr){
        .vendor_id = port->vendor,
        .max_qp = PAIRS_MAX,
        .max_qp_wr = SENDS_MAX,
        .max_sge = PARTS_MAX,
        .max_cqe = COMPLETIONS_MAX - 1,
        .max_mr = REGIONS_MAX,
        .max_qp_rd_atom = (int)port->reads,
        .max_qp_init_rd_atom = (int)port->reads,
        .atomic_cap = port->atomics,
        .max_srq = port->no_srq ? 0 : QUEUES_MAX,
        .max_srq_wr = RECEIVES_MAX,
        .max_srq_sge = 1,
        .phys_port_cnt = ((struct device *)context->device)->port_count,
    };
    return 0;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t number,
                    struct _compat_ibv_port_attr *attributes)
{
    const struct port *port = port_of(context, number);
    struct ibv_port_attr all = {
        .state = port->state,
        .active_mtu = __builtin_ctz(port->mtu / 128),
        .gid_tbl_len = TABLE_SIZE,
        .max_msg_sz = MESSAGE_MAX,
        .pkey_tbl_len = TABLE_SIZE,
        .lid = port->ethernet ? 0 : (uint16_t)port->lid,
        .link_layer = port->ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
        .flags = port->needs_grh ? IBV_QPF_GRH_REQUIRED : 0,
    };
    memcpy(attributes, &all, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                             size_t max_entries, uint32_t flags, size_t entry_size)
{
    REQUIRE(flags == 0 && entry_size == sizeof *entries);
    const struct device *device = (const struct device *)context->device;
    size_t count = 0;
    for (int i = 0; i < device->port_count * TABLE_SIZE; i++) {
        const struct ibv_gid_entry *entry = &device->ports[i / TABLE_SIZE].gids[i % TABLE_SIZE];
        if (is_hole(entry))
            continue;
        REQUIRE(count < max_entries);
        entries[count++] = *entry;
    }
    return (ssize_t)count;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t number, int index, __be16 *pkey)
{
    REQUIRE(index >= 0 && index < TABLE_SIZE);
    *pkey = htobe16(port_of(context, number)->pkeys[index]);
    return 0;
}

/* An event names a queue pair by its number, so that it can be dropped with the pair. */
struct raised {
    enum ibv_event_type type;
    uint32_t number;
};

void raise_event(struct ibv_context *context, enum ibv_event_type type, uint32_t pair_number)
{
    struct raised raised = {type, pair_number};
    ssize_t written = write(context_of(context)->event_writer, &raised, sizeof raised);
    REQUIRE(written > 0 || errno == EAGAIN);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    REQUIRE(fcntl(context->async_fd, F_GETFL) & O_NONBLOCK);
    struct raised raised;
    while (read(context->async_fd, &raised, sizeof raised) > 0) {
        *event = (struct ibv_async_event){.event_type = raised.type};
        if (raised.number == 0)
            return 0;
        struct pair *pair = pairs[raised.number - FIRST_PAIR_NUMBER];
        if (pair && pair->base.state == IBV_QPS_ERR) {
            event->element.qp = &pair->base;
            pair->unacknowledged_events++;
            return 0;
        }
    }
    return -1;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    if (event->element.qp)
        ((struct pair *)event->element.qp)->unacknowledged_events--;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    if (status == IBV_WC_REM_INV_REQ_ERR)
        return "remote invalid request";
    return status == IBV_WC_RETRY_EXC_ERR ? "retries exceeded" : "request flushed";
}

const char *ibv_event_type_str(enum ibv_event_type type)
{
    return type == IBV_EVENT_DEVICE_FATAL ? "the device failed" : "some event";
}

__attribute__((destructor)) static void report(void)
{
    const char *path = getenv("FAKE_VERBS_REPORT");
    FILE *file = path && fabric ? fopen(path, "ae") : NULL;
    if (!file)
        return;
    for (const struct device *device = devices; device < devices + device_count; device++)
        fprintf(file, "bytes_%s=%zu ", device->base.name, device->bytes);
    const struct counts *counts = &fake_verbs_counts;
    fprintf(file, "traffic_class=%zu timeout=%zu retries=%zu receives_peak=%zu ",
            counts->traffic_class, counts->timeout, counts->retries, counts->receives_peak);
    fprintf(file,
            "bulk_reads=%zu immediates=%zu relaxed_bytes=%zu strict_bytes=%zu page_faults=%zu ",
            counts->bulk_reads, counts->immediates, counts->relaxed_bytes, counts->strict_bytes,
            counts->page_faults);
    fprintf(file,
            "registrations=%zu locked_peak=%zu pairs_peak=%zu sends=%zu ring_writes=%zu "
            "bulk_writes=%zu signalled=%zu not_ready=%zu receives=%zu receive_calls=%zu "
            "lost_receives=%zu service_level=%zu pkey=%zu\n",
            counts->registrations, counts->locked_peak, counts->pairs_peak, counts->sends,
            counts->ring_writes, counts->bulk_writes, counts->signalled, counts->not_ready,
            counts->receives, counts->receive_calls, counts->lost_receives, counts->service_level,
            counts->pkey);
    fclose(file);
}
