#!/bin/bash
# What --check reads of an InfiniBand adapter, from a sysfs laid out as mlx5 has it.
. "$(dirname "$0")/lib/tap.sh"

in_lab cluster-lab 2
. "$ROOT/t/lib/fake-verbs.sh"

for node in node1 node2; do
	SYSFS_PATH=$SCRATCH/$node
	sysfs ../infiniband_verbs/uverbs0/ibdev mlx5_0
	sysfs mlx5_0/fw_ver 20.31.1014
	sysfs mlx5_0/device/current_link_width 16
	sysfs mlx5_0/device/max_link_width 16
	sysfs mlx5_0/device/current_link_speed "16.0 GT/s PCIe"
	sysfs mlx5_0/ports/1/state "4: ACTIVE"
	sysfs mlx5_0/ports/1/link_layer InfiniBand
	sysfs mlx5_0/ports/1/rate "100 Gb/sec (4X EDR)"
	sysfs mlx5_0/ports/1/counters/symbol_error 7
	mkdir -p $node/dev/infiniband
	touch $node/dev/infiniband/uverbs0
	cp -a /dev/{null,urandom} $node/dev
	lab-rsh $node "mount --bind '$SYSFS_PATH/class' /sys/class && mount --bind '$SYSFS_PATH/dev' /dev"
done
unset SYSFS_PATH SKIFF_VERBS_LIBRARY
hosts=(--agent lab-rsh -H "node1,node2")

run mpirun "${hosts[@]}" --btl tcp --check
expect "adapters are described, and old errors are no fault" status 0 out-has "node[1-2]" \
	out-has "mlx5_0 port 1: ACTIVE, InfiniBand, 100 Gb/s, firmware 20.31.1014, PCIe x16 at 16 GT/s"

run mpirun "${hosts[@]}" --check
expect "a pair that has active ports and cannot use them is named" status 1 \
	out-like '^fell back to TCP: node1 - node2 ' out-has "FAILED: 1 fault"

# A file that counts up stands in for a bad cable's counter.
ln -sf /proc/uptime node2/class/infiniband/mlx5_0/ports/1/counters/symbol_error
echo 8 >node1/class/infiniband/mlx5_0/device/current_link_width
run mpirun "${hosts[@]}" --btl tcp --check
expect "so are a counter that rose, and a narrow slot" status 1 \
	out-like '^port errors: node2 \(mlx5_0 port 1: symbol_error rose' \
	out-like '^narrow PCIe link: node1 .*has x8 and can use x16'

done_testing
