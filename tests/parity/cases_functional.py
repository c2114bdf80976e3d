"""`nn.functional`."""

import numpy as np

from comparison import Match
from harness import case as any_case
from inputs import (
    FLOATS,
    args,
    between,
    chance,
    constant,
    data,
    dim,
    dtype,
    flag,
    floating,
    given,
    integers,
    mask,
    maybe,
    one_of,
    real,
    shape,
    trial,
    uniform,
    within,
)

EXACT, ROUNDED, CANCELLING, SUMMED, DRAWN = Match.EXACT, Match.ROUNDED, Match.CANCELLING, Match.SUMMED, Match.DRAWN


def case(names, match, draw):
    any_case(" ".join(f"nn.functional.{name}" for name in names.split()), match, draw)


def reduction():
    return one_of("mean", "sum", "none")


def either_reduction():
    """By name, or by the two older flags."""
    return {"reduction": reduction()} if chance(0.7) else {"size_average": maybe(flag()), "reduce": maybe(flag())}


def positive(sizes):
    return constant(uniform(sizes, 0.25, 2, trial.dtype))


def linear():
    x, outputs = real(shape(least=1)), one_of(1, 3, 0)
    if x.ndim and chance(0.1):
        return args(x, data(x.shape[-1:]))
    return args(x, data((outputs, x.shape[-1])), maybe(data((outputs,))))


def embedding(*rest):
    index = integers(shape(), 0, 5 + chance(0.05), one_of("int64", "int32"))
    return args(index, real((5, 3)), *rest)


def over_last(count):
    """The arguments of a norm over the last dimensions, with `count` parameters."""
    x = real(shape(least=1))
    sizes = x.shape[-between(1, x.ndim) :]
    return args(x, sizes, *(maybe(data(sizes)) for _ in range(count)), *one_of([], [1e-3], [0.5]))


def group_norm():
    batch, each, *rest = shape(least=2)
    channels = (groups := between(1, 3)) * each + chance(0.05)
    return args(
        real((batch, channels, *rest)), groups, maybe(data((channels,))), maybe(data((channels,))), one_of(1e-5, 0.1)
    )


def batch_norm():
    x = real(shape(least=2))
    channels = x.shape[1:2]
    running = (constant(data(channels)), positive(channels)) if chance(0.7) else (None, None)
    return args(x, *running, maybe(data(channels)), maybe(data(channels)), flag(), one_of(0.1, 0.7), one_of(1e-5, 0.1))


def padded(mode):
    x = data(shape(least=2))
    count = between(0, x.ndim) if mode == "constant" else between(max(x.ndim - 2, 1), x.ndim - 1)
    return args(
        x,
        [one_of(0, 1, 1, 2, 3, -1) for _ in range(2 * count)],
        mode,
        maybe(one_of(2, -1.5)) if mode == "constant" else None,
    )


def attention(**keywords):
    batch, heads, queries, keys = (2, 2, 47, 53) if trial.size == "large" else shape(4)
    lead = one_of((batch, heads), (batch, heads), (batch,), ())
    groups = 2 if keywords.get("enable_gqa") and lead else 1
    query = real((*lead[:-1], *(size * groups for size in lead[-1:]), queries, 4))
    scores = (*query.shape[:-1], keys)
    allowed = one_of(None, None, mask(scores), mask(scores[-2:]), data(scores[-2:]))
    return args(
        query, data((*lead, keys, 4)), data((*lead, keys, 3)), allowed, 0.0, allowed is None and flag(), **keywords
    )


def dropped_attention():
    zeros = given(np.zeros((9000, 1, 2)), "float32")
    return args(zeros, zeros, given(np.ones((9000, 1, 1)), "float32"), dropout_p=one_of(0.0, 0.5, 0.75))


def classified(**keywords):
    x = real(shape(least=1))
    classes = x.shape[x.ndim > 1]
    target = integers(x.shape[:1] + x.shape[2:] if x.ndim > 1 else (), 0, classes + chance(0.05))
    weight = maybe(positive((classes,)))
    return args(x, target, weight, ignore_index=one_of(-100, 0, 1), **either_reduction(), **keywords)


def with_probabilities():
    x = real(shape(least=1))
    weight = maybe(positive((x.shape[x.ndim > 1],)))
    return args(x, uniform(x.shape, name=x.dtype), weight, reduction=reduction(), label_smoothing=one_of(0.0, 0.2))


