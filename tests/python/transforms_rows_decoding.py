"""Rotary embeddings and quantised weights."""

from transforms_table import each, normal, row

ROWS = [
    *each("False True", "F.rotary_embedding(cube, c, d, interleaved={})", c=normal(3, 2), d=normal(3, 2)),
    row("F.rotary_embedding(x, c, d)", c=normal(1), d=normal(1)),
]

EXEMPT = {"makes or reads a constant, as test_quantized.py does under the transforms": "quantize dequantize"}
