"""Holds every operation's vmap against a loop and its jvp against finite differences, alone and nested.

Where a row has many combinations, a few are chosen by a seed. PLAIT_TEST_SEED=n chooses others, and runs every row in
the tests that otherwise take a sample.
"""

import inspect
import itertools
import os
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest

import plait
from plait.func import jvp, vjp, vmap
from transforms_table import FINE_STEP, Input, all_rows, exempt_names, normal, row

F = plait.nn.functional
ROWS = all_rows()
SEED = os.environ.get("PLAIT_TEST_SEED", "")
# Relative to the largest element.
TOLERANCES = {plait.float64: 1e-10, plait.float32: 1e-4, plait.float16: 1e-2, plait.bfloat16: 6e-2}
# Work on more elements than the first may be deferred and fused, and on more than the second it leaves the small path.
LARGE = (8192, 32768)


@dataclass(frozen=True)
class Case:
    """A function from tensors to a tuple of tensors. Sets of its arguments are given by their places."""

    f: Callable
    inputs: list[Input]
    rng: np.random.Generator
    written: frozenset[int]
    refused: frozenset[int]
    dtype: plait.dtype = plait.float64
    device: str = "cpu"
    takes_any_strides: bool = True

    def tensor(self, array):
        """Half of them have their dimensions in another order in memory."""
        is_permuted = self.takes_any_strides and self.rng.random() < 0.5
        order = self.rng.permutation(array.ndim) if is_permuted else np.arange(array.ndim)
        dtype = self.dtype if array.dtype == float else None
        x = plait.tensor(array.transpose(order).copy(), dtype=dtype, device=self.device)
        return x.permute(np.argsort(order).tolist())

    def array(self, place, sizes=()):
        """An argument, for as many examples as `sizes` has room for."""
        x = self.inputs[place]
        count = int(np.prod(sizes))
        return np.stack([x.draw(self.rng, x.shape) for _ in range(count or 1)])[:count].reshape((*sizes, *x.shape))

    def example(self):
        return [self.tensor(self.array(place)) for place in range(len(self.inputs))]

    def noise_like(self, x):
        return plait.tensor(np.asarray(self.rng.standard_normal(tuple(x.shape))), dtype=x.dtype, device=x.device)

    @property
    def differentiable(self):
        return [place for place, x in enumerate(self.inputs) if x.is_differentiable]

    def subsets(self, places, most, always=frozenset()):
        """Sets of `places`, each with those of `always` and none empty. If `most` is None, all of them."""
        first = 0 if always else 1
        count = 2 ** len(places) - first
        chosen = first + self.rng.choice(count, min(count, most or count), replace=False)
        return [{place for k, place in enumerate(places) if bits >> k & 1} | always for bits in chosen]

    def batchable(self, most):
        """Sets of arguments to batch. What is written to needs room for each example."""
        return self.subsets(sorted(set(range(len(self.inputs))) - self.refused - self.written), most, self.written)


def case_of(row, *, writes_to_views=True, **options):
    *statements, last = row.code.split("; ")
    scope = {"plait": plait, "F": F}
    exec(f"def call({', '.join(row.inputs)}): {'; '.join([*statements, 'return ' + last])}", scope)
    written = [list(row.inputs).index(name) for name in row.writes]
    in_views = written if writes_to_views else []

    def f(*args):
        args = list(args)
        bases = [plait.stack([args[place]] * 2, -1) for place in in_views]
        for place, base in zip(in_views, bases, strict=True):
            args[place] = base[..., 1]
        if row.is_random:
            plait.manual_seed(0)
        results = scope["call"](*args)
        results = [plait.tensor(results)] if isinstance(results, bool) else results
        return (*([results] if isinstance(results, plait.Tensor) else results), *bases)

    rng = np.random.default_rng(zlib.crc32(f"{row}{SEED}".encode()))
    refused = frozenset(list(row.inputs).index(name) for name in row.refuses)
    return Case(f, list(row.inputs.values()), rng, frozenset(written), refused, **options)


def assert_close(got, expected, what, tolerance=0):
    assert [(y.shape, y.dtype) for y in got] == [(y.shape, y.dtype) for y in expected], what
    for y, wanted in zip(got, expected, strict=True):
        bound = max(TOLERANCES[y.dtype], tolerance) if y.dtype in TOLERANCES else 0
        y, wanted = (x.cpu().double().numpy() for x in (y, wanted))
        assert np.abs(y - wanted).max(initial=0) <= bound * np.abs(wanted).max(initial=1), f"{what}\n{y}\n{wanted}"


