#!/bin/sh
# Checks an environment on every GPU of every node, and NCCL between them.
#
#   sbatch --nodes=16 verify.sbatch out/train --transport ib --min-busbw 300
#
# The target must be on a file system that all nodes share. Rank 0 prints the one report.
#SBATCH --job-name=envbuild-verify
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=15
#SBATCH --output=envbuild-verify-%j.out

# A node that fails must not take the others down before they have named it.
exec srun --kill-on-bad-exit=0 envbuild verify --require-gpu --junit "envbuild-verify-$SLURM_JOB_ID.xml" "$@"
