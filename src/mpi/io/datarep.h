/* Data representations: how a file holds values. NULL stands for "native" and "internal", in which
 * it holds them as memory does. All but datarep_find may call the program. */
#pragma once

#include "mpi/datatype/datatype.h"

struct datarep;

int datarep_find(const char *name, const struct datarep **datarep);

/* Gives the caller a reference to the type as it lies in the file. */
int datarep_type(const struct datarep *datarep, struct datatype *type, struct datatype **stored);

/* Whether data that goes this way has to pass through datarep_convert. */
bool datarep_converts(const struct datarep *datarep, bool writing);

/* Converts between memory and the first size bytes of its form in the file, which end with a whole
 * value, and for a write are all of it. The layout is that of the memory's type in the file. */
int datarep_convert(const struct datarep *datarep, bool writing, const struct span *memory,
                    const struct layout *stored, char *bytes, int64_t size);