def floating(results):
    return tuple(y for y in results if y.is_floating_point())


def restricted(f, args, places):
    """The floating results of `f` as a function of the arguments at `places` alone, and those arguments."""

    def partial(*chosen):
        given = dict(zip(places, chosen, strict=True))
        return floating(f(*(given.get(place, x) for place, x in enumerate(args))))

    return partial, tuple(args[place] for place in places)


def pushforward(case, places):
    """The tangents of the results, as a function of the arguments and then the tangents of those at `places`."""
    count = len(case.inputs)

    def f(*args):
        return jvp(*restricted(case.f, args[:count], places), args[count:])[1]

    return replace(case, f=f, inputs=case.inputs + [normal(*case.inputs[place].shape) for place in places])


def pullback(case, places):
    """The gradients of the arguments at `places`, as a function of the arguments and then the results' gradients."""
    count = len(case.inputs)

    def f(*args):
        partial, primals = restricted(case.f, args[:count], places)
        results, pull = vjp(partial, *primals)
        return pull(tuple(g.to(y.dtype) for g, y in zip(args[count:], results, strict=True)))

    return replace(case, f=f, inputs=case.inputs + [normal(*y.shape) for y in floating(case.f(*case.example()))])


def by_some(derivative, case):
    return derivative(case, sorted(case.subsets(case.differentiable, 1)[0]))


def directions(derivative, case):
    """The places of the tangents or the cotangents that a derivative of `case` takes."""
    return set(range(len(case.inputs), len(derivative.inputs)))


def mapped(f, dims):
    return vmap(f, dims, randomness="same")


def looped(f, dims):
    def loop(*args):
        size = next(x.shape[dim] for x, dim in zip(args, dims, strict=True) if dim is not None)
        examples = ([x if d is None else x.select(d, k) for x, d in zip(args, dims, strict=True)] for k in range(size))
        return tuple(plait.stack(results) for results in zip(*itertools.starmap(f, examples), strict=True))

    return loop


def batch_of(case, levels, *, in_front=False):
    """The arguments for nested vmaps, and the `in_dims` of each. A level is its size and the places that it batches."""
    args, dims = [], [[None] * len(case.inputs) for _ in levels]
    for place in range(len(case.inputs)):
        own = [level for level, (_, places) in enumerate(levels) if place in places]
        array = case.array(place, [levels[level][0] for level in own])
        for depth, level in reversed(list(enumerate(own))):
            dims[level][place] = 0 if in_front else int(case.rng.integers(array.ndim - depth))
            array = np.moveaxis(array, depth, depth + dims[level][place])
        args.append(case.tensor(array))
    return args, [tuple(level) for level in dims]


def nested(transform, f, dims):
    return transform(nested(transform, f, dims[1:]), dims[0]) if dims else f


def check_vmap(case, *levels, in_front=False):
    args, dims = batch_of(case, levels, in_front=in_front)
    got, expected = (nested(transform, case.f, dims)(*args) for transform in (mapped, looped))
    assert_close(got, expected, f"in_dims {dims} of {[tuple(x.shape) for x in args]}")


def some_size(case):
    """Most inputs have dimensions of these sizes, which could be mistaken for the batch."""
    return int(case.rng.integers(2, 5))


def check_jvp(case, places, step, *, is_constant=False):
    f, primals = restricted(case.f, case.example(), sorted(places))
    tangents = tuple(map(case.noise_like, primals))
    ahead, behind = (f(*(x + h * t for x, t in zip(primals, tangents, strict=True))) for h in (step, -step))
    slopes = [(a - b) * (0 if is_constant else 0.5 / step) for a, b in zip(ahead, behind, strict=True)]
    results = f(*primals)
    for mode in (plait.enable_grad, plait.no_grad):
        with mode():
            values, got = jvp(f, primals, tangents)
        assert_close(values, results, f"values, by {places} under {mode.__name__}")
        assert_close(got, slopes, f"tangents, by {places} under {mode.__name__}", 1e-6)

    # Reverse mode is the transpose.
    cotangents = tuple(map(case.noise_like, results))
    forward = [(g.double() * t).flatten() for g, t in zip(cotangents, got, strict=True)]
    reverse = [(g * t).flatten() for g, t in zip(vjp(f, *primals)[1](cotangents), tangents, strict=True)]
    terms = plait.cat([*forward, -plait.cat(reverse)]).numpy()
    assert abs(terms.sum()) <= max(TOLERANCES[y.dtype] for y in results) * (1 + np.abs(terms).sum()), f"by {places}"


