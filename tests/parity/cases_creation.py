"""Creation, random numbers, properties and conversion."""

import numpy as np

from comparison import Match
from harness import case, scenario
from inputs import (
    DTYPES,
    FLOATS,
    INTEGERS,
    UNSIGNED,
    Own,
    args,
    between,
    data,
    dim,
    dtype,
    flag,
    floating,
    generator,
    given,
    maybe,
    mixed,
    number,
    one_of,
    shape,
    trial,
    uniform,
)

EXACT, SUMMED, DRAWN, UNSET = Match.EXACT, Match.SUMMED, Match.DRAWN, Match.UNSET


def options(*dtypes):
    return {"dtype": maybe(dtype(*dtypes)), "device": maybe("cpu"), "requires_grad": one_of(False, False, True)}


def sizes():
    return one_of([size := shape()], [list(size)], size or [()])


def contents():
    """What a tensor can be made from."""
    values = np.abs(data(name=trial.dtype.replace("bfloat", "float")).values)
    values = np.where(np.isfinite(values), values, values.dtype.type(1))
    array = Own(f"array({values.dtype}, {values.shape})", lambda xp: values.copy())
    return one_of(
        array, given(values), Own(repr(values.tolist())[:99], lambda xp: values.tolist()), [1, 2.5, True], [[1], []]
    )


def convertible():
    """Numbers that every dtype can hold, once they are truncated."""
    return given(trial.numbers.uniform(0, 100, shape()), one_of(trial.dtype, trial.dtype, one_of(*UNSIGNED)))


def bound():
    return one_of(0, 1, -3, 10, 0.5, -2.25)


def steps():
    return one_of(0, 1, 2, 5, 8, 9001, -1)


def weights():
    rows = np.tile([0.5, 0, 3, 1, 2, 0.25], (*one_of((), (9000,)), 1))
    return given(rows, floating())


def filled(*values):
    return given(np.full(shape(), one_of(*values)), floating())


case("tensor", EXACT, lambda: args(contents(), **options()))
case("new_tensor", EXACT, lambda: args(data(), contents(), **options()))
case("as_tensor", EXACT, lambda: args(contents(), dtype=maybe(dtype()), device=maybe("cpu")))
case("zeros ones", EXACT, lambda: args(*sizes(), **options(*DTYPES, *UNSIGNED)))
case("empty", UNSET, lambda: args(*sizes(), **options()))
case("full", EXACT, lambda: args(shape(), number(), **options()))
case("zeros_like ones_like", EXACT, lambda: args(data(), **options()))
case("empty_like", UNSET, lambda: args(data(), **options()))
case("full_like", EXACT, lambda: args(data(), number(), **options()))
case("new_zeros new_ones", EXACT, lambda: args(data(), *sizes(), **options()))
case("new_empty", UNSET, lambda: args(data(), *sizes(), **options()))
case("new_full", EXACT, lambda: args(data(), shape(), number(), **options()))
case(
    "arange", SUMMED, lambda: args(*one_of([bound()], [bound(), bound()], [9001]), **options(*FLOATS, "int32", "int64"))
)
case("arange", SUMMED, lambda: args(bound(), bound(), one_of(1, 2, -1, 0.1, -0.75, 0), **options(*FLOATS, "int64")))
case("linspace", SUMMED, lambda: args(bound(), bound(), steps(), **options(*FLOATS, "int64")))
case("linspace logspace", SUMMED, lambda: args(given(0.5, "float32", False), given(2, "float32", False), steps()))
case("logspace", SUMMED, lambda: args(bound(), one_of(0, 1, 2.5), steps(), one_of(2, 0.5, 1.5), **options(*FLOATS)))
case("eye", EXACT, lambda: args(*shape(2)[: between(1, 2)], **options()))
case(
    "meshgrid",
    EXACT,
    lambda: args(*(data((size,)) for size in shape(between(1, 3))), indexing=one_of("ij", "xy", None)),
)
case("meshgrid", EXACT, lambda: args([data(()), data((3,), mixed())]))

