/* Chooses a folder that only this user controls, for code that will be run or loaded from it. */
#pragma once

/* The loader or the linker would take these for separators or variables. */
#define UNFIT_FOR_PATHS ":;,$\n"

enum place {
    PLACE_CACHE,   /* the user may delete it whenever no job is running */
    PLACE_LASTING, /* programs record it, and need it to run alone */
};

/* Goes through the bases that kit.h lists, of which the first depends on the place, until one is
 * safe and fill succeeds on its BASE/BUILD_ID. fill returns 0 or a negative errno. Returns that
 * folder, or NULL and the reasons in *why. The caller frees either. */
char *place_choose(enum place place, int (*fill)(const char *folder), char **why);
