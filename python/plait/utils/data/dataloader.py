"""Batches from a data set."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from ... import _core
from ..._core import Generator
from ._collate import default_collate, default_convert
from ._fetch import Fetcher, Stream, get_worker_info
from .dataset import IterableDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed

if TYPE_CHECKING:
    from ._pool import Pool

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

T_co = TypeVar("T_co", covariant=True)

# Other attributes were worked out from these, so a change would go unheeded.
_FIXED = {"dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers"}


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise _core.ValueError(f"DataLoader: {complaint}")


def _context_for(given: Any) -> Any:
    if given is None:
        return None
    # Imported only when needed, since it would be a good part of the time that `import plait` takes.
    import multiprocessing

    if isinstance(given, str):
        methods = multiprocessing.get_all_start_methods()
        _require(given in methods, f"multiprocessing_context must be one of {methods}, not {given!r}")
        return multiprocessing.get_context(given)
    if not isinstance(given, multiprocessing.context.BaseContext):
        raise _core.TypeError(f"DataLoader: multiprocessing_context must be a context or its name, not {given!r}")
    return given


class _Endless:
    """The sampler of a stream, which has no keys."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class DataLoader(Generic[T_co]):
    """An iterable of batches. Each loop over it is an epoch.

    `sampler` gives the keys of the samples, or `batch_sampler` a list of them for each batch, and `collate_fn` joins
    them. With `batch_size=None` they come singly. `num_workers` processes each load `prefetch_factor` batches ahead;
    `in_order=False` takes whichever is ready first, and `timeout` limits the seconds of waiting for one. `pin_memory`
    changes nothing.
    """

    _is_made = False
    _pool: "Pool | None" = None

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _require(num_workers >= 0, f"num_workers must be at least 0, not {num_workers}")
        _require(timeout >= 0, f"timeout must be at least 0, not {timeout}")
        if num_workers == 0:
            _require(prefetch_factor is None, "prefetch_factor needs num_workers above 0")
            _require(not persistent_workers, "persistent_workers needs num_workers above 0")
            _require(multiprocessing_context is None, "multiprocessing_context needs num_workers above 0")
        elif prefetch_factor is None:
            prefetch_factor = 2
        _require(prefetch_factor is None or prefetch_factor > 0, f"prefetch_factor cannot be {prefetch_factor}")

        if isinstance(dataset, IterableDataset):
            is_plain = not shuffle and sampler is None and batch_sampler is None
            _require(is_plain, "an IterableDataset has its own order, so takes no shuffle, sampler or batch_sampler")
            sampler = _Endless()
        _require(sampler is None or not shuffle, "give shuffle or a sampler, not both")
        if batch_sampler is not None:
            is_alone = batch_size == 1 and not shuffle and sampler is None and not drop_last
            _require(is_alone, "a batch_sampler takes the place of batch_size, shuffle, sampler and drop_last")
            batch_size = None
        _require(batch_size is not None or not drop_last, "drop_last needs a batch_size")
        if sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate

        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn, self.generator = collate_fn, generator
        self.num_workers, self.prefetch_factor = num_workers, prefetch_factor
        self.timeout, self.in_order = timeout, in_order
        self.worker_init_fn, self.persistent_workers = worker_init_fn, persistent_workers
        self.multiprocessing_context = _context_for(multiprocessing_context)
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._is_made = True

    def __setattr__(self, name: str, value: object) -> None:
        _require(not self._is_made or name not in _FIXED, f"{name} cannot be changed; make another loader")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def __len__(self) -> int:
        """How many batches an epoch has. For a stream, that is an estimate from its length."""
        if not isinstance(self.dataset, IterableDataset):
            return len(self._keys())
        samples = len(self.dataset)  # type: ignore[arg-type]
        return samples if self.batch_sampler is None else int(self.batch_sampler._count(samples))

    def __iter__(self) -> "_Epoch":
        keys = iter(self._keys())
        # Drawn even without workers, so that their number changes nothing else.
        seed = draw_seed(self.generator)
        fetcher = Fetcher(self.dataset, self.collate_fn, self.batch_sampler is not None, self.drop_last)
        if self.num_workers == 0:
            fetcher.start_epoch()
            return _Epoch(self, lambda: fetcher.fetch(next(keys)))

        from ._pool import Pool, Prefetcher

        pool = self._pool
        if pool is None or not pool.is_usable():
            context = _context_for(self.multiprocessing_context)
            pool = Pool(self.num_workers, context, fetcher, self.worker_init_fn, seed)
        if self.persistent_workers:
            self._pool = pool
        ahead = self.prefetch_factor or 2
        return _Epoch(self, Prefetcher(pool, keys, ahead, self.timeout, self.in_order, self.persistent_workers).next)

    def _keys(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler


class _Epoch:
    """An iterator that can go on after a batch has raised. Dropping it stops its workers, unless they persist."""

    def __init__(self, loader: DataLoader[Any], next_batch: Callable[[], Any]) -> None:
        self._loader, self._next_batch = loader, next_batch

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if (batch := self._next_batch()) is Stream.ENDED:
            raise StopIteration
        return batch

    def __len__(self) -> int:
        return len(self._loader)