def has_derivatives(row):
    case = case_of(row)
    return bool(case.differentiable and floating(case.f(*case.example())))


def over(rows, one_in=1):
    return pytest.mark.parametrize(
        "row", [r for r in rows if SEED or zlib.crc32(repr(r).encode()) % one_in == 0], ids=repr
    )


def names_of(functions):
    return "-".join(f.__name__ for f in functions)


DIFFERENTIABLE = list(filter(has_derivatives, ROWS))
SMOOTH = [r for r in DIFFERENTIABLE if r.step == FINE_STEP and not r.is_constant]


def test_every_operation_has_a_row_or_an_exemption():
    def functions(module):
        return {name for name, value in vars(module).items() if callable(value) and not inspect.isclass(value)}

    public = functions(plait) | set(dir(plait.Tensor)) | {f"F.{name}" for name in functions(F)}
    public = {name for name in public if not name.removeprefix("F.").startswith("_")} - {"vmap"}
    called = {prefix + name for r in ROWS for prefix, name in re.findall(r"(?:\b(F\.)|\.)(\w+)", r.code)}
    exempt = exempt_names()
    assert sorted(public - called - exempt) == [], "add rows to transforms_table.py"
    assert sorted(exempt - public) == []


@over(ROWS)
def test_vmap(row):
    case = case_of(row)
    for places in case.batchable(None):
        check_vmap(case, (some_size(case), places), in_front=True)
        check_vmap(case, (some_size(case), places))
    for places in case.batchable(2):
        check_vmap(case, (1, places))
        check_vmap(case, (2, places), (3, case.batchable(1)[0]))
        args, [dims] = batch_of(case, [(0, places)])
        assert_close(mapped(case.f, dims)(*args), [y[None][:0] for y in case.f(*case.example())], f"none of {places}")


@over(ROWS)
def test_what_is_contiguous_without_vmap_is_so_within(row):
    """Or else `view` would refuse it."""
    case = case_of(row, takes_any_strides=False)
    expected = [y.is_contiguous() for y in case.f(*case.example())]

    def check(*args):
        results = case.f(*args)
        assert all(y.is_contiguous() for y, wanted in zip(results, expected, strict=True) if wanted), dims
        return results

    for places in case.batchable(None):
        args, [dims] = batch_of(case, [(3, places)], in_front=True)
        mapped(check, dims)(*args)


@over([r for r in ROWS if r.refuses or (r.writes and len(r.inputs) > len(r.writes))])
def test_vmap_refuses_shapes_that_depend_on_values_and_writes_to_what_examples_share(row):
    case = case_of(row)
    others = set(range(len(case.inputs))) - case.written
    for places in [{place} | case.written for place in case.refused] or [others]:
        args, [dims] = batch_of(case, [(3, places)])
        with pytest.raises(plait.ValueError, match="vmap"):
            mapped(case.f, dims)(*args)


@over([r for r in ROWS if r.is_random])
def test_randomness(row):
    case, count = case_of(row), 400
    args = case.example()
    for places in [case.written, *case.batchable(None)]:
        # The last argument gives the size where no other is batched.
        dims = (*(0 if place in places else None for place in range(len(args))), 0)
        batch = [x if dim is None else x.expand(count, *x.shape) for x, dim in zip([*args, args[0]], dims, strict=True)]
        with pytest.raises(plait.ValueError, match="randomness"):
            vmap(lambda *args: case.f(*args[:-1]), dims)(*batch)
        drawn = vmap(lambda *args: case.f(*args[:-1]), dims, randomness="different")(*batch)[0].double().numpy()
        assert len(np.unique(drawn, axis=0)) > count / 4
        # Each element has the distribution that it has without vmap.
        alone = replace(row, is_random=False)
        plain = (
            looped(case_of(alone).f, (0,) * len(args))(*(x.expand(count, *x.shape) for x in args))[0].double().numpy()
        )
        assert (np.abs(drawn.mean(0) - plain.mean(0)) <= 5 * np.sqrt((drawn.var(0) + plain.var(0)) / count)).all()


@over([r for r in ROWS if r.is_random and r.code.startswith("F.") and not r.writes])
def test_derivatives_use_the_numbers_that_each_example_drew(row):
    """The result is linear in the last argument, so its tangent along that is itself."""
    case = case_of(row)
    last = len(case.inputs) - 1

    def identities(*args):
        f, primals = restricted(case.f, args, [last])
        (y,), pull = vjp(f, *primals)
        return (y.square().sum(), y), ((pull((y,))[0] * args[last]).sum(), jvp(f, primals, primals)[1][0])

    for places in case.batchable(None):
        args, [dims] = batch_of(case, [(3, places)])
        assert_close(*vmap(identities, dims, randomness="different")(*args), f"in_dims {dims}")


