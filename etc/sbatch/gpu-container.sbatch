#!/bin/bash
# A Presto cluster with a worker per GPU, from container images, through pyxis or Apptainer:
#
#   export PRESTO_WORKER_IMAGE=$PWD/worker.sqsh PRESTO_COORDINATOR_IMAGE=$PWD/coordinator.sqsh
#   sbatch -N4 gpu-container.sbatch ./run-sql 'SELECT count(*) FROM tpch.sf100.lineitem'
#
# Copy the whole folder, and set --gpus-per-node and --presto-workers to the GPUs of a node. PRESTO_MOUNTS
# adds mounts for your data (SRC:DST,...). The client runs on the host. plugstack.conf must list
# spank_presto.so after pyxis.
# Options of `presto-slots cluster run` may stand before the client; its --help lists them.
#SBATCH --job-name=presto-container
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --gpus-per-node=4
#SBATCH --presto-workers=4
exec presto-slots cluster run --template "$0" --kind gpu \
  --worker-image "${PRESTO_WORKER_IMAGE:?export it before sbatch}" \
  --coordinator-image "${PRESTO_COORDINATOR_IMAGE:?export it before sbatch}" "$@"
