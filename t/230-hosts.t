#!/bin/bash
# Hosts, mapping, and what reaches a rank on another host.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
in_lab cluster-lab 7
export SKIFF_AGENT=lab-rsh

# Every node has four cores, as far as its daemon knows.
printf '#!/bin/sh\nexec lab-rsh "$1" "export HWLOC_SYNTHETIC=\\"core:4 pu:1\\"; $2"\n' >four-cores
chmod +x four-cores
printf 'node1\nnode2\n' >bare
printf '\357\273\277# as Windows saves it\r\nnode1\tslots=2 # two\r\n\r\n  node2:3' >slotted
while IFS='|' read -r options hosts; do
	# shellcheck disable=SC2086
	run mpirun --agent "$SCRATCH/four-cores" $options "${WHERE[@]}" </dev/null
	is "$options" "$(places | tr -d 'node')" "$hosts"
done <<-'END'
	-H node1,node1,node2|1 1 2
	-hosts node[1-2]:2,node5|1 1 2 2 5
	-hostfile bare|1 1 1 1 2 2 2 2
	-hostfile bare -n 2|1 2
	-machinefile bare -n 5|1 1 1 2 2
	-hostfile bare -n 5 -byslot|1 1 1 1 2
	-hostfile bare -n 5 -bynode|1 2 1 2 1
	-f bare -ppn 2 -n 6|1 1 2 2 1 1
	-hostfile bare -pernode|1 2
	-hostfile bare --map-by ppr:3:node|1 1 1 2 2 2
	-hostfile bare --map-by slot:PE=2|1 1 2 2
	-hostfile slotted|1 1 2 2 2
	-hostfile slotted -n 6 --map-by ppr:1:core --oversubscribe|1 1 1 1 2 2
	-hostfile slotted -n 3|1 1 2
	-hostfile slotted --map-by node|1 2 1 2 2
	-hostfile slotted -n 7 --oversubscribe|1 1 1 2 2 2 2
	-hostfile slotted -H node2|2 2 2
	-H head,node3 -nolocal|3
END
run mpirun -n 1 -H node4 "${WHERE[@]}" : -H node2:2 "${WHERE[@]}"
is "each program may have its own hosts" "$(places)" "node4 node2 node2"
run mpirun -hostfile slotted -H node3 true
expect "a list cannot add to a hostfile" status 1 err-has "node3 is not in the hostfile slotted"
run mpirun -hostfile slotted -bynode --display-map true
expect "--display-map" err-has "node1 (2 slots): ranks 0,2" err-has "node2 (3 slots): ranks 1,3-4"
run mpirun -H node1,absent -n 1 hostname
expect "a host that gets no rank is not contacted" status 0 out node1 err ""

ln "$LAB/node1.pid" "$LAB/node1.rack.example.pid"
printf 'node1\nnode1.rack.example\n' >twice
run mpirun --agent "$SCRATCH/four-cores" -hostfile twice --report-bindings sh -c 'echo $MPI_LOCALNRANKS'
expect "two names for one machine share its cores" out $'4\n4\n4\n4' \
	err-has "node1: rank 1 is bound to core 1" err-has "node1.rack.example: rank 2 is bound to core 2"
run mpirun --agent "$SCRATCH/four-cores" -H node1:2,node2 --report-bindings true
expect "hosts with stated slots bind too" \
	err-has "node1: rank 1 is bound to cores 2-3" err-has "node2: rank 2 is bound to cores 0-3"
printf 'node1 slots=1\nnode2\n' >mixed
run mpirun --agent "$SCRATCH/four-cores" -hostfile mixed -n 1 printenv OMPI_UNIVERSE_SIZE
expect "a host that is not contacted is taken to be like one that is" out 5

# Here hwloc says so in a file when it reads the machine.
printf '#!/bin/sh\nexec lab-rsh "$1" "export HWLOC_COMPONENTS_VERBOSE=1; exec 2>>%s; $2"\n' \
	"$SCRATCH/hwloc.log" | install /dev/stdin telling
while IFS='|' read -r options hosts; do
	: >hwloc.log
	# shellcheck disable=SC2086
	run mpirun --agent "$SCRATCH/telling" $options true </dev/null
	is "$options reads $hosts topologies" "$status $(grep -o 'Final list' hwloc.log | wc -l)" "0 $hosts"
done <<-'END'
	-H node1,node2|0
	-H node1:2,node2:2 --bind-to none|0
	-H node1:2,node2|1
	-H node1,node2 --bind-to core|2
	-hostfile bare -n 2|2
END

