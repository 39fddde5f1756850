/* Binding: which CPUs of a machine each of its ranks gets. */
#pragma once

#include "control/order.h"

#include <hwloc.h>

/* Loads what this process may use of the machine, or what HWLOC_SYNTHETIC describes. Returns NULL
 * on failure. Caches take long to read, so they are left out unless a policy needs them. */
hwloc_topology_t binding_load_topology(bool caches);
bool binding_needs_caches(const struct binding_policy *policy);

/* The parts that ranks are numbered round, or LEVEL_DEFAULT to leave them as they are mapped. */
enum level binding_rank_level(const struct binding_policy *policy);

void binding_count_parts(hwloc_topology_t topology, struct node_facts *facts);

/* Returns false if, on any machine, the policy leaves a rank every CPU. The rank is alone if no
 * other shares the machine. */
bool binding_restricts(const struct binding_policy *policy, bool alone);

/* Whether the user asked for it, so that a system that refuses to bind is an error. */
bool binding_is_required(const struct binding_policy *policy);

/* Fills cpus[0..count) out of the available CPUs, which may be none, leaving them empty if the
 * ranks are to run unbound. Returns NULL, or why the policy cannot be met, which the caller frees.
 */
char *binding_assign(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                     const struct binding_policy *policy, uint32_t count, hwloc_cpuset_t *cpus);

/* Fills one rank's CPUs from its slots in a rankfile, and fails in the same way. */
char *binding_assign_slots(hwloc_topology_t topology, const struct binding_policy *policy,
                           const char *slots, hwloc_cpuset_t cpus);

/* "package 0, cores 0-1, CPUs 0-1,8-9". The caller frees it. */
char *binding_describe(hwloc_topology_t topology, hwloc_const_cpuset_t cpus);
