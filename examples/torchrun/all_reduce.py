"""Sums a number from every process: over NCCL where there are GPUs, and over Gloo where there are none."""

import os

import torch
import torch.distributed as dist

has_gpus = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu")
if has_gpus:
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if has_gpus else "gloo")
rank, size = dist.get_rank(), dist.get_world_size()

total = torch.tensor([rank + 1], device=device)
dist.all_reduce(total)
print(f"rank {rank} of {size}: the sum is {total.item()}")
dist.destroy_process_group()
if total.item() != size * (size + 1) // 2:
    raise SystemExit("The sum is wrong.")
