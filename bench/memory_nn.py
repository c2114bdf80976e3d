"""The rows of the `memory` group for nn.functional."""

from memory_rows import forward, row

IMAGES = "noise(n // 256, 16, 128, 128)"
ONE_IMAGE = "noise(1, 4, n // 4, 1024)"
CHANNELS_LAST = "noise(n // 256, 128, 128, 16).permute(0, 3, 1, 2)"
ALL_IMAGES = (IMAGES, ONE_IMAGE, CHANNELS_LAST)
SMALL_IMAGES = "noise(n // 256, 16, 32, 32)"
EXPANDED = "noise(1, 1024).expand(n, 1024)"
CLASSES = "places(1024, n)"
ATTENTION = "F.scaled_dot_product_attention"
# Many short sequences, and a long cache with one query.
SEQUENCES = "noise(n // 128, 8, 128, 128)"
CACHE = "noise(1, 16, n, 64)"

ACTIVATIONS = [
    *(row(f"F.{name}(x)") for name in ["elu", "gelu", "logsigmoid", "silu", "softplus", "dropout", "normalize"]),
    row("F.gelu(x, approximate='tanh')"),
    row("F.normalize(x, dim=0)"),
    *(
        row(f"F.{name}({arguments})")
        for name in ["softmax", "log_softmax"]
        for arguments in ["x, 1", "x, 0", "line, 0", "x.view(-1, 4), 1", "x.t(), 1", "x, 1, dtype=xp.float32"]
    ),
    row("F.softmax(x, 1)", x=EXPANDED),
]

NORMS = [
    *(row(f"F.{name}(x, (1024,))") for name in ["layer_norm", "rms_norm"]),
    row("F.layer_norm(x, (1024,), w, w)", w="noise(1024)"),
    row("F.layer_norm(x, (1024,))", x=EXPANDED),
    row("F.layer_norm(x.view(-1, 8), (8,), w, w)", w="noise(8)"),
    row("F.layer_norm(x.view(8, -1), (n * 128,), w, w)", w="noise(n * 128)"),
    row("F.rms_norm(x, (1024,), w)", w="noise(1024)"),
    *(row("F.group_norm(x, 4, w, w)", x=x, w="noise(16)") for x in (IMAGES, CHANNELS_LAST)),
    row("F.group_norm(x, 1)", x=ONE_IMAGE),
    *(row("F.batch_norm(x, None, None, w, w, True)", x=x, w="noise(16)") for x in (IMAGES, CHANNELS_LAST)),
    row("F.batch_norm(x, None, None, w, w, True)", w="noise(1024)"),
    row("F.batch_norm(x, m, m, w, w)", x=IMAGES, m="fixed(16)", w="noise(16)"),
]

LOSSES = [
    *(row(f"F.{name}(x, y)") for name in ["mse_loss", "l1_loss", "smooth_l1_loss", "cosine_similarity"]),
    *(row(f"F.{name}(x, y, reduction='none')") for name in ["mse_loss", "smooth_l1_loss", "kl_div"]),
    row("F.mse_loss(x, t)", t="fixed(n, 1024)"),
    *(row(f"F.{name}(x, target)", target=CLASSES) for name in ["cross_entropy", "nll_loss"]),
    row("F.cross_entropy(x, target, w, label_smoothing=0.1)", target=CLASSES, w="fixed(1024)"),
    row("F.cross_entropy(x, target)", x=IMAGES, target="places(16, n // 256, 128, 128)"),
    row("F.cross_entropy(x.view(-1, 2), target)", target="places(2, n * 512)"),
    row("F.nll_loss(x.view(-1, 2), target)", target="places(2, n * 512)"),
    row("F.cross_entropy(x, y)"),
    row("F.cross_entropy(x, t)", t="fixed(n, 1024)"),
    row("F.binary_cross_entropy_with_logits(x, y)"),
    row("F.binary_cross_entropy_with_logits(x, t, w, pos_weight=w)", t="fixed(n, 1024)", w="fixed(1024)"),
    row("F.kl_div(x, y, reduction='sum')"),
    row("F.kl_div(x, t, reduction='batchmean')", t="fixed(n, 1024)"),
    row("F.kl_div(x, y, reduction='sum', log_target=True)"),
]

