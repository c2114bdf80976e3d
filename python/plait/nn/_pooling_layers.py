"""The pools that may return indices or keep a size, and the unpools."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from . import functional as F
from ._layer import Sizes, _Configured, _spread


class _MaxPool(_Configured):
    _places: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation, self.return_indices, self.ceil_mode = padding, dilation, return_indices, ceil_mode

    def forward(self, input: Tensor) -> Any:
        pool = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[self._places - 1]
        return pool(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class MaxPool1d(_MaxPool):
    """`max_pool1d`: the largest of each window. The stride is the kernel's size unless told."""

    _places = 1


class MaxPool2d(_MaxPool):
    """`max_pool2d`: the largest of each window. The stride is the kernel's size unless told."""

    _places = 2


class MaxPool3d(_MaxPool):
    """`max_pool3d`: the largest of each window. The stride is the kernel's size unless told."""

    _places = 3


class _MaxUnpool(_Configured):
    _places: int

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size = _spread(kernel_size, self._places)
        self.stride = _spread(kernel_size if stride is None else stride, self._places)
        self.padding = _spread(padding, self._places)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        unpool = (F.max_unpool1d, F.max_unpool2d, F.max_unpool3d)[self._places - 1]
        return unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpool):
    """`max_unpool1d`: zeros, with each value at the index that `MaxPool1d` gave for it."""

    _places = 1


class MaxUnpool2d(_MaxUnpool):
    """`max_unpool2d`: zeros, with each value at the index that `MaxPool2d` gave for it."""

    _places = 2


class MaxUnpool3d(_MaxUnpool):
    """`max_unpool3d`: zeros, with each value at the index that `MaxPool3d` gave for it."""

    _places = 3


class _AdaptiveAvgPool(_Configured):
    _places: int

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        pool = (F.adaptive_avg_pool1d, F.adaptive_avg_pool2d, F.adaptive_avg_pool3d)[self._places - 1]
        return pool(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Means over windows that are chosen to give `output_size`, in which None keeps a size."""

    _places = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Means over windows that are chosen to give `output_size`, in which None keeps a size."""

    _places = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Means over windows that are chosen to give `output_size`, in which None keeps a size."""

    _places = 3


class _AdaptiveMaxPool(_Configured):
    _places: int

    def __init__(self, output_size: int | Sequence[int | None], return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Any:
        pool = (F.adaptive_max_pool1d, F.adaptive_max_pool2d, F.adaptive_max_pool3d)[self._places - 1]
        return pool(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Maxima over windows that are chosen to give `output_size`, in which None keeps a size."""

    _places = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Maxima over windows that are chosen to give `output_size`, in which None keeps a size."""

    _places = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Maxima over windows that are chosen to give `output_size`, in which None keeps a size."""

    _places = 3


class _FractionalMaxPool(_Configured):
    _places: int

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        if (output_size is None) == (output_ratio is None):
            raise _core.ValueError(f"{type(self).__name__}: give exactly one of output_size and output_ratio")
        ratios = (output_ratio,) * self._places if isinstance(output_ratio, int | float) else output_ratio
        if not all(0 < ratio < 1 for ratio in ratios or ()):
            raise _core.ValueError(f"{type(self).__name__}: output_ratio must be within (0, 1), not {output_ratio}")
        self.kernel_size, self.return_indices = _spread(kernel_size, self._places), return_indices
        self.output_size = None if output_size is None else _spread(output_size, self._places)
        self.output_ratio = ratios
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Any:
        pool = F.fractional_max_pool2d if self._places == 2 else F.fractional_max_pool3d
        return pool(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._random_samples
        )


class FractionalMaxPool2d(_FractionalMaxPool):
    """Maxima over windows whose strides vary at random, to give `output_size` or `output_ratio`."""

    _places = 2


class FractionalMaxPool3d(_FractionalMaxPool):
    """Maxima over windows whose strides vary at random, to give `output_size` or `output_ratio`."""

    _places = 3
