/* A host's side of the way home. */
#pragma once

#include "run/sync/copy.h"

/* Whether a surveyed copy has results that are not excluded. */
bool offer_has_any(const struct copy *copy);

/* In the clerk: offers them, sends those that home asks for, and records which are safe there.
 * Returns NULL if all are, or an error to free. */
char *offer_results(struct copy *copy);
