"""Sharing a data set among ranks."""

from collections.abc import Iterator, Sized

from ..._core import Tensor
from ..._core.distributed import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler:
    """Deals the samples of a data set out to the ranks, in another order for each epoch.

    The ranks get equal shares, by repeating a few samples or with `drop_last` by leaving a few out. `seed` has to be
    the same on every rank.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self._sampler = Sampler(len(dataset), num_replicas, rank, shuffle, seed % 2**64, drop_last)

    def set_epoch(self, epoch: int) -> None:
        """Without this, every epoch has the same order."""
        self._sampler.set_epoch(epoch)

    def indices(self) -> Tensor:
        """This rank's samples in this epoch, as int64 on the CPU."""
        return self._sampler.deal()

    def __iter__(self) -> Iterator[int]:
        indices: list[int] = self.indices().tolist()
        return iter(indices)

    def __len__(self) -> int:
        return self._sampler.size()
