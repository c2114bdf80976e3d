"""Data sets, and ways to join and split them."""

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from ... import _core
from ..._core import Generator, Tensor

T_co = TypeVar("T_co", covariant=True)


def samples_at(dataset: Any, indices: Iterable[Any]) -> Any:
    """All at once if the data set has `__getitems__`."""
    several = getattr(dataset, "__getitems__", None)
    return several(indices) if several else [dataset[index] for index in indices]


class Dataset(Generic[T_co]):
    """Samples by key. A subclass defines `__getitem__`, usually `__len__`, and perhaps `__getitems__` for a list of
    keys. Adding two data sets joins them."""

    def __getitem__(self, index: Any) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__()")

    def __add__(self, other: Any) -> "Dataset[T_co]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[T_co], Iterable[T_co]):
    """A stream of samples; a subclass defines `__iter__`. Each of a loader's workers goes through a copy of its own,
    which should take its share by `get_worker_info()`."""

    def __add__(self, other: Any) -> Dataset[T_co]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """The rows of some tensors. A loader gathers a whole batch from each at once."""

    def __init__(self, *tensors: Tensor) -> None:
        if len({tensor.size(0) for tensor in tensors}) > 1:
            shapes = [tuple(tensor.shape) for tensor in tensors]
            raise _core.ShapeError(f"TensorDataset: the tensors must have equally many rows, but have shapes {shapes}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """Data sets of one length, side by side. A sample is a tuple of theirs, or a dict if they are given by name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise _core.ValueError("StackDataset: give at least one data set, and either all by name or none")
        self.datasets: tuple[Any, ...] | dict[str, Any] = args or kwargs
        lengths = [len(part) for part in self._parts()]
        if len(set(lengths)) > 1:
            raise _core.ValueError(f"StackDataset: the data sets must have one length, but have {lengths}")
        self._length = lengths[0]

    def __getitem__(self, index: Any) -> Any:
        return self._sample(part[index] for part in self._parts())

    def __getitems__(self, indices: list[Any]) -> list[Any]:
        columns = [samples_at(part, indices) for part in self._parts()]
        for column in columns:
            if len(column) != len(indices):
                raise _core.ValueError(f"StackDataset: a data set gave {len(column)} samples for {len(indices)} keys")
        return [self._sample(row) for row in zip(*columns, strict=True)]

    def __len__(self) -> int:
        return self._length

    def _parts(self) -> Iterable[Any]:
        return self.datasets.values() if isinstance(self.datasets, dict) else self.datasets

    def _sample(self, fields: Iterable[Any]) -> Any:
        return dict(zip(self.datasets, fields, strict=True)) if isinstance(self.datasets, dict) else tuple(fields)


class ConcatDataset(Dataset[T_co]):
    """Several data sets with lengths, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise _core.ValueError("ConcatDataset: there are no data sets")
        if any(isinstance(part, IterableDataset) for part in self.datasets):
            raise _core.TypeError("ConcatDataset: an IterableDataset has no indices; use ChainDataset")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """The running total of their lengths."""
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: int) -> T_co:
        if not -len(self) <= idx < len(self):
            # As in PyTorch, and iteration needs the IndexError.
            kind = _core.ValueError if idx < 0 else _core.IndexError
            raise kind(f"ConcatDataset: there is no sample {idx} among {len(self)}")
        place = idx + len(self) if idx < 0 else idx
        part = bisect.bisect_right(self.cumulative_sizes, place)
        sample: T_co = self.datasets[part][place - self.cumulative_sizes[part - 1] if part else place]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several `IterableDataset`s, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        for part in self._parts():
            yield from part

    def __len__(self) -> int:
        return sum(map(len, self._parts()))

    def _parts(self) -> Iterator[Any]:
        for part in self.datasets:
            if not isinstance(part, IterableDataset):
                raise _core.ValueError(f"ChainDataset: {type(part).__name__} is no IterableDataset; use ConcatDataset")
            yield part


class Subset(Dataset[T_co]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, idx: Any) -> T_co:
        sample: T_co = self.dataset[[self.indices[i] for i in idx] if isinstance(idx, list) else self.indices[idx]]
        return sample

    def __getitems__(self, indices: list[int]) -> Any:
        # A subclass may change each sample.
        if type(self).__getitem__ is not Subset.__getitem__ and type(self).__getitems__ is Subset.__getitems__:
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _counts_of(fractions: Sequence[float], total: int) -> list[int]:
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise _core.ValueError(f"random_split: each fraction must be from 0 to 1, but they are {list(fractions)}")
    counts = [math.floor(total * fraction) for fraction in fractions]
    for place in range(total - sum(counts)):
        counts[place % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"random_split: part {counts.index(0)} has no samples", stacklevel=3)
    return counts


def random_split(dataset: Any, lengths: Sequence[float], generator: Generator | None = None) -> list[Subset[Any]]:
    """Deals the samples out at random, into parts of these lengths, or of these fractions if they add up to 1."""
    total = len(dataset)
    counts: Sequence[Any] = lengths
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1:
        counts = _counts_of(lengths, total)
    if sum(counts) != total or any(count < 0 for count in counts):
        raise _core.ValueError(f"random_split: the lengths {list(lengths)} are not shares of the {total} samples")
    order = _core.randperm(total, generator=generator, device="cpu").tolist()
    ends = itertools.accumulate(counts)
    return [Subset(dataset, order[end - count : end]) for end, count in zip(ends, counts, strict=True)]
