"""What describes tensors, dtypes and the library's settings."""

import itertools

import pytest
import torch

import plait
from inputs import DTYPES


def memory_of_a_view(xp):
    x = xp.arange(24).view(2, 3, 4)[1, 1:, ::2]
    return x.is_cpu, x.is_cuda, x.itemsize, x.nbytes, x.storage_offset(), x.storage().size(), x.storage().nbytes()


def the_class_of_a_storage(xp):
    return isinstance(xp.ones(3).storage(), xp.Storage), xp.ones(3, dtype=xp.int16).storage().dtype == xp.int16


def sizes(xp):
    size = xp.Size([2, 3, 4])
    return tuple(size), size.numel(), size == xp.ones(2, 3, 4).shape, type(size[1:]) is xp.Size


def promotions(xp):
    dtypes = [getattr(xp, name) for name in DTYPES]
    return [dtypes.index(xp.promote_types(a, b)) for a, b in itertools.product(dtypes, repeat=2)]


def constants(xp):
    return xp.e, xp.pi, xp.inf


def the_default_generator(xp):
    xp.manual_seed(5)
    seed, first = xp.default_generator.initial_seed(), xp.rand(3)
    xp.default_generator.manual_seed(5)
    return seed, xp.rand(3).equal(first)


def the_default_device(xp):
    xp.set_default_device("cpu")
    found = xp.get_default_device().type, xp.ones(1).device.type
    if xp is torch:
        xp.set_default_device(None)  # or every later call goes through a Python hook
    return found


def autocast_settings(xp):
    def state():
        dtypes = xp.get_autocast_dtype("cpu"), xp.ones(2, 2).mm(xp.ones(2, 2)).dtype
        return xp.is_autocast_enabled("cpu"), *(str(dtype).removeprefix("torch.") for dtype in dtypes)

    before = state()
    with xp.autocast("cpu", enabled=False):
        xp.set_autocast_dtype("cpu", xp.float16)
        xp.set_autocast_enabled("cpu", True)
        within = state()
    return before, within, state()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "describe",
    [
        memory_of_a_view,
        the_class_of_a_storage,
        sizes,
        promotions,
        constants,
        the_default_generator,
        the_default_device,
        autocast_settings,
    ],
)
def test_agrees_with_pytorch(describe):
    assert describe(plait) == describe(torch)
