# Bash completion for mpirun.

# A line for each name in mpirun's table of options: NAME|VALUE|CHOICES|HELP.
_skiff_options() {
	cat <<'END'
@OPTIONS@
END
}

_skiff_mpirun() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local name value choices names='' earlier
	COMPREPLY=()
	while IFS='|' read -r name value choices _; do
		names+=" $name"
		[[ $name == "$previous" && $value ]] || continue
		case $value in
		HOSTS) mapfile -t COMPREPLY < <(compgen -A hostname -- "$word") ;;
		*) mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word") ;;
		esac
		return
	done < <(_skiff_options)

	[[ $word == -* ]] || return 0
	for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $earlier != --pingpong && $earlier != --check ]] ||
			names=$("$1" "$earlier" --help | grep -oE -- '--[a-z][-a-z]*')
	done
	mapfile -t COMPREPLY < <(compgen -W "$names" -- "$word")
}

complete -o default -F _skiff_mpirun mpirun mpiexec
