#!/bin/bash
# A Presto cluster of CPU workers, one per NUMA node:
#
#   sbatch -N4 cpu.sbatch ./run-sql 'SELECT count(*) FROM tpch.sf100.lineitem'
#
# Copy the whole folder. Any --presto-* option may be given to sbatch, such as --presto-workers=4 or
# --presto-engine=java. A native worker without the UCX exchange needs --presto-ucx=off. To run the servers
# from images, export PRESTO_WORKER_IMAGE and PRESTO_COORDINATOR_IMAGE.
# Options of `presto-slots cluster run` may stand before the client; its --help lists them.
#SBATCH --job-name=presto-cpu
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --presto-gpus=off
exec presto-slots cluster run --template "$0" --kind cpu "$@"
