#include "run/tree/agent.h"

#include "base/alloc.h"
#include "run/kit/kit.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

/* The script passes through a login shell of any family inside single quotes, so it is one line
 * with no single quote, exclamation mark or backslash. It is given $mark, $build, $size and $cpu.
 * The places and what makes one safe are those of run/kit/kit.h. */
static const char script[] =
    "set -f; login=$PWD; newline=${IFS#??}; "

    "say() { echo \"$newline$mark $*\"; }; "
    "fail() { say fail \"$1\"; exit 1; }; "
    "run() { p=$PWD; cd \"$login\"; say run; exec \"$p/mpirun\" --daemon; }; "

    /* Enters BASE/BUILD. It returns 2 if that is not safe, and 1 if it has no whole copy. */
    "vet() { [ -h \"$1\" ] || [ -h \"$1/$build\" ] && return 2; "
    "[ -O \"$1/$build\" ] && cd -P \"$1/$build\" && [ -O . ] || return 2; p=$PWD; set --; "
    "case $p in *$newline*) return 2;; esac; "
    "while [ -n \"$p\" ]; do set -- \"$p\" \"$@\"; p=${p%/*}; done; "
    "say list; LC_ALL=C ls -ldn . \"$@\" \"$PWD/mpirun\" 2>/dev/null; say judge $#; "
    "read -r p || { rm -f $mark; fail \"the agent passes no input on, as with ssh -n\"; }; "
    "case $p in whole) [ -x mpirun ];; vacant) return 1;; *) return 2;; esac; }; "

    /* The second cat takes what a full disk leaves, so that the next place can ask again. */
    "copy() { (umask 077; true >$mark) && chmod 700 $mark && [ -x $mark ] || return; "
    "say send; head -c $size | { cat >$mark; cat >/dev/null; }; [ $(wc -c <$mark) = $size ]; }; "

    /* Another host may be running a copy in a shared folder, so a good one is never replaced. */
    "keep() { ln $mark mpirun || vet \"$base\" || mv -f $mark mpirun; }; "

    "tried=; for base in \"${XDG_CACHE_HOME:-${HOME:-.}/.cache}/skiff\" \"$TMPDIR\" /tmp /var/tmp "
    "/dev/shm; do "
    "case $base in /*/skiff) ;; /*) base=$base/skiff-$(id -u);; *) continue;; esac; "
    "vet \"$base\" && run; "
    "p=$(uname -m); [ \"$p\" = $cpu ] || fail \"its CPU architecture is $p, but this mpirun is "
    "built for $cpu\"; "
    "tried=\"$tried $base\"; [ -h \"$base\" ] || (umask 077; mkdir -p \"$base/$build\") "
    "2>/dev/null; "
    "vet \"$base\"; case $? in 0) run;; 2) continue;; esac; "
    "trap \"rm -f $mark; exit 1\" HUP TERM PIPE; "
    "{ copy && keep; } 2>/dev/null; p=$?; rm -f $mark 2>/dev/null; [ $p = 0 ] && run; done; "
    "fail \"no folder can hold mpirun: each of$tried is read-only, full, noexec or open to other "
    "users (set TMPDIR there to one that is not)\"";

static void add_srun(const struct branch_target *target, struct words *command)
{
    /* The step takes all that the job has on the node, and shares it with any other step. */
    words_split(command,
                "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none "
                "--mpi=none --unbuffered --input=all --quiet --export=ALL --job-name=skiff",
                " ");
    words_take(command, xasprintf("--nodelist=%s", target->host));
    words_split(command, "/bin/sh -c", " ");
}

/* ssh takes the first value of each option, so the user's own come first and win. */
static void add_agent(const struct agent_request *request, struct words *command)
{
    const struct branch_target *target = request->target;
    words_add_all(command, request->agent);
    if (strcmp(basename(command->items[0]), "ssh") == 0) {
        words_split(command, "-T -o BatchMode=yes", " ");
        if (target->patience) {
            words_add(command, "-o");
            words_take(command, xasprintf("ConnectTimeout=%u", target->patience));
        }
    }
    if (target->port) {
        words_add(command, "-p");
        words_take(command, xasprintf("%u", target->port));
    }
    if (*target->user) {
        words_add(command, "-l");
        words_add(command, target->user);
    }
    words_add(command, target->host);
}

void agent_command(const struct agent_request *request, struct words *command)
{
    struct utsname system;
    uname(&system);
    char *text = xasprintf("mark=%s; build=%s; size=%" PRIu64 "; cpu=%s; %s", request->mark,
                           kit_build_id(), request->binary_size, system.machine, script);
    if (request->target->by_srun) {
        add_srun(request->target, command);
        words_add(command, text);
    } else {
        add_agent(request, command);
        words_take(command, xasprintf("exec /bin/sh -c '%s'", text));
    }
    free(text);
}
