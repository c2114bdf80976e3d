"""A loader's worker processes, as the main process sees them."""

import contextlib
import importlib
import math
import multiprocessing
import os
import signal
import socket
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from typing import Any

from ._channel import Channel, Parcel, pack, unpack
from ._fetch import Fetcher, Stream
from ._worker import GRACE, Failure, WorkerError, work

# A worker's death closes its channel at once, unless something that it started holds that open.
_SECONDS_BETWEEN_CHECKS = 1.0


class _Worker:
    def __init__(self, process: Any, channel: Channel) -> None:
        self.process, self.channel = process, channel
        self.unanswered = 0
        # Of those, how many an epoch that was left early had asked for.
        self.unwanted = 0

    def fileno(self) -> int:
        return self.channel.fileno()

    def death(self) -> Exception:
        self.process.join(GRACE)
        code = self.process.exitcode
        if code is None:
            how = "closed its connection"
        elif code < 0:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        else:
            how = f"exited unexpectedly with code {code}"
        return WorkerError(f"DataLoader worker (pid {self.process.pid}) {how}; num_workers=0 may show why")


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:
        return
    for worker in workers:
        worker.channel.close()
    started = [worker.process for worker in workers if worker.process.pid is not None]
    try:
        deadline = time.monotonic() + GRACE
        for process in started:
            process.join(max(deadline - time.monotonic(), 0))
    finally:
        for process in started:
            process.kill()
        for process in started:
            process.join()
        # This closes the processes' descriptors.
        workers.clear()


class Pool:
    """Worker processes, which stop when `close` is called or the pool is dropped."""

    def __init__(
        self, count: int, context: Any, fetcher: Fetcher, worker_init_fn: Callable[[int], object] | None, seed: int
    ) -> None:
        self.workers: list[_Worker] = []
        self.epoch = 0
        self.owner = os.getpid()
        self.close = weakref.finalize(self, _stop, self.workers, self.owner)
        # Each worker seeds it, and a forked one then need not import it.
        with contextlib.suppress(ImportError):
            importlib.import_module("numpy.random")
        try:
            for number in range(count):
                ours, theirs = socket.socketpair()
                with theirs, contextlib.ExitStack() as files:
                    arguments = (theirs, Parcel((fetcher, worker_init_fn), files), number, count, seed + number)
                    process = (context or multiprocessing).Process(target=work, args=arguments, daemon=True)
                    self.workers.append(_Worker(process, Channel(ours)))
                    process.start()
        except BaseException:
            self.close()
            raise

    def is_usable(self) -> bool:
        return self.close.alive and self.owner == os.getpid()

    def start_epoch(self) -> int:
        self.epoch += 1
        for worker in self.workers:
            worker.unwanted = worker.unanswered
        return self.epoch

    def ask(self, worker: _Worker, keys: Any) -> None:
        task = pack((self.epoch, keys))
        # If the worker has died, waiting for its answer will say so.
        with self._whole(), contextlib.suppress(ConnectionError):
            worker.unanswered += 1
            worker.channel.send(task)

    def answer(self, among: list[_Worker], timeout: float) -> tuple[_Worker, list[memoryview]]:
        """The next answer of any of these workers, still packed."""
        deadline = time.monotonic() + (timeout or math.inf)
        while (left := deadline - time.monotonic()) > 0:
            with self._whole():
                ready: list[Any] = wait(among, min(left, _SECONDS_BETWEEN_CHECKS))  # type: ignore[arg-type]
                if not ready:
                    self._check_alive()
                    continue
                worker = ready[0]
                try:
                    parts = worker.channel.receive()
                except ConnectionError:
                    raise worker.death() from None
                worker.unanswered -= 1
                if not worker.unwanted:
                    return worker, parts
                worker.unwanted -= 1
        raise WorkerError(f"DataLoader timed out after {timeout} seconds")

    def _check_alive(self) -> None:
        for worker in self.workers:
            if not worker.process.is_alive():
                raise worker.death()

    @contextlib.contextmanager
    def _whole(self) -> Iterator[None]:
        """After a death or Ctrl-C a message may be half sent or half read, so the workers are given up."""
        try:
            yield
        except BaseException:
            self.close()
            raise


class Prefetcher:
    """One epoch's batches, from a pool that is kept `prefetch_factor` tasks ahead for each worker."""

    def __init__(
        self, pool: Pool, keys: Iterator[Any], prefetch_factor: int, timeout: float, in_order: bool, keeps_pool: bool
    ) -> None:
        self._pool, self._keys, self._timeout = pool, keys, timeout
        self._in_order, self._keeps_pool = in_order, keeps_pool
        self._epoch = pool.start_epoch()
        self._is_over = False
        self._sampler_error: Exception | None = None
        # The worker of each task that is out, oldest first.
        self._waiting: deque[_Worker] = deque()
        # Those whose copy of a stream has run out.
        self._ended: set[_Worker] = set()
        for worker in pool.workers * prefetch_factor:
            self._ask(worker)

    def next(self) -> Any:
        """The next batch, or `Stream.ENDED`."""
        while self._waiting:
            self._check_pool()
            among = [self._waiting[0]] if self._in_order else list(dict.fromkeys(self._waiting))
            worker, parts = self._pool.answer(among, self._timeout)
            self._waiting.remove(worker)
            try:
                batch = unpack(parts)
                if batch is Stream.ENDED:
                    self._ended.add(worker)
                    continue
            finally:
                self._ask(worker)
            if isinstance(batch, Failure):
                raise batch.exception()
            return batch
        if not self._keeps_pool:
            self._pool.close()
        if self._sampler_error is not None:
            try:
                raise self._sampler_error
            finally:
                self._sampler_error = None
        return Stream.ENDED

    def _check_pool(self) -> None:
        if not self._pool.is_usable():
            raise WorkerError("DataLoader: this iterator's workers have stopped, or are another process's")
        if self._epoch != self._pool.epoch:
            raise WorkerError("DataLoader: a later iterator has taken over the persistent workers")

    def _ask(self, worker: _Worker) -> None:
        if self._is_over or worker in self._ended:
            return
        try:
            self._pool.ask(worker, next(self._keys))
            self._waiting.append(worker)
        except StopIteration:
            self._is_over = True
        except Exception as error:
            # It is raised in its turn, after the batches that are already out.
            self._is_over, self._sampler_error = True, error
