"""Rows that look for cliffs: sizes, layouts, dtypes and operations away from those of the other groups."""

from dataclasses import replace

from rows import LONG_SUM_TOLERANCE, Row, Shape

K, M = 1 << 10, 1 << 20
LINE, SQUARE, CUBE, IMAGES = (M,), (K, K), (100, 100, 100), (16, 64, 32, 32)
# For a row's `numpy`, where NumPy cannot do the same work.
CANNOT = ""


def shape_text(shape: Shape) -> str:
    return "×".join(f"{size // M}M" if size % M == 0 else str(size) for size in shape)


def row(
    code: str, dtype: str = "float32", numpy: str | None = None, tolerance: float | None = None, **inputs: Shape
) -> Row:
    """`code` is an expression of the inputs and of `xp`, the library. An input's name says what it holds:

    mask   true for half of the elements
    index  places along the first dimension of the first input
    keys   integers below 1,000
    other  noise of `dtype`: floats in [-1, 1), or integers from 1 to 100
    """
    sizes = ", ".join(dict.fromkeys(map(shape_text, inputs.values())))
    head = f"lambda {', '.join(inputs)}: "
    lacks = {"NumPy": numpy == CANNOT or dtype == "bfloat16", "PyTorch": dtype in ("uint16", "uint32", "uint64")}
    return Row(
        f"`{code}`, {sizes}" + ("" if dtype == "float32" else f", {dtype}"),
        head + code,
        list(inputs.values()),
        dtype,
        tolerance,
        without=tuple(peer for peer in lacks if lacks[peer]),
        numpy_work=head + numpy if numpy else None,
    )


def total(code: str, **inputs: Shape) -> Row:
    return row(code, tolerance=LONG_SUM_TOLERANCE, **inputs)


def copy(view: str, shape: Shape) -> Row:
    spelled_for_numpy = view.replace("permute", "transpose")
    return row(f"{view}.contiguous()", numpy=f"{spelled_for_numpy}.copy()", tolerance=0, x=shape)


