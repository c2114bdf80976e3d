"""Samplers, which say in which order a loader visits a data set."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from ... import _core
from ..._core import Generator, Tensor

T_co = TypeVar("T_co", covariant=True)

# As Python's integers, all of a long order would take five times its memory.
_PIECE = 4096


def _each(indices: Tensor) -> Iterator[Any]:
    for start in range(0, len(indices), _PIECE):
        yield from indices[start : start + _PIECE].tolist()


def _check_count(owner: str, name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise _core.ValueError(f"{owner}: {name} must be an integer above 0, not {value!r}")


def _check_flag(owner: str, name: str, value: object, error: type[Exception] = _core.ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{owner}: {name} must be True or False, not {value!r}")


def draw_seed(generator: Generator | None) -> int:
    """A seed for a stream of its own, from `generator` or the default one."""
    return int(_core.randint(2**62, (), generator=generator, device="cpu"))


class Sampler(Generic[T_co]):
    """The base of samplers. A subclass defines `__iter__`, which gives keys or lists of them, and perhaps `__len__`."""

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__()")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Indices in a random order. Without `replacement`, none comes again before all have come."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        _check_flag("RandomSampler", "replacement", replacement, _core.TypeError)
        _check_count("RandomSampler", "num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        """How many it gives: the data set's present length, unless it was told."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, left = len(self.data_source), self.num_samples
        if left and not size:
            raise _core.ValueError(f"RandomSampler: cannot draw {left} samples from an empty data set")
        # A stream of its own keeps the order apart from what the program draws meanwhile.
        generator = self.generator or Generator().manual_seed(draw_seed(None))
        while left:
            if self.replacement:
                drawn = _core.randint(size, (min(left, _PIECE),), generator=generator, device="cpu")
            else:
                drawn = _core.randperm(size, generator=generator, device="cpu")[:left]
            left -= len(drawn)
            yield from _each(drawn)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        for place in _each(_core.randperm(len(self.indices), generator=self.generator, device="cpu")):
            yield self.indices[place]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn with a chance in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("WeightedRandomSampler", "num_samples", num_samples)
        _check_flag("WeightedRandomSampler", "replacement", replacement)
        self.weights = _core.as_tensor(weights, dtype=_core.float64, device="cpu")
        if self.weights.ndim != 1:
            shape = tuple(self.weights.shape)
            raise _core.ValueError(f"WeightedRandomSampler: the weights must be a vector, not of shape {shape}")
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        yield from _each(_core.multinomial(self.weights, self.num_samples, self.replacement, generator=self.generator))

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """Another sampler's keys, in lists of `batch_size`. The last may be shorter, unless `drop_last` leaves it out."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _check_count("BatchSampler", "batch_size", batch_size)
        _check_flag("BatchSampler", "drop_last", drop_last)
        self.sampler: Any = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        keys = iter(self.sampler)
        while batch := list(itertools.islice(keys, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        return self._count(len(self.sampler))

    def _count(self, samples: int) -> int:
        return samples // self.batch_size if self.drop_last else -(-samples // self.batch_size)
