"""What was measured of a row, and a file of these as JSON lines."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Limit:
    name: str
    # Bytes or operations per second.
    rate: float
    seconds: float


@dataclass(frozen=True)
class Figure:
    group: str
    label: str
    family: str | None
    # Per call, by the side's name.
    seconds: dict[str, float]
    limit: Limit | None

    @property
    def ratio(self) -> float:
        return min(time for name, time in self.seconds.items() if name != "plait") / self.seconds["plait"]


def mean_ratio(figures: Iterable[Figure]) -> float:
    return statistics.geometric_mean(figure.ratio for figure in figures)


def worst(figures: Iterable[Figure]) -> Figure:
    return min(figures, key=lambda figure: figure.ratio)


def append(path: Path, figure: Figure) -> None:
    with path.open("a") as file:
        print(json.dumps(asdict(figure)), file=file)


def load(path: Path) -> list[Figure]:
    """The latest figure of each row."""
    latest = {}
    for fields in map(json.loads, path.read_text().splitlines()):
        figure = Figure(**fields | {"limit": fields["limit"] and Limit(**fields["limit"])})
        latest[figure.group, figure.label] = figure
    return list(latest.values())
