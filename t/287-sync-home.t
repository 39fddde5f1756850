#!/bin/bash
# --sync on the way home: what comes back, and that nothing is written over.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 3
. "$ROOT/t/lib/sync.sh"

project plain 'echo old >changed; echo old >deleted; echo old >kept'
synced node1,node2,node3 'mkdir -p out; hostname >"out/$PMI_RANK"; echo same >agreed; rm deleted
	[ "$PMI_RANK" != 1 ] || echo new >changed' --fanout 1
expect "one line says what came" status 0 \
	err "mpirun: 5 files (27 B) came back into .: agreed, changed, out/0, out/1 and 1 more"
is "what was made or changed is here, and what was deleted still is" "$(contents)" \
	"agreed=same changed=new deleted=old kept=old out/0=node1 out/1=node2 out/2=node3"
user 'rm -r out; echo mine >agreed'
synced node1,node2 'echo $(cat agreed changed deleted) *'
expect "the next run starts from what is here, and brings nothing twice" status 0 \
	out $'mine new old agreed changed deleted kept\nmine new old agreed changed deleted kept' err-has "nothing new"

project kinds
synced node1 'mkdir -p empty shut; echo x >shut/in; chmod 500 shut; head -c 5000001 /dev/urandom >large
	echo x >"$(printf "new\nline\033")"; echo x >suid; chmod 4755 suid; echo x >unreadable; chmod 0 unreadable
	ln -s "$PWD/large" link; mkfifo pipe; touch -d 2001-02-03 large; md5sum large'
expect "results of every kind come back" status 0 out "$(md5sum large)" err-lines 1
is "with their modes and times, but not setuid" \
	"$(stat -c %a shut suid unreadable | xargs) $(date -r large +%F) $(readlink link) $(echo e*/)" \
	"500 755 400 2001-02-03 $PWD/large empty/"

project rivals 'echo old >log'
synced node1,node2,node3 'echo $((PMI_RANK % 2)) >log'
expect "hosts that disagree get a notice" status 0 \
	err-like "hosts wrote different versions of log, which are kept as log.node[12], log.node[12]$"
is "and every version is kept" "$(contents)" "log.node1=0 log.node2=1 log=old"
synced node1,node2 'echo again $PMI_RANK >log'
is "those of the run before too" "$(contents)" \
	"log.node1.2=again 0 log.node1=0 log.node2.2=again 1 log.node2=1 log=old"
synced node1,node2 'echo $PMI_RANK >log; echo third >log.node1'
is "even if a rank changes the file that stands for one" "$(cat log.node1 log.node1.node1 | xargs)" "0 third"

# Ranks say that they have written, and end once the gate is there.
gate=$USER_HOME/gate
await="echo written; until [ -e $gate ]; do sleep 0.02; done"
project meanwhile 'echo old >edited; echo old >removed'
start "${SYNC[@]}" -H node1 sh -c "for name in edited removed made; do echo rank >\$name; done; $await"
eventually has_lines 1
user 'echo own >edited; rm removed; echo own >made'
touch "$gate" && finish && rm "$gate"
expect "a file that changed here meanwhile gets a notice" status 0 \
	err-has "edited has changed here too, so the version from node1 is kept as edited.node1"
is "and both versions are kept" "$(contents)" "edited.node1=rank edited=own made.node1=rank made=own removed=rank"
project local
synced head,node1 'hostname >out'
is "as they are when a rank here wrote it" "$(contents)" "out.node1=node1 out=head"

project together 'echo first >input; echo old >both'
start "${SYNC[@]}" -H node1,node2 sh -c "echo first >both; $await; cat input >first"
eventually has_lines 2
user 'echo second >input'
as-user mpirun --sync . -H node1,node2 sh -c 'cat input both >second; echo second >both' 2>/dev/null
touch "$gate" && finish && rm "$gate"
is "two jobs from one folder do not disturb each other" "$status $(contents)" \
	"0 both.node1=first both=second first=first input=second second=old second=second"

as-user mkdir "$TMPDIR/beyond"
project fenced "echo safe >../beyond/file; ln -s ../beyond folder; ln -s ../beyond/file link; ln ../beyond/file twin"
synced node1,node2 'rm folder link; mkdir folder; echo rank | tee folder/file link twin
	if [ "$PMI_RANK" = 0 ]; then ln -s ../beyond new; else mkdir new; echo rank >new/file; fi'
is "no link lets a host write outside the folder" "$status $(cd ../beyond && contents)" "0 file=safe"
is "and its results are kept all the same" "$(contents)" "folder.node1/file=rank link=rank new/file=rank twin=rank"

project preloaded
echo lent >"$USER_HOME/lent"
synced node1 'cp lent copied' --preload-files "$USER_HOME/lent"
is "a file that mpirun lent is no result" "$(contents)" "copied=lent"

done_testing
