#!/bin/bash
# What stands for options: MCA keys, other launchers' variables, and mca-params.conf.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
export HOME=$SCRATCH
mkdir .openmpi .prte
conf=.openmpi/mca-params.conf

run mpirun -n 2 -mca pml ucx -mca btl ^vader,tcp,openib,uct -mca osc ucx fate
expect "the usual incantation for UCX runs" status 0 lines 2 err ""
while IFS='|' read -r words btl; do
	# shellcheck disable=SC2086
	run env $words -n 1 sh -c 'echo ${SKIFF_BTL-any}' </dev/null
	expect "$words allows $btl" status 0 out "$btl" err ""
done <<-'END'
	mpirun --mca btl self,vader --mca pml ucx|any
	OMPI_MCA_pml=ucx OMPI_MCA_btl=^openib mpirun|any
	mpirun --mca btl ^vader,tcp,openib|any
	mpirun --mca pml ob1 --mca btl tcp,self|self,tcp
	OMPI_MCA_pml=ucx mpirun --mca pml ^ucx --mca btl ^openib|^self,openib
	mpirun --btl tcp --mca pml ucx|tcp
	OMPI_MCA_btl=tcp mpirun --btl shm|shm
	I_MPI_FABRICS=shm:tcp mpirun|shm,tcp
	I_MPI_FABRICS=shm:tcp SKIFF_BTL=shm mpirun|shm
	I_MPI_FABRICS=shm:ofi mpirun|any
	mpirun --mca pml ob1 --mca btl self,smcuda,ofi|self,shm,verbs,tcp
	mpirun --mca btl ^smcuda,uct,tcp|^self,tcp
	mpirun -x OMPI_MCA_btl=tcp,self|self,tcp
	mpirun --mca btl tcp -x OMPI_MCA_pml=ucx|any
	mpirun -genv I_MPI_FABRICS shm:tcp|shm,tcp
	mpirun -env I_MPI_OFI_PROVIDER=tcp|shm,tcp
END
run mpirun -n 1 -x OMPI_MCA_btl_tcp_if_include=eth1 printenv SKIFF_TCP_INCLUDE : -n 1 -x OMPI_MCA_btl_tcp_if_include=eth1 true \
	: -n 1 -x OMPI_MCA_btl_tcp_if_include=eth2 true
expect "a later program's own wish gets a notice" out eth1 err-lines 1 err-has "=eth2 for a later program"
echo 'btl = ^openib' >$conf
run mpirun -n 1 printenv SKIFF_BTL
expect "a file that silences openib does not turn verbs off" out "^self"

# bound WORD...: each rank's CPUs, on 2 packages of 4 cores of 2 threads.
bound() {
	HWLOC_SYNTHETIC='package:2 [numa] core:4 pu:2' run env "$@" --report-bindings true </dev/null
	sed -E 's/.*CPUs? //; s/.*not bound/any/' <<<"$err" | xargs
}
while IFS='|' read -r words cpus; do
	# shellcheck disable=SC2086
	is "$words gives $cpus" "$(set -f && bound $words)" "$cpus"
done <<-'END'
	mpirun --prtemca rmaps_default_mapping_policy ppr:1:package|0-7 8-15
	PRTE_MCA_hwloc_default_binding_policy=core mpirun -n 2|0-1 2-3
	OMPI_MCA_rmaps_base_cpus_per_proc=3 OMPI_MCA_rmaps_base_mapping_policy=socket mpirun -n 2|0-5 8-13
	mpirun --mca hwloc_base_cpu_set 2,5 --mca hwloc_base_bind_to_core 1|4-5 10-11
	HYDRA_BINDING=user:3,1 mpirun -n 2|3 1
	I_MPI_PERHOST=4 mpirun|0-3 4-7 8-11 12-15
	I_MPI_PERHOST=4 mpirun -ppn 1|0-15
	I_MPI_PIN=0 I_MPI_PIN_DOMAIN=core mpirun -n 2|any any
	I_MPI_PIN_DOMAIN=omp mpirun -n 2 -genv OMP_NUM_THREADS 4|0-3 4-7
	I_MPI_PIN_DOMAIN=auto:compact mpirun -n 2|0-7 8-15
	I_MPI_PIN_DOMAIN=[f0,0x101] mpirun -n 2|4-7 0,8
	I_MPI_PIN_DOMAIN=socket mpirun -n 2 --bind-to core|0-1 2-3
	mpirun -n 3 -genv I_MPI_PIN_PROCESSOR_LIST 9,2-3|9 2 3
