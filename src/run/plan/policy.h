/* The values of --map-by, --rank-by and --bind-to, in Open MPI's words and in Hydra's. A word may
 * be cut short while it stays unique. Each function changes only what the value speaks of. */
#pragma once

#include "run/plan/mapping.h"

char *policy_parse_map(struct map_policy *map, const char *value);
char *policy_parse_rank(struct map_policy *map, const char *value);
char *policy_parse_bind(struct binding_policy *binding, const char *value);

/* Keeps the job to these cores: "0,2-4". */
char *policy_set_cpus(struct map_policy *map, const char *list);

char *policy_set_file(struct map_policy *map, const char *path);

/* So many ranks for each of a host's parts, or at LEVEL_DEFAULT for each host. */
void policy_set_quota(struct map_policy *map, enum level level, uint32_t quota);

/* Undoes all that a value of --map-by says, but for its modifiers that are options too. */
void policy_forget_map(struct map_policy *map);

/* What the first job's policy means for the jobs that it spawns. */
struct map_policy policy_for_children(const struct map_policy *map);

/* Whether anything has been said of which CPUs ranks get. */
bool policy_speaks_of_cpus(const struct map_policy *map);

/* Whether the two agree on what --map-by, --rank-by, --bind-to and --cpu-list chiefly say. */
bool policy_places_alike(const struct map_policy *one, const struct map_policy *other);

/* Finds what several options get wrong together. */
char *policy_check(const struct map_policy *map);
