from transforms_table import each, normal, row, rows

GRID = normal(2, 3, 2, 2)

ROWS = [
    *each("bicubic area", "F.interpolate(images, (3, 7), mode='{}')"),
    *each("bilinear bicubic lanczos", "F.interpolate(images, (2, 7), mode='{}', antialias=True)"),
    row("F.interpolate(images[None], (3, 7, 2), mode='trilinear', align_corners=True)"),
    *each("upsample upsample_nearest upsample_bilinear", "F.{}(images, (3, 7))"),
    *each("bilinear nearest bicubic", "F.grid_sample(images, grid, '{}')", grid=GRID),
    *each("border reflection", "F.grid_sample(images, grid, 'bilinear', '{}', True)", grid=GRID),
    row("F.grid_sample(images[None], grid)", grid=normal(1, 2, 1, 3, 3)),
    row("F.affine_grid(theta, (2, 1, 3, 4))", theta=normal(2, 2, 3)),
    row("F.affine_grid(theta, (2, 1, 2, 3, 2), True)", theta=normal(2, 3, 4)),
    *rows("F.unfold(images, (2, 3), padding=1, stride=(1, 2))", "F.unfold(cube, 1)"),
    *rows("F.fold(images[0].flatten(1), (5, 6), 2)", "F.fold(cube, (2, 4), (1, 3))"),
    *each("F plait", "{0}.pixel_shuffle(images, 2), {0}.pixel_unshuffle(images[:, :, :4], 2)"),
    *each("F plait", "{0}.channel_shuffle(images, 2), {0}.native_channel_shuffle(images, 2)"),
]

EXEMPT = {
    "is a function of nn.functional under another name": """
        affine_grid_generator grid_sampler grid_sampler_2d grid_sampler_3d
    """
}