END

printf '# mine\r\nrmaps_base_mapping_policy = ppr:1:socket:PE=2\r\nsome_other_key = 1' >$conf
is "mca-params.conf is read" "$(bound mpirun)" "0-3 8-11"
is "a variable overrules it" "$(bound OMPI_MCA_rmaps_base_mapping_policy=core mpirun -n 2)" "0-7 8-15"
is "and an option both" "$(bound OMPI_MCA_rmaps_base_mapping_policy=ppr:4:node mpirun --map-by ppr:1:node)" "0-15"
is "a modifier adds to it" "$(bound mpirun --map-by :PE=1)" "0-1 8-9"
is "another file may be named" "$(bound OMPI_MCA_mca_base_param_files=none mpirun -n 2)" "0-7 8-15"
printf 'btl_tcp_if_include = eth7\nhwloc_base_binding_policy = moon\nnonsense\n' >$conf
echo 'prte_default_hostfile=hosts' >.prte/mca-params.conf
echo localhost slots=3 >hosts
run mpirun printenv SKIFF_TCP_INCLUDE
expect "a bad line in it is named, and the others hold" status 0 out $'eth7\neth7\neth7' err-lines 2 \
	err-has "mca-params.conf:2: hwloc_base_binding_policy: \"moon\"" err-has "mca-params.conf:3: "
SKIFF_TCP_INCLUDE=eth1 run mpirun -n 1 printenv SKIFF_TCP_INCLUDE
expect "Skiff's own variable overrules it" out eth1
rm $conf .prte/*

I_MPI_PIN_DOMAIN=4:scatter HYDRA_MEMBIND=bind:0 MPICH_PORT_RANGE=x I_MPI_ROOT=/opt run mpirun -n 1 echo ran
expect "another launcher's variable that cannot be followed is a notice" status 0 out ran err-lines 3 \
	err-has "ignoring I_MPI_PIN_DOMAIN: " err-has "numactl" err-has "ignoring MPICH_PORT_RANGE: "
run mpirun -n 1 --mca orte_fork_agent nice echo ran
expect "so is such a key" status 0 out ran err-has "put the wrapper before the program"

printf '#!/bin/sh\necho "$1 $2" >>agent.log\nexit 1\n' | install /dev/stdin agent
agent_of() { : >agent.log && run env "$@" -hosts far true && cut -c -6 agent.log | head -n 1; }
is "HYDRA_LAUNCHER_EXEC is the agent" \
	"$(agent_of HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=./agent HYDRA_LAUNCHER_EXTRA_ARGS=-a mpirun)" "-a far"
is "so is Intel MPI's" "$(agent_of I_MPI_HYDRA_BOOTSTRAP_EXEC=./agent I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=-b mpirun)" "-b far"
slurm=({HYDRA_BOOTSTRAP,I_MPI_HYDRA_BOOTSTRAP}"=slurm"
	{HYDRA_LAUNCHER_EXTRA_ARGS,I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS,{OMPI,PRTE}_MCA_plm_slurm_args}"=--external-launcher")
is "what Slurm exports to every job changes nothing" "$(agent_of "${slurm[@]}" SKIFF_AGENT=./agent mpirun | cut -c -3)" far
run env "${slurm[@]}" mpirun -n 1 true
expect "and is not remarked on" status 0 err ""

done_testing
