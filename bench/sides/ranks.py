"""One of the ranks that mpirun starts: ranks.py plait|torch ROUNDS BATCH LENGTH RENDEZVOUS_FILE.

In each round rank 0 trains the transformer alone while the others wait, and then all train it together, each on a batch
of the same size and with one thread. Rank 0 prints the seconds of a step alone and together: the median over the rounds
of each round's best.
"""

import importlib
import math
import os
import statistics
import sys
import time
from pathlib import Path

STEPS_A_ROUND = 3


def main(name: str, rounds: str, batch: str, length: str, rendezvous: str) -> None:
    xp = sys.modules["plait"] = importlib.import_module(name)
    sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
    import models

    xp.set_num_threads(1)
    dist = xp.distributed
    if name == "torch":
        rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{part}"]) for part in ("RANK", "SIZE"))
        dist.init_process_group("gloo", init_method=f"file://{rendezvous}", rank=rank, world_size=size)
    else:
        dist.init_process_group()
    shapes = [(int(batch), int(length))]
    alone = models.training(models.transformer, shapes, "cpu")
    together = models.training(models.transformer, shapes, "cpu", xp.nn.parallel.DistributedDataParallel)

    # The ranks have the same batch, so averaging must change nothing.
    for _ in range(STEPS_A_ROUND):
        losses = float(alone()), float(together())
    if not math.isclose(*losses, rel_tol=1e-3):
        raise SystemExit(f"bench: in {name}, the loss is {losses[0]} alone and {losses[1]} on several ranks")

    def seconds_for(step: models.Step) -> float:
        start = time.perf_counter()
        step()
        return time.perf_counter() - start

    times = []
    for _ in range(int(rounds)):
        first = min(seconds_for(alone) for _ in range(STEPS_A_ROUND)) if dist.get_rank() == 0 else 0
        steps = []
        for _ in range(STEPS_A_ROUND):
            dist.barrier()
            steps.append(seconds_for(together))
        times.append((first, min(steps)))
        dist.barrier()
    if dist.get_rank() == 0:
        print(*map(statistics.median, zip(*times, strict=True)))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
