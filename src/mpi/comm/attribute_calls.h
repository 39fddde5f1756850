/* For an object whose predefined attributes are answered elsewhere. */
#pragma once

#include "mpi/comm/object.h"

/* Looks up one of the user's keys, which it checks. */
int object_get_attribute(const struct object *object, int number, void **value, int *flag);
