/* Which variables reach the ranks. An entry is "KEY=VALUE", and a list of them ends with NULL. */
#pragma once

#include "base/settings.h"
#include "base/words.h"

/* Open MPI's own library takes a launcher that it does not know for none, and would make every rank
 * rank 0. This asks it for a component that does not exist, so MPI_Init fails early and quotes the
 * name. */
#define OPEN_MPI_TRAP_KEY "OMPI_MCA_timer"
#define OPEN_MPI_TRAP                                                                              \
    "Skiff_cannot_launch_Open_MPI's_own_library:let_it_use_Skiff's_or_use_Open_MPI's_mpirun"

/* Returns the value of the key's last entry, or NULL. The list itself may be NULL. */
const char *environment_get(char *const *entries, const char *key);

/* Whether the entry has that key, or starts like one that ends in a star. */
bool environment_matches(const char *entry, const char *key);
bool environment_matches_any(const char *entry, const struct words *keys);

/* Whether the entry describes a login or a host, so that each host keeps its own. */
bool environment_is_of_host(const char *entry);

/* Whether it places a process in some launcher's job, so that no other job may inherit it. */
bool environment_is_of_rank(const char *entry);

/* Returns NULL, or what is wrong for the caller to free. */
char *environment_check_settings(char *const *entries);
