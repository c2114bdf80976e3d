"""What runs in a worker process."""

import contextlib
import os
import pickle
import queue
import random
import signal
import socket
import threading
import time
import traceback
from typing import Any

from ... import _core
from . import _fetch
from ._channel import Channel, Parcel, pack, unpack

# How long a worker that is no longer wanted has to finish its batch, in seconds.
GRACE = 2.0


class WorkerError(_core.Error, RuntimeError):
    """A worker that died, stopped or timed out, or that raised what cannot be raised again."""


class Failure:
    """An exception on its way from a worker."""

    def __init__(self, error: BaseException, worker: int) -> None:
        self.text = f"Caught {type(error).__name__} in DataLoader worker process {worker}.\nOriginal "
        self.text += "".join(traceback.format_exception(error))
        self.pickles = []
        # Some exceptions hold what cannot be pickled, and then the class may still be.
        for form in (error, type(error)):
            with contextlib.suppress(Exception):
                self.pickles.append(pickle.dumps(form))

    def exception(self) -> Exception:
        """The same exception if it can be rebuilt, with the worker's traceback."""
        for pickled in self.pickles:
            with contextlib.suppress(Exception):
                form = pickle.loads(pickled)
                error = form(self.text) if isinstance(form, type) else form
                # Raising StopIteration would end the epoch in silence.
                if isinstance(error, Exception) and not isinstance(error, StopIteration):
                    if error is form:
                        error.add_note(self.text)
                    return error
        return WorkerError(self.text)


def _listen(channel: Channel, tasks: queue.SimpleQueue[Any], closed: threading.Event) -> None:
    """Takes tasks as they come, so that the loader never waits to send one, and notices when the loader has gone."""
    try:
        with contextlib.suppress(ConnectionError):
            while True:
                tasks.put(channel.receive())
    except Exception:
        traceback.print_exc()
    closed.set()
    tasks.put(None)
    time.sleep(GRACE)
    os._exit(1)


def _seed(seed: int) -> None:
    _core.manual_seed(seed)
    random.seed(seed)
    with contextlib.suppress(ImportError):
        import numpy

        # Hashed, or else NumPy could draw the very numbers that `random` does.
        numpy.random.seed(numpy.random.SeedSequence(seed).generate_state(4))


def _prepare(parcel: Parcel, number: int, count: int, seed: int) -> _fetch.Fetcher:
    _core.set_num_threads(1)
    given: tuple[_fetch.Fetcher, Any] = parcel.open()
    fetcher, worker_init_fn = given
    _seed(seed)
    _fetch.this_worker = _fetch.WorkerInfo(number, count, seed, fetcher.dataset)
    if worker_init_fn is not None:
        worker_init_fn(number)
    return fetcher


def work(end: socket.socket, parcel: Parcel, number: int, count: int, seed: int) -> None:
    """Answers each task `(epoch, keys)`, in order, with its batch or a Failure."""
    # Ctrl-C reaches the whole process group, and is the main process's to act on.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    channel, tasks, closed = Channel(end), queue.SimpleQueue[Any](), threading.Event()
    threading.Thread(target=_listen, args=(channel, tasks, closed), daemon=True).start()
    try:
        prepared: _fetch.Fetcher | Failure
        try:
            prepared = _prepare(parcel, number, count, seed)
        except Exception as error:
            prepared = Failure(error, number)
        _answer(channel, tasks, closed, prepared, number)
    finally:
        # After `sys.exit`, a thread of the data set's may keep the process alive, and the loader must not wait for it.
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def _answer(
    channel: Channel,
    tasks: queue.SimpleQueue[Any],
    closed: threading.Event,
    prepared: _fetch.Fetcher | Failure,
    number: int,
) -> None:
    current = None
    while (task := tasks.get()) is not None and not closed.is_set():
        try:
            epoch, keys = unpack(task)
            if isinstance(prepared, Failure):
                answer = pack(prepared)
            else:
                if epoch != current:
                    prepared.start_epoch()
                    current = epoch
                answer = pack(prepared.fetch(keys))
        except Exception as error:
            answer = pack(Failure(error, number))
        with contextlib.suppress(ConnectionError):
            try:
                channel.send(answer)
            except (OSError, MemoryError) as error:
                channel.send(pack(Failure(error, number)))
        del answer
