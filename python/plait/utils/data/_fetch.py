"""Making a batch from a data set, in the main process or in a worker."""

import enum
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ... import _core
from ._collate import default_collate
from .dataset import IterableDataset, Subset, TensorDataset, samples_at


class WorkerInfo(NamedTuple):
    """What a worker knows of itself. `dataset` is its own copy."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


this_worker: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`. Elsewhere, None."""
    return this_worker


class Stream(enum.Enum):
    """In place of a batch, when an `IterableDataset` has no more."""

    ENDED = enum.auto()


def _gathered(dataset: Any, keys: Any) -> list[_core.Tensor] | None:
    """What collating the rows would give, if the data set is only tensors."""
    while type(dataset) is Subset:
        dataset, keys = dataset.dataset, [dataset.indices[key] for key in keys]
    if type(dataset) is not TensorDataset or type(keys) is not list or set(map(type, keys)) != {int}:
        return None
    if not all(isinstance(field, _core.Tensor) for field in dataset.tensors):
        return None
    rows = _core.tensor(keys, device="cpu")
    return [field[rows].contiguous() for field in dataset.tensors]


def _is_tensors(dataset: Any) -> bool:
    return _is_tensors(dataset.dataset) if type(dataset) is Subset else type(dataset) is TensorDataset


class Fetcher:
    """Gives the batch for what a sampler gave. Of that, a stream heeds only the length."""

    def __init__(self, dataset: Any, collate_fn: Callable[[Any], Any], batches: bool, drop_last: bool) -> None:
        self.dataset, self.collate_fn, self.batches, self.drop_last = dataset, collate_fn, batches, drop_last
        self.stream: Iterator[Any] | None = None

    def start_epoch(self) -> None:
        if isinstance(self.dataset, IterableDataset):
            self.stream = iter(self.dataset)

    def fetch(self, keys: Any) -> Any:
        if self.stream is not None:
            return self._from_stream(self.stream, len(keys) if self.batches else 1)
        if not self.batches:
            return self.collate_fn(self.dataset[keys])
        may_gather = self.collate_fn is default_collate and _is_tensors(self.dataset)
        if may_gather and (batch := _gathered(self.dataset, keys)) is not None:
            return batch
        return self.collate_fn(samples_at(self.dataset, keys))

    def _from_stream(self, stream: Iterator[Any], count: int) -> Any:
        samples = list(itertools.islice(stream, count))
        if len(samples) < count:
            # A data set that is its own iterator might start again.
            self.stream = iter(())
            if not samples or self.drop_last:
                return Stream.ENDED
        return self.collate_fn(samples if self.batches else samples[0])
