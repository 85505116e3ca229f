#!/usr/bin/env bash
# usage: launch.sh RANKS COMMAND...
# Runs ranks on this machine, however few its cores, over the loopback interface. Exits with 77 if
# there is no launcher. PLAIT_TEST_MPIRUN names another than mpirun.
set -euo pipefail

mpirun=$(command -v "${PLAIT_TEST_MPIRUN:-mpirun}") || { echo "there is no mpirun"; exit 77; }

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
# Open MPI 4, and then 5.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_odls_base_sigkill_timeout=0
export PRTE_MCA_if_include=lo PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none
export NCCL_SOCKET_IFNAME=lo

exec "$mpirun" -n "$@"