def probabilities(sizes):
    return given(trial.numbers.integers(0, 5, sizes) / 4)


case("linear", SUMMED, linear)
case("embedding", EXACT, lambda: embedding(maybe(between(-5, 5))))
case("embedding", SUMMED, lambda: embedding(maybe(1), maybe(1.5), one_of(2.0, 1.0), flag(), False))
case("relu", EXACT, lambda: args(data(extreme=True), inplace=flag()))
case("tanh sigmoid leaky_relu", ROUNDED, lambda: args(data(extreme=True)))
case("elu gelu silu softplus logsigmoid", CANCELLING, lambda: args(data(extreme=True)))
case("leaky_relu elu", CANCELLING, lambda: args(real(), one_of(0.2, 1.0, 2.0, 0.0, -0.5), inplace=flag()))
case("gelu", CANCELLING, lambda: args(real(), approximate=one_of("none", "tanh", "tanh", "other")))
case("silu", CANCELLING, lambda: args(real(), inplace=flag()))
case("softplus", CANCELLING, lambda: args(real(), one_of(1, 2.0, 0.5, -1.0), one_of(20, 1.0)))
case("softmax log_softmax", CANCELLING, lambda: args(x := real(), dim(x), dtype=maybe(dtype(*FLOATS))))
case(
    "dropout",
    DRAWN,
    lambda: args(given(np.ones(shape()), floating()), one_of(0.0, 0.5, 0.75, 1.0, 1.5), flag(), inplace=flag()),
)
case("layer_norm", SUMMED, lambda: over_last(2))
case("rms_norm", SUMMED, lambda: over_last(1))
case("group_norm", SUMMED, group_norm)
case("batch_norm", SUMMED, batch_norm)
case("pad", EXACT, lambda: padded("constant"))
case("pad", EXACT, lambda: padded(one_of("reflect", "replicate", "circular")))
case("one_hot", EXACT, lambda: args(integers(shape(), -chance(0.05), 4), *one_of([], [-1], [3], [6])))
case("normalize", SUMMED, lambda: args(real(shape(least=2))))
case("normalize", SUMMED, lambda: args(x := real(), one_of(1, 2.0, 3, np.inf), dim(x), one_of(1e-3, 2.0)))
case("cosine_similarity", SUMMED, lambda: args(x := real(shape(least=2)), data(x.shape)))
case("cosine_similarity", SUMMED, lambda: args(x := real(), data(within(x.shape)), dim(x), one_of(1e-3, 2.0)))
case("scaled_dot_product_attention", SUMMED, attention)
case("scaled_dot_product_attention", SUMMED, lambda: attention(scale=maybe(0.3), enable_gqa=flag()))
case("scaled_dot_product_attention", DRAWN, dropped_attention)
case("cross_entropy nll_loss", SUMMED, classified)
case("cross_entropy", SUMMED, lambda: classified(label_smoothing=one_of(0.1, 1.0)))
case("cross_entropy", SUMMED, with_probabilities)
case("mse_loss l1_loss smooth_l1_loss", SUMMED, lambda: args(x := real(), data(within(x.shape)), **either_reduction()))
case(
    "mse_loss l1_loss",
    SUMMED,
    lambda: args(x := real(), data(x.shape), reduction=reduction(), weight=positive(x.shape)),
)
case("smooth_l1_loss", SUMMED, lambda: args(x := real(), data(x.shape), beta=one_of(0.0, 0.5, 2.0, -1.0)))
case("kl_div", SUMMED, lambda: args(x := real(), probabilities(x.shape), reduction=one_of(reduction(), "batchmean")))
case("kl_div", SUMMED, lambda: args(x := real(), data(x.shape), log_target=True, **either_reduction()))
case(
    "binary_cross_entropy_with_logits", SUMMED, lambda: args(x := real(), probabilities(x.shape), **either_reduction())
)
case(
    "binary_cross_entropy_with_logits",
    SUMMED,
    lambda: args(
        x := real(),
        probabilities(x.shape),
        maybe(positive(within(x.shape))),
        reduction=reduction(),
        pos_weight=maybe(positive(x.shape[-1:])),
    ),
)
