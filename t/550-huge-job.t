#!/bin/bash
# What it costs to be one rank of 100,000, before talking to any.
. "$(dirname "$0")/lib/tap.sh"

# stays_small DESCRIPTION MAPPING
stays_small() {
	run huge_job "$2"
	expect "groups and communicators are right with $1" status 0 out-like '^[0-9]+$' err ""
	# A sanitizer has memory of its own, and keeps what is freed.
	[ -n "$SANITIZE" ] || ok "and the rank gains less than 2 MB" test "$out" -lt 2000
}

stays_small "128 ranks in a row on each host" "(vector,(0,782,128))"
stays_small "16 in a row" "(vector,(0,6250,16))"
stays_small "ranks dealt round the hosts" "(vector,(0,782,1))"
stays_small "a host for each rank" "(vector,(0,100000,1))"
done_testing
