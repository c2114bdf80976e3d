"""The rows of the `memory` group for the rarer operations, a plain call of each."""

from memory_nn import IMAGES, SMALL_IMAGES
from memory_ops import EACH, INTEGERS, MANY
from memory_rows import MemoryRow, forward, row

SIGNALS, VOLUMES = "noise(n // 16, 16, 1024)", "noise(n // 256, 8, 32, 32, 32)"
BY_PLACES = {1: SIGNALS, 2: IMAGES, 3: VOLUMES}
BOTH_FORMS = [(row, ""), (forward, "_")]
SIGNS = "flags(n, 1024) * 2.0 - 1"
STEPS = "noise(64, n // 8, 32)"

ELEMENTWISE = [
    *(row(f"x.{call}") for call in ["mvlgamma(1)", "polygamma(2)", "renorm(2, 0, 1)", "type(xp.float64)"]),
    *(forward(f"x.{call}") for call in ["mvlgamma_(1)", "polygamma_(2)", "renorm_(2, 0, 1)", "fill_diagonal_(1)"]),
    *(forward(f"x.{call}") for call in ["geometric_(0.5)", "random_(9)"]),
    *(forward(f"F.{name}_(x)") for name in ["celu", "elu", "hardtanh", "rrelu", "selu"]),
    *(row(f"i.{name}{end}(j)", i=INTEGERS, j=INTEGERS) for name in ["gcd", "lcm"] for end in ("", "_")),
    *(row(f"xp.{name}(a, x)", a="fixed(n, 1024)") for name in ["igamma", "igammac"]),
    forward("xp.binomial(counts, x)", counts="fixed(n, 1024).round()"),
    row("xp.fill(x, 2)"),
    row("x.prelu(w)", w="noise(1024)"),
    row("F.threshold(x, 0.5, 0)"),
    forward("F.threshold_(x, 0.5, 0)"),
    *(row(f"F.{name}(x, 0.5, True)") for name in ["alpha_dropout", "feature_alpha_dropout"]),
    row("xp.feature_dropout(x, 0.5, True)"),
    *(
        forward(f"xp.{name}_(x, 0.5, True)")
        for name in ["dropout", "alpha_dropout", "feature_dropout", "feature_alpha_dropout"]
    ),
    row("xp.native_dropout(x, 0.5, True)"),
]

FACTORIES = [
    *(
        row(f"xp.{name}_window(n * 1024, dtype=dtype)")
        for name in ["bartlett", "blackman", "hamming", "hann", "kaiser"]
    ),
    *(row(f"xp.{name}_indices(n // 4, 1024)") for name in ["tril", "triu"]),
    forward("xp.randint_like(x, 9)"),
]

REDUCING = [
    *(row(f"x.{name}({dim})") for name in ["cummax", "cummin", "logcumsumexp", "nanmedian"] for dim in (0, 1)),
    row("x.nanquantile(0.3, 1)"),
    row("x.kthvalue(5, 1)"),
    row("x.sum_to_size(1, 1024)"),
    row("xp.norm_except_dim(x)"),
    forward("xp.histogramdd(x.view(-1, 2), [8, 8])"),
    row("xp.segment_reduce(x, 'sum', lengths=xp.full((n // 4,), 4))"),
]

SELECTING = [
    *(
        make(f"x.{name}{end}({arguments})", i=i)
        for make, end in BOTH_FORMS
        for name, arguments, i in [
            ("index_copy", "0, i, y", "xp.randperm(n)"),
            ("index_fill", "0, i, 1.0", MANY),
            ("index_reduce", "0, i, y, 'amax'", MANY),
            ("scatter_reduce", "1, i, y, 'amax'", EACH),
            ("scatter_reduce", "1, i, y, 'mean'", EACH),
        ]
    ),
    *(make(f"x.masked_scatter{end}(mask, y)") for make, end in BOTH_FORMS),
    *(make(f"x.put{end}(i, y)", i="places(n * 1024, n, 1024)") for make, end in BOTH_FORMS),
    row("x.take(i)", i="places(n * 1024, n, 1024)"),
    row("F.embedding_bag(i, x)", i="places(n, n // 8, 8)"),
    row("x.diagonal_scatter(v)", v="noise(min(n, 1024))"),
    forward("xp.embedding_renorm_(x, i, 1.0, 2.0)", i=MANY),
    forward("x.nonzero_static(size=n * 256)"),
    forward("xp.unravel_index(i, (64, 64))", i="places(4096, n * 256)"),
    row("x.select_scatter(v, 0, 1)", v="noise(1024)"),
    row("x.as_strided_scatter(v, (1024,), (2,))", v="noise(1024)"),
]

REARRANGING = [
    *(row(f"xp.{name}([x, y])") for name in ["column_stack", "dstack"]),
    row("xp.block_diag(x[: n // 2], y[: n // 2])"),
    row("xp.cartesian_prod(u, v)", u="noise(n // 2)", v="noise(1024)"),
    row("xp.constant_pad_nd(x, (1, 1))"),
    *(row(f"F.{name}(x, 2)", x=IMAGES) for name in ["channel_shuffle", "pixel_shuffle", "pixel_unshuffle"]),
    row("F.fold(x, 33, 2)", x="noise(n // 64, 64, 1024)"),
    *(row(f"xp.{name}(v)", v="noise(int((n * 512) ** 0.5))") for name in ["combinations", "diagflat", "vander"]),
]

