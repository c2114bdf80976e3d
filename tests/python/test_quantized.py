import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait
from gguf_helpers import FORMATS, decoded, random_weight
from peaks import peak_of
from plait import nn

F = nn.functional


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("f")


def read(x):
    return x.detach().double().numpy()


def by_blocks(x):
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 32)]).reshape(*x.shape[:-1], -1, 32)


def peaks_of(x):
    """For each element, the greatest size in its block."""
    return abs(by_blocks(x)).max(-1).repeat(32, -1)[..., : x.shape[-1]].astype("d")


def assert_product(y, x, w, bias=0, slack=1e-5):
    """Each activation is off by at most half of its block's step."""
    want = x.astype("d") @ w.T + bias
    assert y.shape == want.shape and (abs(read(y) - want) <= peaks_of(x) / 253 @ abs(w.T) + slack * abs(want)).all()


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("rows", [(), (3,), (2, 45)])
def test_a_product_is_that_of_the_decoded_weight(name, rows):
    (weight, w), x, bias = random_weight(name, 100, 512), normal(*rows, 512), normal(100)
    y = F.linear(plait.tensor(x), weight, plait.tensor(bias))
    assert_product(y, x, w, bias)
    assert np.linalg.norm(read(y) - x @ w.T - bias) < 0.01 * np.linalg.norm(x @ w.T)
    assert_allclose(read(F.linear(plait.tensor(x).double(), weight)), x.astype("d") @ w.T, atol=1e-10)


@pytest.mark.parametrize(("bits", "name", "steps"), [(8, "Q8_0", 2 * 127), (4, "Q4_0", 8)])
@pytest.mark.parametrize("columns", [1, 31, 32, 100])
def test_quantize_rounds_each_block_to_its_own_step(bits, name, steps, columns):
    w = normal(9, columns) * np.float32(10.0 ** np.arange(-6, 3))[:, None]
    q = plait.quantize(plait.tensor(w.T.copy(), requires_grad=True).t(), bits)
    assert (type(q), q.format, q.shape, q.requires_grad) == (plait.QuantizedTensor, name, w.shape, False)
    assert (abs(decoded(q.blocks().numpy(), name)[:, :columns] - w) <= peaks_of(w) / steps * 1.01 + 2**-24).all()
    assert_product(F.linear(plait.tensor(w), q), w, read(q.dequantize()))


def test_zeros_and_tiny_weights_give_no_nan_and_what_cannot_be_rounded_is_refused():
    w = plait.tensor([[0.0], [1e-39], [1e-12], [-1e-12]]).expand(4, 64)
    for bits in (8, 4):
        assert plait.quantize(w, bits).dequantize().abs().max() < 1e-7
        for wrong in (plait.nan, plait.inf, -1e7):
            with pytest.raises(plait.ValueError, match="finite"):
                plait.quantize(plait.tensor([1.0, wrong]), bits)
        assert plait.quantize(plait.tensor([65504.0, -65504.0]).half(), bits).dequantize().isfinite().all()
    with pytest.raises(plait.TypeError, match="int64"):
        plait.quantize(plait.arange(3))


@pytest.mark.parametrize("rows", [1, 7])
def test_activations_of_any_size_stay_in_their_own_rows(rows):
    weight, w = random_weight("Q4_K", 20, 256)
    for size in (0, 1e-30, 1e30):
        x = normal(rows, 256) * np.float32(size)
        assert_product(F.linear(plait.tensor(x), weight), x, w)
    for flaw in (np.nan, np.inf, -np.inf):
        x = normal(rows + 1, 256)
        x[0, 77] = flaw
        y = F.linear(plait.tensor(x), weight)
        with np.errstate(invalid="ignore"):
            assert (np.isnan(read(y[0])) | (read(y[0]) == flaw * w[:, 77])).all()
        assert_product(y[1:], x[1:], w)


