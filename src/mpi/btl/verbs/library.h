/* The table through which libibverbs is called, so that the host's own library, or a test's fake,
 * can stand in for the built-in one. Posting and polling are not here: verbs.h makes those calls
 * inline, through the context that the chosen library returned. */
#pragma once

#include "base/buffer.h"

#include <infiniband/verbs.h>

/* Each entry gives the member and the symbol. */
#define VERBS_FUNCTIONS(X)                                                                         \
    X(is_fork_initialized, ibv_is_fork_initialized)                                                \
    X(fork_init, ibv_fork_init)                                                                    \
    X(get_device_list, ibv_get_device_list)                                                        \
    X(free_device_list, ibv_free_device_list)                                                      \
    X(open_device, ibv_open_device)                                                                \
    X(close_device, ibv_close_device)                                                              \
    X(query_device, ibv_query_device)                                                              \
    X(query_port, ibv_query_port)                                                                  \
    X(query_gid_table, _ibv_query_gid_table)                                                       \
    X(query_pkey, ibv_query_pkey)                                                                  \
    X(get_async_event, ibv_get_async_event)                                                        \
    X(ack_async_event, ibv_ack_async_event)                                                        \
    X(alloc_pd, ibv_alloc_pd)                                                                      \
    X(dealloc_pd, ibv_dealloc_pd)                                                                  \
    X(reg_mr, ibv_reg_mr)                                                                          \
    X(dereg_mr, ibv_dereg_mr)                                                                      \
    X(create_comp_channel, ibv_create_comp_channel)                                                \
    X(destroy_comp_channel, ibv_destroy_comp_channel)                                              \
    X(create_cq, ibv_create_cq)                                                                    \
    X(destroy_cq, ibv_destroy_cq)                                                                  \
    X(get_cq_event, ibv_get_cq_event)                                                              \
    X(ack_cq_events, ibv_ack_cq_events)                                                            \
    X(create_srq, ibv_create_srq)                                                                  \
    X(destroy_srq, ibv_destroy_srq)                                                                \
    X(create_qp, ibv_create_qp)                                                                    \
    X(modify_qp, ibv_modify_qp)                                                                    \
    X(destroy_qp, ibv_destroy_qp)                                                                  \
    X(query_qp_data_in_order, ibv_query_qp_data_in_order)                                          \
    X(wc_status_str, ibv_wc_status_str)                                                            \
    X(event_type_str, ibv_event_type_str)

struct verbs_library {
#define VERBS_MEMBER(member, symbol) __typeof__(symbol) *(member);
    VERBS_FUNCTIONS(VERBS_MEMBER)
#undef VERBS_MEMBER
    const char *origin; /* "built-in", "host" or "chosen" */
    unsigned release;   /* of rdma-core, or 0 if the file's name does not say */
};

/* Filled by verbs_library_open. */
extern struct verbs_library ibv;

/* Chooses the library and returns its list of one or more devices, for ibv.free_device_list, or
 * NULL. Appends to reason why there are none, or why an active adapter is not among them. */
struct ibv_device **verbs_library_open(struct buffer *reason);

/* Appends, say, " library=host rdma_core=58". */
void verbs_library_describe(struct buffer *text);

/* The state of a port of an open device. Returns 0 or a negative errno. */
int verbs_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);

/* Frees a line from host_read_line, and returns the number with which it began, or otherwise. */
double verbs_sysfs_number(double otherwise, char *line);
