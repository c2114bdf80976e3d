"""Recurrent layers and packed sequences, against loops in NumPy and finite differences."""

import copy
import pickle

import numpy as np
import pytest

import plait
from plait import nn
from plait.nn.utils import rnn

KINDS = [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {}), ("LSTM", {"proj_size": 3})]
each_kind = pytest.mark.parametrize(("kind", "options"), KINDS)


def array(x):
    return x.detach().double().numpy()


def flat(result):
    output, state = result
    return [output, *(state if isinstance(state, tuple) else [state])]


def step(mode, w, x, h, c):
    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    own, old = w["weight_ih"] @ x + w.get("bias_ih", 0), w["weight_hh"] @ h + w.get("bias_hh", 0)
    if mode == "LSTM":
        enter, keep, fresh, show = (own + old).reshape(4, -1)
        c = sigmoid(keep) * c + sigmoid(enter) * np.tanh(fresh)
        h = sigmoid(show) * np.tanh(c)
        return (w["weight_hr"] @ h if "weight_hr" in w else h), c
    if mode == "GRU":
        own, old = own.reshape(3, -1), old.reshape(3, -1)
        reset, update = sigmoid(own[:2] + old[:2])
        return update * h + (1 - update) * np.tanh(own[2] + reset * old[2]), c
    return (np.tanh(own + old) if mode == "RNN_TANH" else np.maximum(own + old, 0)), c


def one_sequence(layer, x, h, c):
    """The output and the last states, for states of `[layers * directions, size]`."""
    h, c, ends = h.copy(), c.copy(), ["", "_reverse"][: 1 + layer.bidirectional]
    named = {name: array(p) for name, p in layer.named_parameters()}
    for depth in range(layer.num_layers):
        y = np.zeros((len(x), len(ends), h.shape[1]))
        for way, end in enumerate(f"_l{depth}{end}" for end in ends):
            w = {name.removesuffix(end): p for name, p in named.items() if name.endswith(end)}
            i = depth * len(ends) + way
            for t in range(len(x))[:: -1 if way else 1]:
                h[i], c[i] = step(layer.mode, w, x[t], h[i], c[i])
                y[t, way] = h[i]
        x = y.reshape(len(x), -1)
    return x, h, c


def states_for(layer, *batch):
    count = layer.num_layers * (1 + layer.bidirectional)
    sizes = (layer.proj_size or layer.hidden_size, layer.hidden_size)
    return [plait.randn(count, *batch, size, dtype=layer.weight_hh_l0.dtype) for size in sizes]


def given(layer, h, c):
    return (h, c) if layer.mode == "LSTM" else h


@pytest.fixture(autouse=True)
def seeded():
    plait.manual_seed(3)


# A weight that is read as it lies, one that is packed, one for each thread, and one that the threads share.
@pytest.mark.parametrize(("units", "lengths"), [(20, [1, 2]), (5, [2, 5, 1]), (70, [3, 9] * 7), (530, [3, 1, 4] * 2)])
@each_kind
def test_packed_sequences_match_a_loop(kind, options, units, lengths):
    layer = getattr(nn, kind)(4, units, 1 if units > 100 else 2, bidirectional=True, bias=units != 5, **options)
    sequences, (h, c) = [plait.randn(n, 4) for n in lengths], states_for(layer, len(lengths))
    for mode in (plait.enable_grad, plait.no_grad):
        with mode():
            output, *last = flat(layer(rnn.pack_sequence(sequences, enforce_sorted=False), given(layer, h, c)))
        for b, (x, y) in enumerate(zip(sequences, rnn.unpack_sequence(output), strict=True)):
            wanted = one_sequence(layer, array(x), array(h[:, b]), array(c[:, b]))
            for found, expected in zip([y, *(state[:, b] for state in last)], wanted, strict=False):
                np.testing.assert_allclose(array(found), expected, atol=2e-5)


@pytest.mark.parametrize(("units", "lengths"), [(20, [1, 2]), (70, [3, 9] * 7), (530, [5, 1, 4] * 2)])
@each_kind
def test_the_gradient_is_the_slope_in_a_random_direction(kind, options, units, lengths):
    layer = getattr(nn, kind)(4, units, bidirectional=True, dtype=plait.float64, **options)
    x, (h, c) = plait.randn(max(lengths), len(lengths), 4, dtype=plait.float64), states_for(layer, len(lengths))

    def loss():
        output, *last = flat(layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False), given(layer, h, c)))
        return sum(y.sin().sum() for y in (output.data, *last))

    inputs = [t.requires_grad_() for t in (x, h, c)[: 2 + (kind == "LSTM")]] + list(layer.parameters())
    for t, gradient in zip(inputs, plait.autograd.grad(loss(), inputs), strict=True):
        change = plait.randn_like(t) * 1e-7
        with plait.no_grad():
            t += change
            above = loss()
            t -= 2 * change
            assert float(above - loss()) == pytest.approx(2 * float((gradient * change).sum()), rel=1e-4, abs=1e-12)
            t += change


