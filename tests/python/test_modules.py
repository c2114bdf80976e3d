import copy
import inspect
import math
import pickle
import statistics

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plait
from plait import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 4)
        self.blocks = nn.ModuleList([nn.Sequential(nn.BatchNorm1d(4), nn.Dropout())])
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.embedding.weight
        self.register_buffer("steps", plait.arange(3), persistent=False)
        self.gain = nn.Parameter(plait.ones(()))

    def forward(self, tokens):
        x = self.embedding(tokens)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x) * self.gain


TOKENS = plait.arange(5)


def test_names_are_pytorchs():
    model = Model()
    parameters = ["gain", "embedding.weight", "blocks.0.0.weight", "blocks.0.0.bias"]
    statistics = ["blocks.0.0.running_mean", "blocks.0.0.running_var", "blocks.0.0.num_batches_tracked"]
    assert list(dict(model.named_parameters())) == parameters
    assert list(dict(model.named_buffers())) == ["steps", *statistics]
    assert list(model.state_dict()) == [*parameters, *statistics, "head.weight"]
    assert list(dict(model.named_modules())) == [
        "",
        "embedding",
        "blocks",
        "blocks.0",
        "blocks.0.0",
        "blocks.0.1",
        "head",
    ]
    assert model.get_submodule("blocks.0.1") is model.blocks[0][-1]
    visited = []
    assert model.blocks.apply(lambda module: visited.append(type(module).__name__)) is model.blocks
    assert visited == ["BatchNorm1d", "Dropout", "Sequential", "ModuleList"]
    assert repr(nn.Sequential(nn.Linear(2, 3), nn.ModuleDict({"act": nn.Tanh()}))) == (
        "Sequential(\n  (0): Linear(in_features=2, out_features=3, bias=True)\n"
        "  (1): ModuleDict(\n    (act): Tanh()\n  )\n)"
    )


def test_attributes_keep_their_roles():
    model = Model()
    model.steps = plait.zeros(1)
    model.gain = None
    del model.embedding
    assert next(model.buffers()) is model.steps and "steps" not in model.state_dict()
    assert list(dict(model.named_parameters()))[-1] == "head.weight" and len(list(model.parameters())) == 3
    for name, value in [("gain", plait.ones(())), ("head", print), ("steps", 3)]:
        with pytest.raises(TypeError, match=name):
            setattr(model, name, value)
    for name in ("a.b", "", "train"):
        with pytest.raises(KeyError):
            model.register_buffer(name, None)

    class Hasty(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match="__init__"):
        Hasty()


def test_state_goes_through_a_file(tmp_path):
    source, target = Model(), Model()
    source(TOKENS)
    plait.save(source.state_dict(), tmp_path / "model.safetensors")
    state = plait.load(tmp_path / "model.safetensors")
    assert target.load_state_dict(state) == ([], [])
    assert plait.equal(target.eval()(TOKENS), source.eval()(TOKENS))

    state |= {"gain": np.float64(7), "extra": plait.ones(1)}
    del state["blocks.0.0.bias"]
    with pytest.raises(RuntimeError, match=r"(?s)head.weight has shape \[4, 5\].*missing: blocks.0.0.bias.*extra"):
        target.load_state_dict(state | {"head.weight": plait.ones(4, 5)})
    assert target.gain == 1
    assert target.load_state_dict(state, strict=False) == (["blocks.0.0.bias"], ["extra"]) and target.gain == 7
    with pytest.raises(TypeError, match="gain"):
        target.load_state_dict({"gain": "7"})


@pytest.mark.parametrize("device", plait.devices(), ids=str)
def test_to_keeps_parameters_ties_and_integers(device):
    model = Model()
    held = list(model.parameters())
    model(TOKENS).sum().backward()
    assert model.to(device, plait.half) is model
    assert {(p.dtype, p.grad.dtype, p.device, type(p)) for p in held} == {
        (plait.half, plait.half, device, nn.Parameter)
    }
    assert model.head.weight is model.embedding.weight and model.blocks[0][0].running_var.dtype is plait.half
    assert (model.steps.dtype, model.steps.device) == (plait.int64, device)
    assert model.cpu().double()(TOKENS).dtype is plait.float64
    model.zero_grad(set_to_none=False)
    assert not held[0].grad.any()
    model.zero_grad()
    assert held[0].grad is None
    for dtype in (plait.int32, plait.bool):
        with pytest.raises(TypeError):
            model.to(dtype)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_whole_and_apart(duplicate):
    model = Model().eval()
    twin = duplicate(model)
    assert plait.equal(twin(TOKENS), model(TOKENS)) and twin.head.weight is twin.embedding.weight
    nn.init.zeros_(twin.gain)
    assert model.gain == 1 and next(twin.parameters()) is twin.gain


def test_a_deep_copy_has_no_gradients():
    model = Model()
    model(TOKENS).sum().backward()
    model.gain.requires_grad, model.gain.decays = False, False
    twin = copy.deepcopy(model)
    assert all(p.grad is None and type(p) is nn.Parameter for p in twin.parameters())
    assert (twin.gain.requires_grad, twin.gain.decays, twin.head.weight.requires_grad) == (False, False, True)


