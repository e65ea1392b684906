#!/bin/bash
# A Presto cluster with a worker per GPU, each on its nearest InfiniBand rail:
#
#   sbatch -N4 gpu-infiniband.sbatch ./run-sql 'SELECT count(*) FROM tpch.sf100.lineitem'
#
# Copy the whole folder, and set --gpus-per-node and --presto-workers to the GPUs of a node. Do not use
# --gpus-per-task, which hides a node's GPUs from each other.
# Options of `presto-slots cluster run` may stand before the client; its --help lists them.
#SBATCH --job-name=presto-gpu
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --gpus-per-node=4
#SBATCH --presto-workers=4
#SBATCH --presto-ucx=ib
exec presto-slots cluster run --template "$0" --kind gpu "$@"
