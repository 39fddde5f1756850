#!/bin/bash
# What an installation gives a shell: completions, and a module file.
# shellcheck disable=SC2016 # the inner shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
# Debian has room for only one of Lmod and Environment Modules.
modules=${MODULES_INIT:-/usr/share/lmod/lmod/init/bash}
need zsh "$modules"
mpirun --install opt
touch a-file
mkdir a-folder

completions=(bash -c '. opt/share/bash-completion/completions/mpirun
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _skiff_mpirun mpirun; printf "%s\n" "${COMPREPLY[@]}"' -)
run "${completions[@]}" mpirun -
expect "bash completes every option of --help" \
	sorted "$(mpirun --help | sed -En 's/^  (-[^ ]+( -[^ ]+)*).*/\1/p' | tr ' ' '\n')"
run "${completions[@]}" mpirun --pingpong --max
expect "and the ping-pong's" out --max-size
run "${completions[@]}" mpirun --bind-to n
expect "and values" sorted $'none\nnuma'

refused=
for option in --abi -bootstrap --rank-by --bind-to --map-by --btl; do
	for value in $("${completions[@]}" mpirun $option ""); do
		mpirun $option "$value" --version >/dev/null 2>&1 || refused+=" $option=$value"
	done
done
is "mpirun takes each value that is offered" "$refused" ""

# typed TEXT: what an interactive zsh makes of that and a tab.
typed() {
	cat >.zshrc <<-'END'
		fpath=($PWD/opt/share/zsh/site-functions $fpath)
		autoload compinit && compinit -u -D
		tell() { print -r -- "${BUFFER% }" >typed; exit }
		zle -N tell && bindkey '^T' tell
		PS1='ready> '
	END
	ZDOTDIR=$PWD run zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell seen "*ready> *"
		zpty -wn shell "$1"$'\''\t\C-t'\''; zpty -r shell >/dev/null; cat typed' - "$1"
}

while IFS='|' read -r before after; do
	typed "$before" </dev/null
	expect "zsh completes $before" out "$after"
done <<'END'
mpirun -n 2 --hostf|mpirun -n 2 --hostfile
mpiexec --btl v|mpiexec --btl verbs
mpirun --sync a-|mpirun --sync a-folder/
mpirun -n 2 mktem|mpirun -n 2 mktemp
mpirun --pingpong --max|mpirun --pingpong --max-size
END

prefix="$SCRATCH/[a] place"
mpirun --install "$prefix"
cp -r "$prefix/share/modulefiles" .
run env -i HOME="$SCRATCH" PATH=/usr/bin:/bin MANPATH=/usr/share/man bash -c '. "$1"
	module use modulefiles && module load skiff
	type -p mpicc; echo "$MPI_HOME"; echo "${MANPATH%%:*}"
	module unload skiff; echo "$PATH"' - "$modules"
expect "the module loads and unloads" status 0 \
	out "$prefix/bin/mpicc"$'\n'"$prefix"$'\n'"$prefix/share/man"$'\n'/usr/bin:/bin

done_testing
