#!/bin/bash
# One volume on one node:  sbatch run.sbatch INPUT OUTPUT [OPTION...]
# A job that runs out of time keeps its finished chunks; submit it again to go on.
# To use the Apptainer image, put `apptainer exec vascdask.sif` before the command.
#SBATCH --job-name=vascdask
#SBATCH --nodes=1
#SBATCH --cpus-per-task=32
#SBATCH --mem-per-cpu=2G
#SBATCH --time=08:00:00
#SBATCH --requeue
set -euo pipefail

exec vascdask run "$1" -o "$2" --workers "${SLURM_CPUS_PER_TASK}" "${@:3}"
