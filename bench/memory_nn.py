"""The rows of the `memory` group for nn.functional."""

from memory_rows import row

IMAGES = "noise(n // 256, 16, 128, 128)"
CLASSES = "places(1024, n)"

ROWS = [
    *(row(f"F.{name}(x)") for name in ["elu", "gelu", "logsigmoid", "silu", "softplus", "dropout", "normalize"]),
    *(row(f"F.{name}(x, 1)") for name in ["softmax", "log_softmax"]),
    *(row(f"F.{name}(x, (1024,))") for name in ["layer_norm", "rms_norm"]),
    *(row(f"F.{name}(x, y)") for name in ["mse_loss", "l1_loss", "smooth_l1_loss", "cosine_similarity"]),
    *(row(f"F.{name}(x, target)", target=CLASSES) for name in ["cross_entropy", "nll_loss"]),
    row("F.binary_cross_entropy_with_logits(x, y)"),
    row("F.kl_div(x, y, reduction='sum')"),
    row("F.group_norm(x, 4)", x=IMAGES),
    row("F.batch_norm(x, None, None, training=True)", x=IMAGES),
    *(row(f"F.{name}(x, 2)", x=IMAGES) for name in ["max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"]),
    row("F.conv1d(x, w)", x="noise(n // 4, 4, 1024)", w="noise(4, 4, 3)"),
    *(row(f"F.{name}(x, w)", x=IMAGES, w="noise(16, 16, 3, 3)") for name in ["conv2d", "conv_transpose2d"]),
    row("F.pad(x, (1, 1))"),
    row("F.interpolate(x, scale_factor=0.5)", x=IMAGES),
    row("F.scaled_dot_product_attention(q, k, k)", q="noise(1, 16, 1, 64)", k="noise(1, 16, n, 64)"),
    row("F.one_hot(target, 256)", target="places(256, n)"),
]