@over([r for r in DIFFERENTIABLE if r.step])
def test_jvp(row):
    case = case_of(row)
    for places in case.subsets(case.differentiable, None):
        check_jvp(case, places, row.step, is_constant=row.is_constant)


@over(SMOOTH)
def test_jvp_of_derivatives(row):
    case = case_of(row)
    for derivative in (pullback, pushforward):
        inner = by_some(derivative, case)
        for places in [inner.differentiable, directions(inner, case), *inner.subsets(inner.differentiable, 1)]:
            check_jvp(inner, places, row.step)


@pytest.mark.parametrize("derivatives", list(itertools.product([pullback, pushforward], repeat=2)), ids=names_of)
@over(SMOOTH, one_in=7)
def test_third_derivatives(row, derivatives):
    case = case_of(row)
    first = by_some(derivatives[0], case)
    second = derivatives[1](first, sorted(directions(first, case) | first.subsets(first.differentiable, 1)[0]))
    for places in (second.differentiable, directions(second, first)):
        check_jvp(second, places, row.step)


@over(DIFFERENTIABLE)
def test_vmap_of_derivatives(row):
    case = case_of(row)
    for derivative in (pullback, pushforward):
        inner = by_some(derivative, case)
        # As in jacrev and jacfwd, and then as for the gradients of each example's loss.
        for places in [directions(inner, case), *case.batchable(2), *inner.batchable(1)]:
            check_vmap(inner, (some_size(case), places))
        for places in inner.batchable(1):
            check_vmap(inner, (2, directions(inner, case) | case.written), (2, places))


def check_derivatives_of_vmap(case, *levels, transform=mapped):
    args, dims = batch_of(case, levels)
    f, primals = restricted(nested(transform, case.f, dims), args, case.differentiable)
    loop, _ = restricted(nested(looped, case.f, dims), args, case.differentiable)
    tangents, cotangents = tuple(map(case.noise_like, primals)), tuple(map(case.noise_like, loop(*primals)))
    got, expected = (sum(jvp(g, primals, tangents), ()) for g in (f, loop))
    assert_close(got, expected, f"values and tangents, in_dims {dims}")
    got, expected = (vjp(g, *primals)[1](cotangents) for g in (f, loop))
    assert_close(got, expected, f"gradients, in_dims {dims}", max(TOLERANCES[g.dtype] for g in cotangents))


@over(DIFFERENTIABLE)
def test_derivatives_of_vmap(row):
    case = case_of(row)
    subsets = case.batchable(3)
    for places in subsets:
        check_derivatives_of_vmap(case, (some_size(case), places))
    if subsets:
        check_derivatives_of_vmap(case, (2, subsets[0]), (2, subsets[-1]))


@over([r for r in DIFFERENTIABLE if r.writes])
def test_writes_reach_the_callers_tensors_and_their_derivatives(row):
    case = case_of(row, writes_to_views=False)

    def on_copies(f, dims):
        def call(*args):
            copies = [x.clone() for x in args]
            f(*copies)
            return tuple(copies[p] if dims is None else copies[p].movedim(dims[p], 0) for p in case.written)

        return call

    check_derivatives_of_vmap(
        replace(case, f=on_copies(case.f, None)),
        (some_size(case), case.batchable(1)[0]),
        transform=lambda _, dims: on_copies(mapped(case.f, dims), dims),
    )


def with_derivatives(row, case):
    if row not in DIFFERENTIABLE:
        return [case]
    return [case, pullback(case, case.differentiable), pushforward(case, case.differentiable)]


