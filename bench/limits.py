"""The least time in which this machine could do a row, from two rates that sides/limits.cpp measures.

Bandwidth. A row must read each input and write each result once. The rate depends on the cache that holds so many
bytes, so it is measured over a footprint of the row's own size, split between the row's threads. It is that of the
fastest of a few loops: reading one, two or four streams and, unless the row writes little, copying one stream or adding
two, with ordinary and with streaming stores.

FMA peak. A row must do the operations of its products, convolutions and attention, as PyTorch's FlopCounterMode counts
them. The rate is that of independent multiply-adds in registers, in the row's dtype and on the row's threads.

A row's limit is the longer of the two times. The machine's speed drifts, so each rate is a side that takes its turn in
every round, and is timed as the libraries are. A share can pass 100% by noise, or where plait needs fewer operations
than were counted, as Winograd's convolution does. Other work, such as an exponential or a sort, has no part in the
limit, so its rows have low shares however good they are.
"""

from dataclasses import dataclass

from figures import Limit
from rows import BANDWIDTH, FMA_PEAK, Reads, Row
from side import Side

# Below these, the cost of a call is what bounds a row.
LEAST_BYTES = 1 << 18
LEAST_FLOPS = 1 << 22


@dataclass(frozen=True)
class Probe:
    """Work for a limit's side, and the bytes or operations of one call of it and of the row."""

    work: str
    per_call: int
    per_row: int

    def row(self) -> Row:
        return Row(self.work, self.work, [(self.per_call,)])

    def limit(self, name: str, seconds_per_call: float) -> Limit:
        rate = self.per_call / seconds_per_call
        return Limit(name, rate, self.per_row / rate)


def bandwidth_probe(row: Row, sides: dict[str, Side]) -> Probe | None:
    inputs, results = sides["plait"].bytes()
    reads = row.reads or Reads(inputs)
    footprint = reads.bytes + results
    if footprint < LEAST_BYTES:
        return None
    return Probe("move" if results > footprint / 10 else "read", footprint, reads.bytes * reads.times + results)


def fma_probe(row: Row, sides: dict[str, Side]) -> Probe | None:
    flops = sides["PyTorch"].flops()
    if flops < LEAST_FLOPS:
        return None
    return Probe({"float32": "fma32", "float64": "fma64"}[row.dtype], LEAST_FLOPS, flops)


def prepare_probes(limits: list[Side], row: Row, libraries: list[Side]) -> dict[Side, Probe]:
    """Readies those of the limits' sides for which the row is large enough. The libraries have been prepared."""
    probes = {}
    for side in limits:
        probe_for = {BANDWIDTH: bandwidth_probe, FMA_PEAK: fma_probe}[side.name]
        if probe := probe_for(row, {library.name: library for library in libraries}):
            with side.running():
                side.prepare(probe.row())
            probes[side] = probe
    return probes
