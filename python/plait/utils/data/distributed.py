"""Sharing a data set among ranks."""

from collections.abc import Iterator, Sized

from ..._core import Tensor
from ..._core.distributed import Sampler as Dealer
from ..._core.distributed import get_rank, get_world_size
from .sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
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
        self.dataset, self.shuffle, self.seed, self.drop_last, self.epoch = dataset, shuffle, seed, drop_last, 0
        self.num_replicas = get_world_size() if num_replicas is None else num_replicas
        self.rank = get_rank() if rank is None else rank
        self.num_samples = self._sampler().size()
        self.total_size = self.num_samples * self.num_replicas

    def _sampler(self) -> Dealer:
        """Made afresh, since a program may assign to any of the attributes."""
        seed = (self.seed + self.epoch) % 2**64
        return Dealer(len(self.dataset), self.num_replicas, self.rank, self.shuffle, seed, self.drop_last)

    def set_epoch(self, epoch: int) -> None:
        """Without this, every epoch has the same order."""
        self.epoch = epoch

    def indices(self) -> Tensor:
        """This rank's samples in this epoch, as int64 on the CPU."""
        return self._sampler().deal()

    def __iter__(self) -> Iterator[int]:
        indices: list[int] = self.indices().tolist()
        return iter(indices)

    def __len__(self) -> int:
        return self._sampler().size()
