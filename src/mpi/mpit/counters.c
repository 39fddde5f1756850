#include "mpi/mpit/counters.h"

#include "base/settings.h"
#include "mpi/call/face.h"
#include "mpi/call/profiler.h"

#include <stdio.h>
#include <string.h>

static const struct measure measures[] = {
    {"seconds", "time with MPI initialised", MPI_T_PVAR_CLASS_TIMER, false, PROFILE_TABLE_COUNT},
    {"mpi_seconds", "time in which any thread was in a call", MPI_T_PVAR_CLASS_TIMER, true,
     PROFILE_TABLE_COUNT},
    {"peer_transfers", "sends and receives finished, by rank", MPI_T_PVAR_CLASS_COUNTER, false,
     PROFILE_PEERS},
    {"peer_seconds", "time in MPI that ended with a send or a receive, by rank",
     MPI_T_PVAR_CLASS_TIMER, true, PROFILE_PEERS},
    {"_messages", "messages sent by this transport", MPI_T_PVAR_CLASS_COUNTER, false,
     PROFILE_TRANSPORTS},
    {"_bytes", "payload sent by this transport", MPI_T_PVAR_CLASS_AGGREGATE, true,
     PROFILE_TRANSPORTS},
    {"_calls", "calls of this function that have returned", MPI_T_PVAR_CLASS_COUNTER, false,
     PROFILE_CALLS},
    {"_seconds", "time in those calls of this function that have returned", MPI_T_PVAR_CLASS_TIMER,
     true, PROFILE_CALLS},
};

static int count_subjects(const struct measure *measure)
{
    if (measure->table == PROFILE_TRANSPORTS)
        return TRANSPORT_COUNT + 1;
    return measure->table == PROFILE_CALLS ? face_timed_function_count : 1;
}

static const char *subject_at(const struct measure *measure, int index)
{
    if (measure->table == PROFILE_TRANSPORTS)
        return index < TRANSPORT_COUNT ? transport_names[index] : "self";
    return measure->table == PROFILE_CALLS ? face_timed_functions[index] : "";
}

int counter_count(void)
{
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        count += count_subjects(&measures[i]);
    return count;
}

struct counter counter_at(int index)
{
    for (size_t i = 0; i < COUNT_OF(measures) && index >= 0; i++) {
        if (index < count_subjects(&measures[i]))
            return (struct counter){&measures[i], subject_at(&measures[i], index)};
        index -= count_subjects(&measures[i]);
    }
    return (struct counter){0};
}

void counter_name(struct counter counter, char name[COUNTER_NAME_MAX])
{
    snprintf(name, COUNTER_NAME_MAX, "%s%s", counter.subject, counter.measure->name);
}

uint64_t counter_read(struct counter counter, const struct roster *roster, int rank)
{
    const struct measure *measure = counter.measure;
    if (measure->table == PROFILE_TABLE_COUNT)
        return measure->is_amount ? profiler_time_in_mpi() : profiler_time();
    struct tally tally;
    if (counter_is_by_rank(counter)) {
        struct name peer = roster_name(roster, rank);
        tally = profiler_total(measure->table, &peer, sizeof peer);
    } else {
        tally = profiler_total(measure->table, counter.subject, strlen(counter.subject));
    }
    return measure->is_amount ? tally.amount : tally.count;
}
