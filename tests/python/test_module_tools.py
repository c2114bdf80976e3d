"""Buffers, lazy and meta modules, dictionaries of parameters, starting values and the rest of `nn.utils`."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import plait
from plait import nn


@pytest.fixture(autouse=True)
def _seeded():
    plait.manual_seed(0)


def same_state(a, b):
    a, b = a.state_dict(), b.state_dict()
    return list(a) == list(b) and all(map(plait.equal, a.values(), b.values()))


def test_assigning_a_buffer_registers_it():
    module, values = nn.Module(), plait.zeros(2)
    module.kept, module.scratch = nn.Buffer(values), nn.Buffer(plait.ones(1), persistent=False)
    values += 1
    module.scratch = plait.zeros(3)
    module = pickle.loads(pickle.dumps(copy.deepcopy(module))).double()
    assert [(name, x.tolist()) for name, x in module.named_buffers()] == [("kept", [1, 1]), ("scratch", [0, 0, 0])]
    assert list(module.state_dict()) == ["kept"]
    module.scratch = nn.Buffer(plait.ones(1))
    assert list(module.state_dict()) == ["kept", "scratch"]


LAZY = [
    ("Linear", (2, 4), (3,), {}),
    *((f"Conv{n}d", (2, 4, *[3] * n), (6, 2), {"groups": 2}) for n in (1, 2, 3)),
    *((f"ConvTranspose{n}d", (4, *[3] * n), (6, 2), {"groups": 2}) for n in (1, 2, 3)),
    *((f"BatchNorm{n}d", (2, 4, *[3] * n), (), {}) for n in (1, 2, 3)),
    ("BatchNorm1d", (2, 4), (), {}),
    *((f"InstanceNorm{n}d", (2, 4, *[3] * n), (), {"affine": True, "track_running_stats": True}) for n in (1, 2, 3)),
]


@pytest.mark.parametrize(("name", "shape", "args", "options"), LAZY)
def test_a_lazy_layer_becomes_the_ordinary_one(name, shape, args, options):
    x = plait.randn(shape).double()
    lazy = getattr(nn, f"Lazy{name}")(*args, **options).double()
    loaded, weight = pickle.loads(pickle.dumps(copy.deepcopy(lazy))), lazy.weight
    optimizer = plait.optim.Adam(lazy.parameters())
    loaded.load_state_dict(lazy.state_dict())
    plait.manual_seed(1)
    y = lazy(x)
    plait.manual_seed(1)
    plain = getattr(nn, name)(4, *args, **options, dtype=plait.float64)
    assert plait.equal(y, plain(x))
    assert (repr(lazy), type(lazy), lazy.weight is weight, type(weight)) == (
        repr(plain),
        type(plain),
        True,
        nn.Parameter,
    )
    assert same_state(lazy, plain)
    loaded.load_state_dict(plain.state_dict())
    assert plait.equal(loaded(x), y)
    assert repr(loaded) == repr(plain)
    y.square().sum().backward()
    optimizer.step()
    assert not plait.equal(weight, plain.weight)


def test_what_has_no_shape_says_so():
    layer = nn.LazyConv1d(2, 1, groups=2)
    for use in (lambda: layer.weight.shape, layer.weight.numel, lambda: nn.utils.weight_norm(layer)):
        with pytest.raises(ValueError, match="no shape yet"):
            use()
    with pytest.raises(ValueError, match="groups"):
        layer(plait.ones(3, 4))
    with pytest.raises(ValueError, match="no shape yet"):
        nn.Conv1d(2, 2, 1).load_state_dict(layer.state_dict())
    assert layer(plait.ones(4, 4)).shape == (2, 4)


def small_model():
    model = nn.Sequential(nn.Embedding(5, 4), nn.BatchNorm1d(4), nn.Linear(4, 5, bias=False))
    model[2].weight = model[0].weight
    return model


def test_a_model_on_the_meta_device_takes_a_state_or_memory():
    source = small_model().double()
    with plait.device("meta"):
        assigned, emptied = small_model(), small_model()
        assert assigned(plait.arange(3)).shape == (3, 5)
    with pytest.warns(UserWarning, match="assign=True"):
        assigned.load_state_dict(source.state_dict())
    assigned.load_state_dict(source.state_dict(), assign=True)
    assert assigned[0].weight.data_ptr() == source[0].weight.data_ptr()
    emptied.to_empty(device="cpu").double().load_state_dict(source.state_dict())
    assert emptied[2].weight is emptied[0].weight
    assert same_state(assigned, source)
    assert same_state(emptied, source)


def test_skip_init_draws_nothing():
    state = plait.get_rng_state()
    layers = [nn.utils.skip_init(nn.LSTM, 2, 3), nn.utils.skip_init(nn.TransformerEncoderLayer, 4, 2)]
    assert all(x.is_cpu and x.requires_grad for layer in layers for x in layer.parameters())
    assert plait.equal(state, plait.get_rng_state())


def test_a_dictionary_of_parameters():
    items = nn.ParameterDict({"b": plait.ones(1), "a": nn.Parameter(plait.zeros(2))})
    items["note"] = "text"
    assert (list(items), list(items.state_dict()), items.b is items["b"]) == (["a", "b", "note"], ["a", "b"], True)
    assert (items | {"c": plait.ones(1)})["a"] is items.pop("a")
    assert (items.popitem(), len(items), "a" in items, len(list(items.parameters()))) == (("note", "text"), 1, False, 1)
    for key, error in [(1, TypeError), ("keys", KeyError), ("a.b", KeyError)]:
        with pytest.raises(error):
            items[key] = plait.ones(1)
    assert list(items) == ["b"]


def test_set_submodule():
    model = nn.Sequential(nn.Sequential(nn.Linear(1, 1)))
    model.set_submodule("0.0", nn.Tanh(), strict=True)
    model.set_submodule("0.more", nn.ReLU())
    assert list(map(type, model[0])) == [nn.Tanh, nn.ReLU]
    for target, strict in [("0.other", True), ("1.0", False), ("0.training", False)]:
        with pytest.raises(AttributeError):
            model.set_submodule(target, nn.ReLU(), strict)


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (3, 2, 4), (150, 150), (0, 2)])
@pytest.mark.parametrize(("dtype", "error"), [(plait.float32, 1e-6), (plait.float64, 1e-14)])
def test_orthogonal_is_the_factor_of_a_normal_draw(shape, dtype, error):
    x = nn.init.orthogonal_(nn.Parameter(plait.empty(shape, dtype=dtype)), 2, plait.Generator().manual_seed(3))
    matrix = x.detach().flatten(1).double().numpy() / 2
    tall = matrix.T if len(matrix) <= matrix.shape[1] else matrix
    np.testing.assert_allclose(tall.T @ tall, np.eye(tall.shape[1]), atol=error)
    draw = plait.empty(tall.T.shape, dtype=plait.float64).normal_(generator=plait.Generator().manual_seed(3))
    q, r = np.linalg.qr(draw.numpy().T)
    np.testing.assert_allclose(tall, q * np.sign(np.diag(r)), atol=1e-7)


def test_eye_dirac_and_sparse():
    assert nn.init.eye_(nn.Parameter(plait.ones(2, 3))).tolist() == [[1, 0, 0], [0, 1, 0]]
    layer, x = nn.Conv2d(4, 6, 3, padding=1, groups=2, bias=False), plait.randn(4, 3, 3)
    nn.init.dirac_(layer.weight, 2)
    assert plait.equal(layer(x), plait.cat([x[:2], 0 * x[:1], x[2:], 0 * x[:1]]))
    sparse = nn.init.sparse_(nn.Parameter(plait.empty(10, 400)), 0.25, 2)
    assert (sparse == 0).sum(0).tolist() == [3] * 400
    assert ((sparse == 0).sum(1) - 120).abs().max() < 40
    assert abs(sparse[sparse != 0].std() - 2) < 0.1
    for fill in (nn.init.eye_, nn.init.dirac_, nn.init.orthogonal_, lambda x: nn.init.sparse_(x, 0.5)):
        with pytest.raises(plait.DimensionError):
            fill(plait.ones(3))


def test_vectors_of_parameters_and_their_norm():
    layer, vector = nn.Linear(2, 1), plait.tensor([3.0, 0, 4])
    with pytest.raises(plait.ShapeError):
        nn.utils.vector_to_parameters(vector[:2], layer.parameters())
    nn.utils.vector_to_parameters(vector, layer.parameters())
    (nn.utils.parameters_to_vector(layer.parameters()) * vector).sum().backward()
    total = nn.utils.get_total_norm(x.grad for x in layer.parameters())
    nn.utils.clip_grads_with_norm_(layer.parameters(), 1, total)
    assert (layer.weight.tolist(), total.item(), layer.bias.grad.item()) == ([[3, 0]], 5, pytest.approx(0.8))


@pytest.mark.parametrize("bias", [False, True])
def test_a_fused_layer_does_the_work_of_both(bias):
    norm = nn.BatchNorm1d(3, affine=bias).eval()
    for x in (*norm.parameters(), norm.running_mean, norm.running_var):
        nn.init.uniform_(x, 1, 2)
    for layer, x, fuse in [
        (nn.Linear(2, 3, bias), plait.randn(4, 2), nn.utils.fuse_linear_bn_eval),
        (nn.Conv1d(2, 3, 2, bias=bias), plait.randn(4, 2, 5), nn.utils.fuse_conv_bn_eval),
        (
            nn.ConvTranspose1d(2, 3, 2, bias=bias),
            plait.randn(4, 2, 5),
            partial(nn.utils.fuse_conv_bn_eval, transpose=True),
        ),
    ]:
        with pytest.raises(ValueError, match="evaluation"):
            fuse(layer, norm)
        assert plait.allclose(fuse(layer.eval(), norm)(x), norm(layer(x)), atol=1e-5)
