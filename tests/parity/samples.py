"""Runs one of PyTorch's own samples in both libraries, and judges what plait does with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

import plait
from comparison import Reading, read
from counterparts import Copier, described, is_real_and_dense, items_in
from differences import is_allowed
from harness import Call, differences, gradients
from inputs import EPSILON

# Of each value, and a tenth as much of the largest. Some operators sum thousands of terms, or cancel.
TOLERANCES = {"float64": 1e-9, "float32": 5e-5, "float16": 4e-3, "bfloat16": 3e-2}
CLEAR_ERRORS = (plait.Error, AttributeError, TypeError, ValueError, RuntimeError, IndexError, AssertionError)
UNINITIALISED = "empty|resize_"
DRAWS = 40


@dataclass(frozen=True)
class Sample:
    name: str
    path: str
    # (copier, positional, keywords) -> the result. A module adds its parameters to the copier's leaves.
    invoke: Callable
    positional: tuple
    keywords: dict
    with_gradients: bool
    is_in_place: bool = False
    # Whether a random result is drawn many times, to compare its distribution.
    is_redrawn: bool = False


def observe(xp, sample, *, in_float64=False):
    """Everything that can be seen of a sample, by label; an error stands in for what it prevented."""
    copier = Copier(xp, with_gradients=sample.with_gradients, in_float64=in_float64)
    try:
        positional, keywords = copier([sample.positional, sample.keywords])
        if sample.is_in_place:
            copier.tensors[0] = positional[0].clone() if positional[0].requires_grad else positional[0]
            positional = (copier.tensors[0], *positional[1:])
        result = sample.invoke(copier, positional, keywords)
        seen = dict(read(xp, result, "result"))
    except Exception as error:
        return {"result": error}

    if sample.is_in_place:
        seen["returns its target"] = result is positional[0]
    for place, operand in enumerate(copier.tensors):
        seen.update(read(xp, operand.detach(), f"operand {place}"))
    try:
        seen.update(read(xp, gradients(xp, items_in(result), copier.leaves), "gradient"))
    except Exception as error:
        seen["gradient"] = error
    if not sample.with_gradients and not sample.is_in_place:
        for storage in copier.storages.values():
            storage.copy_(storage == 0)
        after = [(seen[label], now) for label, now in read(xp, result, "result") if isinstance(now, Reading)]
        seen["is a view"] = any(old.values.tobytes() != now.values.tobytes() for old, now in after)
    return seen


def far_from(got, want, tolerance):
    if want.dtype.kind != "f":
        return np.asarray(got != want)
    got, want = got.astype("float64"), want.astype("float64")
    size = np.abs(np.where(np.isfinite(want), want, 0))
    is_close = np.abs(got - want) <= tolerance * (size + size.max(initial=1) / 10)
    return np.asarray(~(is_close | (got == want) | (np.isnan(got) & np.isnan(want))))


def differing_values(sample, label, got, want):
    """Which elements under `label` are neither close to PyTorch's, nor to what PyTorch finds in float64."""
    involved = [x.dtype for key, x in want.items() if isinstance(x, Reading) and key.startswith((label, "result"))]
    tolerance = TOLERANCES.get(max(involved, key=lambda name: EPSILON.get(name, 0)), 0)
    # A gradient is a second computation, on the rounded results of the first.
    tolerance *= 4 if label.startswith("gradient") else 1
    mine, theirs = got[label].values, want[label].values
    where = far_from(mine, theirs, tolerance)
    if where.any():
        precise = observe(torch, sample, in_float64=True).get(label)
        if isinstance(precise, Reading) and precise.values.shape == theirs.shape:
            where &= far_from(mine, precise.values.astype(theirs.dtype), tolerance)
    return where


def are_drawn_alike(sample, label):
    """Compares the share of the elements below each of a few levels. Those of one draw need not be independent."""
    got, want = (
        np.stack([observe(xp, sample)[label].values.astype("float64").ravel() for _ in range(DRAWS)])
        for xp in (plait, torch)
    )
    levels = np.quantile(np.nan_to_num(want), [0.1, 0.3, 0.5, 0.7, 0.9], method="lower")
    levels += 1e-4 * np.abs(levels)
    mine, theirs = ((x[..., None] <= levels).mean(1) for x in (got, want))
    deviation = np.sqrt((mine.var(0) + theirs.var(0)) / DRAWS)
    return (np.abs(mine.mean(0) - theirs.mean(0)) <= 6 * deviation + 2 / DRAWS).all()


@dataclass
class Tally:
    """What became of the samples of one operator or module."""

    agreeing: int = 0
    # Among those, the ones that differences.py excuses.
    excused: int = 0
    refusals: Counter = field(default_factory=Counter)
    wrong: list = field(default_factory=list)

    @property
    def total(self):
        return self.agreeing + self.refusals.total() + len(self.wrong)

    def add(self, sample):
        """A sample that PyTorch itself refuses is not counted, nor is a complex or sparse one."""
        if not is_real_and_dense([sample.positional, sample.keywords]):
            return
        state = torch.get_rng_state()
        want = observe(torch, sample)
        if isinstance(want["result"], Exception):
            return
        is_random = not torch.equal(state, torch.get_rng_state())
        got = observe(plait, sample)

        def differing(label):
            if not is_random and not re.search(UNINITIALISED, sample.name):
                return differing_values(sample, label, got, want)
            is_compared = is_random and sample.is_redrawn and label in ("result", "result[0]")
            return np.full(want[label].values.shape, is_compared and not are_drawn_alike(sample, label))

        call = Call(sample.name, sample.path, *described([sample.positional, sample.keywords]), sample.with_gradients)
        with np.errstate(all="ignore"):
            self.count(list(differences(call, got, want, differing)))

    def count(self, found):
        if unexcused := [d for d in found if not is_refusal(d) and not is_allowed(d)]:
            self.wrong.append(unexcused[0])
        elif refusal := next(filter(is_refusal, found), None):
            self.refusals[re.sub(r"\s+", " ", str(refusal.got))[:200]] += 1
        else:
            self.agreeing += 1
            self.excused += bool(found)


def is_refusal(d):
    return d.kind == "refuses" and isinstance(d.got, CLEAR_ERRORS)


OPERATOR_TALLIES, MODULE_TALLIES, LEFT_OUT = {}, {}, defaultdict(list)


def share(tallies):
    return sum(t.agreeing for t in tallies.values()) / max(sum(t.total for t in tallies.values()), 1)


def report(worst=30):
    """Lines about the samples that have run."""
    for kind, tallies in (("operators", OPERATOR_TALLIES), ("modules", MODULE_TALLIES)):
        if not tallies:
            continue
        short = {name: t for name, t in tallies.items() if t.agreeing < t.total}
        yield (
            f"{share(tallies):.1%} of {sum(t.total for t in tallies.values())} real-valued samples of {kind} agree "
            f"({sum(t.excused for t in tallies.values())} with a documented difference), "
            f"and {sum(len(t.wrong) for t in tallies.values())} are wrong. "
            f"All agree for {len(tallies) - len(short)} of {len(tallies)} {kind}."
        )
        for name, t in sorted(short.items(), key=lambda item: item[1].agreeing - item[1].total)[:worst]:
            yield f"  {name}: of {t.total}, {t.refusals.total()} refused and {len(t.wrong)} wrong"
            yield from (f"      {count} × {message}" for message, count in t.refusals.most_common(2))
    for subject, names in LEFT_OUT.items():
        yield f"Not counted, {len(names)} operators. {subject}"
