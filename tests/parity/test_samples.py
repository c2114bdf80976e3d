"""PyTorch's own samples of operators and modules. One that plait refuses is counted; one that it gets wrong fails.

All the float32 samples of an operator run, and a few for each other dtype and form. `-v` lists every refusal.
"""

import contextlib
import functools
import random

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db

import plait
from counterparts import function_in
from harness import ROUNDS, names_with_cases, summary
from samples import LEFT_OUT, MODULE_TALLIES, OPERATOR_TALLIES, Sample, Tally, share
from scope import subject_left_out
from signatures import find

DTYPES = (torch.float32, torch.float64, torch.int64, torch.bool, torch.bfloat16)
DIFFERENTIATED = (torch.float32, torch.float64)
FEW = 12 * ROUNDS
REQUIRED_SHARE = 0.97
OPERATORS = [op for op in op_db if op.supported_dtypes("cpu") and not subject_left_out(op.full_name)]

names_with_cases()  # for their exceptions
torch.set_num_threads(1)
pytestmark = pytest.mark.filterwarnings("ignore")


def seed():
    for library in (torch, plait):
        library.manual_seed(0)


def a_few(items):
    return items if len(items) <= FEW else random.Random(len(items)).sample(items, FEW)


def forms_of(op):
    """The path and the function of each, the ordinary one first."""
    forms = {op.name: op.op}
    for name, source in [(op.name, op), *((alias.name, alias) for alias in op.aliases)]:
        if not subject_left_out(name):
            short = name.rpartition(".")[2]
            forms.setdefault(name, source.op)
            forms[f"Tensor.{short}"] = source.method_variant
            forms[f"Tensor.{short}_"] = source.inplace_variant
            for space in {"", name.removesuffix(short)}:
                with contextlib.suppress(AttributeError):
                    forms[f"{space}{short}_"] = find(torch, f"{space}{short}_")
    return {path: function for path, function in forms.items() if callable(function)}


def call_function(function, path, copier, positional, keywords):
    # PyTorch's samples of `2 / t` go by the operator's name in Python 2.
    return function_in(copier.xp, function, path.replace("__rdiv__", "__rtruediv__"))(*positional, **keywords)


def operator_samples(op):
    for dtype in (dtype for dtype in DTYPES if op.supports_dtype(dtype, "cpu")):
        is_differentiated = op.supports_autograd and dtype in DIFFERENTIATED
        inputs = list(op.sample_inputs("cpu", dtype, requires_grad=is_differentiated))
        for path, function in forms_of(op).items():
            is_main = path == op.name and dtype == torch.float32
            is_in_place = path != op.name and path.endswith("_") and not path.endswith("__")
            invoke = functools.partial(call_function, function, path)
            for place, x in enumerate(inputs if is_main else a_few(inputs)):
                if path == op.name or (isinstance(x.input, torch.Tensor) and not (is_in_place and x.broadcasts_input)):
                    arguments, is_redrawn = ((x.input, *x.args), x.kwargs), is_main and place < FEW
                    yield Sample(op.name, path, invoke, *arguments, is_differentiated, is_in_place, is_redrawn)


def module_caller(info, constructor, dtype, training):
    """The module that PyTorch makes first gives its weights to those that follow."""
    weights = {}

    def call(copier, positional, keywords):
        xp, state = copier.xp, torch.get_rng_state()
        args, kwargs = type(copier)(xp)([constructor.args, constructor.kwargs])
        module = function_in(xp, info.module_cls)(*args, **kwargs)
        module.to(xp.float64 if copier.in_float64 else copier(dtype)).train(training)
        if info.is_lazy:
            module(*positional, **keywords)
        if not weights:
            weights.update({key: value.clone() for key, value in module.state_dict().items()})
        module.load_state_dict(type(copier)(xp)(weights))
        # Only what the forward pass draws makes a sample random.
        torch.set_rng_state(state)
        copier.leaves += [parameter for parameter in module.parameters() if parameter.requires_grad]
        copier.tensors += module.buffers()
        return module(*positional, **keywords)

    return call


def module_samples(info):
    for dtype in DIFFERENTIATED:
        for training in (True, False) if info.train_and_eval_differ else (True,):
            inputs = info.module_inputs_func(info, device="cpu", dtype=dtype, requires_grad=True, training=training)
            for place, x in enumerate(inputs if dtype == torch.float64 else a_few(list(inputs))):
                if x.forward_input is not None:
                    invoke = module_caller(info, x.constructor_input, dtype, training)
                    path = f"{info.name}(*{x.constructor_input.args}, **{x.constructor_input.kwargs})"
                    arguments = x.forward_input.args, x.forward_input.kwargs
                    yield Sample(info.name, path, invoke, *arguments, True, is_redrawn=place < 2)


def check(samples, tallies, name):
    seed()
    tally = tallies[name] = Tally()
    for sample in samples:
        tally.add(sample)
    assert tally.total, "PyTorch ran none of its samples"
    if tally.wrong:
        pytest.fail(summary(tally.wrong), pytrace=False)
    if tally.refusals:
        pytest.xfail(f"{tally.refusals.total()} of {tally.total} are refused")


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.full_name)
def test_operator(op):
    check(operator_samples(op), OPERATOR_TALLIES, op.full_name)


@pytest.mark.parametrize("info", module_db, ids=lambda info: info.name)
def test_module(info):
    check(module_samples(info), MODULE_TALLIES, info.name)


def test_nearly_all_agree():
    if len(OPERATOR_TALLIES) < len(OPERATORS):
        pytest.skip("only some operators have run")
    for op in op_db:
        if subject := subject_left_out(op.full_name):
            LEFT_OUT[subject].append(op.full_name)
    assert share(OPERATOR_TALLIES) >= REQUIRED_SHARE