# Deferral starts at 8,192 elements, and threads between there and 256K, by the cost of the work.
SIZES = [1, 100, K, 8 * K - 1, 8 * K, 8 * K + 1, 16 * K, 32 * K, 64 * K - 1, 64 * K, 128 * K + 1, 256 * K, M + 1]
SIZES += [4 * M, 16 * M - 1, 64 * M]
NARROW = [(M // width, width) for width in (2, 3, 7, 17)]
FLOATS = ["float64", "float16", "bfloat16"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]

FAMILIES = {
    "sizes, one operation": [row("x + y", x=(n,), y=(n,)) for n in SIZES],
    "sizes, a chain": [row("(x * y + 2) * x - y", x=(n,), y=(n,)) for n in SIZES],
    "sizes, a sum": [total("x.sum()", x=(n,)) for n in SIZES],
    "sizes, a copy": [row("x.clone()", numpy="x.copy()", tolerance=0, x=(n,)) for n in SIZES],
    "short inner dimensions": [
        *(row("x + y", x=shape, y=shape[1:]) for shape in NARROW),
        *(row("x * y", x=shape, y=(shape[0], 1)) for shape in NARROW),
        *(total(f"x.sum({axis})", x=shape) for axis in (0, 1) for shape in NARROW[1:]),
        *(row("x.argmax(1)", x=shape) for shape in NARROW[1::2]),
        *(row("x.softmax(1)", numpy=CANNOT, x=shape) for shape in NARROW[1::2]),
        row("x.cumsum(1)", x=NARROW[1]),
        row("x @ y", x=NARROW[1], y=(3, 3)),
    ],
    "permuted": [
        *(row("x.T + y", x=(n, n), y=(n, n)) for n in (64, 1000, K, 2 * K)),
        row("x.T * y.T", x=SQUARE, y=SQUARE),
        row("xp.exp(x.T)", x=SQUARE),
        total("x.T.sum(1)", x=SQUARE),
        *(copy("x.T", shape) for shape in [(K - 1, K + 1), NARROW[1], NARROW[1][::-1]]),
        *(copy(f"x.permute{order}", CUBE) for order in [(2, 1, 0), (1, 0, 2)]),
        *(copy(f"x.permute{order}", IMAGES) for order in [(0, 2, 3, 1), (0, 3, 1, 2)]),
    ],
    "sliced": [
        *(row("x[::2] + y[1::2]", x=(n,), y=(n,)) for n in (4 * K, 2 * M)),
        row("x[1:] - x[:-1]", x=LINE),
        row("x[1:-1, 1:-1] * 2", x=SQUARE),
        row("x[:, :3] + x[:, 1:]", x=(M // 4, 4)),
        row("x[:, 0] * x[:, 1]", x=NARROW[1]),
        row("xp.exp(x[:, ::3])", x=SQUARE),
        total("x[::2].sum()", x=LINE),
        total("x[:, :5].sum(0)", x=(M // 8, 8)),
        *(copy(view, SQUARE) for view in ("x[::2, ::2]", "x[:, 7]")),
        row("x.flip(1)", numpy="x[:, ::-1].copy()", x=SQUARE),
    ],
    "broadcast": [
        *(row("x * y", x=(n, 1), y=(n,)) for n in (32, 128, K)),
        row("x - y", x=SQUARE, y=(K, 1)),
        row("x + y", x=LINE, y=(1,)),
        row("x * y", x=IMAGES, y=(64, 1, 1)),
        row("x + y", x=CUBE, y=(100, 1, 100)),
        row("x - y", x=(K, 1, 3), y=(256, 3)),
        row("xp.where(mask, x, y)", mask=(K,), x=SQUARE, y=(K, 1)),
        row("x - x.mean(1)[:, None]", x=SQUARE),
    ],
    "dtypes": [
        *(row("x + y", dtype, x=LINE, y=LINE) for dtype in FLOATS + INTEGERS),
        *(row("x * y + x", dtype, x=LINE, y=LINE) for dtype in [*FLOATS, "int8", "int64"]),
        *(row("x.sum()", dtype, x=LINE) for dtype in [*FLOATS, "bool", "uint8", "int32", "int64"]),
        *(row("x.max()", dtype, x=LINE) for dtype in ("float16", "uint8", "int16", "int64")),
        *(row("x < y", dtype, x=LINE, y=LINE) for dtype in ("float32", "int8", "int64")),
        *(row("xp.exp(x)", dtype, x=LINE) for dtype in FLOATS),
        row("x & y", "bool", x=LINE, y=LINE),
        row("x // y", "int32", x=LINE, y=LINE),
    ],
    "half-precision weights": [
        row("xp.nn.functional.linear(x, w, b)", dtype, CANNOT, x=(batch, 768), w=(3072, 768), b=(3072,))
        for dtype in ("float16", "bfloat16")
        for batch in (1, 8, 64)
    ],
    "selection": [
        *(row("x.topk(10)", numpy=CANNOT, x=shape) for shape in [(1000,), LINE, SQUARE]),
        *(row("mask.nonzero()", numpy="xp.argwhere(mask)", mask=shape) for shape in [(1000,), LINE, SQUARE]),
        *(row("xp.unique(keys)", keys=(n,)) for n in (1000, M)),
        row("xp.unique(x)", x=(256 * K,)),
        *(row("xp.bincount(keys)", keys=(n,)) for n in (1000, M)),
        *(row("xp.cdist(x, y)", numpy=CANNOT, tolerance=1e-3, x=(K, n), y=(512, n)) for n in (3, 64)),
        *(row("xp.concatenate([x, y])", x=(n,), y=(n,)) for n in (100, M)),
        *(row("xp.concatenate([x, y], 1)", x=shape, y=shape) for shape in (SQUARE, NARROW[1])),
        *(row("x.gather(0, index)", numpy="x.take(index)", x=(n,), index=(n,)) for n in (1000, M)),
        row("x.gather(1, index)", numpy="xp.take_along_axis(x, index, 1)", x=SQUARE, index=SQUARE),
        *(row("x.scatter_add(0, index, y)", numpy=CANNOT, x=(n,), index=LINE, y=LINE) for n in (1000, M)),
        row("x.scatter_add(1, index, y)", numpy=CANNOT, x=SQUARE, index=SQUARE, y=SQUARE),
    ],
}

SWEEPS = [replace(member, family=family) for family, members in FAMILIES.items() for member in members]
SWEEPS += [replace(each, label=f"{each.label}, one thread", family="one thread", threads=1) for each in SWEEPS[4::7]]
