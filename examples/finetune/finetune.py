"""Trains a low-rank adapter on a frozen layer. Model and data are made up, so that nothing has to be downloaded."""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

WIDTH, RANK, BATCH, SAVE_EVERY = 64, 4, 128, 50


class Adapted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.base = nn.Linear(WIDTH, WIDTH).requires_grad_(False)
        self.adapter = nn.Sequential(nn.Linear(WIDTH, RANK, bias=False), nn.Linear(RANK, WIDTH, bias=False))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.base(inputs) + self.adapter(inputs)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--folder", type=Path, required=True)
arguments = parser.parse_args()

has_gpus = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu")
if has_gpus:
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if has_gpus else "gloo")
rank, size = dist.get_rank(), dist.get_world_size()

torch.manual_seed(0)
model, teacher = Adapted().to(device), Adapted().to(device).requires_grad_(False)
teacher.base = model.base
optimizer = torch.optim.Adam(model.adapter.parameters(), lr=0.01)

done, checkpoint = 0, arguments.folder / "adapter.pt"
if checkpoint.exists():
    saved = torch.load(checkpoint, map_location=device)
    model.adapter.load_state_dict(saved["adapter"])
    optimizer.load_state_dict(saved["optimizer"])
    done = saved["step"]
print(f"rank {rank} of {size} starts after step {done}")

parallel = nn.parallel.DistributedDataParallel(model)
for step in range(done + 1, arguments.steps + 1):
    # A batch depends on its step alone, so a run that was interrupted ends as one that was not.
    inputs = torch.randn(BATCH, WIDTH, generator=torch.Generator().manual_seed(step * size + rank)).to(device)
    loss = nn.functional.mse_loss(parallel(inputs), teacher(inputs))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if rank == 0 and (step % SAVE_EVERY == 0 or step == arguments.steps):
        torch.save(
            {"adapter": model.adapter.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, checkpoint
        )
        print(f"step {step}: loss {loss.item():.5f}")
dist.destroy_process_group()
