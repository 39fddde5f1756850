/* What the head offers to hosts that lack it: programs, their libraries, and --preload-files. */
#pragma once

#include "control/order.h"

/* Completes a mapped order. Returns NULL, or an error for the caller to free. */
char *sending_offer(struct order *order, const struct words *preload_files);
