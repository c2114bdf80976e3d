"""Memory formats, storages, changes to a tensor's own layout, and its lesser attributes."""

import inspect
import itertools

import numpy as np
import pytest
import torch

import plait
from harness import names_with_cases, shared_forms
from signatures import FORMAT_KEYWORDS, find, keywords

pytestmark = pytest.mark.filterwarnings("ignore")

FORMATS = ["contiguous_format", "preserve_format", "channels_last", "channels_last_3d", "legacy_contiguous_format"]


def plain(xp, value):
    if isinstance(value, xp.Tensor):
        strides = [stride for size, stride in zip(value.shape, value.stride(), strict=True) if size > 1]
        return plain(xp, value.dtype), value.tolist(), strides if value.numel() else (), value.requires_grad
    if isinstance(value, tuple | list):
        return [plain(xp, item) for item in value]
    return str(value).removeprefix("torch.") if isinstance(value, xp.dtype) else value


def outcome(xp, code, **given):
    """The value of the last of the statements in `code`, or that it raises."""
    names = {"xp": xp, "np": np, "x": xp.arange(24.0).reshape(2, 3, 4), "m": xp.arange(6.0).reshape(2, 3), **given}
    *steps, last = code.split("; ")
    try:
        exec("\n".join(steps), names)
        return plain(xp, eval(last, names))
    except (RuntimeError, ValueError, TypeError, IndexError, getattr(xp, "Error", RuntimeError)):
        return "raises"


@pytest.mark.parametrize("name", names_with_cases())
def test_the_keywords_of_formats_are_taken_wherever_pytorch_takes_them(name):
    for path in [] if name.startswith("operator.") else shared_forms(name):
        if wanted := keywords(path) & FORMAT_KEYWORDS:
            assert wanted <= set(inspect.signature(find(plait, path)).parameters), path


def images(xp):
    for shape in [(2, 3), (2, 3, 4, 5), (2, 1, 4, 5), (2, 3, 1, 1), (2, 3, 4, 2, 2)]:
        x = xp.arange(float(np.prod(shape))).reshape(shape)
        last = x.movedim(1, -1).contiguous().movedim(-1, 1)
        yield from (
            x,
            x.mT,
            x[..., ::2],
            x[:1].expand(shape),
            *([last, last[:, :, ::2]] if 1 not in shape and x.ndim > 2 else []),
        )


@pytest.mark.parametrize(
    "code",
    [
        "x.is_contiguous(memory_format=f), [d for d in x.dim_order() if x.shape[d] > 1]",
        "y = x.contiguous(memory_format=f); y, y is x",
        "y = x.to(memory_format=f); y, y is x",
        "y = x.to(xp.float32, memory_format=f); y, y is x",
        "y = x.cpu(memory_format=f); y, y is x",
        "x.to(xp.float64, memory_format=f), x.to(x, copy=True, memory_format=f), x.long(memory_format=f)",
        "x.clone(memory_format=f), xp.clone(x, memory_format=f)",
        "xp.ones_like(x, memory_format=f, requires_grad=True), xp.full_like(x, 2, memory_format=f, layout=xp.strided)",
        "xp.empty_like(x, memory_format=f).zero_(), xp.rand_like(x, memory_format=f, pin_memory=False).zero_()",
        "x.clone().resize_as_(x, memory_format=f).zero_()",
    ],
)
def test_memory_formats(code):
    for name, (ours, theirs) in itertools.product(FORMATS, zip(images(plait), images(torch), strict=True)):
        got, want = (outcome(xp, code, x=x, f=getattr(xp, name)) for xp, x in [(plait, ours), (torch, theirs)])
        assert got == want, (name, theirs.shape, theirs.stride())


