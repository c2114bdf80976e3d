"""Random draws. A rejection sampler has no finite differences, so test_draws.py checks the gamma's derivatives."""

from transforms_table import each, fixed, row, rows

ROWS = [
    *rows("plait.randint_like(x, 3, 900)", "plait.bernoulli(x, 0.5)", is_random=True),
    *each("exponential_ cauchy_ log_normal_", "x.{}()", writes="x", is_random=True),
    *rows("x.random_(200)", "x.geometric_(0.1)", writes="x", is_random=True),
    row("plait.poisson(p * 30)", p=fixed(3, 4), is_random=True),
    row("plait.binomial((p * 90).round(), q)", p=fixed(3, 4), q=fixed(4), is_random=True),
    *each("_standard_gamma _log_standard_gamma _sample_dirichlet", "plait.{}(p * 3)", p=fixed(3, 4), is_random=True),
]
EXEMPT = {"takes no tensor and draws no random number": "seed"}
