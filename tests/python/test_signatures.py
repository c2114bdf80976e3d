"""What `inspect.signature` says of operations."""

import inspect
import subprocess
import sys

import pytest

import plait
import plait.nn.functional as F


def bare(function):
    signature = inspect.signature(function)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return str(inspect.Signature(parameters))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (plait.lerp, "(input, end, weight, *, out=None)"),
        (plait.Tensor.lerp_, "(self, /, end, weight)"),
        (plait.ones(1).lerp, "(end, weight)"),
        (plait.ones(1).add, "(other, *, alpha=1)"),
        (plait.clip, "(input, min=None, max=None, *, out=None)"),
        (
            plait.zeros,
            "(size, *, dtype=None, device=None, requires_grad=False, layout=None, pin_memory=None, out=None)",
        ),
        (plait.ones(1).max, "(dim=None, keepdim=False)"),
        (plait.ones(1).var, "(dim=None, *, correction=None, keepdim=False)"),
        (plait.ones(1).uniform_, "(from_=0.0, /, to=1.0, *, generator=None)"),
        (plait.einsum, "(*args, out=None)"),
        (F.elu, "(input, alpha=1.0, inplace=False)"),
        (
            F.nll_loss,
            "(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean')",
        ),
        (plait.nn.init.constant_, "(tensor, val)"),
        (plait.nn.ELU, "(alpha=1.0, inplace=False)"),
    ],
)
def test_parameters(function, expected):
    assert bare(function) == expected


def test_annotations():
    signature = inspect.signature(plait.lerp)
    assert (signature.parameters["weight"].annotation, signature.return_annotation) == ("Tensor | float", "Tensor")


def test_every_operation_has_a_signature_whose_keywords_it_takes():
    owners = (plait, plait.Tensor, F, plait.nn.init)
    operations = [value for owner in owners for value in vars(owner).values() if hasattr(value, "_takes_out")]
    assert len(operations) > 300
    for operation in operations:
        parameters = inspect.signature(operation).parameters.values()
        named = {one.name: None for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
        # Keywords are checked in order, before anything is computed.
        with pytest.raises(TypeError, match="unexpected keyword argument 'last'"):
            operation(**named, last=None)


def test_importing_the_package_reads_no_signature():
    subprocess.run(
        [sys.executable, "-Bc", "import plait, sys; assert 'plait._signatures' not in sys.modules"], check=True
    )