CODES = """
    x.view(xp.int32), x.view(xp.uint8), x.view(xp.float64), x.view(dtype=xp.int16), x[:, 1:, 2:].view(xp.int64)
    m.view(xp.float64)
    x.mT.view(xp.int16)
    x[..., 1:3].view(xp.float64)
    x.requires_grad_().view(xp.int32).view(xp.float32)
    x.view(xp.int32)[0].zero_(); x
    xp.empty((2, 3, 4, 5), memory_format=xp.channels_last).stride(), x.layout == xp.strided
    isinstance(x.layout, xp.layout), isinstance(xp.channels_last, xp.memory_format)
    xp.empty_strided((2, 3), (1, 4)).zero_(), x.new_empty_strided((2, 3), (6, 2)).untyped_storage().nbytes()
    xp.empty_permuted((2, 3, 4), (2, 0, 1)).zero_(), xp.scalar_tensor(3), xp.scalar_tensor(True, dtype=xp.bool)
    xp.range(1, 4), xp.range(1, 4, 0.5), xp.range(5, 0, -2, dtype=xp.int64), xp.range(0, 1, 0.3).shape
    x.resize_(4, 2), x.untyped_storage().size(), x.resize_(3, 8)
    y = xp.arange(4); y.resize_(2, 3)[0], y.shape
    x[1].resize_(3), m.t().resize_(3, 2), m.t().resize_(2, 3), m.resize_as_(x[0, 0])
    m.requires_grad_().resize_(6)
    m.set_(x[1]), m.is_set_to(x[1]), m.is_set_to(x[0]), m.set_()
    m.set_(x.untyped_storage(), 2, (2, 2), (1, 4)), m.storage_offset()
    m.set_(x.untyped_storage()), m.set_(x[1], 1, (3,), (2,))
    m.set_(x.long())
    x.as_strided_((2, 2), (1, 3), 4), x.shape
    m.requires_grad_().t_()
    y = m.requires_grad_() * 2; y.t_().unsqueeze_(0); (y * xp.arange(2)).sum().backward(); m.grad, y
    y = m.requires_grad_() * 2; v = y[0]; y.t_(); v.mul_(3); (y * xp.arange(1, 3)).sum().backward(); m.grad
    m = m.clone(); y = m.requires_grad_() * 2; y.detach_(), y.is_leaf, m.detach_()
    x.type(), x.long().type(), x.bfloat16().type(), x.type(xp.int32), x.type(x.bool().type()), x.type(x.dtype) is x
    x.new(2, 3).shape, x.long().new([1, 2.0]), x.new(), x.new(m.shape).shape, x.new(m)
    x.nelement(), x.ndimension(), x.get_device(), x.is_signed(), x.byte().is_signed(), x.is_same_size(x + 1)
    x[0, 0, 1].is_nonzero(), xp.is_nonzero(x[0, 0, :1]), x.retains_grad, xp.is_storage(x.storage()), xp.is_storage(x)
    x[1].data_ptr() - x.data_ptr(), x[1].untyped_storage().data_ptr() == x.const_data_ptr(), x[:0].data_ptr()
    x.is_sparse, x.is_sparse_csr, x.is_quantized, x.is_nested, x.is_mkldnn, x.is_meta, x.is_mps, x.is_xpu, x.is_xla
    x.is_ipu, x.is_maia, x.is_mtia, x.is_vulkan, x.is_complex(), x.is_conj(), x.is_neg(), x.is_distributed()
    x.dequantize(), xp.dequantize(x.half())
    x.is_pinned(), hasattr(x, "pin_memory"), complex(x[0, 0, 2])
    m.t().apply_(lambda a: a * a), m.map_(m[0].clone(), max), m.map2_(m + 1, m + 2, lambda a, b, c: a + b * c)
    type(m.as_subclass(type("Sub", (xp.Tensor,), {}))).__name__
    xp.result_type(x.half(), 1.0), xp.result_type(x.int(), x.sum().double()), xp.result_type(1, True)
    [xp.can_cast(a, b) for a in (xp.bool, xp.int64, xp.half) for b in (xp.bool, xp.uint8, xp.double)]
    xp.broadcast_shapes((2, 1), 3, (1, 1, 1)), xp.broadcast_shapes(), xp.atleast_2d(), xp.atleast_3d([m, m[0]])
    xp.unsafe_split_with_sizes(x, [1, 2], 1), xp.split_copy(x, 2, 1), xp.split_with_sizes_copy(x, [1, 1])
    b = bytearray(range(12)); xp.frombuffer(b, dtype=xp.int16, offset=2, count=3).add_(1), list(b)
    xp.frombuffer(bytearray(7), dtype=xp.int16)
    xp.asarray(m) is m, xp.asarray(m, copy=True) is m, xp.asarray([1, 2]), xp.asarray(bytearray(8), dtype=xp.int32)
    a = np.arange(3); xp.asarray(a).add_(1), xp.asarray(a, dtype=xp.float32).add_(1), a.tolist()
    xp.asarray(m, dtype=xp.int32, copy=False)
    xp.asarray(m.requires_grad_() * 2), xp.asarray(m * 2, requires_grad=False), xp.asarray(np.float64(2))
    xp.zeros(8, 3).fill_diagonal_(1, wrap=True), xp.zeros(9, 2).fill_diagonal_(1, wrap=True)
    [p.stride() for p in xp.nn.Conv2d(2, 3, 2).to("cpu", memory_format=xp.channels_last).parameters()]
"""


@pytest.mark.parametrize("code", [line.strip() for line in CODES.strip().splitlines()])
def test_agrees_with_pytorch(code):
    assert outcome(plait, code) == outcome(torch, code)
