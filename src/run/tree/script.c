#include "run/tree/script.h"

#include "base/alloc.h"
#include "run/kit/kit.h"
#include "run/tree/standby.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

/* The places and what makes one safe are those of run/kit/kit.h. The helpers that look at one
 * return 2 if it is not safe, and 1 if it has no whole copy. */
static const char body[] =
    "set -f; login=$PWD; newline=${IFS#??}; draft=$mark$task; me=; deaf=; tried=; "

    "say() { echo \"$newline$mark $*\"; }; "
    "fail() { say fail \"$1\"; exit 1; }; "
    "run() { cd \"$login\"; say run; [ -z \"$input\" ] || exec <$input; "
    "exec \"$1\" --daemon $terms; }; "

    /* A shell sees modes only through ls. The rows are of ".", of $left folders from the root down,
     * of which the last $1 must be private, and of the binary. A [-] avoids a trigraph. */
    "judge() { read -r mode p owner p; me=${me:-$owner}; kind=above; "
    "while read -r mode p owner p bytes p; do "
    "[ $left = $1 ] && kind=own; [ $left = 0 ] && kind=binary; left=$((left - 1)); "
    "case $owner in 0|$me) ;; *) mode=foreign;; esac; "
    "case $kind:$mode in "
    "binary:-??x?[-]??[-]*) [ $bytes = $whole ]; return;; binary:*) return 1;; "
    "own:d????[-]??[-]*|closed:*) ;; "
    "above:d????[-][-S]?[-][-]*|above:d?????[-S]?[-w]T*) kind=closed;; "
    "above:d????[-]??[-]*|above:d????????[tT]*) ;; "
    "*) return 2;; esac; done; [ $left = 0 ] && return 1; return 2; }; "

    /* Judges the file $1 of this folder. */
    "inspect() { p=$PWD; own=$2; set -- \"$p/$1\"; case $p in *$newline*) return 2;; esac; "
    "while [ -n \"$p\" ]; do set -- \"$p\" \"$@\"; p=${p%/*}; done; left=$(($# - 1)); "
    "LC_ALL=C ls -ldn . \"$@\" 2>/dev/null | judge $own; }; "

    /* Enters BASE/BUILD. */
    "vet() { [ -h \"$base\" ] || [ -h \"$base/$build\" ] && return 2; "
    "[ -O \"$base\" ] && cd -P \"$base/$build\" 2>/dev/null && [ -O . ] || return 2; "
    "inspect mpirun 2 && [ -x mpirun ]; }; "

    /* The second cat takes what a full disk leaves, so that the next place can ask again. */
    "copy() { (umask 077; true >$draft) && chmod 700 $draft && [ -x $draft ] || return; "
    "say send; read -r p || { deaf=yes; return 1; }; "
    "head -c $size | { cat >$draft; cat >/dev/null; }; [ $(wc -c <$draft) = $size ]; }; "

    /* Another host may be running a copy in a shared folder, so a good one is never replaced. */
    "keep() { ln $draft mpirun || vet || mv -f $draft mpirun; }; "

    "for base in \"${XDG_CACHE_HOME:-${HOME:-.}/.cache}/skiff\" \"$TMPDIR\" /tmp /var/tmp "
    "/dev/shm; do "
    "case $base in /*/skiff) ;; /*) base=$base/skiff-$(id -u);; *) continue;; esac; "
    "vet && run \"$PWD/mpirun\"; [ -z \"$deaf\" ] || continue; "
    "p=$(uname -m); [ \"$p\" = $cpu ] || fail \"its CPU architecture is $p, but this mpirun is "
    "built for $cpu\"; "
    "tried=\"$tried $base\"; [ -h \"$base\" ] || (umask 077; mkdir -p \"$base/$build\") "
    "2>/dev/null; "
    "vet; case $? in 0) run \"$PWD/mpirun\";; 2) continue;; esac; "
    "trap \"rm -f $draft; exit 1\" HUP TERM PIPE; "
    "{ copy && keep; } 2>/dev/null; p=$?; rm -f $draft 2>/dev/null; "
    "[ $p = 0 ] && run \"$PWD/mpirun\"; done; "
    "[ -n \"$deaf\" ] || fail \"no folder can hold mpirun: each of$tried is read-only, full, "
    "noexec or open to other users (set TMPDIR there to one that is not)\"; "

    /* With no copy to be had, it may be installed: where the head's is, or in the user's PATH. */
    "try() { case $(\"$1\" --version 2>/dev/null) in *$build*) run \"$1\";; esac; }; "
    "me=$(id -u); p=${binary##*/}; [ -n \"$p\" ] && cd -P \"${binary%/*}/\" 2>/dev/null && "
    "inspect $p 0 && try \"$PWD/${binary##*/}\"; cd \"$login\"; try mpirun; "
    "fail \"the agent passes no input on, so mpirun cannot be sent, and build $build is not in "
    "its PATH${binary:+ or at $binary} (install this mpirun there)\"";

static bool is_plain_path(const char *path)
{
    while (isalnum((unsigned char)*path) || (*path && strchr("/._-+@", *path)))
        path++;
    return !*path;
}

char *script_text(const struct script *script, const struct tree_settings *tree)
{
    struct utsname system;
    uname(&system);
    struct buffer text = {0};
    buffer_printf(&text, "mark=%s; build=%s; cpu=%s; binary=%s; ", script->mark, kit_build_id(),
                  system.machine, is_plain_path(tree->binary) ? tree->binary : "");
    buffer_printf(&text, "size=%" PRIu64 "; whole=%" PRIu64 "; ", script->binary_size,
                  script->distrust_cache ? UINT64_MAX : script->binary_size);
    buffer_printf(&text, "terms=\"%u %u %u %s\"; ", script->patience, tree->first_port,
                  tree->last_port, script->link == SCRIPT_TETHERED ? STANDBY_TETHERED : "");
    buffer_printf(&text, "input=%s; ", script->link == SCRIPT_STANDBY ? "/dev/null" : "");
    if (script->link == SCRIPT_TETHERED)
        buffer_printf(&text, "task=-$SLURM_PROCID; echo $mark task $SLURMD_NODENAME; ");
    else
        buffer_printf(&text, "task=; ");
    buffer_printf(&text, "%s", body);
    return buffer_text(&text);
}

static bool skip(const char **line, const char *start)
{
    bool starts = strncmp(*line, start, strlen(start)) == 0;
    *line += starts ? strlen(start) : 0;
    return starts;
}

enum script_line script_hear(const struct script *script, const char **line)
{
    static const char *const starts[] = {
        [SCRIPT_TASK] = " task ",
        [SCRIPT_SEND] = " send",
        [SCRIPT_FAIL] = " fail ",
        [SCRIPT_RUN] = " run",
        [SCRIPT_HERE] = STANDBY_NEEDLESS,
        [SCRIPT_INVITATION] = STANDBY_INVITATION,
        [SCRIPT_IMPOSSIBLE] = STANDBY_IMPOSSIBLE,
    };
    bool marked = skip(line, script->mark);
    for (enum script_line kind = SCRIPT_TASK; kind < COUNT_OF(starts); kind++) {
        if (marked == (kind <= SCRIPT_RUN) && skip(line, starts[kind]))
            return kind;
    }
    return SCRIPT_NOISE;
}
