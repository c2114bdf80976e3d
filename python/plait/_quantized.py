from collections.abc import Sequence
from typing import Self, cast

from . import _core
from ._core import Tensor, quantization


class QuantizedTensor(Tensor):
    """A floating tensor whose elements take a few bits each, and never change. `quantize` and `load` make one.

    It can be moved and converted with `to`, cut into whole rows, saved, and be the weight of `linear` and `embedding`.
    Whatever else would read or write its elements raises TypeError, so call `dequantize()` first.
    """

    def __init__(self, tensor: Tensor) -> None:
        quantization.format(tensor)  # checks that it has one
        super().__init__(tensor)

    @classmethod
    def from_blocks(cls, blocks: Tensor, format: str, shape: Sequence[int], dtype: _core.dtype = _core.float32) -> Self:
        """From a copy of uint8 `blocks`, such as `blocks()` gives. `dtype` is that of the decoded elements."""
        return cast(Self, quantization.from_blocks(blocks, format, shape, dtype))

    @property
    def format(self) -> str:
        """GGUF's name for the way that the rows are stored, such as "Q4_0"."""
        return quantization.format(self)

    def blocks(self) -> Tensor:
        """A copy of the encoded rows as GGUF has them: uint8, with a row's bytes as the last dimension."""
        return quantization.blocks(self)


quantization.set_class(QuantizedTensor)
