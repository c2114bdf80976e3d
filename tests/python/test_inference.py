"""What Python can do to a weight that has been packed, and to a result that lies in the private order."""

import numpy as np
import pytest

import plait
from plait import nn
from plait.nn import functional as F
from plait.utils.checkpoint import checkpoint


def wholes(*shape, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def served(layer):
    """Checks three calls, of which the last has a packed weight, against NumPy on the weight as it is now."""
    is_linear = isinstance(layer, nn.Linear)
    x = wholes(200, 64) if is_linear else wholes(2, 64, 12, 12)
    for _ in range(3):
        with plait.no_grad():
            y = layer(plait.tensor(x) if is_linear else plait.tensor(x).to(memory_format=plait.channels_last))
        weight = np.array(layer.weight.tolist(), np.float32).reshape(64, 64)
        assert np.array_equal(y.numpy(), np.einsum("oc,nc...->no...", weight, x))


def by_optimizer(layer, _):
    layer.weight.grad = plait.ones_like(layer.weight)
    plait.optim.SGD(layer.parameters(), lr=1).step()


def by_loading(layer, folder):
    plait.save({"weight": plait.full_like(layer.weight, 2)}, folder / "weight.safetensors")
    layer.load_state_dict(plait.load(folder / "weight.safetensors"))


def by_numpy(layer, _):
    layer.weight.detach().numpy()[3] = 5


def by_dlpack(layer, _):
    plait.from_dlpack(plait.utils.dlpack.to_dlpack(layer.weight.detach())).add_(1)


def by_indexing(layer, _):
    layer.weight.data[[1, 5], 2] = 7


def by_assigning(layer, _):
    layer.weight.data = plait.ones_like(layer.weight)


WRITES = [
    by_optimizer,
    by_loading,
    by_numpy,
    by_dlpack,
    by_indexing,
    by_assigning,
    lambda layer, _: layer.weight.data.mul_(2),
    lambda layer, _: layer.weight.data.apply_(abs),
    lambda layer, _: layer.state_dict()["weight"][2:9].zero_(),
    lambda layer, _: plait.add(layer.weight.data, 1, out=layer.weight.data),
    lambda layer, _: nn.init.constant_(layer.weight, 3),
]


@pytest.fixture(params=[lambda: nn.Linear(64, 64, bias=False), lambda: nn.Conv2d(64, 64, 1, bias=False)])
def layer(request):
    layer = request.param()
    layer.weight.data.copy_(plait.tensor(wholes(*layer.weight.shape, seed=1)))
    return layer


@pytest.mark.parametrize("write", WRITES)
def test_a_packed_weight_is_never_stale(layer, write, tmp_path):
    served(layer)
    write(layer, tmp_path)
    served(layer)


def test_numpy_may_write_a_weight_at_any_time(layer):
    served(layer)
    lent = layer.weight.detach().numpy()
    served(layer)
    lent += 1
    served(layer)
    borrowed = wholes(*layer.weight.shape)
    layer.weight = nn.Parameter(plait.from_numpy(borrowed))
    served(layer)
    borrowed *= 2
    served(layer)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.ReLU6, nn.SiLU, nn.Hardswish])
def test_users_see_row_major_results(activation):
    x, weight = wholes(2, 16, 20, 20), wholes(24, 16, 1, 1)
    y = F.conv2d(plait.tensor(x), plait.tensor(weight))
    rows = y.view(2, -1)
    assert activation(inplace=True)(y) is y
    assert y.stride() == (24 * 400, 400, 20, 1)
    wanted = activation()(plait.tensor(np.einsum("oc,nchw->nohw", weight[..., 0, 0], x).copy()))
    assert np.array_equal(rows.numpy(), wanted.numpy().reshape(2, -1))


@pytest.mark.parametrize("kernel", [1, 3, 5])
def test_a_convolution_has_the_same_bits_wherever_it_is_called(kernel):
    plait.manual_seed(0)
    x, weight = plait.randn(2, 32, 24, 24), plait.randn(64, 32, kernel, kernel, requires_grad=True)

    def layer(x, weight):
        return F.conv2d(x, weight).tanh()

    (plain,) = plait.autograd.grad(layer(x, weight).sum(), weight)
    (replayed,) = plait.autograd.grad(checkpoint(layer, x, weight, use_reentrant=False).sum(), weight)
    assert plait.equal(replayed, plain)
    assert plait.equal(plait.vmap(layer, (0, None))(x, weight), layer(x, weight))


def test_one_weight_may_serve_several_counts_of_groups():
    weight = wholes(88, 8, 1, 1)
    kept = plait.tensor(weight)
    for groups in (1, 2, 1):
        x = wholes(1, 8 * groups, 12, 12)
        y = F.conv2d(plait.tensor(x).to(memory_format=plait.channels_last), kept, groups=groups)
        wanted = np.einsum("goc,gcp->gop", weight.reshape(groups, -1, 8), x.reshape(groups, 8, -1))
        assert np.array_equal(y.numpy(), wanted.reshape(y.shape))
