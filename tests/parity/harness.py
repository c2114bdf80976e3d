"""Runs a case in plait and in PyTorch, in every form that PyTorch has, and collects the differences."""

import contextlib
import functools
import importlib
import operator
import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

import plait
from comparison import ILL_CONDITIONED, Match, Reading, mismatches, read
from differences import is_allowed, pytorch_keywords
from inputs import EPSILON, FLOATS, TRIALS, Data, Own, begin_trial, chance, rounded
from signatures import exists, find, overloads

ROUNDS = int(os.environ.get("PLAIT_PARITY_ROUNDS", "1"))
NUMPY_SPELLING = {"dim": "axis", "keepdim": "keepdims"}

CASES = defaultdict(list)
SCENARIOS = defaultdict(list)


def case(names, match, draw):
    """Adds to each operation a kind of call, whose arguments `draw` makes afresh for each trial."""
    for name in names.split():
        CASES[name].append((match, draw))


def scenario(names):
    """Adds a program, `run(xp, f)`, whose results must agree; `f` is the library's form of each name in turn."""

    def add(run):
        for name in names.split():
            SCENARIOS[name].append(run)
        return run

    return add


def names_with_cases():
    """Loads the files `cases_*.py`. Each adds its cases, and may add exceptions as differences.py does."""
    for table in sorted(Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(table.stem)
    return sorted({*CASES, *SCENARIOS})


@functools.cache
def forms(name):
    """The paths of the function, the method and their in-place forms, of those that PyTorch has."""
    if name.startswith("operator."):
        in_place = name.replace(".", ".i").rstrip("_")
        return [name, in_place] if hasattr(operator, in_place.partition(".")[2]) else [name]
    if "." in name:
        return [name]
    paths = [name, f"Tensor.{name}"] if name == "normal" else [name, f"Tensor.{name}", f"Tensor.{name}_", f"{name}_"]
    return [path for path in paths if hasattr(torch.Tensor if "." in path else torch, path.rpartition(".")[2])]


def shared_forms(name):
    """test_lacks.py sees to those that plait does not have."""
    return list(filter(exists, forms(name)))


@dataclass(frozen=True)
class Call:
    name: str
    path: str
    positional: tuple
    keywords: dict
    with_gradients: bool
    numpy_spelling: bool = False
    # The dtype of the CPU autocast around the call, if any.
    autocast: str = ""

    def __str__(self):
        arguments = [*map(repr, self.positional), *(f"{key}={value!r}" for key, value in self.keywords.items())]
        return f"{self.path}({', '.join(arguments)})"

    @property
    def is_in_place(self):
        is_compound = self.path.startswith("operator.") and self.path != self.name
        return is_compound or self.keywords.get("inplace") or (self.path.endswith("_") and "operator." not in self.path)

    @property
    def tensors(self):
        found = []
        substitute([self.positional, self.keywords], found.append, lambda own: own)
        return found

    @property
    def size(self):
        return sum(x.values.size for x in self.tensors)


def substitute(value, for_data, for_own):
    if isinstance(value, Data | Own):
        return for_data(value) if isinstance(value, Data) else for_own(value)
    if isinstance(value, dict):
        return {key: substitute(item, for_data, for_own) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(substitute(item, for_data, for_own) for item in value)
    return value


def make_tensor(xp, values, dtype):
    return xp.tensor(values).to(getattr(xp, dtype))


def lay_out(xp, leaf, layout):
    if layout == "transposed":
        backwards = tuple(reversed(range(leaf.ndim)))
        return leaf.permute(backwards).contiguous().permute(backwards)
    if layout == "strided":
        return xp.stack([xp.ones_like(leaf), leaf], -1)[..., 1]
    return leaf[:1].expand(leaf.shape) if layout == "expanded" else leaf


def results_of(xp, result):
    return [y for y in (result if isinstance(result, tuple | list) else [result]) if isinstance(y, xp.Tensor)]


def order_of_dimensions(x):
    """Outermost first, without those whose stride leads nowhere."""
    return sorted((d for d in range(x.ndim) if x.shape[d] > 1 and x.numel()), key=lambda d: -x.stride(d))


def gradients(xp, result, leaves):
    """Of a sum of the results with weights that every floating dtype holds, none of them zero."""
    outputs = [y for y in results_of(xp, result) if y.requires_grad]
    if not outputs or not leaves:
        return []
    steps = [(np.arange(y.numel()) * 5 + place).reshape(y.shape) % 13 for place, y in enumerate(outputs)]
    weights = [xp.tensor(np.asarray((step - 6.5) / 4)).to(y.dtype) for step, y in zip(steps, outputs, strict=True)]
    found = xp.autograd.grad(outputs, leaves, weights, allow_unused=True)
    return [xp.zeros_like(leaf) if g is None else g for g, leaf in zip(found, leaves, strict=True)]


def invoke(xp, path, positional, keywords):
    if path.startswith("Tensor."):
        member = getattr(positional[0], path.removeprefix("Tensor."))
        return member(*positional[1:], **keywords) if callable(member) else member
    function = getattr(operator, path[9:]) if path.startswith("operator.") else find(xp, path)
    return function(*positional, **keywords)


def run(xp, call):
    """Everything that can be seen of a call, by label; an error stands in for what it prevented."""
    leaves, operands = [], []

    def make(x):
        leaf = make_tensor(xp, x.values, x.dtype)
        if call.with_gradients and x.differentiable and x.dtype in FLOATS:
            leaves.append(leaf.requires_grad_())
        is_target = call.is_in_place and not operands
        operands.append(
            lay_out(xp, leaf.clone(), x.layout.replace("expanded", "dense"))
            if is_target
            else lay_out(xp, leaf, x.layout)
        )
        return operands[-1]

    positional, keywords = substitute([call.positional, call.keywords], make, lambda own: own.make(xp))
    keywords |= pytorch_keywords(call) if xp is torch else {}
    if call.numpy_spelling and xp is not torch:
        keywords = {NUMPY_SPELLING.get(key, key): value for key, value in keywords.items()}
    if call.path == "Tensor.where":
        positional = (positional[1], positional[0], *positional[2:]) if len(positional) > 1 else positional
    xp.manual_seed(1)
    try:
        with xp.autocast("cpu", getattr(xp, call.autocast)) if call.autocast else contextlib.nullcontext():
            result = invoke(xp, call.path, positional, keywords)
    except Exception as error:
        return {"result": error}

    seen = dict(read(xp, result, "result"))
    seen["order of dimensions"] = [order_of_dimensions(y) for y in results_of(xp, result)]
    if call.is_in_place or isinstance(keywords.get("out"), xp.Tensor):
        seen["returns its target"] = result is keywords.get("out", operands[0])
    for place, operand in enumerate(operands):
        seen.update(read(xp, operand.detach(), f"operand {place}"))
    try:
        seen.update(read(xp, gradients(xp, result, leaves), "gradient"))
    except Exception as error:
        seen["gradient"] = error
    if not call.with_gradients and not call.is_in_place and "out" not in keywords:
        for operand in operands:
            operand.fill_(1)
        after = [(seen[label], now) for label, now in read(xp, result, "result") if isinstance(now, Reading)]
        seen["is a view"] = any(old.values.tobytes() != now.values.tobytes() for old, now in after)
    return seen


@dataclass
class Difference:
    call: Call
    label: str
    # "accepts" or "refuses" if only one library raises; else "dtype", "shape", "requires_grad" or "values".
    kind: str
    got: object
    want: object
    # For the values of a tensor, which elements differ.
    where: np.ndarray = None
    # All that was seen in each library.
    sides: tuple = ()

    def __str__(self):
        text = f"{self.call}\n    {self.label}, {self.kind}: plait {self.got!r:.300}; PyTorch {self.want!r:.300}"
        if self.where is None:
            return text
        places = [tuple(map(int, place)) for place in np.argwhere(self.where)[:3]]
        inputs = [x.values for x in self.call.tensors if x.shape == self.where.shape]
        return text + "".join(
            f"\n    at {p}: {self.got.values[p]}, not {self.want.values[p]}, for {[x[p].item() for x in inputs]}"
            for p in places
        )


def summary(differences):
    """The smallest example of each kind."""
    kinds = defaultdict(list)
    for found in differences:
        error = next((str(x)[:20] for x in (found.got, found.want) if isinstance(x, Exception)), "")
        kinds[found.label.partition("[")[0], found.kind, error].append(found)
    return "\n".join(f"{len(alike)} like {min(alike, key=lambda found: found.call.size)}" for alike in kinds.values())


def in_float64(call):
    def widen(x):
        return replace(x, values=x.values.astype("float64"), dtype="float64") if x.dtype in FLOATS else x

    positional, keywords = substitute([call.positional, call.keywords], widen, lambda own: own)
    return replace(call, positional=positional, keywords=keywords)


def differing_values(call, match, label, got, want):
    """Which elements under `label` are neither close to PyTorch's, nor to what PyTorch finds in float64."""
    readings = {key: value for key, value in want.items() if isinstance(value, Reading)}
    mine, theirs = got[label].values, want[label].values
    involved = [value.dtype for key, value in readings.items() if key == label or key.startswith("result")]
    dtype = max(involved, key=lambda name: EPSILON.get(name, 0))
    is_gradient = label.startswith("gradient")
    terms = max(max(value.values.size for value in readings.values()) / max(theirs.size, 1), 1)
    if is_gradient and any(x.layout == "expanded" for x in call.tensors):
        terms = max([terms, *theirs.shape[:1]])
    if is_gradient and match is not Match.DRAWN:
        is_pointwise = match in (Match.ROUNDED, Match.CANCELLING) and terms == 1
        match = Match.CANCELLING if is_pointwise else Match.SUMMED
    # A gradient is a second computation, on the rounded results of the first.
    slack = 2 if is_gradient else 1
    if dtype in ("float32", "float64"):
        slack *= ILL_CONDITIONED.get(call.name.rpartition(".")[2], 1)
        terms = max([terms, *(size for value in readings.values() for size in value.values.shape)])
    elif not is_gradient:
        terms = 1  # half precision is summed in float32
    where = mismatches(mine, theirs, match, dtype, terms, slack)
    if where.any() and theirs.dtype.kind == "f" and match is not Match.DRAWN and call.tensors:
        precise = run(torch, in_float64(call)).get(label)
        if isinstance(precise, Reading) and precise.values.shape == theirs.shape:
            where &= mismatches(mine, rounded(precise.values, theirs.dtype.name), match, dtype, terms, slack)
    return where


def differences(call, got, want, differing):
    """`differing(label)` says which elements of two tensors are too far apart."""
    for label, theirs in want.items():
        mine = got.get(label)
        found = functools.partial(Difference, call, label, got=mine, want=theirs, sides=(got, want))
        if isinstance(mine, Exception) or isinstance(theirs, Exception):
            if isinstance(mine, Exception) != isinstance(theirs, Exception):
                yield found("refuses" if isinstance(mine, Exception) else "accepts")
            return
        if not (isinstance(mine, Reading) and isinstance(theirs, Reading)):
            if mine != theirs:
                yield found("values")
        elif mine.values.shape != theirs.values.shape:
            yield found("shape")
            return
        elif mine.dtype != theirs.dtype:
            yield found("dtype")
            return
        elif mine.requires_grad != theirs.requires_grad:
            yield found("requires_grad")
            return
        elif mine.values.tobytes() != theirs.values.tobytes():
            where = differing(label)
            if where.any():
                yield found("values", where=where)


@dataclass
class Report:
    differences: list = field(default_factory=list)
    # For each form that both libraries ran to the end, the keywords that it was given.
    exercised: dict = field(default_factory=dict)

    def add(self, call, match, got, want):
        """Returns whether both libraries gave a result."""
        with np.errstate(all="ignore"):
            found = differences(call, got, want, lambda label: differing_values(call, match, label, got, want))
            self.differences += [d for d in found if not is_allowed(d)][:1]
        if isinstance(got["result"], Exception) or isinstance(want["result"], Exception):
            return False
        self.exercised.setdefault(call.path, set()).update(call.keywords)
        return True


def by_keyword(call):
    """The call as each of PyTorch's overloads would spell it."""
    kept = 1 if call.path.startswith("Tensor.") else 0
    values = call.positional[1::-1] + call.positional[2:] if call.path == "Tensor.where" else call.positional
    for names, accepted in overloads(call.path):
        named = dict(zip(names[kept:], values[kept:], strict=False))
        if len(names) >= len(values) and {*named, *call.keywords} <= accepted:
            yield replace(call, positional=values[:kept], keywords=named | call.keywords)


def respellings(call, want):
    """The same call with every argument named, with NumPy's names, and with `out`."""
    if call.path.startswith("operator."):
        return
    for named in by_keyword(call):
        yield named
        if NUMPY_SPELLING.keys() & named.keywords.keys():
            yield replace(named, numpy_spelling=True)
    results = [x for label, x in want.items() if label.startswith("result") and isinstance(x, Reading)]
    if results and any("out" in overload.keywords for overload in overloads(call.path)):
        blanks = tuple(Data(np.ones_like(x.values), x.dtype, differentiable=False) for x in results)
        out = blanks[0] if isinstance(want["result"], Reading) else blanks
        yield replace(call, keywords=call.keywords | {"out": out}, with_gradients=False)


def try_form(report, call, match):
    want = run(torch, call)
    if not report.add(call, match, run(plait, call), want):
        return False
    for other in respellings(call, want):
        if other.keywords.keys() <= report.exercised[call.path] and chance(0.85):
            continue
        want = run(torch, other)
        if not isinstance(want["result"], Exception):
            report.add(other, match, run(plait, other), want)
    return True


def try_case(report, name, paths, match, draw, seed):
    has_run = False
    for number in range(TRIALS * ROUNDS):
        begin_trial(seed, number)
        positional, keywords = draw()
        with_gradients = chance(0.7)
        usable = [
            p
            for p in paths
            if not p.startswith("Tensor.")
            or (positional and isinstance(positional[p == "Tensor.where" and len(positional) > 1], Data))
        ]
        for path in usable:
            # The forms share their mathematics, so all but the first take a sample of the trials.
            if path == usable[0] or path not in report.exercised or chance(0.3):
                has_run |= try_form(report, Call(name, path, positional, keywords, with_gradients), match)
    assert has_run or report.differences, f"no trial of case {seed} gave a result"


def try_scenario(report, name, path, program):
    def outcome(xp):
        target = find(xp, path)

        def spy(*positional, **keywords):
            given.update(keywords)
            return target(*positional, **keywords)

        return dict(read(xp, program(xp, spy if overloads(path) else target), "result"))

    given = {}
    want, got = outcome(torch), outcome(plait)
    call = Call(name, path, (Own(program.__name__, None),), dict.fromkeys(given, ...), False)
    report.add(call, Match.CANCELLING, got, want)


def compare(name, paths):
    """Runs every case and scenario of an operation in the given forms."""
    report = Report()
    for place, (match, draw) in enumerate(CASES[name]):
        try_case(report, name, paths, match, draw, f"{name} {place}")
    for program in SCENARIOS[name]:
        try_scenario(report, name, paths[0], program)
    return report
