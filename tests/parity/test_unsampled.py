"""The functions that PyTorch has no samples of, and that no kind of case suits."""

import numpy as np
import pytest
import torch

import plait
from test_volume_layers import results_and_gradients

pytestmark = pytest.mark.filterwarnings("ignore")

CALLS = """
    xp.hann_window(9), xp.hann_window(8, False, dtype=xp.float64), xp.hann_window(1), xp.hann_window(0)
    xp.bartlett_window(9), xp.blackman_window(6, periodic=False), xp.hamming_window(7, True, 0.6, 0.4)
    xp.hamming_window(2), xp.kaiser_window(9), xp.kaiser_window(8, False, 3.0)
    xp.segment_reduce(line, "mean", lengths=xp.tensor([[1, 3], [2, 2]]), axis=1, initial=2)
    xp.segment_reduce(line[0], "sum", offsets=xp.tensor([0, 1, 1, 4]))
    xp.segment_reduce(b, "prod", lengths=xp.tensor([4]))
    xp.segment_reduce(b, "max", lengths=xp.tensor([1, 3]))
    xp.segment_reduce(b, "min", lengths=xp.tensor([0, 4]), initial=0)
    F.grouped_mm(line[0, :, :4].detach().clone(), image[:, :, 0, :4].detach().clone(), offs=xp.tensor([1, 4]).int())
    xp.chain_matmul(line[0], line[1].T, w[0]), xp.matrix_power(w[..., 0], 5), w[..., 1].matrix_power(0), b.real
    xp.pixel_shuffle(image, 2), xp.pixel_unshuffle(image[..., :6], 3), xp.channel_shuffle(image, 2)
    xp.native_channel_shuffle(image.detach(), 2), F.native_channel_shuffle(image.detach(), 2)
    nn.RReLU(0.25, 0.25)(image), nn.RReLU().eval()(line), F.upsample(image, (3, 9), mode="bicubic")
    xp.affine_grid_generator(w[:2, :2], (2, 1, 3, 4), False), xp.grid_sampler(image, volume[..., 0, :2], 2, 1, True)
    F.gumbel_softmax(line * 1e6, hard=True).detach(), F.gumbel_softmax(line.detach(), 0.5, dim=1).sum(1)
    F.linear_cross_entropy(line[0], image[0].transpose(0, 1), xp.eye(4).long(), options=nn.LinearCrossEntropyOptions())
    xp.embedding(w[0], xp.tensor([[3, 1, 3]]), 1, True), xp.embedding(w[1], xp.tensor([3]))
    xp.embedding_renorm_(line[0].detach().clone(), xp.tensor([0, 2, 2]), 1.5, 1.0)
    xp.ctc_loss(line.permute(2, 0, 1).log_softmax(2), xp.tensor([1, 2, 3]), [7, 5], [2, 1], 0, 2)
    xp.norm_except_dim(w), xp.norm_except_dim(w, 1, 2), xp.norm_except_dim(w, 3, -1), xp.norm_except_dim(w, 2, -2)
    (*xp.native_dropout(line, 1.0, None), *xp.native_dropout(line, 0.5, False))
    xp.rnn_tanh_cell(line[0], w[..., 0], line[1], w[..., 1], b, -b)
    xp.rnn_relu_cell(line[0], w[..., 0], line[1], w[..., 1])
    xp.gru_cell(line[0], w[:, 0, :2], image[0, 0], image[1, 0, :, :2], image[0, 1, :, 0], image[0, 2, :, 0])
    xp.lstm_cell(line[0], (w[:, 0, :1], w[:, 1, :1]), line[1], b[:, None], b, -b)
"""


@pytest.mark.parametrize("call", [line.strip() for line in CALLS.strip().splitlines()])
def test_call(call):
    for found, expected in zip(results_and_gradients(plait, call), results_and_gradients(torch, call), strict=True):
        np.testing.assert_allclose(found, expected, 1e-4, 1e-5, strict=True)


def test_a_mapped_file_and_a_capsule(tmp_path):
    np.arange(6, dtype="int16").tofile(path := str(tmp_path / "raw"))
    theirs = torch.from_file(path, True, 4, dtype=torch.int16)
    ours = plait.from_file(path, True, 4, dtype=plait.int16)
    torch.from_dlpack(plait.to_dlpack(ours)).add_(1)
    assert ours.tolist() == theirs.tolist() == plait.from_dlpack(torch.to_dlpack(theirs)).tolist() == [1, 2, 3, 4]


def test_a_fresh_seed_is_the_initial_one():
    for xp in (plait, torch):
        assert xp.seed() == xp.initial_seed()


def test_the_switches_of_strictness():
    def history(xp):
        for mode in ("warn", 2, 1, "default"):
            xp.set_deterministic_debug_mode(mode)
            yield xp.are_deterministic_algorithms_enabled(), xp.is_deterministic_algorithms_warn_only_enabled()
        for mode, only_warns in [(True, False), (True, True), (False, True), (False, False)]:
            xp.use_deterministic_algorithms(mode, warn_only=only_warns)
            yield xp.get_deterministic_debug_mode()
        for precision in ("medium", "highest"):
            yield xp.get_float32_matmul_precision()
            xp.set_float32_matmul_precision(precision)
        yield isinstance(xp.ones(1).untyped_storage(), xp.UntypedStorage), xp.newaxis

    assert list(history(plait)) == list(history(torch))


def test_the_adaptive_softmax():
    theirs, ours = (xp.nn.AdaptiveLogSoftmaxWithLoss(8, 9, [2, 5], 2.0, True).double() for xp in (torch, plait))
    ours.load_state_dict({name: plait.tensor(x.numpy()) for name, x in theirs.state_dict().items()})
    rows = np.random.default_rng(0).normal(0, 3, (12, 8))

    def observe(xp, layer):
        output, loss = layer(x := xp.tensor(rows), xp.arange(12) % 9)
        found = [output, layer.log_prob(x), layer.predict(x), *xp.autograd.grad(loss, list(layer.parameters()))]
        return [y.detach().numpy() for y in found]

    for found, expected in zip(observe(plait, ours), observe(torch, theirs), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12, strict=True)