case("rand randn", DRAWN, lambda: args(*sizes(), generator=maybe(generator()), **options(*FLOATS, "int32")))
case("rand_like randn_like", DRAWN, lambda: args(data(), generator=maybe(generator()), **options(*FLOATS)))
case(
    "randint",
    DRAWN,
    lambda: args(
        *one_of([2], [7], [-3, 4], [5, 5], [0, 2**40]),
        shape(),
        generator=maybe(generator()),
        **options(*INTEGERS[:4], "float64"),
    ),
)
case("randperm", DRAWN, lambda: args(*shape(1), generator=maybe(generator()), **options("int32", "float32", "uint8")))
case(
    "normal",
    DRAWN,
    lambda: args(bound(), one_of(1, 0.1, 0, -1), shape(), generator=maybe(generator()), **options(*FLOATS)),
)
case(
    "normal",
    DRAWN,
    lambda: args(*one_of((x := filled(2, 0.5, -1), 3.0), (-1.0, x), (x, x)), generator=maybe(generator())),
)
case("bernoulli", DRAWN, lambda: args(filled(0, 0.2, 0.9, 1, 1.5), generator=maybe(generator())))
case("bernoulli", DRAWN, lambda: args(data(), one_of(0.0, 0.3, 1.0, 2.0), generator=maybe(generator())))
case("bernoulli", DRAWN, lambda: args(uniform(shape())))
case("randint_like", DRAWN, lambda: args(filled(0), *one_of([2], [-3, 4], [5, 5]), generator=maybe(generator())))
case("randint_like", DRAWN, lambda: args(filled(0), 5, **options("float32", "int32")))
case("random_", DRAWN, lambda: args(filled(0), *one_of([], [7], [-3, 4], [2, None]), generator=maybe(generator())))
case("exponential_ geometric_", DRAWN, lambda: args(filled(0), one_of(0.1, 0.7, 0), generator=maybe(generator())))
case("poisson", DRAWN, lambda: args(filled(0, 0.5, 9, 60, -1), generator=maybe(generator())))
case("binomial", DRAWN, lambda: args(filled(0, 5, 90), filled(0, 0.2, 0.9, 1), generator=maybe(generator())))
case("multinomial", DRAWN, lambda: args(weights(), one_of(0, 1, 2, 5, 7), flag(), generator=maybe(generator())))
case("uniform_ normal_", DRAWN, lambda: args(filled(0)))
case("uniform_ normal_", DRAWN, lambda: args(filled(0), bound(), one_of(0.5, 3, 20), generator=maybe(generator())))

case("dim size T mT data is_leaf is_floating_point element_size item tolist", EXACT, lambda: args(data()))
case("detach clone contiguous is_contiguous is_tensor", EXACT, lambda: args(data()))
case("is_tensor", EXACT, lambda: args(one_of(1, [1.0], None)))
case("stride", EXACT, lambda: args(data()))
case("size stride", EXACT, lambda: args(x := data(), dim(x)))
case("float double half bfloat16 bool", EXACT, lambda: args(data(extreme=True)))
case("int long", EXACT, lambda: args(one_of(convertible(), uniform(shape(), -9, 9))))
case("to", EXACT, lambda: args(convertible(), dtype(*DTYPES, *UNSIGNED), flag(), flag()))
case("to", EXACT, lambda: args(convertible(), "cpu", maybe(dtype()), flag(), flag()))
case("to", EXACT, lambda: args(convertible(), one_of("cpu", dtype(), data((), mixed()))))
case("to", EXACT, lambda: args(convertible(), data((), mixed()), flag(), flag()))
case("type_as", EXACT, lambda: args(convertible(), data((), mixed())))


@scenario("manual_seed")
def a_seed_repeats_the_stream(xp, manual_seed):
    draws = [(manual_seed(seed=seed), xp.rand(9))[1] for seed in (3, 3, 4)]
    return xp.equal(draws[0], draws[1]), xp.equal(draws[0], draws[2]), manual_seed(7).initial_seed()


@scenario("Generator")
def a_generator_has_its_own_stream(xp, make):
    first, second = make(device="cpu").manual_seed(3), make().manual_seed(3)
    draws = [xp.rand(9, generator=source) for source in (first, first, None, second)]
    state = first.get_state()
    ahead = xp.rand(9, generator=first)
    first.set_state(state)
    return [xp.equal(draws[0], x) for x in draws], xp.equal(ahead, xp.rand(9, generator=first)), first.initial_seed()


@scenario("finfo")
def floating_limits(xp, finfo):
    fields = ("bits", "eps", "min", "max", "tiny", "smallest_normal")
    return [getattr(finfo(type=getattr(xp, name)), field) for name in FLOATS for field in fields], finfo().bits


@scenario("iinfo")
def integer_limits(xp, iinfo):
    return [
        getattr(iinfo(type=getattr(xp, name)), field)
        for name in INTEGERS + UNSIGNED
        for field in ("bits", "min", "max")
    ]


@scenario("set_default_dtype get_default_dtype")
def the_default_dtype_decides_numbers(xp, _):
    xp.set_default_dtype(xp.float64)
    try:
        return (
            xp.get_default_dtype(),
            xp.tensor(0.1),
            xp.ones(2),
            xp.arange(3) / 3,
            xp.arange(3).exp(),
            xp.arange(3) * 0.1,
        )
    finally:
        xp.set_default_dtype(xp.float32)


@scenario("set_num_threads get_num_threads")
def the_thread_count_is_kept(xp, _):
    before = xp.get_num_threads()
    xp.set_num_threads(2)
    during = xp.get_num_threads()
    xp.set_num_threads(before)
    return during


@scenario("cuda.is_available")
def cuda_is_there_or_not(xp, is_available):
    return type(is_available())


@scenario("pi inf nan float double half bfloat16 int long bool")
def constants(xp, value):
    return value


@scenario("item")
def python_protocols(xp, _):
    x, y = xp.tensor([[1.5, -2.25], [0.0, 4.0]]), xp.tensor([3])
    numbers = float(x[0, 1]), int(x[0, 1]), bool(x[1, 0]), f"{x[0, 0]:.4f}", [10, 11, 12, 13][y[0]]
    return len(x), list(x), numbers, len({x, x, x.clone()}), 4.0 in x
