"""Rows for the rarer elementwise functions, activations and losses."""

from transforms_table import Input, each, fixed, normal, places, row, rows, unit

UNARY = """
    absolute angle arcsinh arctan asinh conj conj_physical deg2rad exp2 fix frac hardshrink i0 isneginf isposinf isreal
    negative positive rad2deg resolve_conj resolve_neg sgn signbit sinc
"""
ACTIVATIONS = """
    celu glu hardshrink hardsigmoid hardswish hardtanh mish relu6 rrelu selu softmin softshrink softsign tanhshrink
"""
SIGNS = Input((3, 4), lambda rng, shape: rng.choice([-1.0, 1.0], shape))
ROW_SIGNS = Input((3,), SIGNS.draw)
ABOVE_ONE = Input((3, 4), lambda rng, shape: rng.uniform(1.2, 1.8, shape), True)
IN_PAIRS = "plait.nn.LinearCrossEntropyOptions(batch_chunk_size=2)"
LISTS = Input((3, 4), lambda rng, shape: rng.integers(-1, 4, shape))

ROWS = [
    *each(UNARY, "x.{}()"),
    *each("arccos arcsin arctanh atanh digamma logit", "p.{}()"),
    *each("acosh arccosh", "a.{}()", a=ABOVE_ONE),
    row("a.mvlgamma(3)", a=ABOVE_ONE),
    *each("arctan2 clamp_max clamp_min copysign fmax fmin hypot logaddexp2 multiply nextafter subtract", "x.{}(y)"),
    *each("divide float_power ldexp true_divide xlogy", "p.{}(q)"),
    *each("gcd greater greater_equal lcm less less_equal not_equal", "m.{}(n)"),
    *each("igamma igammac", "a.{}(3 * p)", a=fixed(3, 4)),
    *rows("x.ldexp(m)", "tuple(x.frexp())", "x.round().heaviside(y)", "x.real, plait.real(x)", "p.logit(0.3)"),
    *rows("plait.rsub(x, y, alpha=2)", "(-p).digamma()", "p.polygamma(2)", "plait.polygamma(1, -p)", "m.heaviside(n)"),
    *each(ACTIVATIONS, "F.{}(3 * x)"),
    *each("celu_ elu_ hardtanh_ leaky_relu_ relu_ rrelu_ selu_", "F.{}(x)", writes="x"),
    *each("celu_ rrelu_ selu_", "plait.{}(x)", writes="x"),
    *rows("F.threshold_(x, 0.1, 2)", "plait.threshold_(x, 0.1, 2)", writes="x"),
    *rows("F.threshold(x, 0.1, 2)", "F.prelu(x, v)", "x.prelu(s)", "plait.rrelu(x)"),
    *rows("F.rrelu(x, training=True)", "F.gumbel_softmax(x) * y", is_random=True),
    *rows("F.pairwise_distance(x, v)", "F.pdist(x)", "F.pdist(x, 3)", "F.huber_loss(x, y, weight=p)"),
    *rows("F.binary_cross_entropy(p, q, v)", "F.poisson_nll_loss(x, 3 * p, full=True)", "F.gaussian_nll_loss(x, y, p)"),
    *rows("F.multilabel_soft_margin_loss(x, p, v)", "F.triplet_margin_loss(x, y, z, swap=True)"),
    *rows("F.triplet_margin_with_distance_loss(x, y, z, distance_function=F.cosine_similarity)"),
    *each("soft_margin_loss hinge_embedding_loss", "F.{}(x, signs)", signs=SIGNS),
    row("F.margin_ranking_loss(x, y, signs)", signs=SIGNS),
    row("F.cosine_embedding_loss(x, y, signs)", signs=ROW_SIGNS),
    row("F.multi_margin_loss(x, classes, 2, weight=w)", classes=places(4, 3), w=unit(4)),
    row("F.multilabel_margin_loss(x, lists)", lists=LISTS),
    row("F.linear_cross_entropy(x, w, classes, linear_bias=b)", w=normal(5, 4), b=normal(5), classes=places(5, 3)),
    *(
        row(f"F.linear_cross_entropy(x, w, target, options={IN_PAIRS})", w=normal(5, 4), target=target)
        for target in (places(5, 3), unit(3, 5))
    ),
]

EXEMPT = {
    "describes a tensor": "is_complex is_conj is_neg",
    "is a function of nn.functional under another name": """
        binary_cross_entropy_with_logits celu cosine_embedding_loss cosine_similarity ctc_loss hinge_embedding_loss
        kl_div margin_ranking_loss pairwise_distance pdist poisson_nll_loss selu threshold triplet_margin_loss
    """,
}
