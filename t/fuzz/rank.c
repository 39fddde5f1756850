/* A stream of messages between a rank and its daemon. */
#include "control/rank.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void decode(struct message message)
{
    if (message.type == DAEMON_WELCOME) {
        struct welcome welcome;
        get_welcome(&message.body, &welcome);
        welcome_free(&welcome);
    } else if (message.type == RANK_SPAWN) {
        struct spawn_request request;
        get_spawn_request(&message.body, &request);
        spawn_request_free(&request);
    } else if (message.type == DAEMON_SPAWNED) {
        struct spawn_result result;
        get_spawn_result(&message.body, &result);
        spawn_result_free(&result);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct message message;
    for (ssize_t used = 0; (used = message_parse(bytes, size, MESSAGE_BODY_MAX, &message)) > 0;
         bytes += used, size -= (size_t)used)
        decode(message);
    return 0;
}
