#!/bin/bash
# One task on each node, with a GPU and all that torchrun needs. See docs/engines.md for how to submit it.
#SBATCH --job-name=ranks
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --time=10
#SBATCH --output=ranks-%j.out
set -eu

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=29500

# To train, replace the echo with:
#   torchrun --nnodes "$SLURM_NNODES" --node-rank "$SLURM_NODEID" --nproc-per-node gpu \
#       --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" train.py
srun bash -c 'echo "rank $SLURM_NODEID of $SLURM_NNODES on $SLURMD_NODENAME has GPU $CUDA_VISIBLE_DEVICES," \
    "and meets the others at $MASTER_ADDR over $GLOO_SOCKET_IFNAME"'
