# Bash completion for mpirun. The options are those that its own --help lists.

_skiff_mpirun() {
	local word=${COMP_WORDS[COMP_CWORD]} choices='' earlier program=()
	case ${COMP_WORDS[COMP_CWORD - 1]} in
	--btl) choices='shm tcp verbs' ;;
	--abi) choices="auto standard mpich openmpi native" ;;
	--bind-to) choices='none hwthread core numa socket package' ;;
	--map-by) choices='slot node core numa socket package' ;;
	-H | -host | --host | -hosts | --hosts) choices=$(compgen -A hostname) ;;
	esac
	for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $earlier != --pingpong && $earlier != --check ]] || program=("$earlier")
	done
	if [[ -z $choices && $word == -* ]]; then
		choices=$("$1" "${program[@]}" --help | grep -oE '(^|[ ,])--?[A-Za-z][-A-Za-z]*' | tr -d ,)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _skiff_mpirun mpirun mpiexec
