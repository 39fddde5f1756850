#compdef mpirun mpiexec

local name value choices help word action spec tool=${words[(r)--(pingpong|check)]}
local -a specs

if [[ -n $tool ]] && ((${words[(i)$tool]} < CURRENT)); then
	compadd -- $($words[1] $tool --help | grep -oE -- '--[a-z][-a-z]*')
	return
fi

# A line for each name in mpirun's table of options: NAME|VALUE|CHOICES|HELP.
while IFS='|' read -r name value choices help; do
	case $value in
	HOSTS) action=_hosts ;;
	FOLDER*) action='_files -/' ;;
	FILE*) action=_files ;;
	COMMAND) action=_command_names ;;
	*) action=${choices:+($choices)} ;;
	esac
	spec="*${name}[${help//\]/\\]}]"
	for word in $=value; do spec+=":${word//:/\\:}:$action"; done
	specs+=($spec)
done <<'END'
@OPTIONS@
END

_arguments -S $specs '(-)*::program:_normal'
