/* A daemon's end of --sync. It costs nothing until home first speaks. */
#pragma once

#include "control/order.h"

/* The body of NODE_SYNC. Before results are looked for, tidy removes the daemon's own files. */
void mirror_receive(struct reader *body, void (*tidy)(void));

/* Makes a job run in this host's copy, if it has one. */
void mirror_relocate(struct order *order);

/* Whether a file is in that copy, and so is the head's own, even if it has been relocated. */
bool mirror_holds(const char *path);
