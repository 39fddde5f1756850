#!/bin/bash
# 499 hosts, with the command lines that people have.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
plain_build_only
in_lab cluster-lab 499
cp "$LAB/hostfile" nodelist
export OMPI_MCA_plm_rsh_agent=lab-rsh LIMIT=120

# The lab's hosts share the kernel's one table of neighbours, which 499 that talk would overflow.
run mpirun -np 499 -bynode -hostfile nodelist fate alone
expect "hello world runs on 499 hosts" status 0 lines 499 out-has "rank 498 of 499 on node499" err ""
run mpirun -np 100 -bynode -hostfile nodelist --debug-daemons -mca oob_tcp_listen_mode listen_thread \
	-mca pls_rsh_num_concurrent 499 fate alone
expect "and on 100 of them, with an account of the launch" status 0 lines 100 err-has "all daemons have exited"
run mpirun -np 60 -bynode -hostfile nodelist --fanout 1 fate
expect "a chain of 60 daemons finds every rank's card" status 0 lines 60 out-has "sum 1770" err ""
ok "nothing is left" nothing_is_left

done_testing
