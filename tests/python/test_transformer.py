"""The transformer's modules, against NumPy."""

import numpy as np
import pytest

import plait
import plait.nn.functional as F
from plait import nn

# The names in nn.functional whose values are checked here, and not in test_functional.py.
FUNCTIONS = ["multi_head_attention_forward"]


def weights_of(module):
    return {name: p.detach().numpy() for name, p in module.named_parameters()}


def linear(w, name, x):
    return x @ w[name + "weight"].T + w[name + "bias"]


def norm(w, name, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w[name + "weight"] + w[name + "bias"]


def attention(w, name, x, memory, hidden):
    """With two heads."""
    q, k, v = (np.split(linear(w, name + "in_proj_", y), 6, -1) for y in (x, memory, memory))
    heads = []
    for i in range(2):
        shares = np.exp(q[i] @ k[2 + i].swapaxes(1, 2) / np.sqrt(q[i].shape[-1])) * ~hidden
        heads.append(shares / shares.sum(-1, keepdims=True) @ v[4 + i])
    return linear(w, name + "out_proj.", np.concatenate(heads, -1))


def stack(w, name, x, norm_first, attentions):
    for layer in (f"{name}.layers.{i}." for i in range(2)):
        for i, (block, memory, hidden) in enumerate([*attentions, (None, None, None)], 1):
            y = norm(w, f"{layer}norm{i}.", x) if norm_first else x
            if block:
                x = x + attention(w, layer + block, y, y if memory is None else memory, hidden)
            else:
                x = x + linear(w, layer + "linear2.", np.maximum(linear(w, layer + "linear1.", y), 0))
            x = x if norm_first else norm(w, f"{layer}norm{i}.", x)
    return norm(w, name + ".norm.", x)


@pytest.mark.parametrize("norm_first", [False, True])
def test_a_transformer_matches_numpy(norm_first):
    plait.manual_seed(0)
    model = nn.Transformer(8, 2, 2, 2, 16, batch_first=True, norm_first=norm_first).double().eval()
    for p in model.parameters():
        nn.init.normal_(p, std=0.4)
    src, tgt = plait.randn(2, 5, 8).double(), plait.randn(2, 3, 8).double()
    w, padding = weights_of(model), np.arange(5) >= np.array([[5], [2]])
    memory = stack(w, "encoder", src.numpy(), norm_first, [("self_attn.", None, padding[:, None])])
    attentions = [("self_attn.", None, np.tri(3) == 0), ("multihead_attn.", memory, padding[:, None])]
    masks = dict.fromkeys(["src_key_padding_mask", "memory_key_padding_mask"], plait.tensor(padding))
    y = model(src, tgt, tgt_mask=model.generate_square_subsequent_mask(3), **masks)
    np.testing.assert_allclose(y.detach(), stack(w, "decoder", tgt.numpy(), norm_first, attentions), atol=1e-12)


def test_a_replaced_child_is_told_whether_the_mask_is_causal():
    class Watcher(nn.Module):
        def forward(self, query, key, value, **options):
            self.seen = options
            return query, None

    layer = nn.TransformerEncoderLayer(4, 2, 8, activation=nn.GELU())
    layer.self_attn = Watcher()
    encoder = nn.TransformerEncoder(layer, 1)
    for diagonal in (1, 2):
        encoder(plait.ones(3, 2, 4), plait.ones(3, 3).triu(diagonal).bool())
        seen = encoder.layers[0].self_attn.seen
        assert (seen["is_causal"], seen["attn_mask"][0, 2]) == (diagonal == 1, -np.inf)


def test_static_keys_and_values_replace_the_projected_ones():
    plait.manual_seed(0)
    layer, x, memory = nn.MultiheadAttention(4, 2), plait.randn(3, 2, 4), plait.randn(5, 2, 4)
    _, k, v = F.linear(memory, layer.in_proj_weight, layer.in_proj_bias).chunk(3, -1)
    static = {name: y.reshape(5, 4, 2).transpose(0, 1) for name, y in (("static_k", k), ("static_v", v))}
    settings = (layer.in_proj_weight, layer.in_proj_bias, None, None, False, 0.0, *layer.out_proj.parameters())
    found = F.multi_head_attention_forward(x, x, x, 4, 2, *settings, **static)
    assert all(plait.allclose(a, b, atol=1e-6) for a, b in zip(found, layer(x, memory, memory), strict=True))
    with pytest.raises(plait.ValueError, match="heads"):
        F.multi_head_attention_forward(x, x, x, 4, 0, *settings)