def check_large_batch(case, places):
    args, [dims] = batch_of(case, [(3, places)])
    largest = max(1, *(int(np.prod(case.inputs[place].shape)) for place in places))
    picks = plait.tensor(case.rng.integers(0, 3, case.rng.choice(LARGE) // largest + 5))
    many = [x if dim is None else x.index_select(dim, picks) for x, dim in zip(args, dims, strict=True)]
    assert_close(mapped(case.f, dims)(*many), [y[picks] for y in looped(case.f, dims)(*args)], f"in_dims {dims}")


@over(ROWS, one_in=4)
def test_large_batches(row):
    for case in with_derivatives(row, case_of(row)):
        for places in case.batchable(1):
            check_large_batch(case, places)


def check_elsewhere(row, dtype, device):
    for case in with_derivatives(row, case_of(row, dtype=dtype, device=device)):
        for places in case.batchable(1):
            check_vmap(case, (3, places))
    if row in DIFFERENTIABLE and not row.is_random:
        args = case.example()
        exact = case.f(*(x.cpu().double() if x.is_floating_point() else x.cpu() for x in args))
        got = case.f(*args)
        assert_close(got, [y.to(low.dtype) for y, low in zip(exact, got, strict=True)], "tangents", TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", [plait.float32, plait.bfloat16], ids=str)
@over([r for r in ROWS if not r.refuses], one_in=5)
def test_lower_precision(row, dtype):
    check_elsewhere(row, dtype, "cpu")


@pytest.mark.parametrize("device", plait.devices()[1:], ids=str)
@over(ROWS if SEED else [r for r in ROWS if r.code in ("x.gather(1, j)", "x @ v", "x[i] = v; x", "x.cumsum(0)")])
def test_other_devices(row, device):
    """A few rows, since each compiles several kernels."""
    check_elsewhere(row, plait.float32, device)


VIEWS = """
    {a}.transpose(0,-1) {a}[{n}] {a}[...,{n}] {a}[1:] {a}[...,::2] {a}[None] {a}.unsqueeze(-1) {a}.squeeze()
    {a}.view(-1) {a}.reshape(-1) {a}.unflatten(-1,(2,-1)) {a}.unfold(-1,2,2) {a}.movedim(0,-1) {a}.narrow(-1,1,2)
    {a}.diagonal()
"""
# What a gradient needs is copied, since reverse mode refuses to use a value that has been overwritten.
VALUES = """
    {a}.clone() ({a}*2).sin() ({a}+1)*({b}+1) {b}-{a} {a}.sum(0) {a}.flip(0) {a}[i%2] plait.where({b}>0,{a},{b})
    {a}.contiguous() plait.stack([{b},{a}]) {a}.expand(2,*{a}.shape)*2 plait.zeros_like({a})
"""
WRITES = """
    {a}.add_({b}*2) {a}.mul_(({b}*2).cos()) {a}.copy_({b}*2) {a}.sin_() {a}.neg_() {a}.fill_(0.5) {a}.lerp_({b}*2,0.3)
    {a}[{n}]={b}*2 {a}[i%2]={b}.sum() {a}[{a}>0.1]=0.3 {a}.masked_fill_({b}>0.1,2) {a}[k]+={b}.mean() {a}.sub_({b})
"""


def random_program(seed):
    """Views of views, writes through them and values computed in between. Every tensor that it makes is a result."""
    rng = np.random.default_rng([seed, zlib.crc32(SEED.encode())])
    statements, names = ["a0 = y * z[0] + x + i[k]"], ["x", "a0"]
    scope = {"plait": plait, "i": plait.ones(5, dtype=plait.int64), "k": plait.tensor(2)}
    scope |= {"x": plait.ones(3, 4, 2)[..., 1], "y": plait.ones(3, 4), "z": plait.ones(3, 4)}
    exec(statements[0], scope)
    while len(statements) < 12:
        kind = (VIEWS, VIEWS, VALUES, WRITES, WRITES)[rng.integers(5)]
        code = rng.choice(kind.split()).format(a=rng.choice(names[-4:]), b=rng.choice([*names, "z"]), n=rng.integers(2))
        name = f"a{len(statements)}"
        statement = code if kind is WRITES else f"{name} = {code}"
        try:
            exec(statement, scope)
        except plait.Error:
            continue
        statements.append(statement)
        names += [name] * (kind is not WRITES)
    return row("; ".join([*statements, ", ".join(names)]), writes="x")


@pytest.mark.parametrize("seed", range(1000 if SEED else 100))
def test_random_programs(seed):
    program = random_program(seed)
    print(program)
    case = case_of(program, takes_any_strides=False)
    # Any tensor but z may end up in one that is written to.
    case = replace(case, written=frozenset(place for place, name in enumerate(program.inputs) if name != "z"))
    check_jvp(case, case.subsets(case.differentiable, 1)[0], program.step)
    check_derivatives_of_vmap(case, (some_size(case), case.batchable(1)[0]))
    for checked in (case, by_some(pushforward, case), by_some(pullback, case)):
        check_vmap(checked, (2, checked.batchable(1)[0]), (2, checked.batchable(1)[0]), in_front=seed % 2 == 0)
        if seed % 10 == 0:
            check_large_batch(checked, checked.batchable(1)[0])
