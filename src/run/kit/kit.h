/* What mpirun carries inside it (the header, the libraries, the manuals) and the commands that lay
 * those out: --cc, --cxx, --fc, --install and --licenses. */
#pragma once

#include <stdbool.h>

/* Twenty hexadecimal digits that differ between any two builds. */
const char *kit_build_id(void);

/* Each command reports its own errors and returns mpirun's exit status. */

enum kit_language {
    KIT_C,
    KIT_CXX,
    KIT_FORTRAN,
};

/* The arguments are the user's alone, and end with NULL. */
typedef int kit_command(char **arguments);

/* What a program of this name (argv[0]) does, or NULL if it is the launcher. A name that says
 * nothing is followed through its links. */
kit_command *kit_command_named(const char *program);

kit_command kit_ompi_info, kit_mpichversion;

/* Runs the host's compiler, with such arguments. */
int kit_compile(enum kit_language language, char **arguments);

int kit_install(const char *prefix);
int kit_print_licenses(void);

/* The cache holds one private folder per build, BASE/BUILD_ID. BASE is the first of these that is
 * safe, can be written and allows exec:
 *
 *     ${XDG_CACHE_HOME:-$HOME/.cache}/skiff
 *     $TMPDIR/skiff-UID    /tmp/skiff-UID    /var/tmp/skiff-UID    /dev/shm/skiff-UID
 *
 * BASE is safe if it is a real folder of this user's that nobody else can write to, below folders
 * that nobody else but root can rearrange. A file there gets its name by rename, when it is whole.
 * The agent's shell keeps its copy of the binary as BASE/BUILD_ID/mpirun.
 *
 * These two return what lasts as long as the process, or NULL and, in *why, a line for
 * the caller to free that says what is wrong with each place. */

/* Returns BASE/BUILD_ID. */
const char *kit_cache(char **why);

/* What every rank is given, all in one cache. */
struct kit_offer {
    char *standard;     /* a folder for LD_LIBRARY_PATH, with the standard ABI's libraries alone */
    char *audit;        /* the library for LD_AUDIT, whose name is KIT_AUDIT */
    char *suppressions; /* for valgrind, of what that library brings about */
};

#define KIT_AUDIT "skiff-audit.so"

const struct kit_offer *kit_offer(char **why);

/* Whether the kit has a shared library of that name. */
bool kit_has_library(const char *name);

/* Unpacks it into that cache. Returns its path, for free(); or NULL. */
char *kit_library(const char *name);

/* Returns the path in the cache of builtin.h's dynamic program, for free(); or NULL. */
char *kit_tools(void);
