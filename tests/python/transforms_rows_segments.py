from transforms_table import each, normal, places, row, rows

ENDS = "offs=plait.tensor([1, 3])"

ROWS = [
    *each(
        "sum prod mean max min",
        "plait.segment_reduce(x, '{}', lengths=plait.tensor([2, 1]))",
        "plait.segment_reduce(x, '{}', offsets=plait.tensor([1, 1, 4]).expand(3, 3), axis=1, initial=0.5)",
    ),
    row("plait.segment_reduce(u, 'sum', offsets=cuts.sort().values)", cuts=places(5, 3)),
    row(f"F.grouped_mm(x, w, {ENDS})", w=normal(2, 4, 2)),
    *rows(f"F.grouped_mm(cube, w, {ENDS})", f"F.grouped_mm(x, w, {ENDS})", w=normal(4, 5)),
    row("F.grouped_mm(cube, w)", w=normal(2, 4, 2)),
    *rows("m.hash_tensor().view(plait.int64) % 1000", "m.hash_tensor(1, keepdim=True).view(plait.int64) % 1000"),
]

EXEMPT = {
    "takes no tensor and draws no random number": """
        bartlett_window blackman_window from_file hamming_window hann_window kaiser_window
    """,
    "hands values to the host or takes them from it, which vmap refuses": "to_dlpack",
}
