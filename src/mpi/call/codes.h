/* Error classes and codes. The library returns bare classes, so a program may compare a result with
 * one; the detail is kept beside the class, and MPI_Error_string gives the latest. */
#pragma once

#include <stddef.h>

/* Writes "MPI_ERR_RANK", or a like name for the user's own code. */
void code_name(int code, char *out, size_t room);

/* Keeps a copy of the message, if the code is a predefined class. */
void code_remember(int code, const char *message);

/* The user's string for a code, or "". */
const char *code_user_string(int code);

/* The value of MPI_LASTUSEDCODE, in the user's ABI, which keeps up with new codes. */
int *code_last_used(void);
