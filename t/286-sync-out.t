#!/bin/bash
# --sync on the way out: what reaches the hosts, and where the ranks start.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
need /usr/bin/python3 "$MPICH5/bin/pip"
in_lab cluster-lab 6
. "$ROOT/t/lib/sync.sh"

project 'my project' '
	mkdir -p empty deep/er locked && chmod 750 deep
	for name in "a b" -rf "*" "$(printf "new\nline")" "$(printf "\377\033")" "$(printf %0255d 0)" .hidden; do
		echo "$name" >"./$name"
	done
	: >nothing && echo x >locked/in && chmod 400 locked/in && chmod 500 locked
	head -c 3000001 /dev/urandom >deep/er/large && ln deep/er/large twin && touch -d 2001-02-03 twin
	ln -s deep/er relative && ln -s /etc/passwd outside && ln -s nowhere dangling
	cp "$(command -v fate)" .'
describe='{
	find . -mindepth 1 -printf "%p %y %m %l\0" -type f -printf "%p %n %T@\0" -exec md5sum -z {} +
} | sort -z | md5sum'
here=$(bash -c "$describe")
synced 'node[1-6]' "$describe" --fanout 2
expect "bytes, modes, times, links, empty folders and odd names arrive, down a tree" status 0 lines 6 \
	err "mpirun: nothing new came back into ."
is "the same on every host" "$(sort -u <<<"$out")" "$here"
synced 'node[1-6]' true -v
is "in which the head sends to four hosts" "$(grep -c 'head is starting' <<<"$err")" 4
run "${SYNC[@]}" -H head,node1,node2 ./fate
expect "a program in it runs" status 0 out-has "rank 2 of 3 on node2" err-lines 1

stamps='find . -type f -printf "%i %C@ %p\n" | grep -a "large\|nothing\|a b" | sort -k 3'
synced node1 "$stamps"
before=$out
user 'echo changed >nothing'
synced node1 "$stamps"
is "a second run writes only what has changed" \
	"$(diff <(echo "$before") <(echo "$out") | awk '/^>/ { print $4 }')" ./nothing
user 'echo CHANGED >new && touch -r nothing new && cat new >nothing && touch -r new nothing
	rm -r new deep relative && mkdir relative && echo file >deep && chmod 700 empty'
synced node1,node2 "$describe"
is "a change that keeps size and time, a deletion and a change of kind all arrive" \
	"$(sort -u <<<"$out")" "$(bash -c "$describe")"

project paths 'mkdir sub && echo input >sub/in && ln -s "$PWD/sub/in" absolute
	printf "#!/bin/sh\necho tool\n" >sub/tool && chmod +x sub/tool'
PATH=$PWD/sub:$PATH run "${SYNC[@]}" -H node1 sh -c 'tool; cat "$1" absolute' - "$PWD/sub/in"
expect "paths into the folder lead into the copy" status 0 out $'tool\ninput\ninput'
run env -C sub as-user mpirun --sync .. -H node1 cat in
expect "ranks start in the part that mpirun started in" status 0 out input
run env -C .. as-user mpirun --sync paths -H head,node1 cat sub/in
expect "or else at its top" status 0 out $'input\ninput'
run env -C .. as-user mpirun --sync paths -H node1 paths/sub/tool
expect "where the program is still found" status 0 out tool err-lines 1
user 'cp "$(command -v spawner)" sub'
run "${SYNC[@]}" -H node1 sub/spawner 1 host=node2 wdir=sub program=./spawner
expect "a host that a spawn adds gets the folder too" status 0 out-has "child on node2 in sub"

project built 'echo "int seven(void) { return 7; }" | cc -shared -fPIC -xc - -o libseven.so
	echo "int seven(void); int main(void) { return seven(); }" | cc -xc - -L. -lseven -Wl,-rpath,"$PWD" -o main'
run "${SYNC[@]}" -H node1 ./main
expect "a program finds a library that it names by its path here" status 7

project environment '/usr/bin/python3 -m venv --without-pip env
	mkdir "$(echo env/lib/*/site-packages)/mine" lib && echo "$PWD/lib" >"$(echo env/lib/*/site-packages)/my.pth"
	echo "word = \"hello\"" >lib/module.py
	printf "#!%s/env/bin/python\nimport module\nprint(module.word)\n" "$PWD" >env/bin/greet
	chmod +x env/bin/greet'
synced node1,node2 '. env/bin/activate; greet'
expect "a Python environment works in the copy, and leaves no bytecode to bring back" status 0 \
	out $'hello\nhello' err "mpirun: nothing new came back into ."
PATH=$PWD/env/bin:$PATH run "${SYNC[@]}" -H node1 env/bin/greet
expect "and its scripts count as the head's own" status 0 out hello err-lines 1

if [ -z "$SANITIZE" ]; then
	lab-rsh node6 mount -t tmpfs none "$MPICH5"
	run as-user mpirun -x "PATH=$MPICH5/bin:$PATH" --sync "$MPICH5" -H node6:2 --sync-exclude 'numpy*' \
		--sync-exclude 'libopenblas*' --sync-exclude /include --sync-exclude /share sh -c 'pip --version
		python -c "from mpi4py import MPI; print(\"sum\", MPI.COMM_WORLD.allreduce(21))"'
	expect "so does one of conda's, with mpi4py" status 0 out-has "sum 42" out-has "from $SKIFF_SYNC_STORE/"
else
	skip "so does one of conda's" "its Python cannot load a sanitized library"
fi

project excluded 'mkdir -p .git data sub/data build sub/build; touch .git/x a.o sub/b.o c data/d sub/data/e build/f'
synced node1 'find . -mindepth 1 | sort | xargs; echo result >new.o' --sync-exclude .git --sync-exclude '*.o' \
	--sync-exclude /data --sync-exclude build/ --sync-exclude c/
expect "--sync-exclude leaves things out, both ways" status 0 out "./c ./sub ./sub/data ./sub/data/e" \
	err-has "--sync-exclude left 1 file in node1:$SKIFF_SYNC_STORE/excluded-"
synced node1 true --sync-exclude '*.o'
synced node1 true
is "and what it left is not lost" "$(contents)" new.o=result

cd "$USER_HOME" && as-user mkdir shared && cd shared || exit
synced node1,node2 'pwd; touch "$(hostname)"'
expect "hosts that see the folder run in it" status 0 out "$PWD"$'\n'"$PWD" err ""
is "and nothing else appears there" "$(find . -mindepth 1 | sort | xargs)" "./node1 ./node2"

project refused 'touch secret && chmod 0 secret'
synced node1 'echo ran'
expect "a file that cannot be read stops the launch" status 1 out "" \
	err-has "cannot read ./secret: Permission denied (--sync-exclude leaves it out)"
while IFS='|' read -r options message; do
	# shellcheck disable=SC2086
	run mpirun $options true </dev/null
	expect "$options is refused" status 1 err-lines 1 err-has "$message"
done <<-'END'
	--sync absent|absent: No such file or directory
	--sync secret|secret: Not a directory
	--sync /|the root of the file system
	--sync . --sync ..|a run has one such folder
	--sync-exclude x|needs --sync
	--sync-clear .|runs no program
END

done_testing
