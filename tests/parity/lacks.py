"""Writes the table in docs/pytorch.md of what plait lacks, with the reasons in scope.py. `./dev lacks` runs it."""

import contextlib
import importlib
from collections import defaultdict

import torch

from scope import INTERNAL_CLASSES, REASONS, first_match, public_names
from signatures import MANUAL, exists

NAMESPACES = [
    *("", "Tensor", "nn", "nn.functional", "nn.init", "nn.utils"),
    *("optim", "optim.lr_scheduler", "distributions", "utils.data"),
]
START, END = "<!-- `./dev lacks` writes this table. -->\n", "\n## "
NO_REASON = "Not written yet."
# A pattern stands for its names from this many on.
SEVERAL = 3


def has(path):
    """A module counts though its package does not import it."""
    with contextlib.suppress(ImportError):
        return exists(path) or importlib.import_module(f"plait.{path}") is not None
    return False


def reason_for(path):
    why, pattern = first_match(REASONS, path.removeprefix("Tensor."))
    if not why and type(vars(torch).get(path)).__name__ == "pybind11_type":
        return INTERNAL_CLASSES, None
    return why or NO_REASON, pattern


def lacking():
    """For each reason, the paths that each of its patterns explains. A missing namespace stands for its names."""
    found = {why: defaultdict(list) for why in [NO_REASON, *REASONS, INTERNAL_CLASSES]}
    for namespace in NAMESPACES:
        for path in public_names(namespace) if not namespace or has(namespace) else [namespace]:
            if not has(path):
                why, pattern = reason_for(path)
                found[why][pattern].append(path)
    return {why: paths for why, paths in found.items() if paths}


def without_other_forms(paths):
    """A function stands for its method and for their in-place forms."""

    def plainer(path):
        short = path.removeprefix("Tensor.")
        return {short, path.removesuffix("_"), short.removesuffix("_")} - {path}

    return [path for path in dict.fromkeys(paths) if not plainer(path) & set(paths)]


def cell(why, paths_by_pattern):
    shown = []
    for pattern, paths in paths_by_pattern.items():
        names = without_other_forms(paths)
        is_plain_pattern = pattern and "[" not in pattern
        shown += [pattern] if is_plain_pattern and len(names) >= SEVERAL else names
    quoted = sorted((f"`{name.replace('nn.functional.', 'F.')}`" for name in shown), key=str.lower)
    if why == INTERNAL_CLASSES:
        return f"{', '.join(quoted[:SEVERAL])} and {len(quoted) - SEVERAL} more"
    return ", ".join(quoted)


def updated_manual():
    before, _, rest = MANUAL.read_text().partition(START)
    rows = "".join(f"| {why} | {cell(why, paths)} |\n" for why, paths in lacking().items())
    return f"{before}{START}\n| Why | Names |\n| --- | --- |\n{rows}{END}{rest.partition(END)[2]}"


if __name__ == "__main__":
    MANUAL.write_text(updated_manual())
