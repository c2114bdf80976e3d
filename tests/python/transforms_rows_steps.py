"""The top-level functions that are steps of the layers."""

from transforms_table import each, normal, row

# Of three features, and a state of two.
CELLS = {"rnn_tanh": 2, "rnn_relu": 2, "gru": 6, "lstm": 8}


def recurrent_rows(name, gates):
    state = "(h, h)" if name == "lstm" else "h"
    weights = {"w": normal(gates, 3), "r": normal(gates, 2)}
    yield row(f"plait.{name}_cell(a, {state}, w, r)", a=normal(4, 3), h=normal(4, 2), **weights)
    call = f"plait.{name}(a, {state}, [w, r], False, 1, 0.0, True, False, False)"
    yield row(call, a=normal(2, 4, 3), h=normal(1, 4, 2), **weights)


ROWS = [
    *(r for name, gates in CELLS.items() for r in recurrent_rows(name, gates)),
    row("plait.native_layer_norm(x, x.shape[1:], u, v, 1e-5)[0]"),
    row("plait.native_batch_norm(x, u, v, None, None, True, 0.1, 1e-5)[0]"),
    row("plait.native_group_norm(cube, None, None, *cube.shape, 3, 1e-5)"),
    row("plait.native_dropout(x, 0.5, True)[0]", is_random=True),
    *each("0 1 -1", "plait.norm_except_dim(cube, 2, {})"),
    row("plait.embedding(x, i)"),
]

EXEMPT = {
    "is `max_norm` of `embedding` under another name": "embedding_renorm_",
    "is a setting, or computes nothing": """
        are_deterministic_algorithms_enabled get_deterministic_debug_mode get_float32_matmul_precision
        is_deterministic_algorithms_warn_only_enabled set_deterministic_debug_mode set_float32_matmul_precision
        use_deterministic_algorithms
    """,
}
