"""What PyTorch's samples leave out: packing, stacked recurrent layers, CTC's gradient and attention as a function."""

import numpy as np
import pytest
import torch

import plait

RNG = np.random.default_rng(0)
SEQUENCES = [RNG.standard_normal((n, 3)) for n in (2, 5, 1, 3)]


def tensors_in(result):
    if isinstance(result, tuple | list):
        return [x for part in result for x in tensors_in(part)]
    return [] if result is None else [result]


def assert_alike(compute):
    for found, wanted in zip(tensors_in(compute(plait)), tensors_in(compute(torch)), strict=True):
        np.testing.assert_allclose(found.detach().numpy(), wanted.detach().numpy(), atol=1e-10, strict=True)


@pytest.mark.parametrize("batch_first", [False, True])
def test_packing(batch_first):
    def compute(xp):
        rnn, sequences = xp.nn.utils.rnn, [xp.tensor(x) for x in SEQUENCES]
        padded, lengths = rnn.pad_sequence(sequences, batch_first, 7), xp.tensor([len(x) for x in sequences])
        packed = rnn.pack_padded_sequence(padded, lengths, batch_first, enforce_sorted=False)
        return [
            rnn.pad_sequence(sequences, batch_first, padding_side="left"),
            rnn.PackedSequence(*packed[:3]).float(),
            rnn.pad_packed_sequence(packed, batch_first, -1, 6),
            rnn.unpack_sequence(rnn.pack_sequence(sequences[1:3])),
            rnn.unpad_sequence(padded, lengths, batch_first),
        ]

    assert_alike(compute)


@pytest.mark.parametrize(("kind", "options"), [("RNN", {}), ("GRU", {}), ("LSTM", {}), ("LSTM", {"proj_size": 2})])
def test_stacked_layers_on_packed_sequences(kind, options):
    def compute(xp):
        layer = getattr(xp.nn, kind)(3, 4, 2, bidirectional=True, dtype=xp.float64, **options)
        assert isinstance(layer, xp.nn.RNNBase) and not isinstance(layer, xp.nn.RNNCellBase)
        rng = np.random.default_rng(1)
        layer.load_state_dict({name: xp.tensor(rng.normal(size=p.shape)) for name, p in layer.named_parameters()})
        output, state = layer(xp.nn.utils.rnn.pack_sequence([xp.tensor(x) for x in SEQUENCES], enforce_sorted=False))
        sum(y.sin().sum() for y in tensors_in([output.data, state])).backward()
        return output, state, [[p.grad for p in weights] for weights in layer.all_weights]

    assert_alike(compute)


def test_the_gradient_of_ctc_through_log_softmax():
    logits = RNG.standard_normal((12, 3, 5))

    def compute(xp):
        x, targets = xp.tensor(logits, requires_grad=True), xp.tensor([1, 1, 2, 3, 0, 0, 0])
        loss = xp.nn.CTCLoss(4, zero_infinity=True)(x.log_softmax(2), targets, (12, 9, 4), (3, 1, 3))
        return loss, xp.autograd.grad(loss, x)

    assert_alike(compute)


@pytest.mark.parametrize("is_static", [False, True])
def test_attention_as_a_function(is_static):
    shapes = [(3, 2, 4), (5, 2, 6), (4, 4), (4, 6), (12,), (4, 5, 2), (3, 5)]
    arrays = [RNG.standard_normal(shape) for shape in shapes]

    def compute(xp):
        x, memory, square, wide, bias, static, mask = map(xp.tensor, arrays)
        options = {"use_separate_proj_weight": True, "q_proj_weight": square, "k_proj_weight": wide}
        options |= {"v_proj_weight": -wide, "attn_mask": mask, "static_k": static if is_static else None}
        settings = (4, 2, None, bias, None, None, True, 0.5, square, None, False)
        return xp.nn.functional.multi_head_attention_forward(x, memory, memory, *settings, **options)

    assert_alike(compute)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("name", ["rnn_tanh", "rnn_relu", "gru", "lstm"])
def test_recurrent_layers_as_functions(name, bias):
    options = {"proj_size": 2} if name == "lstm" else {}
    layer = getattr(torch.nn, name.partition("_")[0].upper())(3, 4, 2, bias=bias, bidirectional=True, **options)
    arrays = [RNG.standard_normal(shape) for shape in [(2, 5, 3), (4, 2, 4), *(p.shape for p in layer.parameters())]]

    def compute(xp):
        x, h, *weights = map(xp.tensor, arrays)
        function, state = getattr(xp, name), (h[..., :2], h) if name == "lstm" else h
        settings = (state, weights, bias, 2, 0.5, False, True)
        return function(x, *settings, True), function(x[0], xp.tensor([2, 2, 1]), *settings)

    assert_alike(compute)


@pytest.mark.parametrize("norm_first", [False, True])
def test_a_decoder_with_every_mask(norm_first):
    arrays = [RNG.standard_normal(shape) for shape in [(2, 3, 4), (2, 5, 4), (3, 5)]]

    def compute(xp):
        layer = xp.nn.TransformerDecoderLayer(4, 2, 6, 0.0, "gelu", batch_first=True, norm_first=norm_first)
        decoder, rng = xp.nn.TransformerDecoder(layer, 2, xp.nn.LayerNorm(4)).double(), np.random.default_rng(1)
        decoder.load_state_dict({name: xp.tensor(rng.normal(size=p.shape)) for name, p in decoder.named_parameters()})
        x, memory, mask = map(xp.tensor, arrays)
        causal = xp.nn.Transformer.generate_square_subsequent_mask(3, dtype=xp.float64)
        y = decoder(x, memory, causal, mask, x[..., 0], memory[..., 0])
        return y, xp.autograd.grad(y.sin().sum(), list(decoder.parameters()))

    assert_alike(compute)
