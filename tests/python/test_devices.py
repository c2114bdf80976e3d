"""The Python module on each GPU device that is present."""

import copy
import pickle

import numpy as np
import pytest

import plait

pytestmark = pytest.mark.parametrize("device", plait.devices()[1:], ids=str)


def test_data_and_gradients_move(device):
    w = plait.tensor([1.0, 2.0, 3.0], requires_grad=True)
    x = w.to(device)
    x[[0, 2]].square().sum().backward()
    assert x.device == device and w.grad.tolist() == [2, 0, 6]
    x = x.detach()
    x[1:] = np.array([5, 6])
    assert plait.tensor(np.ones(2), dtype=plait.int8, device=device).device == device
    for twin in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert twin.device == device and twin.tolist() == [1, 5, 6]
    assert x.numpy(force=True).tolist() == np.from_dlpack(x, device="cpu").tolist() == [1, 5, 6]
    with pytest.raises(plait.DeviceError, match=r"cpu\(\)"):
        x.numpy()
    with pytest.raises(plait.DeviceError):
        x + w