def test_a_subclass_has_private_names_of_its_own():
    class Watched(nn.Sequential):
        def __init__(self):
            super().__init__(nn.Identity(), nn.LayerNorm(1))
            self._roles = self._names = self._register = self._pre_hooks = ["user"]
            self._hooks = [self[0].register_forward_hook(lambda module, args, output: output + 1)]

    model = Watched()
    assert model(plait.ones(1)).tolist() == [0] and list(model.state_dict()) == ["1.weight", "1.bias"]


def test_overrides_hide_nothing_from_loading_or_converting():
    class Adapter(nn.Linear):
        def state_dict(self, **options):
            return {"weight": self.weight.half()}

        def parameters(self):
            return [self.weight]

    layer = Adapter(1, 1)
    layer.load_state_dict({"weight": plait.full((1, 1), 2.0), "bias": plait.full((1,), 3.0)})
    assert layer.double()(plait.ones(1, dtype=plait.float64)).tolist() == [5] and layer.bias.dtype is plait.float64
    layer.reset_parameters()
    assert abs(layer.weight) <= 1 and abs(layer.bias) <= 1


def test_what_would_go_untrained_or_unsaved_is_refused():
    class Odd(nn.Linear):
        scale = property(lambda self: 1)

    layer = Odd(1, 1)
    with pytest.raises(TypeError, match="'weight' is a parameter"):
        layer.register_buffer("weight", plait.ones(1, 1))
    with pytest.raises(TypeError, match="'bias' is a parameter"):
        layer.bias = nn.ReLU()
    with pytest.raises(KeyError, match="scale"):
        layer.scale = nn.Parameter(plait.ones(1))


def test_members_by_path():
    model = Model()
    assert model.get_parameter("head.weight") is model.embedding.weight and model.get_buffer("steps") is model.steps
    assert list(model._modules) == ["embedding", "blocks", "head"]
    with pytest.raises(AttributeError, match="not a parameter"):
        model.get_parameter("blocks.0.0.running_mean")


def test_settings_are_read_as_in_pytorch():
    assert [nn.Conv2d(1, 1, 1, bias=bias).bias is not None for bias in (None, 0, 1)] == [False, False, True]
    assert nn.MultiheadAttention(2, 1, bias=0).out_proj.bias is None
    assert nn.Embedding(4, 2, padding_idx=-1).padding_idx == 3


def test_hooks():
    layer = nn.ReLU()
    before = layer.register_forward_pre_hook(lambda module, args: -args[0])
    with layer.register_forward_hook(lambda module, args, output: output * 10 + args[0]):
        assert layer(plait.tensor([1, -2])).tolist() == [-1, 22]
    before.remove()
    seen = []
    layer.register_forward_hook(lambda module, args, kwargs, output: seen.extend(kwargs), with_kwargs=True)
    assert layer(input=plait.tensor([1, -2])).tolist() == [1, 0] and seen == ["input"]


@pytest.mark.parametrize("make", [nn.ModuleList, lambda items: nn.Sequential(*items)])
def test_containers_behave_as_lists(make):
    want = [nn.Identity() for _ in range(4)]
    got = make(want)
    for change in [
        lambda items, new: items.insert(-1, new),
        lambda items, new: items.insert(99, new),
        lambda items, new: items.append(new),
        lambda items, new: items.__setitem__(-2, new),
        lambda items, new: items.__delitem__(slice(1, 3)),
        lambda items, new: items.pop(0),
    ]:
        new = nn.Identity()
        change(want, new)
        change(got, new)
        assert list(got) == want and list(dict(got.named_children())) == [str(i) for i in range(len(want))]
    assert list(got[1::2].append(new)) == [*want[1::2], new] and list(got + got) == want * 2
    assert [p.requires_grad for p in nn.ParameterList([plait.ones(1)]).parameters()] == [True]


def uniform(bound):
    return lambda q: bound * (2 * q - 1)


def normal(deviation):
    return statistics.NormalDist(0, deviation).inv_cdf


def truncated(q):
    whole = statistics.NormalDist(1, 2)
    return whole.inv_cdf(whole.cdf(-1) + q * (whole.cdf(2) - whole.cdf(-1)))


def weight():
    return plait.empty(400, 25, 2, 2, requires_grad=True)


