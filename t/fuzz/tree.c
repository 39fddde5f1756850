/* A stream of messages between the head and its daemons. */
#include "control/order.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void decode_order(struct reader body)
{
    struct order order;
    uint32_t count = 0;
    if (get_order(&body, &order))
        free(order_machine_runs(&order, &count));
    order_free(&order);
}

static void decode(struct message message)
{
    struct tree_settings settings = {0};
    if (message.type == LINK_SETUP)
        get_tree_settings(&message.body, &settings);
    else if (message.type == LINK_FETCH)
        get_file_label(&message.body, &(struct file_label){0});
    else if (message.type == NODE_START)
        get_branch_target(&message.body, &(struct branch_target){0});
    else if (message.type == HEAD_READY)
        get_node_facts(&message.body, &(struct node_facts){0});
    else if (message.type == JOB_ORDER)
        decode_order(message.body);
    words_free(&settings.agent);
    words_free(&settings.batch_agent);
    free(settings.binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    decode_order(reader_of(bytes, size));
    struct message message;
    for (ssize_t used = 0; (used = message_parse(bytes, size, MESSAGE_BODY_MAX, &message)) > 0;
         bytes += used, size -= (size_t)used)
        decode(message);
    return 0;
}