WINDOWS = [
    *(row(f"F.{name}(x, 2)", x=x) for name in ["max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"] for x in ALL_IMAGES),
    *(row(f"F.{name}(x, 3, 1, 1)", x=IMAGES) for name in ["max_pool2d", "avg_pool2d"]),
    row("F.max_pool2d(x, 3, 1, 1, return_indices=True)", x=IMAGES),
    *(row(f"F.adaptive_avg_pool2d(x, {size})", x=IMAGES) for size in [1, 7, 100]),
    row("F.adaptive_avg_pool2d(x, 3)", x=ONE_IMAGE),
    row("F.conv1d(x, w)", x="noise(n // 4, 4, 1024)", w="noise(4, 4, 3)"),
    row("F.conv1d(x, w, stride=4)", x="noise(1, 4, n * 256)", w="noise(4, 4, 8)"),
    *(row(f"F.{name}(x, w)", x=IMAGES, w="noise(16, 16, 3, 3) - 0.5") for name in ["conv2d", "conv_transpose2d"]),
    *(row("F.conv2d(x, w, b, 2, 1)", x=x, w="noise(8, 16, 3, 3)", b="noise(8)") for x in (IMAGES, CHANNELS_LAST)),
    row("F.conv2d(x, w, padding=1)", x=ONE_IMAGE, w="noise(2, 4, 3, 3)"),
    row("F.conv2d(x, w)", x=IMAGES, w="noise(16, 16, 1, 1)"),
    row("F.conv2d(x, w, groups=16)", x=IMAGES, w="noise(16, 1, 3, 3)"),
    row("F.conv2d(x, w, padding=1)", x="noise(1, 1024, 4, 4)", w="noise(n // 9, 1024, 3, 3) - 0.5"),
    row("F.conv_transpose2d(x, w, stride=4)", x=SMALL_IMAGES, w="noise(16, 16, 4, 4)"),
]

RESIZING = [
    row("F.pad(x, (1, 1))"),
    *(row(f"F.pad(x, (2, 2, 2, 2), '{mode}')", x=IMAGES) for mode in ["reflect", "replicate", "circular"]),
    *(
        row(f"F.interpolate(x, scale_factor={factor}, mode='{mode}')", x=x)
        for mode in ["nearest", "bilinear"]
        for x, factor in [(IMAGES, 0.5), (ONE_IMAGE, 0.1), (CHANNELS_LAST, 0.9), (SMALL_IMAGES, 4)]
    ),
    row("F.interpolate(x, scale_factor=1.5, mode='linear')", x="noise(1, 4, n * 256)"),
    row("F.interpolate(x, scale_factor=2)", x="noise(1, n // 256, 32, 32, 32)"),
    row("F.one_hot(target, 256)", target="places(256, n)"),
]

ATTENTIONS = [
    row(f"{ATTENTION}(q, k, k)", q="noise(1, 16, 1, 64)", k=CACHE),
    row(f"{ATTENTION}(q, k, k)", q="noise(1, 1, 8, 64)", k="noise(1, 1, n * 16, 64)"),
    row(f"{ATTENTION}(q, k, k)", q="noise(1, 1, n * 16, 64)", k="noise(1, 1, 16, 64)"),
    row(f"{ATTENTION}(q, k, k, enable_gqa=True)", q="noise(1, 64, 2, 64)", k=CACHE),
    forward(f"{ATTENTION}(q, k, k)", q="noise(4, 16, 1, 64)", k=f"{CACHE}.expand(4, 16, n, 64)"),
    row(f"{ATTENTION}(q, k, v, is_causal=True)", q=SEQUENCES, k=SEQUENCES, v=SEQUENCES),
    row(f"{ATTENTION}(q, k, k, enable_gqa=True)", q=SEQUENCES, k="noise(n // 128, 2, 128, 128)"),
    row(f"{ATTENTION}(q, q, q, is_causal=True)", q="noise(1, 1, n // 4, 16)"),
    *(
        row(f"{ATTENTION}(q, q, q, m)", q="noise(n // 1024, 4, 512, 8)", m=mask)
        for mask in ["fixed(n // 1024, 4, 512, 512)", "fixed(512, 512).expand(n // 1024, 4, 512, 512)"]
    ),
    row(f"{ATTENTION}(q, q, q, dropout_p=0.1)", q="noise(n // 1024, 4, 512, 8)"),
]

ROWS = [*ACTIVATIONS, *NORMS, *LOSSES, *WINDOWS, *RESIZING, *ATTENTIONS]
