/* Collective reads and writes. The ranks compare their footprints, and if the data is not scattered
 * each moves its own. Otherwise they go through the file in *rounds*. In each, every *aggregator*
 * has one *window* of the file in its memory: it hears where each rank's data lies in that, and the
 * data travels straight to or from there. A write puts out only the bytes that came. */
#pragma once

#include "mpi/io/transit.h"

/* The first step of a transit that every rank of the file makes. It does not spread errors. */
void transit_together(struct errand *errand);

/* Frees transit->exchange, which may be NULL. */
void exchange_free(struct exchange *exchange);
