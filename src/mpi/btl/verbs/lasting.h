/* Memory that stays mapped until Skiff is told otherwise, as MPI_Alloc_mem's does. Its
 * registrations can be kept even where the kernel will not report unmapping. */
#pragma once

#include <stddef.h>

void verbs_lasting_add(void *base, size_t size);

/* To be called before the memory is freed. An address that was not added is ignored. */
void verbs_lasting_remove(void *base);
