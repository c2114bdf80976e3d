"""The keywords and flags of DLPack 1.0. test_cuda_stand_ins.py has the streams."""

import weakref

import numpy as np
import pytest

import plait
from dlpack_structs import CPU, CUDA_HOST, CUDA_MANAGED, IS_COPIED, READ_ONLY, ROCM, Producer, header


def address(x):
    return x.numpy().ctypes.data


def test_flags_say_what_is_a_copy_and_what_is_read_only():
    for x, own_flags in [(plait.ones(2), 0), (plait.from_numpy(np.frombuffer(bytes(16))), READ_ONLY)]:
        for copy in (None, False, True):
            capsule = x.__dlpack__(max_version=(1, 3), copy=copy, stream=-1)
            seen = header(capsule)
            assert (seen.major, seen.flags, seen.data == address(x)) == (1, IS_COPIED if copy else own_flags, not copy)


@pytest.mark.parametrize("device", plait.devices()[1:], ids=str)
def test_a_move_to_the_cpu_is_a_copy(device):
    x = plait.tensor([1, 2], device=device)
    capsule = x.__dlpack__(max_version=(1, 0), dl_device=(CPU, 0))
    assert header(capsule).flags == IS_COPIED and plait.from_dlpack(capsule).tolist() == [1, 2]
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(CPU, 0), copy=False)


def test_the_producer_is_told_the_device_and_makes_the_only_copy():
    array = np.arange(3.0)
    for options, request in [
        ({}, {}),
        ({"copy": False}, {"copy": False}),
        ({"device": "cpu"}, {"dl_device": (CPU, 0)}),
        ({"device": "cpu", "copy": True}, {"dl_device": (CPU, 0), "copy": True}),
    ]:
        producer = Producer(array)
        x = plait.from_dlpack(producer, **options)
        assert producer.requests == [request] and address(x) == producer.address and x.tolist() == [0, 1, 2]
        assert np.shares_memory(x.numpy(), array) != options.get("copy", False)


@pytest.mark.parametrize("device", plait.devices(), ids=str)
def test_memory_that_plait_cannot_read_comes_by_way_of_the_cpu(device):
    producer = Producer(np.arange(3), ROCM)
    with pytest.raises(plait.DeviceError, match="device type 10"):
        plait.from_dlpack(producer)
    x = plait.from_dlpack(producer, device=device)
    assert x.device == device and x.tolist() == [0, 1, 2]


@pytest.mark.parametrize("error", [TypeError, BufferError, None])
def test_plait_copies_for_a_producer_that_cannot_or_does_not(error):
    class Limited(Producer):
        def __dlpack__(self, *, max_version, **options):
            if options and error:
                raise error
            return super().__dlpack__(max_version=max_version)

    array = np.arange(3.0)
    x = plait.from_dlpack(Limited(array), device="cpu", copy=True)
    assert x.tolist() == [0, 1, 2] and not np.shares_memory(x.numpy(), array)
    if error is BufferError:
        with pytest.raises(BufferError):
            plait.from_dlpack(Limited(array), copy=False)


@pytest.mark.parametrize("kind", [CUDA_HOST, *([] if plait.cuda.is_available() else [CUDA_MANAGED])])
def test_memory_that_the_host_can_reach_is_shared(kind):
    array = np.zeros(2)
    plait.from_dlpack(Producer(array, kind)).fill_(3)
    assert array.tolist() == [3, 3]


def test_a_refused_capsule_stays_its_owners():
    array = np.zeros(2)
    alive, capsule = weakref.ref(array), array.__dlpack__(max_version=(1, 0))
    del array
    header(capsule).major = 2
    with pytest.raises(ValueError, match="DLPack 2"):
        plait.from_dlpack(capsule)
    assert alive() is not None
    del capsule
    assert alive() is None


def test_bools_of_other_bytes_are_refused():
    with pytest.raises(ValueError, match="other than 0 and 1"):
        plait.from_dlpack(Producer(np.array([0, 255], np.uint8).view(bool)))
