/* The values that users cache on communicators, windows and datatypes, and their keys. */
#pragma once

#include "mpi/call/handle.h"

struct keyval {
    enum handle_kind serves;
    int number;
    int references;
    bool freed; /* by the user; attributes keep it alive */

    /* These call the user's functions as their ABI wants, and return an error code. */
    int (*copy)(const struct keyval *keyval, void *owner, void *value, void **copy, int *keep);
    int (*discard)(const struct keyval *keyval, void *owner, void *value);
    void (*copy_function)(void);
    void (*delete_function)(void);
    void *state;
};

/* Copies a description, and returns the new key's number. */
int keyval_create(const struct keyval *description);
void keyval_free(struct keyval *keyval);

/* An object's attributes are one pointer, which starts as NULL. The owner is the object's handle,
 * for the callbacks. These fail only if a callback does, with its code. */

bool attributes_get(void *attributes, const struct keyval *keyval, void **value);
int attributes_set(void **attributes, void *owner, struct keyval *keyval, void *value);
int attributes_delete(void **attributes, void *owner, struct keyval *keyval);

/* Deletes all, newest first. One whose callback fails stays, as do those older than it. */
int attributes_clear(void **attributes, void *owner);

/* Drops all, with no callbacks. */
void attributes_forget(void **attributes);

/* Offers each to its copy callback. On failure the copies already made are deleted. */
int attributes_copy(void *attributes, void *owner, void **copies, void *new_owner);
