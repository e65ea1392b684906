#!/bin/bash
# A Presto cluster on AWS g7e.48xlarge: eight GPU workers a node, two on each of its four EFA devices:
#
#   sbatch -N4 gpu-efa-g7e.sbatch ./run-sql 'SELECT count(*) FROM tpch.sf100.lineitem'
#
# Copy the whole folder. The workers need UCX 1.20 or later with its EFA module, and none starts unless
# traffic has crossed EFA between the nodes.
# Options of `presto-slots cluster run` may stand before the client; its --help lists them.
#SBATCH --job-name=presto-efa
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --gpus-per-node=8
#SBATCH --presto-workers=8
#SBATCH --presto-ucx=efa
exec presto-slots cluster run --template "$0" --kind gpu "$@"
