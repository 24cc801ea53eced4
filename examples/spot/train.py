"""Trains a small network on made-up data, in a way that survives the loss of any node at any moment."""

import argparse
import hashlib
import io
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

WIDTH, BATCH, SAVE_EVERY = 32, 64, 25

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--pause", type=float, default=0)
parser.add_argument("--folder", type=Path, required=True)
arguments = parser.parse_args()

has_gpus = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu")
if has_gpus:
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if has_gpus else "gloo")
rank, size = dist.get_rank(), dist.get_world_size()

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)


def checkpoints() -> list[Path]:
    return sorted(arguments.folder.glob("step-*.pt"))


def save(step: int) -> None:
    """A bucket shows an object whole or not at all. An older one goes only when a newer one is there."""
    arguments.folder.mkdir(parents=True, exist_ok=True)
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
    torch.save(state, arguments.folder / f"step-{step:09}.pt")
    for old in checkpoints()[:-3]:
        old.unlink()


# One rank reads for all, so that they cannot see different checkpoints.
latest = [checkpoints()[-1].read_bytes() if rank == 0 and checkpoints() else None]
dist.broadcast_object_list(latest)
done = 0
if latest[0]:
    saved = torch.load(io.BytesIO(latest[0]), map_location=device)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    done = saved["step"]
print(f"attempt {os.environ.get('GPUFLEET_JOB_ATTEMPT')}: rank {rank} starts after step {done}")

parallel = nn.parallel.DistributedDataParallel(model)
for step in range(done + 1, arguments.steps + 1):
    # A batch depends on its step alone, so a run that was interrupted ends as one that was not.
    inputs = torch.randn(BATCH, WIDTH, generator=torch.Generator().manual_seed(step * size + rank)).to(device)
    loss = nn.functional.mse_loss(parallel(inputs), inputs.sin().sum(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(arguments.pause)
    if rank == 0 and (step % SAVE_EVERY == 0 or step == arguments.steps):
        save(step)
        print(f"step {step}: loss {loss.item():.5f}")
if rank == 0:
    weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
    print(f"weights: {hashlib.sha256(repr(weights).encode()).hexdigest()}")
dist.destroy_process_group()