@each_kind
def test_second_derivatives_and_transforms(kind, options):
    layer = getattr(nn, kind)(2, 4, bidirectional=True, dtype=plait.float64, **options)
    x = plait.randn(3, 2, 2, dtype=plait.float64, requires_grad=True)

    def f(x, weight):
        return tuple(flat(plait.func.functional_call(layer, {"weight_hh_l0": weight}, (x,))))

    assert plait.autograd.gradgradcheck(f, (x[:2, :1], layer.weight_hh_l0))
    by_rows = plait.func.jacrev(lambda x: layer(x)[0])(x)
    np.testing.assert_allclose(array(by_rows), array(plait.func.jacfwd(lambda x: layer(x)[0])(x)), atol=1e-12)
    mapped = plait.vmap(lambda one: layer(one)[0], in_dims=1, out_dims=1)(x)
    np.testing.assert_allclose(array(mapped), array(layer(x)[0]), atol=1e-12)


@each_kind
def test_layouts_agree(kind, options):
    layer = getattr(nn, kind)(3, 4, 2, **options)
    x = plait.randn(5, 2, 3)
    wanted = flat(layer(x))
    for found, expected in zip(flat(layer(x[:, 1])), wanted, strict=True):
        np.testing.assert_allclose(array(found), array(expected[:, 1]), atol=1e-6)
    layer = pickle.loads(pickle.dumps(copy.deepcopy(layer)))
    layer.batch_first = True
    output = layer(x.transpose(0, 1))[0]
    assert plait.equal(output.transpose(0, 1), wanted[0])
    output.relu_().sum().backward()
    assert layer(plait.zeros(0, 5, 3))[0].shape == (0, 5, output.shape[2])
    assert layer.bfloat16()(x.bfloat16())[0].dtype == plait.bfloat16


@pytest.mark.parametrize(("kind", "options"), KINDS[:4])
def test_a_cell_is_one_step(kind, options):
    cell = getattr(nn, f"{kind}Cell")(3, 4, **options)
    mode = getattr(nn, kind)(3, 4, **options).mode
    x, h, c = plait.randn(2, 3), plait.randn(2, 4), plait.randn(2, 4)
    w = {name: array(p) for name, p in cell.named_parameters()}
    wanted = step(mode, w, array(x[1]), array(h[1]), array(c[1]))
    if kind == "LSTM":
        np.testing.assert_allclose(array(plait.stack(cell(x, (h, c)))[:, 1]), wanted, atol=1e-6)
    else:
        np.testing.assert_allclose(array(cell(x[1], h[1])), wanted[0], atol=1e-6)


def test_dropout_acts_between_layers_in_training():
    layer, x = nn.GRU(3, 4, 2, dropout=1.0), plait.randn(5, 3)
    assert plait.equal(layer(x)[0], layer(x + 1)[0])
    assert not plait.equal(layer.eval()(x)[0], layer(x + 1)[0])


def test_packing_and_padding():
    sequences = [plait.tensor([1]), plait.tensor([2, 3, 4]), plait.tensor([5, 6])]
    packed = rnn.pack_sequence(sequences, enforce_sorted=False)
    assert [x.tolist() for x in packed] == [[2, 5, 1, 3, 6, 4], [3, 2, 1], [1, 2, 0], [2, 0, 1]]
    padded, lengths = rnn.pad_packed_sequence(packed, True, -1, total_length=4)
    assert (padded.tolist(), lengths.tolist()) == ([[1, -1, -1, -1], [2, 3, 4, -1], [5, 6, -1, -1]], [1, 3, 2])
    assert [x.tolist() for x in rnn.unpad_sequence(padded.T, lengths)] == [x.tolist() for x in sequences]
    assert rnn.pad_sequence(sequences, padding_side="left").tolist() == [[0, 2, 0], [0, 3, 5], [1, 4, 6]]
    assert packed.double().data.dtype == plait.float64


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: nn.LSTM(3, 4, proj_size=4), "proj_size"),
        (lambda: nn.RNN(3, 4, nonlinearity="gelu"), "nonlinearity"),
        (lambda: nn.GRU(3, 4)(plait.ones(5, 2, 4)), "3 features"),
        (lambda: nn.GRU(3, 4)(plait.ones(0, 2, 3)), "no steps"),
        (lambda: nn.GRU(3, 4)(plait.ones(5, 2, 3), plait.ones(2, 4)), "state h"),
        (lambda: nn.GRU(3, 4)(plait.ones(5, 2, 3).double()), "float64"),
        (lambda: nn.LSTM(3, 4)(plait.ones(5, 3), plait.ones(1, 4)), "pair"),
        (lambda: nn.LSTMCell(3, 4)(plait.ones(2, 3), (plait.ones(2, 4), plait.ones(1, 4))), "state c"),
        (lambda: nn.GRU(3, 4)(rnn.PackedSequence(plait.ones(3, 3), plait.tensor([1, 2]))), "never rise"),
        (lambda: rnn.pack_padded_sequence(plait.ones(3, 2), [1, 2]), "enforce_sorted"),
        (lambda: rnn.pack_padded_sequence(plait.ones(3, 2), [4, 2]), r"within \[1, 3\]"),
        (lambda: rnn.pad_sequence([plait.ones(3, 2), plait.ones(3, 3)]), "differ"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(plait.Error, match=words):
        call()