PRODUCTS = [
    *(
        make(f"x.{name}{end}(a, b)", x=x, a=a, b=b)
        for make, end in BOTH_FORMS
        for name, x, a, b in [
            ("addbmm", "noise(n, 1024)", "noise(2, n, 4)", "noise(2, 4, 1024)"),
            ("baddbmm", "noise(2, n // 2, 1024)", "noise(2, n // 2, 4)", "noise(2, 4, 1024)"),
            ("addmv", "noise(n)", "noise(n, 1024)", "noise(1024)"),
            ("addr", "noise(n, 1024)", "noise(n)", "noise(1024)"),
        ]
    ),
    row("line.vdot(v)", v="noise(n * 1024)"),
    row("x.kron(w)", x="noise(n // 4, 256)", w="noise(4, 4)"),
    row("F.grouped_mm(x, w)", x="noise(4, n // 4, 1024)", w="noise(4, 1024, 8)"),
    row("F.bilinear(a, a, w)", a="noise(n * 32, 32)", w="noise(4, 32, 32)"),
    row("xp.chain_matmul(x, v, w)", v="noise(1024, 4)", w="noise(4, 4)"),
    row("x.matrix_power(3)", x="noise(n * 64, 4, 4)"),
]

WINDOWS = [
    *(
        row(f"F.{name}{count}d(x, {arguments})", x=x)
        for name, arguments in [
            ("adaptive_avg_pool", "7"),
            ("adaptive_max_pool", "7"),
            ("avg_pool", "2"),
            ("lp_pool", "2, 2"),
            ("max_pool", "2"),
        ]
        for count, x in BY_PLACES.items()
    ),
    *(row(f"F.fractional_max_pool{count}d(x, 2, output_ratio=0.5)", x=BY_PLACES[count]) for count in (2, 3)),
    *(
        row(f"F.max_unpool{count}d(*F.max_pool{count}d(x, 2, return_indices=True), 2)", x=x)
        for count, x in BY_PLACES.items()
    ),
    *(row(f"F.{name}(x, w)", x=VOLUMES, w="noise(8, 8, 3, 3, 3) - 0.5") for name in ["conv3d", "conv_transpose3d"]),
    row("F.conv_transpose1d(x, w)", x=SIGNALS, w="noise(16, 16, 3)"),
    row("F.conv_tbc(x, w, b)", x=STEPS, w="noise(3, 32, 32)", b="noise(32)"),
    row("F.instance_norm(x)", x=IMAGES),
    row("F.local_response_norm(x, 3)", x=IMAGES),
    row("F.affine_grid(theta, (n // 32, 1, 128, 128), False)", theta="noise(n // 32, 2, 3)"),
    row("F.grid_sample(x, grid, align_corners=False)", x=SMALL_IMAGES, grid="noise(n // 256, 128, 128, 2)"),
]

LOSSES = [
    row("F.cosine_embedding_loss(x, y, t)", t="flags(n) * 2.0 - 1"),
    row("F.hinge_embedding_loss(x, t)", t=SIGNS),
    row("F.margin_ranking_loss(x, y, t)", t=SIGNS),
    row("F.multi_margin_loss(x, t)", t="places(1024, n)"),
    row("F.multilabel_margin_loss(x, t)", x="noise(n * 64, 16)", t="places(16, n * 64, 16)"),
    row("F.poisson_nll_loss(x, y)"),
    row("F.triplet_margin_loss(x, y, z)"),
    row("F.linear_cross_entropy(a, w, t)", a="noise(n, 4)", w="noise(1024, 4)", t="places(1024, n)"),
    row("F.ctc_loss(x, t, [64] * (n // 8), [8] * (n // 8))", x=STEPS, t="places(31, n // 8, 8) + 1"),
]


def recurrent(name: str, gates: int, state: str) -> list[MemoryRow]:
    w = f"noise({32 * gates}, 32) - 0.5"
    whole = f"xp.{name}(x, {state}, [w, w], False, 1, 0.0, True, False, False)"
    return [
        row(whole, x=STEPS, h="noise(1, n // 8, 32)", w=w),
        row(f"xp.{name}_cell(x, {state}, w, w)", x="noise(n * 8, 32)", h="noise(n * 8, 32)", w=w),
    ]


SEQUENCES = [
    *recurrent("rnn_tanh", 1, "h"),
    *recurrent("gru", 3, "h"),
    *recurrent("lstm", 4, "(h, h)"),
    row(
        "F.multi_head_attention_forward(x, x, x, 32, 4, w, None, None, None, False, 0.0, w[:32], None)",
        x=STEPS,
        w="noise(96, 32) - 0.5",
    ),
]

ROWS = ELEMENTWISE + FACTORIES + REDUCING + SELECTING + REARRANGING + PRODUCTS + WINDOWS + LOSSES + SEQUENCES
