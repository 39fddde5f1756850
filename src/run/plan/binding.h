/* Binding: which CPUs of a machine each of its ranks gets. */
#pragma once

#include "control/order.h"

#include <hwloc.h>

/* Loads what this process may use of the machine, or what HWLOC_SYNTHETIC describes. Returns NULL
 * on failure. */
hwloc_topology_t binding_load_topology(void);

void binding_count_parts(hwloc_topology_t topology, struct node_facts *facts);

/* Returns false if, on any machine, the policy leaves a rank every CPU. The rank is alone if no
 * other shares the machine. */
bool binding_restricts(const struct binding_policy *policy, bool alone);

/* Fills cpus[0..count) out of the available CPUs, leaving them empty if the ranks are to run
 * unbound. Returns NULL, or why the policy cannot be met, which the caller frees. */
char *binding_assign(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                     const struct binding_policy *policy, uint32_t count, hwloc_cpuset_t *cpus);

/* "package 0, cores 0-1, CPUs 0-1,8-9". The caller frees it. */
char *binding_describe(hwloc_topology_t topology, hwloc_const_cpuset_t cpus);
