"""Rows for the convolutions, pools, norms and dropouts beyond those of images."""

from transforms_table import each, fixed, normal, row, rows, shuffled, unit

VOLUMES = normal(2, 2, 4, 3, 3)

CONVOLUTIONS = [
    row("F.conv3d(volumes, w, b, (2, 1, 1), 1)", volumes=VOLUMES, w=normal(3, 2, 3, 2, 2), b=normal(3)),
    row("F.conv3d(images, w, dilation=(2, 1, 1), groups=2)", w=normal(2, 1, 2, 2, 2)),
    row("F.conv3d(images, w)", w=normal(3, 2, 2, 1, 1)),
    row(
        "F.conv_transpose3d(volumes, w, b, (3, 1, 2), 1, (1, 0, 0))",
        volumes=VOLUMES,
        w=normal(2, 2, 2, 2, 2),
        b=normal(2),
    ),
    row("F.conv_transpose1d(cube, w, b, 2, 1, 1)", w=normal(3, 2, 3), b=normal(2)),
    row("F.conv_tbc(cube, w, b, 1)", w=normal(2, 4, 3), b=normal(3)),
    row("plait.convolution(cube, w, None, [2], [0], [1], True, [1], 1)", w=normal(3, 2, 3)),
    row("plait.nn.grad.conv1d_input((2, 2, 5), w, cube)", w=normal(3, 2, 2)),
    row("plait.nn.grad.conv3d_weight(images, (1, 2, 2, 2, 2), g)", g=normal(1, 3, 4, 3)),
]

POOLS = [
    *each("max_pool1d max_pool1d_with_indices avg_pool1d", "F.{}(cube, 3, 2, 1, ceil_mode=True)"),
    *each("max_pool3d max_pool3d_with_indices avg_pool3d", "F.{}(images, 3, 2, 1, ceil_mode=True)"),
    *rows(
        "F.max_pool2d_with_indices(cube, 2)",
        "F.lp_pool1d(x, 2, 2)",
        "F.lp_pool2d(cube, 2, 2, 1)",
        "F.lp_pool3d(images, 4, 2)",
    ),
    *each("adaptive_avg_pool1d adaptive_max_pool1d adaptive_max_pool1d_with_indices", "F.{}(cube, 3)"),
    *each("adaptive_max_pool2d adaptive_max_pool2d_with_indices", "F.{}(images, (3, 2))"),
    *each("adaptive_avg_pool3d adaptive_max_pool3d adaptive_max_pool3d_with_indices", "F.{}(images, (3, 2, 3))"),
    *each(
        "fractional_max_pool2d fractional_max_pool2d_with_indices",
        "F.{}(images, 2, 3, _random_samples=r)",
        r=fixed(2, 4, 2),
    ),
    *each(
        "fractional_max_pool3d fractional_max_pool3d_with_indices",
        "F.{}(images, 2, (2, 3, 2), _random_samples=r)",
        r=fixed(1, 2, 3),
    ),
    row("F.max_unpool1d(x, at, 2)", at=shuffled(3, 4)),
    row("F.max_unpool2d(cube, at.reshape(2, 3, 4), 2)", at=shuffled(2, 12)),
    row("F.max_unpool3d(cube[None], at.reshape(1, 2, 3, 4), (1, 2, 1))", at=shuffled(24)),
]

NORMS = [
    *rows("F.instance_norm(images)", "F.instance_norm(images, None, None, u, v)"),
    row("F.instance_norm(images, a, b, u, v, False)", a=fixed(4), b=fixed(4)),
    row("F.instance_norm(w, a, b)", w=fixed(2, 4, 3), a=fixed(4), b=fixed(4), writes="a b"),
    *each("local_response_norm cross_map_lrn2d", "F.{}(images, 3, 0.5)"),
    row("plait.constant_pad_nd(x, (1, 2), 3)"),
]

DROPOUTS = [
    *each("dropout1d dropout2d", "F.{}(w)", w=unit(3, 4, 2), is_random=True),
    row("F.dropout3d(w)", w=unit(12, 2, 1, 1), is_random=True),
    *each("feature_dropout alpha_dropout feature_alpha_dropout", "plait.{}(x, 0.4, True)", is_random=True),
    *each(
        "dropout feature_dropout alpha_dropout feature_alpha_dropout",
        "plait.{}_(x, 0.5, True)",
        writes="x",
        is_random=True,
    ),
    *rows("F.alpha_dropout(x)", "F.feature_alpha_dropout(x)", "plait.dropout(x, 0.5, False)"),
]

ROWS = [*CONVOLUTIONS, *POOLS, *NORMS, *DROPOUTS]

EXEMPT = {
    "is a function of nn.functional under another name": """
        adaptive_avg_pool1d adaptive_max_pool1d avg_pool1d batch_norm conv1d conv2d conv3d conv_tbc conv_transpose1d
        conv_transpose2d conv_transpose3d group_norm instance_norm layer_norm max_pool1d max_pool1d_with_indices
        max_pool2d max_pool3d rms_norm
    """
}
