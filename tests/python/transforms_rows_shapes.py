"""Rows for the further views, rearrangements and indexed writes."""

from transforms_table import rows

ROWS = rows("x.swapdims(0, 1)", "cube.moveaxis(0, -1)")
