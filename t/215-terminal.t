#!/bin/bash
# mpirun at an interactive shell's prompt.
# shellcheck disable=SC2016 # the shell under test expands the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need script

mkfifo keys
LAUNCH_MARK=$SCRATCH HISTFILE=/dev/null PS1='$ ' TERM=dumb \
	env --default-signal script -qfec 'exec bash --norc -i' /dev/null <keys >screen 2>&1 &
terminal=$!
exec 5>keys
enter() { printf '%s\n' "$1" >&5; }
press() { printf '%b' "$1" >&5; }
shows() { eventually grep -Eq -- "$1" screen || { note "$(<screen)" && false; }; }
ranks_are() { [ "$(marked "$2" | wc -l)" = "$1" ]; }

enter "mpirun -n 1 sed 's/ping/pong/'"
eventually ranks_are 1 sed
enter ping
ok "stdio's lines appear as they are written" shows '^pong.$'
press '\004'
eventually ranks_are 0 mpirun

enter 'mpirun -n 2 sleep 100'
eventually ranks_are 2 sleep
mapfile -t ranks < <(marked sleep)
press '\032'
ok "Ctrl-Z stops mpirun" shows 'Stopped'
ok "and the ranks" eventually state_is T "${ranks[@]}"
enter 'fg; echo "still looping $?"'
ok "fg starts them again" eventually state_is S "${ranks[@]}"
press '\003'
ok "Ctrl-C ends them" eventually ranks_are 0 sleep
eventually ranks_are 0 mpirun

enter 'mpirun -n 2 --grace 100 sh -c "trap \"echo caught-\$PMI_RANK\" INT; while :; do sleep 1; done"'
eventually ranks_are 2 sleep
press '\003'
ok "ranks may catch it" shows 'caught-1'
press '\003'
ok "but a second one kills" eventually ranks_are 0 mpirun
enter 'echo "status $?"'
ok "the shell sees an interrupt" shows 'status 130'

enter 'mpirun --tag-output -n 7 sh -c "sleep 0.3; echo done" >log & wait $!; echo "background $?"'
ok "in the background, mpirun is not stopped for stdin" shows 'background 0'
is "and its output is whole" "$(grep -c '^\[1,[0-6]\]<stdout>:done$' log)" 7

enter 'mpirun --agent "sh -c \"exec sleep 100\"" -H slow1,slow2 true'
ok "a slow launch says whom it waits for" shows '0 of 2 hosts are up; waiting for slow1, slow2'
press '\003'
eventually ranks_are 0 mpirun

enter exit
eventually has_ended "$terminal" || kill "$terminal"
ok "nothing is left" eventually nothing_is_left

done_testing
