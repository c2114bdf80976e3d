"""Batches of sequences that differ in length.

A padded batch is `[steps, batch, ...]`, or with `batch_first` `[batch, steps, ...]`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import plait._core.sequences as native

from ... import _core
from ..._core import Tensor

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]

_Lengths = Tensor | Sequence[int]
_Number = int | float


class _PackedFields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_PackedFields):
    """Sequences without their padding, which the recurrent layers take and give.

    `data` has, step by step, a row for each sequence that has that step, from the longest sequence to the shortest.
    `batch_sizes` counts the rows of each step, on the CPU. `sorted_indices` has the place in the batch of each
    sequence, longest first, and `unsorted_indices` is its inverse; both are None if the batch is in that order.
    """

    def __new__(
        cls,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            if not isinstance(data, Sequence) or len(data) != 2:
                raise _core.TypeError("PackedSequence: batch_sizes is missing")
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Converts the data as `Tensor.to` does. The indices follow it to its device."""
        data = self.data.to(*args, **kwargs)
        if data is self.data:
            return self
        orders = (None if x is None else x.to(data.device) for x in (self.sorted_indices, self.unsorted_indices))
        return type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> Self:
        """On the CPU."""
        return self.to("cpu")

    def cuda(self, device: _core.device | str | int = "cuda", non_blocking: bool = False) -> Self:
        """On a CUDA device."""
        return self.to(device)

    @property
    def is_cuda(self) -> bool:
        """Whether its data is on a CUDA device."""
        return self.data.is_cuda

    def double(self) -> Self:
        """With data of `float64`."""
        return self.to(_core.float64)

    def float(self) -> Self:
        """With data of `float32`."""
        return self.to(_core.float32)

    def half(self) -> Self:
        """With data of `float16`."""
        return self.to(_core.float16)

    def long(self) -> Self:
        """With data of `int64`."""
        return self.to(_core.int64)

    def int(self) -> Self:
        """With data of `int32`."""
        return self.to(_core.int32)

    def short(self) -> Self:
        """With data of `int16`."""
        return self.to(_core.int16)

    def char(self) -> Self:
        """With data of `int8`."""
        return self.to(_core.int8)

    def byte(self) -> Self:
        """With data of `uint8`."""
        return self.to(_core.uint8)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The permutation that undoes this one."""
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: Tensor, lengths: _Lengths, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drops the padding of `input`. No length may be 0, and with `enforce_sorted` the longest must come first."""
    return PackedSequence(*native.pack_padded_sequence(input, lengths, bool(batch_first), bool(enforce_sorted)))


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: _Number = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The reverse of `pack_padded_sequence`: the padded batch, in its own order, and the lengths."""
    return native.pad_packed_sequence(sequence, bool(batch_first), padding_value, total_length)


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: _Number = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stacks tensors that differ in their first size, which is padded to the largest."""
    return native.pad_sequence(list(sequences), bool(batch_first), padding_value, padding_side)


def unpad_sequence(padded_sequences: Tensor, lengths: _Lengths, batch_first: bool = False) -> list[Tensor]:
    """The reverse of `pad_sequence`, as copies."""
    return list(native.unpad_sequence(padded_sequences, lengths, bool(batch_first)))


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Packs tensors that differ in their first size."""
    return PackedSequence(*native.pack_sequence(list(sequences), bool(enforce_sorted)))


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The reverse of `pack_sequence`."""
    return list(native.unpack_sequence(packed_sequences))
