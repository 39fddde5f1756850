/* Whether connections wait at a rank's TCP port, as the kernel tells it. */
#include "run/node/node.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOCAL_COLUMN = 1,  /* ADDRESS:PORT */
    STATE_COLUMN = 3,  /* all three are hexadecimal */
    QUEUES_COLUMN = 4, /* SENT:RECEIVED. For a listener, the second is its backlog */
};

static unsigned long after_colon(const char *column)
{
    const char *colon = strchr(column, ':');
    return colon ? strtoul(colon + 1, NULL, 16) : 0;
}

static bool table_shows_backlog(const char *path, uint16_t port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    bool found = false;
    for (char line[256]; !found && fgets(line, sizeof line, table);) {
        struct words columns = {0};
        words_split(&columns, line, " ");
        found = columns.count > QUEUES_COLUMN && after_colon(columns.items[LOCAL_COLUMN]) == port &&
                strtoul(columns.items[STATE_COLUMN], NULL, 16) == TCP_LISTEN &&
                after_colon(columns.items[QUEUES_COLUMN]) > 0;
        words_free(&columns);
    }
    fclose(table);
    return found;
}

enum rank_state backlog_state(const struct local_rank *rank)
{
    if (!rank || rank->phase >= PHASE_ENDED || (rank->began && !rank->connection))
        return RANK_STATE_GONE;
    bool waiting = rank->tcp_port && (table_shows_backlog("/proc/net/tcp6", rank->tcp_port) ||
                                      table_shows_backlog("/proc/net/tcp", rank->tcp_port));
    return waiting ? RANK_STATE_BACKLOGGED : RANK_STATE_LISTENING;
}