def test_dtypes_strides_and_biases_are_those_of_linear():
    (weight, w), x = random_weight("Q5_0", 40, 64), normal(64, 6).T
    given, bias = plait.tensor(x.T.copy()).t(), normal(6, 1)
    assert_product(F.linear(given, weight, plait.tensor(bias)), x, w, bias)
    assert_product(given @ weight.T, x, w)
    assert_allclose(read(F.linear(given, weight[3])), x @ w[3], atol=0.01 * abs(w[3]).sum())
    assert F.linear(given[:0], weight).shape == (0, 40) and F.linear(given, weight[:0]).shape == (6, 0)
    assert F.linear(given.to("meta"), weight.to("meta")).shape == (6, 40)
    half = F.linear(given.half(), weight)
    assert half.dtype == plait.half
    assert_product(half, x.astype("e"), w, slack=1e-3)
    with plait.autocast("cpu"):
        assert plait.equal(F.linear(given, weight), F.linear(given.bfloat16().float(), weight).bfloat16())
    with pytest.raises(plait.TypeError, match="int64"):
        F.linear(given.long(), weight)
    with pytest.raises(plait.ShapeError, match="takes 64"):
        F.linear(given[:, :3], weight)


def test_a_chain_after_a_product_gives_the_bits_of_its_steps():
    (weight, _), x = random_weight("Q4_0", 2100, 64), plait.tensor(normal(40, 64))
    for rows in (x, x[:4]):
        plait.eval(y := F.linear(rows, weight))
        assert plait.equal(F.silu(F.linear(rows, weight)) * y + 1, F.silu(y) * y + 1)
        assert plait.equal(F.linear(rows, weight).half(), y.half())


def test_any_view_decodes_and_multiplies():
    weight, w = random_weight("Q4_1", 3, 20, 64)
    for view in (lambda a: a[1], lambda a: a[2, 5:9], lambda a: a[:, 4], lambda a: a[0].T, lambda a: a[1, ::3, 5:]):
        assert type(view(weight)) is plait.QuantizedTensor
        assert_array_equal(view(weight).dequantize().numpy(), view(w))
        x = normal(2, view(w).shape[1])
        assert_product(F.linear(plait.tensor(x), view(weight)), x, view(w))
        assert_array_equal(F.embedding(plait.tensor([2, 0]), view(weight)).numpy(), view(w)[[2, 0]])
    assert weight.half().is_quantized and plait.equal(weight.half().dequantize(), plait.tensor(w).half())


def test_derivatives_are_those_of_the_exact_product():
    (weight, w), x, g = random_weight("Q6_K", 30, 256), normal(4, 256), normal(4, 30)
    given, bias = plait.tensor(x, requires_grad=True), plait.zeros(30, requires_grad=True)
    F.linear(given, weight, bias).backward(plait.tensor(g))
    assert_allclose(read(given.grad), g @ w, rtol=1e-4, atol=1e-4)
    assert_allclose(read(bias.grad), g.sum(0), rtol=1e-5)
    _, tangent = plait.func.jvp(lambda a: F.linear(a, weight), (given,), (given.detach(),))
    assert_allclose(read(tangent), x @ w.T, rtol=1e-4, atol=1e-3)
    hessian = plait.func.hessian(lambda a: F.linear(a, weight).square().sum() / 2)(given[0])
    assert_allclose(read(hessian), w.T @ w, rtol=1e-4, atol=1e-3)


def test_vmap_goes_over_activations_indices_biases_and_weights():
    (weight, w), x, bias = random_weight("Q8_0", 3, 20, 64), normal(3, 5, 64), normal(3, 20)
    given = plait.tensor(x)
    assert plait.equal(plait.vmap(lambda a: F.linear(a, weight[0]), 1, 1)(given), F.linear(given, weight[0]))
    assert_product(
        plait.vmap(lambda b: F.linear(given[0, 0], weight[0], b))(plait.tensor(bias)), x[0, [0, 0, 0]], w[0], bias
    )
    assert_allclose(read(plait.vmap(F.linear)(given, weight)), x @ w.mT, rtol=1e-4, atol=1e-4)
    places = plait.tensor([[1, 19], [0, 1]])
    for table in (weight[0], random_weight("Q8_0", 3, 20, 64)[0][0]):
        assert_array_equal(plait.vmap(F.embedding, (0, None))(places, table).numpy(), w[0][places.numpy()])


