from transforms_table import normal, places, row, rows

ROWS = [
    row("F.ctc_loss(scores, classes + 1, [5, 4], [2, 1])", scores=normal(5, 2, 3), classes=places(2, 2, 2)),
    *rows(
        "F.embedding_bag(j % 3, x)",
        "F.embedding_bag(i, x, plait.tensor([0, 2, 2]), mode='max', padding_idx=1)",
    ),
    row("F.embedding_bag(i, x, plait.tensor([0, 3]), mode='sum', per_sample_weights=shares)", shares=normal(5)),
    row(
        "F.multi_head_attention_forward(x, y, y, 4, 2, stacked, None, None, None, True, 0.0, square, None)",
        stacked=normal(12, 4),
        square=normal(4, 4),
    ),
]
