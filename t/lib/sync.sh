# shellcheck shell=bash disable=SC2034 # the variables are for the tests
#
# For tests of --sync, inside the cluster lab. An ordinary user's project lies in the head's own
# $TMPDIR, which no other host sees, and each host keeps its copies in its own.

. "$ROOT/t/lib/launch.sh"
. "$ROOT/t/lib/user.sh"
# These let the user's own mpirun and daemons run the lab's agent. None overrides a file's mode.
USER_KEEPS=+sys_admin,+sys_chroot,+sys_ptrace,+setgid settle_user fate spawner
export SKIFF_AGENT=user-rsh SKIFF_SYNC_STORE=$TMPDIR/store

# user SCRIPT: runs it as the user, in the current folder.
user() { as-user bash -ec "$1"; }

# project NAME [SCRIPT]: makes one, enters it, and fills it with the script.
project() { cd "$TMPDIR" && as-user mkdir "$1" && cd "$1" && user "${2:-}"; }

# The words of a run in the project. Hosts and a program follow.
SYNC=(as-user mpirun --sync .)

# synced HOSTS SCRIPT [OPTION...]: runs the script on each host, in a copy of the project.
synced() { run "${SYNC[@]}" -H "$1" "${@:3}" bash -ec "$2"; }

# contents: "NAME=TEXT" for each file in the project, hidden ones too.
contents() { grep -r '' . | cut -c 3- | sed 's/:/=/' | sort | paste -sd ' '; }