@pytest.mark.parametrize(
    ("draw", "quantile"),
    [
        (lambda: nn.Linear(100, 400).weight, uniform(0.1)),
        (lambda: nn.Linear(4, 40_000).bias, uniform(0.5)),
        (lambda: nn.Conv2d(50, 400, 2, groups=2).weight, uniform(0.1)),
        (lambda: nn.ConvTranspose2d(400, 25, 2).weight, uniform(0.1)),
        (lambda: nn.Embedding(400, 100).weight, normal(1)),
        (lambda: nn.MultiheadAttention(150, 3).in_proj_weight, uniform(0.1)),
        (lambda: nn.init.xavier_uniform_(weight(), 2), uniform(2 * math.sqrt(6 / 1700))),
        (lambda: nn.init.xavier_normal_(weight()), normal(math.sqrt(2 / 1700))),
        (lambda: nn.init.kaiming_uniform_(weight(), a=1), uniform(math.sqrt(3 / 100))),
        (lambda: nn.init.kaiming_normal_(weight(), mode="fan_out", nonlinearity="tanh"), normal(5 / 3 / 40)),
        (lambda: nn.init.trunc_normal_(weight(), 1, 2, -1, 2), truncated),
    ],
)
def test_starting_distributions(draw, quantile):
    plait.manual_seed(0)
    values = draw().numpy(force=True)
    # Four standard errors of a share of 40,000 draws.
    for share in (0.01, 0.2, 0.5, 0.8, 0.99):
        assert (values < quantile(share)).mean() == pytest.approx(share, abs=4 * math.sqrt(share * (1 - share) / 4e4))


def test_reset_parameters():
    class Constant(nn.Linear):
        def reset_parameters(self):
            nn.init.constant_(self.weight, 3)

    assert Constant(1, 1).weight == 3
    table = nn.Embedding(3, 2, padding_idx=-1)
    before = nn.init.ones_(table.weight)
    table.reset_parameters()
    assert table.weight is before and (before[:2] != 1).all() and not before[2].any()


@pytest.mark.parametrize("need_weights", [True, False])
def test_multihead_attention_against_numpy(need_weights):
    plait.manual_seed(0)
    layer = nn.MultiheadAttention(6, 2, add_bias_kv=True, kdim=3, vdim=5, dtype=plait.float64)
    w = {name: nn.init.normal_(value).numpy() for name, value in layer.state_dict().items()}
    rng = np.random.default_rng(0)
    query, key, value = (rng.normal(size=shape) for shape in [(4, 2, 6), (7, 2, 3), (7, 2, 5)])
    hidden, offsets = rng.random((2, 7)) < 0.3, rng.normal(size=(4, 4, 7))

    def heads(x, name, bias):
        x = x @ w[f"{name}_proj_weight"].T + bias
        x = x if name == "q" else np.concatenate([x, np.broadcast_to(w[f"bias_{name}"], (1, 2, 6))])
        return x.reshape(-1, 2, 2, 3)

    q, k, v = map(heads, (query, key, value), "qkv", np.split(w["in_proj_bias"], 3))
    scores = np.einsum("lbhe,sbhe->bhls", q, k) / math.sqrt(3)
    scores[..., :7] += np.where(hidden[:, None, None], -np.inf, offsets.reshape(2, 2, 4, 7))
    weights = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
    want = np.einsum("bhls,sbhe->lbhe", weights, v).reshape(4, 2, 6) @ w["out_proj.weight"].T + w["out_proj.bias"]

    output, got = layer(*map(plait.tensor, (query, key, value, hidden)), need_weights, plait.tensor(offsets))
    assert_allclose(output.numpy(force=True), want, atol=1e-12)
    assert got is None if not need_weights else np.allclose(got.numpy(force=True), weights.mean(1), atol=1e-12)


@pytest.mark.parametrize("bias", [True, False])
def test_attention_draws_its_starting_weights_once(bias):
    plait.manual_seed(0)
    layer = nn.MultiheadAttention(4, 2, bias=bias)
    plait.manual_seed(0)
    assert plait.equal(layer.in_proj_weight, nn.init.xavier_uniform_(plait.empty(12, 4)))
    assert plait.equal(layer.out_proj.weight, nn.Linear(4, 4).weight)
    assert repr(layer.out_proj) == repr(nn.Linear(4, 4, bias))


def test_attention_keeps_the_starting_weights_of_a_subclass():
    class Silent(nn.MultiheadAttention):
        def _reset_parameters(self):
            nn.init.zeros_(self.out_proj.weight)

    assert not Silent(4, 2).out_proj.weight.any()


def test_a_list_keeps_track_of_its_items():
    first, second, third = nn.ReLU(), nn.Tanh(), nn.GELU()
    layers = nn.ModuleList([first, second])
    twin = copy.copy(layers).append(third)
    layers.scale = nn.Parameter(plait.ones(1))
    layers.extra = third
    setattr(layers, "0", nn.Parameter(plait.ones(1)))
    assert list(layers) == [second, third] and list(twin) == [first, second, third]
    del layers.extra, layers.scale
    assert len(layers) == 1 and layers[-1] is second


def test_a_container_may_pass_over_its_parents_constructor():
    class Twice(nn.Sequential):
        def __init__(self, layer):
            nn.Module.__init__(self)
            self.append(layer).append(layer)

    assert len(Twice(nn.ReLU())) == 2


def test_a_container_shows_its_constructors_arguments():
    assert list(inspect.signature(nn.ModuleList).parameters) == ["modules"]


def test_a_module_that_is_initialised_again_keeps_no_member():
    first, second = nn.Linear(2, 3), nn.Linear(4, 5)
    layers = nn.Sequential(first)
    layers.__init__(second)
    assert list(layers) == [second]
    assert list(layers.state_dict()) == ["0.weight", "0.bias"]
    nn.Module.__init__(first)
    assert not hasattr(first, "weight")
