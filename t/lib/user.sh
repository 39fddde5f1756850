# shellcheck shell=bash disable=SC2034 # the variables are for the tests
#
# Jobs of an ordinary user, with the usual 1,024 descriptors and a hard limit of 4,096. Root is
# exempt from some limits, such as that on descriptors in flight, so under root the user is nobody.

USUAL_LIMITS=(prlimit --nofile=1024:4096)

# settle_user PROGRAM...: moves into a new home with Skiff and those test programs, because nobody
# may not be able to reach the checkout. From then on "as-user COMMAND..." runs a command as that
# user, and in the cluster lab the agent "user-rsh" logs in as that user. The user keeps the
# capabilities in $USER_KEEPS, as setpriv names them.
settle_user() {
	local become=''
	((EUID != 0)) || become="setpriv --reuid nobody --regid nogroup --clear-groups"
	become+=${USER_KEEPS:+ --inh-caps $USER_KEEPS --ambient-caps $USER_KEEPS}
	USER_HOME=$(mktemp -d /tmp/skiff-user.XXXXXX)
	trap 'cd / && rm -rf "$USER_HOME" "$SCRATCH"' EXIT
	mpirun --install "$USER_HOME" >/dev/null && cd "$USER_HOME" || exit
	cp "${@/#/$BUILD/t/}" bin
	cat >bin/as-user <<-END
		#!/bin/sh
		export HOME=$USER_HOME LD_LIBRARY_PATH=$USER_HOME/lib
		unset XDG_CACHE_HOME XDG_DATA_HOME
		exec ${USUAL_LIMITS[*]} $become "\$@"
	END
	cat >bin/user-rsh <<-END
		#!/bin/sh
		read -r pid <"${LAB:-}/\$1.pid" && shift || exit 255
		exec nsenter -t "\$pid" -n -m -u as-user sh -c "\$*"
	END
	chmod +x bin/as-user bin/user-rsh
	[ -z "$become" ] || chown -R nobody: .
	PATH=$USER_HOME/bin:$PATH
}
