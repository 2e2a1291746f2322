#!/usr/bin/env bash
# Usage: sbatch slurm-torchrun.sh train.py [ARGUMENT...]
# gpushim must be in PATH on every node: unpack the portable tarball on a shared file system.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
set -euo pipefail

# torchrun and all its workers are one task. Some versions of srun do not inherit its CPUs.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")

# All that the job runs on a node shares the limit, card by card. Each process that has something
# to record gets a file of its own, because appends from several hosts are not safe on NFS.
srun gpushim run --limit "${GPUSHIM_LIMIT:-90%}" --log "gpushim-$SLURM_JOB_ID/%h-%p.jsonl" -- \
    torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$SLURM_GPUS_ON_NODE" \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
    --rdzv-endpoint "${hosts%%$'\n'*}:${MASTER_PORT:-29500}" "$@"
