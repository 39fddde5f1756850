/* What happens to a job, from its launch until its last rank's last output: the messages of its
 * daemons, the loss of one of them, and its timer. Any of these may be the end of it. */
#pragma once

#include "base/buffer.h"

void events_on_message(uint32_t node, uint8_t type, struct reader *body);
void events_on_lost_node(uint32_t node);
void events_on_timer(void *context); /* it is the job */