@pytest.mark.parametrize("shape", [(2, 32), (128, 128)])
def test_every_other_use_is_refused_or_gives_what_the_decoded_tensor_does(shape):
    q = plait.quantize(plait.rand(shape))
    plain, unspecified = q.dequantize(), ("new", "empty", "rand", "resize", "set_", "__", "data_ptr", "share")
    for name in (name for name in dir(plait.Tensor) if not any(word in name for word in unspecified)):
        for arguments in ((), (0,), (plain,)):
            try:
                got = getattr(q.detach(), name)(*arguments)
            except (plait.Error, TypeError):
                continue
            if isinstance(got, plait.Tensor) and name not in ("dequantize", "quantize"):
                want = getattr(plain.clone(), name)(*arguments)
                assert plait.equal(got.dequantize(), want.dequantize()), name
    for use in (
        np.asarray,
        plait.to_dlpack,
        lambda x: x + 1,
        lambda x: plait.cat([x, x]),
        plain.copy_,
        lambda x: x[[0]],
    ):
        with pytest.raises(plait.TypeError, match=r"dequantize\(\)"):
            use(q)
    assert plait.equal(q.dequantize(), plain) and f"shape={list(shape)}" in repr(q) and "Q8_0" in repr(q)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(30, 40), nn.Linear(40, 30)
        self.layer = nn.TransformerDecoderLayer(40, 4, 50, dropout=0, batch_first=True)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        x = self.table(tokens)
        return self.head(self.layer(x, x * 2))


TOKENS = plait.arange(14).view(2, 7)


@pytest.mark.parametrize(("bits", "error"), [(8, 0.02), (4, 0.3)])
def test_a_model_is_quantised_in_place_and_keeps_its_ties(bits, error, tmp_path):
    model = Tied()
    before, names = model(TOKENS), set(model.state_dict())
    assert nn.quantize(model, bits) is model and model.head.weight is model.table.weight
    assert set(model.state_dict()) == names and all(x.ndim == 1 for x in model.parameters())
    after = model(TOKENS)
    assert 0 < (after - before).norm() < error * before.norm()
    plait.save_checkpoint({"model": model.state_dict()}, tmp_path / "c.safetensors")
    loaded = Tied()
    loaded.load_state_dict(plait.load_checkpoint(tmp_path / "c.safetensors")["model"])
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), loaded, nn.quantize(model, 12 - bits)):
        assert twin.head.weight is twin.table.weight and plait.equal(twin(TOKENS), after)
    assert model.bfloat16()(TOKENS).dtype == plait.bfloat16 and model.head.weight is model.table.weight


def test_only_weights_that_every_holder_can_take_are_quantised():
    model = nn.ModuleDict(
        {"bag": nn.EmbeddingBag(4, 8), "head": nn.Linear(8, 4), "short": nn.Embedding(4, 8, max_norm=1)}
    )
    model.head.weight = model.bag.weight
    assert not list(nn.quantize(model).buffers())
    state = {name: plait.quantize(x) for name, x in model.state_dict().items()}
    model.load_state_dict(state)
    assert plait.equal(model.short.weight, state["short.weight"].dequantize()) and not list(model.buffers())
    flawed = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    nn.init.constant_(flawed[1].weight, plait.inf)
    with pytest.raises(plait.ValueError, match=r"1\.weight"):
        nn.quantize(flawed)
    assert not flawed[0].weight.is_quantized


@pytest.mark.parametrize("is_hooked", [False, True])
@pytest.mark.parametrize("lacking", ["head.weight", "table.weight"])
def test_a_layer_is_quantised_after_loading_just_if_the_state_is(is_hooked, lacking):
    original, model = Tied(), Tied()
    floats, before = copy.deepcopy(original.state_dict()), original(TOKENS)
    if is_hooked:
        model.register_load_state_dict_post_hook(lambda *_: None)
    for state, want in [(nn.quantize(original).state_dict(), original(TOKENS)), (floats, before)]:
        model.load_state_dict({name: x for name, x in state.items() if name != lacking})
        assert model.head.weight is model.table.weight and model.head.weight.is_quantized == (state is not floats)
        assert plait.allclose(model(TOKENS), want, atol=1e-4)
    assert all(x.requires_grad for x in model.parameters())
    nn.quantize(model).requires_grad_(False).load_state_dict(floats)
    assert not any(x.requires_grad for x in model.parameters())
    model.load_state_dict(floats | {"table.weight": plait.quantize(plait.zeros(30, 40))})
    assert plait.equal(model.table.weight, floats["head.weight"])  # the last name wins
    with plait.device("meta"):
        empty = Tied()
    empty.load_state_dict(original.state_dict(), assign=True)
    assert plait.equal(empty(TOKENS), original(TOKENS))


