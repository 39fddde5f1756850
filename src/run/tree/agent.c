#include "run/tree/agent.h"

#include "base/alloc.h"
#include "run/kit/kit.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

/* The script passes through a login shell of any family inside single quotes, so it is one line
 * with no single quote, exclamation mark or backslash. It is given $mark, $build, $size, $cpu and
 * $trust. The places and what makes one safe are those of run/kit/kit.h. */
static const char script[] =
    "set -f; login=$PWD; newline=${IFS#??}; "

    /* Enters BASE/BUILD. It returns 2 if that is not safe, and 1 if it has no whole copy. A shell
     * cannot see modes, so one ls lists every folder from the root down, and then the copy. The
     * last two folders are ours, and are held to a stricter rule than those above. */
    "vet() { [ -O \"$1\" ] && [ -O \"$1/$build\" ] || return 2; "
    "[ -h \"$1\" ] || [ -h \"$1/$build\" ] && return 2; "
    "cd -P \"$1/$build\" || return 2; p=$PWD; set --; "
    "case $p in *$newline*) return 2;; esac; "
    "while [ -n \"$p\" ]; do set -- \"$p\" \"$@\"; p=${p%/*}; done; "
    "left=$#; user=; closed=false; IFS=$newline; "
    "set -- $(LC_ALL=C ls -ldn \"$@\" \"$PWD/mpirun\" 2>/dev/null); IFS=\" \"; "
    "for row; do set -- $row; left=$((left - 1)); case $left:$1 in "
    "-1:-rwx------*) [ $5 = $size ] && [ -O mpirun ] && [ -x mpirun ]; return;; "
    "-1:*) return 1;; "
    "[01]:d????[-]??[-]*) [ $3 = ${user:-$3} ] || return 2; continue;; "
    "[01]:*) return 2;; "
    "*:d????[-]??[-]*|*:d????????[tT]*) ;; "
    "*) $closed || return 2;; esac; "
    "$closed || [ $3 = 0 ] || [ $3 = ${user:=$3} ] || return 2; "
    "case $1 in d?????[-S]??[-T]*) closed=true;; esac; done; "
    "[ $left = 0 ] && return 1; return 2; }; "

    "run() { p=$PWD; cd \"$login\"; echo; echo $mark run; exec \"$p/mpirun\" --daemon; }; "
    "fail() { echo; echo $mark fail \"$1\"; exit 1; }; "

    /* The second cat takes what a full disk leaves, so that the next place can ask again. */
    "copy() { (umask 077; true >$mark) && chmod 700 $mark && [ -x $mark ] || return; "
    "echo; echo $mark send; "
    "head -c $size | { cat >$mark; cat >/dev/null; }; [ $(wc -c <$mark) = $size ]; }; "

    /* Another host may be running a copy in a shared folder, so a good one is never replaced. */
    "keep() { ln $mark mpirun || { $trust && vet \"$base\"; } || mv -f $mark mpirun; }; "

    "tried=; for base in \"${XDG_CACHE_HOME:-${HOME:-.}/.cache}/skiff\" \"$TMPDIR\" /tmp /var/tmp "
    "/dev/shm; do "
    "case $base in /*/skiff) ;; /*) base=$base/skiff-$(id -u);; *) continue;; esac; "
    "$trust && vet \"$base\" && run; "
    "p=$(uname -m); [ \"$p\" = $cpu ] || fail \"its CPU architecture is $p, but this mpirun is "
    "built for $cpu\"; "
    "tried=\"$tried $base\"; [ -h \"$base\" ] || (umask 077; mkdir -p \"$base/$build\") "
    "2>/dev/null; "
    "vet \"$base\"; [ $? = 2 ] && continue; "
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
    char *text = xasprintf("mark=%s; build=%s; size=%" PRIu64 "; cpu=%s; trust=%s; %s",
                           request->mark, kit_build_id(), request->binary_size, system.machine,
                           request->distrust_cache ? "false" : "true", script);
    if (request->target->by_srun) {
        add_srun(request->target, command);
        words_add(command, text);
    } else {
        add_agent(request, command);
        words_take(command, xasprintf("exec /bin/sh -c '%s'", text));
    }
    free(text);
}