for fanout in 1 2 32; do
	run mpirun -v --fanout $fanout -H 'node[1-7]' fate
	expect "a job runs at --fanout $fanout" status 0 lines 7 out-has "rank 6 of 7 on node7: sum 21"
	widest=$(grep -o '[a-z0-9]* is starting' <<<"$err" | sort | uniq -c | sort -n | awk 'END { print $1 }')
	is "where no daemon starts more than that" "$widest" $((fanout < 7 ? fanout : 7))
done

odd=$'a b\t"c" \'d\' $(e) `f` \\ ! ; *\n\377'
ODD=$odd run mpirun -H node1 -x "GIVEN=$odd" sh -c 'printf "%s|" "$@" "$ODD" "$GIVEN"' - "$odd" "" -n
is "arguments and variables arrive byte for byte" "$out" "$odd||-n|$odd|$odd|"
DISPLAY=:7 SSH_AUTH_SOCK=/agent run mpirun -l -H head,node1 sh -c 'echo ${DISPLAY-no} ${SSH_AUTH_SOCK-no}'
expect "but not those that describe this login" sorted $'[0] :7 /agent\n[1] no no'
head -c 2M /dev/urandom >random
run mpirun --fanout 1 -H node1,node2,node3 --stdin 2 cat <random
ok "stdin and stdout pass through the tree" cmp stdout random

# Each host has a $TMPDIR of its own.
mkdir "$TMPDIR/private"
cp "$BUILD/t/fate" random "$TMPDIR/private"
ln "$TMPDIR/private/fate" "$TMPDIR/private/hidden"
run mpirun --fanout 1 -H 'head,node[1-4]' "$TMPDIR/private/fate"
expect "a program is sent to the hosts that lack it" status 0 lines 5 err ""
run env -C "$TMPDIR/private" mpirun -H node1 ./fate
expect "and runs in the login's folder if they lack this one" status 0 lines 1
run env PATH="$TMPDIR/private:$PATH" mpirun -H node1 hidden
expect "a bare name is not sent, and the error says how" status 127 err-like "on node1: .*--preload-binary"
run env PATH="$TMPDIR/private:$PATH" mpirun -H node1 -s hidden
expect "until --preload-binary" status 0 lines 1
printf '#!/bin/sh\necho head\n' | install /dev/stdin "$TMPDIR/script"
printf '#!/bin/sh\necho node\n' | lab-rsh node2 "install /dev/stdin $TMPDIR/script"
run mpirun -l -H node1,node2:2 "$TMPDIR/script"
expect "a different file runs, with one notice" sorted $'[0] head\n[1] node\n[2] node' \
	err-lines 1 err-has "node2: using its own $TMPDIR/script"
run mpirun -H node2 --preload-binary "$TMPDIR/script"
expect "unless it is to be sent" out head err ""
run mpirun --fanout 1 -H node1,node2 --wdir "$TMPDIR" --preload-files "$TMPDIR/private/random" cmp random "$SCRATCH/random"
expect "--preload-files puts files in the working folder" status 0 err ""
ok "for the run only" lab-rsh node2 "test ! -e $TMPDIR/random"
# shellcheck disable=SC2016
printf '#!/bin/sh\necho result >"$0.out"; echo "$0"\n' | install /dev/stdin "$TMPDIR/private/writer"
run mpirun -H node2 "$TMPDIR/private/writer"
is "a sent program goes, and what it wrote beside itself stays" \
	"$(lab-rsh node2 "cd ${out%/*} && ls && cat writer.out && rm -r ${out%/*/*}" | xargs)" "writer.out result"

echo 'int gone(void) { return 0; }' | cc -shared -xc - -o "$TMPDIR/private/libgone.so"
echo 'int gone(void); int main(void) { return gone(); }' |
	cc -xc - -L"$TMPDIR/private" -Wl,-rpath,"$TMPDIR/private" -lgone -o needy
run mpirun -H head,node5 ./needy
expect "a missing library is reported with its host" status 127 err-like "rank 1 on node5 .* cannot load libgone.so"

PBS_NODEFILE=$SCRATCH/pbs
printf 'node3\nnode3\nnode6\n' >"$PBS_NODEFILE"
run env PBS_NODEFILE="$PBS_NODEFILE" mpirun "${WHERE[@]}"
is "a PBS allocation gives the hosts" "$(places)" "node3 node3 node6"

run env PBS_NODEFILE=gone mpirun -H node1 hostname
expect "and a stale one does not stop a job that has its own" status 0 out node1

ok "nothing is left" nothing_is_left
done_testing
