"""The rows of the tests' transforms table as work to time, in either library and at any size."""

import ast
import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np

from formulas import Array

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/python"))
import transforms_table as table

# PyTorch deprecates a few of the calls.
warnings.simplefilter("ignore", UserWarning)

# The table has no rows for what takes no tensor, and its draws have fixed sizes.
FACTORIES = [
    *table.each("empty ones zeros", "plait.{}(x.shape)"),
    *table.each("rand randn", "plait.{}(x.shape)", is_random=True),
    *table.rows("plait.randint(9, x.shape)", "plait.randperm(x.numel())", is_random=True),
    *table.rows("plait.arange(x.numel())", "plait.range(1, x.numel())", "plait.scalar_tensor(2.0)"),
    *table.each("bartlett_window blackman_window hamming_window hann_window kaiser_window", "plait.{}(x.numel())"),
    *table.each("linspace logspace", "plait.{}(0, 1, x.numel())"),
    *table.each("eye tril_indices triu_indices", "plait.{}(*x.shape)"),
    table.row("plait.full(x.shape, 2.0)"),
    *table.rows("plait.empty_strided(x.shape, x.stride())", "plait.empty_permuted(x.shape, (1, 0))"),
]
# The table's rows for these have sizes in their code, and so cannot be enlarged.
SCALABLE = [
    *table.rows("v.broadcast_to(x.shape)", "plait.expand_copy(v, x.shape)", "plait.view_copy(x, (-1,))"),
    *table.rows("plait.atleast_1d(x)", "x.new_full(x.shape, 3)", "x.new_empty_strided(x.shape, x.stride())"),
    table.row("F.affine_grid(theta, (len(theta), 1, 16, 16), False)", theta=table.normal(2, 2, 3)),
    table.row("F.max_unpool2d(*F.max_pool2d(images, 2, return_indices=True), 2)"),
    table.row("F.max_unpool3d(*F.max_pool3d(images[None], 2, return_indices=True), 2)"),
    table.row(
        "F.ctc_loss(scores.log_softmax(2), classes % (scores.size(2) - 1) + 1, "
        "[len(scores)] * len(classes), [classes.size(1)] * len(classes))",
        scores=table.normal(8, 2, 3),
        classes=table.places(2, 2, 2),
    ),
]
# The table tests these under another spelling.
SPELLINGS = [
    *table.each("acosh_ arccosh_", "(p + 1).{}()"),
    *table.rows("(p + 1).mvlgamma_(3)", "p.double().float_power_(q)", "x.round().heaviside_(y)"),
    *table.rows("p.polygamma_(2)", writes="p"),
    *table.rows("x.addr_(y[:, 0], v)", writes="x"),
    *table.rows("w.addmv_(x, v)", w=table.normal(3), writes="w"),
    table.row("a.addbmm_(cube, b)", a=table.normal(3, 2), b=table.normal(2, 4, 2), writes="a"),
    table.row("a.baddbmm_(cube, b)", a=table.normal(2, 3, 2), b=table.normal(2, 4, 2), writes="a"),
    *table.each("grid_sampler grid_sampler_2d", "plait.{}(images, grid, 0, 0, False)", grid=table.normal(2, 3, 2, 2)),
    table.row("plait.grid_sampler_3d(images[None], grid, 0, 0, False)", grid=table.normal(1, 2, 1, 3, 3)),
    table.row("plait.affine_grid_generator(theta, (len(theta), 1, 16, 16), False)", theta=table.normal(2, 2, 3)),
    table.row("plait.segment_reduce(x, 'sum', lengths=plait.full((len(x) // 3,), 3))"),
    table.row("F.grouped_mm(a, b)", a=table.normal(2, 4, 8), b=table.normal(2, 8, 4)),
    table.row("m.hash_tensor()"),
]
ROWS = FACTORIES + SCALABLE + SPELLINGS + table.all_rows()


def tensors_in(xp: ModuleType, result: object) -> list[Array]:
    if isinstance(result, tuple | list):
        return [x for item in result for x in tensors_in(xp, item)]
    return [result] if isinstance(result, xp.Tensor) else []


def function_of(xp: ModuleType, row: table.Row) -> Callable[..., object]:
    """What it writes to is copied first, or repeated calls would drive the values to 0 or infinity."""
    *statements, last = ast.parse(row.code).body
    body = [*(f"{name} = {name}.clone()" for name in row.writes), *map(ast.unparse, statements)]
    scope = {"plait": xp, "F": xp.nn.functional}
    exec(f"def call({', '.join(row.inputs)}): {'; '.join([*body, 'return ' + ast.unparse(last)])}", scope)
    return scope["call"]


def draw(row: table.Row, shapes: list[list[int]], spread: int) -> list[np.ndarray]:
    """Small integers are taken for indices, and made to reach `spread` times as far."""
    rng, arrays = np.random.default_rng(0), []
    for x, shape in zip(row.inputs.values(), shapes, strict=True):
        values = np.asarray(x.draw(rng, tuple(shape)))
        if values.dtype.kind == "i" and values.max(initial=0) < 16:
            values = np.asarray(values * spread + rng.integers(spread, size=values.shape))
        arrays.append(values.astype("float32") if values.dtype == float else values)
    return arrays


def prepare(
    xp: ModuleType, row: table.Row, arrays: list[np.ndarray], *, backward: bool
) -> tuple[Callable[..., object], list[Array]]:
    """A function that gives a tensor or a sequence of them, and its arguments."""
    call = function_of(xp, row)
    wanted = [backward and x.is_differentiable for x in row.inputs.values()]
    inputs = [xp.tensor(values, requires_grad=is_wanted) for values, is_wanted in zip(arrays, wanted, strict=True)]
    result = call(*inputs)
    if isinstance(result, xp.Tensor) and not backward:
        return call, inputs
    if not backward:
        return lambda *inputs: tensors_in(xp, call(*inputs)), inputs

    leaves = [x for x in inputs if x.requires_grad]
    weights = [
        xp.linspace(1, 2, y.numel()).to(y.dtype).view(y.shape) for y in tensors_in(xp, result) if y.requires_grad
    ]

    def gradients(*inputs: Array) -> list[Array]:
        """Into `.grad`, which has its leaf's layout in both."""
        outputs = [y for y in tensors_in(xp, call(*inputs)) if y.requires_grad]
        for leaf in leaves:
            leaf.grad = None
        xp.autograd.backward(outputs, weights)
        return [g for leaf in leaves if (g := leaf.grad) is not None]

    if xp.__name__ == "torch" and weights:
        # PyTorch may leave a view of the caller's gradient in .grad, where plait gives each leaf its own.
        given = {w.untyped_storage().data_ptr() for w in weights}
        if any(are_views := [g.untyped_storage().data_ptr() in given for g in gradients(*inputs)]):
            return lambda *x: [g.clone() if v else g for g, v in zip(gradients(*x), are_views, strict=True)], inputs
    return gradients, inputs


def prepare_work(xp: ModuleType, description: str) -> tuple[Callable[..., object], list[Array]]:
    """`description` is JSON of the row's place in ROWS, its shapes, its spread, and whether it goes backward."""
    place, shapes, spread, backward = json.loads(description)
    return prepare(xp, ROWS[place], draw(ROWS[place], shapes, spread), backward=backward)
