"""A job that saves a checkpoint after each step, and resumes from it: train.py FOLDER [kill|raise STEP].

Each rank leaves its final weights in FOLDER. However many ranks there are, a step takes the same 12 samples.
"""

import os
import signal
import sys
from pathlib import Path

import plait
import plait.distributed as dist
from plait import nn
from plait.utils.data import DistributedSampler

STEPS, BATCH, SAMPLES = 8, 12, 48


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.unused, self.out = nn.Linear(5, 300), nn.Linear(2, 2), nn.Linear(300, 2)
        self.register_buffer("shift", plait.randn(5))

    def forward(self, x, *, scale):
        return {"scores": self.out(self.hidden(x + self.shift).tanh()) * scale}


def main(folder, mishap=None, fatal_step=-1):
    dist.init_process_group()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    plait.manual_seed(0)
    inputs, targets = plait.randn(SAMPLES, 5), plait.randn(SAMPLES, 2)
    plait.manual_seed(1 + rank)
    model = nn.parallel.DistributedDataParallel(Model(), bucket_cap_mb=0.001)
    optimizer = plait.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    sampler = DistributedSampler(inputs, seed=3)

    path, first = Path(folder, "run.safetensors"), 0
    if path.exists():
        saved = plait.load_checkpoint(path)
        model.module.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first = saved["step"]
        print(f"resuming at step {first}", flush=True)

    for step in range(first, STEPS):
        epoch, place = divmod(step, SAMPLES // BATCH)
        sampler.set_epoch(epoch)
        halves = sampler.indices().split(BATCH // ranks)[place].chunk(2)

        def add_gradients(samples):
            (nn.functional.mse_loss(model(inputs[samples], scale=2)["scores"], targets[samples]) / 2).backward()

        with model.no_sync():
            add_gradients(halves[0])
        if rank == ranks - 1 and step == int(fatal_step):
            if mishap == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError("the data has gone")
        add_gradients(halves[1])
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0:
            state = {"model": model.module.state_dict(), "optimizer": optimizer.state_dict(), "step": step + 1}
            plait.save_checkpoint(state, path)
        dist.barrier()
    plait.save(model.module.state_dict(), Path(folder, f"{rank}.safetensors"))


if __name__ == "__main__":
    main(*sys.argv[1:])
