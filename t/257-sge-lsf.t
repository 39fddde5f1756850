#!/bin/bash
# Jobs of Grid Engine and LSF. qrsh and blaunch are mocks, which refuse what the real ones would.
# shellcheck disable=SC2016 # the mocks expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need tcsh
in_lab cluster-lab 3
exec </dev/null
mkdir -p sge/bin/lx-amd64 lsf bin
ln -s "$LAB/bin/lab-rsh" bin/ssh
export PATH=$SCRATCH/bin:$PATH

# Both join their words for a shell, pass the job's variables on, and relay output as lines of text.
cat >remote <<-'END'
	refuse() { echo "$*" >&2; exit 1; }
	remote() {
		echo "${0##*/} $1" >>"$SCRATCH/started"
		[[ ${*:2} != *$'\n'* ]] || refuse "the command is cut at its first newline"
		nsenter -t "$(<"$LAB/$1.pid")" -n -m -u /bin/tcsh -fc "${*:2}" | stdbuf -oL tr -cd '[:print:]\n'
	}
END
install /dev/stdin sge/bin/lx-amd64/qrsh <<-'END'
	#!/bin/bash
	. "$SCRATCH/remote"
	while [[ $1 == -* ]]; do
		case $1 in
		-inherit) inherit=1 ;;
		-V) ;;
		-nostdin) exec </dev/null ;;
		*) refuse "qrsh: invalid option argument $1" ;;
		esac
		shift
	done
	[ -n "$inherit" ] || refuse "this would have queued a new job"
	[ -n "$JOB_ID" ] || refuse 'qrsh called with option "-inherit", but "JOB_ID" not set in environment'
	[ -z "$LOOSE" ] && grep -q "^$1 " "$PE_HOSTFILE" && [ "$1" != head.site ] ||
		refuse "error: executing task of job $JOB_ID failed: execution daemon on host \"$1\" didn't accept task"
	remote "$@"
END
install /dev/stdin lsf/blaunch <<-'END'
	#!/bin/bash
	. "$SCRATCH/remote"
	[ "$1" != -n ] || { exec </dev/null; shift; }
	[ -n "$LSB_JOBID" ] || refuse "blaunch cannot be run outside a job"
	[[ " $LSB_MCPU_HOSTS $(xargs <"${LSB_DJOB_HOSTFILE:-/dev/null}") " == *" $1 "* ]] ||
		refuse "host $1 is not allocated to the job"
	remote "$@"
END
started() { sort started | xargs && : >started; }

sge=(env SGE_ROOT="$SCRATCH/sge" ARC=lx-amd64 JOB_ID=7 PE_HOSTFILE="$SCRATCH/pe")
printf 'node1 2 all.q@node1 UNDEFINED\nnode2 1 all.q@node2 UNDEFINED\n' >pe
run "${sge[@]}" XDG_CACHE_HOME=/dev/shm/cache mpirun -n 3 "${WHERE[@]}"
is "Grid Engine gives the hosts, which are sent the binary" "$status $(places)$err" "0 node1 node1 node2"
is "and qrsh starts a daemon on each" "$(started)" "qrsh node1 qrsh node2"

printf '%s\n' 'head.site 1 a.q@head.site 0,0' 'node1 1 a.q@node1 0,0:0,1' 'node2 1 a.q@node2 <NULL>' \
	'node1 1 b.q@node1 UNDEFINED' >pe
run "${sge[@]}" mpirun --fanout 1 fate
expect "a host's queues add up, and daemons start daemons" status 0 lines 4 err "" \
	out-has "rank 0 of 4 on head" out-has "rank 2 of 4 on node1"
is "this host needs no qrsh, whatever its domain" "$(started)" "qrsh node1 qrsh node2"

run "${sge[@]}" LOOSE=1 mpirun "${WHERE[@]}"
expect "where qrsh is not allowed, ssh is used, with one notice" status 0 lines 4 err-lines 1 \
	err-like "didn't accept task; such hosts are reached with ssh"
run "${sge[@]}" mpirun -H absent true
expect "a host that neither reaches gets both reasons" status 1 err-like "absent: .*didn't accept task; and then .*absent"
run "${sge[@]}" mpirun --agent lab-rsh "${WHERE[@]}"
is "an agent that is given is used alone" "$status $(places) $(started)" "0 head node1 node1 node2 "
run "${sge[@]}" mpirun -launcher sge -H node2 hostname
is "Hydra's name for qrsh works" "$out $(started)" "node2 qrsh node2"
run "${sge[@]}" mpirun -mca plm_rsh_agent "$SCRATCH/sge/bin/lx-amd64/qrsh" -H node2 hostname
is "and so does its path" "$out $(started)" "node2 qrsh node2"

printf 'node1 2 all.q@node1 UNDEFINED\nnode2\n' >pe
run "${sge[@]}" mpirun true
expect "a bad line is named" status 1 err-has "PE_HOSTFILE: $SCRATCH/pe:2: node2 has no count"
rm pe
run "${sge[@]}" mpirun true
expect "and so is a missing file" status 1 err-like "PE_HOSTFILE: .*No such file"

lsf=(env LSF_BINDIR="$SCRATCH/lsf" LSB_JOBID=7)
run "${lsf[@]}" LSB_MCPU_HOSTS='head 1 node3 2 node1 1 ' XDG_CACHE_HOME=/dev/shm/cache mpirun "${WHERE[@]}"
is "LSF gives the hosts" "$status $(places)$err" "0 head node3 node3 node1"
is "and blaunch starts a daemon on each" "$(started)" "blaunch node1 blaunch node3"
printf '%s\n' node2 node2 node3 >slots
run "${lsf[@]}" LSB_DJOB_HOSTFILE="$SCRATCH/slots" mpirun -launcher lsf "${WHERE[@]}"
is "its file will do too" "$(places) $(started)" "node2 node2 node3 blaunch node2 blaunch node3"
run "${lsf[@]}" LSB_MCPU_HOSTS='node1 2 node2' mpirun true
expect "a bad list is named" status 1 err-has "LSB_MCPU_HOSTS: node2 has no count"
ok "nothing is left" eventually nothing_is_left

done_testing
