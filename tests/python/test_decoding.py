"""What lies between the products of a language model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plait

F = plait.nn.functional
FUNCTIONS = "rotary_embedding"
rng = np.random.default_rng(0)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(("shape", "angles"), [((6,), (3,)), ((2, 5, 3, 9), (3, 4)), ((2, 90, 7, 64), (2, 1, 7, 8))])
def test_a_rotary_embedding_multiplies_pairs_as_complex_numbers(interleaved, shape, angles):
    x, turns, n = rng.standard_normal(shape[::-1]).T, np.exp(1j * rng.standard_normal(angles)), angles[-1]
    first, second = (slice(0, 2 * n, 2), slice(1, 2 * n, 2)) if interleaved else (slice(n), slice(n, 2 * n))
    want, turned = x.copy(), (x[..., first] + 1j * x[..., second]) * turns
    want[..., first], want[..., second] = turned.real, turned.imag
    cos, sin = (plait.tensor(part, dtype=plait.float32) for part in (turns.real, turns.imag))
    for given in (plait.from_numpy(x).float(), plait.from_numpy(x).float().contiguous()):
        y = F.rotary_embedding(given, cos, sin, interleaved=interleaved)
        assert_allclose(y.numpy(), want, atol=1e-6)
        assert y.is_contiguous()
        assert plait.equal(y, F.rotary_embedding(given.requires_grad_(), cos, sin, interleaved=interleaved))
    half = F.rotary_embedding(given.detach().half(), cos, sin, interleaved=interleaved)
    assert half.dtype == plait.half
    assert_allclose(half.numpy(), want, atol=5e-3)


@pytest.mark.parametrize(("cos", "sin"), [((3, 3), (3, 3)), ((2, 2), (2, 2)), ((3, 2), (2,))])
def test_angles_must_fit_the_features(cos, sin):
    with pytest.raises(plait.ShapeError, match="an angle for each pair"):
        F.rotary_embedding(plait.ones(3, 4), plait.ones(cos), plait.ones(sin))


@pytest.mark.parametrize("dtype", [plait.half, plait.bfloat16])
@pytest.mark.parametrize(
    ("queries", "keys", "is_causal"), [(1, 5, False), (1, 1700, False), (230, 230, True), (9, 40, False)]
)
def test_a_float32_query_attends_to_a_half_precision_cache(dtype, queries, keys, is_causal):
    q = plait.tensor(rng.standard_normal((1, 6, queries, 24)), dtype=plait.float32, requires_grad=True)
    k, v = (plait.tensor(rng.standard_normal((1, 2, keys + 3, 24))).to(dtype)[:, :, :keys] for _ in "kv")
    y = F.scaled_dot_product_attention(q, k.requires_grad_(), v, is_causal=is_causal, enable_gqa=True)
    a, (b, c) = q.detach().double().numpy(), (x.detach().double().numpy().repeat(3, 1) for x in (k, v))
    weights = np.exp(a @ b.mT / 24**0.5) * (np.tri(queries, keys) if is_causal else 1)
    weights /= weights.sum(-1, keepdims=True)
    assert y.dtype == plait.float32
    assert_allclose(y.numpy(force=True), weights @ c, atol=1e-5)
    y.sum().backward()
    slopes = weights * (c.sum(-1)[..., None, :] - (weights @ c).sum(-1, keepdims=True)) / 24**0.5
    assert_allclose(q.grad.numpy(), slopes @ b, atol=1e-4)
    assert_allclose(k.grad.float().numpy(), (slopes.mT @ a).reshape(1, 2, 3, keys, 24).sum(2), rtol=1e-2, atol=1e-4)
