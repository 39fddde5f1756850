/* Whether connections wait at a TCP port of this host, as the kernel's sock_diag tells it. */
#include "run/node/node.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>

/* The kernel finds the one socket that a call to the loopback address would reach, however many
 * there are, and has answered by the time that the question is sent. */
bool backlog_exists(uint16_t port)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        .header = {.nlmsg_len = sizeof question,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = AF_INET,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id = {.idiag_sport = htons(port),
                        .idiag_src = {htonl(INADDR_LOOPBACK)},
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    static int kernel = -1;
    if (kernel < 0)
        kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return send(kernel, &question, sizeof question, 0) > 0 &&
           recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
           answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_rqueue > 0;
}
