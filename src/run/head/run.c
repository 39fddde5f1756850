#include "run/head/run.h"

#include "base/map.h"

#include <string.h>

struct run this_run = {.jobs = LIST_INIT(this_run.jobs)};

bool run_is_first_mention(const char *topic)
{
    static struct map topics;
    return !map_put(&topics, topic, strlen(topic), &topics);
}
