"""Messages between a loader and a worker.

A small message goes down a socket. The large tensors and arrays of any other are written once into a file in memory,
whose descriptor goes down the socket, and the receiver maps that file. It has no name, so nothing outlives the
processes however they end.
"""

import contextlib
import io
import os
import pickle
import socket
import struct
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import IO, Any

from ... import _core
from ..._core import Tensor
from ..._core.data import buffer_of_elements, map_privately, tensor_on_buffer

# Several smaller messages fit in a socket's buffer, and copying them costs less than mapping.
_LARGE = 32 * 1024
_ALIGNMENT = 64
_LENGTH = struct.Struct("Q")

Spans = list[tuple[int, int]]


def _tensor_on(buffer: Any, shape: Sequence[int], dtype: _core.dtype, order: list[int]) -> Tensor:
    stored = tensor_on_buffer(buffer, shape, dtype)
    return stored.permute([order.index(dim) for dim in range(len(order))]).detach()


class _Pickler(pickle.Pickler):
    """Leaves large memory out of the pickle, in `buffers`."""

    def __init__(self, file: IO[bytes], buffers: list[memoryview]) -> None:
        def stays_in_band(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LARGE:
                return True
            buffers.append(buffer.raw())
            return False

        super().__init__(file, 5, buffer_callback=stays_in_band)
        # For multiprocessing's own objects, such as locks and shared values.
        self.dispatch_table = ForkingPickler(io.BytesIO()).dispatch_table

    def reducer_override(self, x: Any) -> Any:
        if type(x) is not Tensor or x.numel() * x.element_size() < _LARGE:
            return NotImplemented
        if x.device.type != "cpu" or x.requires_grad or vars(x):
            return NotImplemented
        dims = list(range(x.ndim))
        order = dims if x.is_contiguous() else sorted(dims, key=lambda dim: -x.stride(dim))
        stored = x.permute(order)
        elements: Any = buffer_of_elements(stored)
        return _tensor_on, (pickle.PickleBuffer(elements), tuple(stored.shape), x.dtype, order)


def pack(message: object) -> list[memoryview]:
    """The pickle of `message`, and then the memory that it refers to."""
    file, buffers = io.BytesIO(), list[memoryview]()
    _Pickler(file, buffers).dump(message)
    return [file.getbuffer(), *buffers]


def unpack(parts: list[memoryview]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])


def _nameless_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("plait-batch"), "wb")
    return tempfile.TemporaryFile()


@contextlib.contextmanager
def _stored(parts: list[memoryview]) -> Iterator[tuple[int, Spans]]:
    """A file's descriptor, and where each part starts and ends in it."""
    with _nameless_file() as file:
        spans, end = [], 0
        for part in parts:
            start = end + file.write(bytes(-end % _ALIGNMENT))
            end = start + file.write(part)
            spans.append((start, end))
        file.flush()
        yield file.fileno(), spans


def _mapped(descriptor: int, spans: Spans) -> list[memoryview]:
    mapping: Any = map_privately(descriptor, spans[-1][1])
    memory = memoryview(mapping)
    return [memory[start:end] for start, end in spans]


class Parcel:
    """An argument for a new process, which unpickles it only in `open`, and so can report a failure.

    It travels in a file, since multiprocessing waits for ever if a process dies before reading large arguments.
    """

    def __init__(self, content: Any, files: contextlib.ExitStack) -> None:
        self._content, self._files = content, files
        self._file: tuple[Any, Spans] | None = None

    def __getstate__(self) -> dict[str, Any]:
        descriptor, spans = self._files.enter_context(_stored(pack(self._content)))
        return {"_file": (DupFd(descriptor), spans)}

    def open(self) -> Any:
        if self._file is None:
            return self._content
        handle, spans = self._file
        with os.fdopen(handle.detach(), "rb") as file:
            return unpack(_mapped(file.fileno(), spans))


class Channel:
    """One end of a connection. A forked child closes its copies, so that an end closes when its owner dies."""

    def __init__(self, end: socket.socket) -> None:
        # The program may have set a default timeout.
        end.setblocking(True)
        self._socket = end
        _channels.add(self)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, parts: list[memoryview]) -> None:
        """Sends what `pack` gave. Raises ConnectionError if the other end has closed."""
        if len(parts) == 1 and parts[0].nbytes < _LARGE:
            self._send(bytes(parts[0]), [])
            return
        with _stored(parts) as (descriptor, spans):
            self._send(pickle.dumps(spans), [descriptor])

    def receive(self) -> list[memoryview]:
        """Waits for what `unpack` takes. Raises ConnectionError if the other end has closed."""
        start, descriptors, flags, _ = socket.recv_fds(self._socket, _LENGTH.size, 1)
        try:
            if flags & socket.MSG_CTRUNC:
                raise OSError("DataLoader: cannot receive a batch, because this process has too many open files")
            (length,) = _LENGTH.unpack(start + self._read(_LENGTH.size - len(start)))
            body = self._read(length)
            return _mapped(descriptors[0], pickle.loads(body)) if descriptors else [body]
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _send(self, body: bytes, descriptors: list[int]) -> None:
        data = _LENGTH.pack(len(body)) + body
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", one)) for one in descriptors]
        quietly = getattr(socket, "MSG_NOSIGNAL", 0)
        sent = self._socket.sendmsg([data], rights, quietly)
        if sent < len(data):
            self._socket.sendall(data[sent:], quietly)

    def _read(self, size: int) -> memoryview:
        whole = rest = memoryview(bytearray(size))
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise ConnectionResetError("the other end has closed")
            rest = rest[count:]
        return whole


_channels = weakref.WeakSet[Channel]()


def _close_inherited() -> None:
    for channel in list(_channels):
        channel.close()


os.register_at_fork(after_in_child=_close_inherited)