def test_anomaly_mode_and_averaging_pass_over_quantised_weights():
    with plait.autograd.detect_anomaly():
        model = nn.quantize(nn.Linear(40, 3)).half()
        assert model(plait.full((40,), plait.nan).half()).isnan().all()
    for use_buffers in (False, True):
        average = plait.optim.swa_utils.AveragedModel(model, use_buffers=use_buffers)
        for value in (1, 3):
            nn.init.constant_(model.bias, value)
            average.update_parameters(model)
        assert average.module.bias.tolist() == [2, 2, 2] and average.module.weight.is_quantized


def test_adapters_train_over_a_quantised_base():
    plait.manual_seed(0)
    base, adapter = nn.quantize(nn.Linear(32, 32, bias=False), 4), nn.Linear(32, 32)
    x, wanted, losses = plait.randn(64, 32), plait.randn(32, 32), []
    optimizer = plait.optim.Adam(adapter.parameters(), 0.05)
    for _ in range(100):
        losses.append(F.mse_loss(base(adapter(x)), base(x @ wanted)))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 20


@pytest.mark.parametrize("dtype", [plait.half, plait.bfloat16])
def test_float32_activations_take_a_half_precision_weight(dtype):
    x, g = plait.tensor(normal(2, 9, 70), requires_grad=True), normal(2, 9, 50)
    weight, bias = (plait.tensor(normal(*shape)).to(dtype).requires_grad_() for shape in [(50, 70), (50,)])
    y = F.linear(x, weight, bias)
    y.backward(plait.tensor(g))
    assert (y.dtype, weight.grad.dtype, bias.grad.dtype) == (plait.float32, dtype, dtype)
    assert_allclose(read(y), read(x) @ read(weight).T + read(bias), atol=1e-4)
    assert_allclose(read(x.grad), g @ read(weight), atol=1e-4)
    assert_allclose(read(weight.grad), np.einsum("bro,bri->oi", g, read(x)), rtol=1e-2, atol=1e-4)
    _, tangent = plait.func.jvp(F.linear, (x, weight), (x, weight))
    assert_allclose(read(tangent), 2 * read(x) @ read(weight).T, atol=1e-4)
    assert_allclose(read(plait.vmap(F.linear, (0, None))(x, weight)), read(x) @ read(weight).T, atol=1e-4)


def test_a_mixed_product_takes_any_strides():
    rng = np.random.default_rng(0)

    def laid_out(rows, columns):
        x = plait.tensor(rng.integers(-3, 4, (2 * rows, 2 * columns)), dtype=plait.float32)
        part = np.s_[::2, ::2] if rng.random() < 0.3 else np.s_[:rows, :columns]
        return x if rng.random() < 0.5 else x.t().contiguous().t(), part

    for _ in range(300):
        m, n, k = (int(rng.choice(sizes)) for sizes in ([1, 2, 3, 4, 5, 13, 70], [1, 2, 30, 150], [1, 7, 31, 64, 600]))
        (x, rows), (w, part) = laid_out(m, k), laid_out(n, k)
        weight = w.to(plait.half if rng.random() < 0.5 else plait.bfloat16)[part]
        assert_array_equal(read(F.linear(x[rows], weight)), read(x[rows]) @ read(weight).T)


@pytest.mark.parametrize("rows", [1, 64])
@pytest.mark.parametrize("convert", [plait.Tensor.half, plait.quantize])
def test_neither_a_product_nor_its_gradient_widens_the_whole_weight(rows, convert, measurable):
    weight, x = convert(plait.randn(4096, 4096)), plait.randn(rows, 4096, requires_grad=True)
    plait.eval(F.linear(x, weight))
    peak, _ = peak_of(lambda: plait.autograd.grad(F.linear(x, weight).sum(), x))
    assert peak < 20 << 20
