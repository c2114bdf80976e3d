"""A Llama model, with the names that its weights have in a GGUF file."""

from collections.abc import Iterator
from dataclasses import dataclass

import plait
from plait import Tensor, nn

F = nn.functional


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    width: int
    hidden: int
    layers: int
    heads: int
    key_heads: int
    head_width: int
    eps: float


class Cache:
    """The keys and values of one sequence, in half precision and in room for `capacity` tokens."""

    def __init__(self, sizes: Sizes, capacity: int) -> None:
        shape = (1, sizes.key_heads, capacity, sizes.head_width)
        self.keys, self.values = ([plait.empty(shape, dtype=plait.half) for _ in range(sizes.layers)] for _ in "kv")
        self.capacity, self.length = capacity, 0

    def extend(self, layer: int, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        keys, values, end = self.keys[layer], self.values[layer], self.length + k.shape[2]
        keys[:, :, self.length : end] = k
        values[:, :, self.length : end] = v
        return keys[:, :, :end], values[:, :, :end]


class Block(nn.Module):
    def __init__(self, sizes: Sizes, layer: int) -> None:
        super().__init__()
        self.layer, self.head_width, width = layer, sizes.head_width, sizes.width
        queries, keys = sizes.heads * sizes.head_width, sizes.key_heads * sizes.head_width
        self.attn_norm, self.ffn_norm = nn.RMSNorm(width, sizes.eps), nn.RMSNorm(width, sizes.eps)
        self.attn_q, self.attn_k, self.attn_v = (nn.Linear(width, n, bias=False) for n in (queries, keys, keys))
        self.attn_output = nn.Linear(queries, width, bias=False)
        self.ffn_gate, self.ffn_up = (nn.Linear(width, sizes.hidden, bias=False) for _ in range(2))
        self.ffn_down = nn.Linear(sizes.hidden, width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, cache: Cache | None, mask: Tensor | None) -> Tensor:
        batch, length, _ = x.shape
        h, heads = self.attn_norm(x), (batch, length, -1, self.head_width)
        q, k, v = self.attn_q(h), self.attn_k(h), self.attn_v(h)
        q = F.rotary_embedding(q.view(heads).transpose(1, 2), cos, sin, interleaved=True)
        k = F.rotary_embedding(k.view(heads).transpose(1, 2), cos, sin, interleaved=True)
        v = v.view(heads).transpose(1, 2)
        if cache:
            k, v = cache.extend(self.layer, k, v)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, is_causal=length > 1 and mask is None, enable_gqa=True)
        x = x + self.attn_output(mixed.transpose(1, 2).flatten(2))
        h = self.ffn_norm(x)
        return x + self.ffn_down(F.silu(self.ffn_gate(h)) * self.ffn_up(h))


class Llama(nn.Module):
    def __init__(self, sizes: Sizes, frequencies: Tensor) -> None:
        """`frequencies` are the angles by which each pair of features turns from one token to the next."""
        super().__init__()
        self.sizes = sizes
        self.token_embd = nn.Embedding(sizes.vocabulary, sizes.width)
        self.blk = nn.ModuleList(Block(sizes, layer) for layer in range(sizes.layers))
        self.output_norm = nn.RMSNorm(sizes.width, sizes.eps)
        self.output = nn.Linear(sizes.width, sizes.vocabulary, bias=False)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def features(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        start, length = cache.length if cache else 0, tokens.shape[1]
        if cache and start + length > cache.capacity:
            raise ValueError(f"{start + length} tokens are more than the context of {cache.capacity}")
        places = plait.arange(start, start + length).unsqueeze(1)
        angles = places * self.frequencies
        # `is_causal` lines the first query up with the first key, so it will not do after earlier tokens.
        mask = plait.arange(start + length) <= places if start > 0 and length > 1 else None
        x, cos, sin = self.token_embd(tokens).float(), angles.cos(), angles.sin()
        for block in self.blk:
            x = block(x, cos, sin, cache, mask)
        if cache:
            cache.length += length
        return self.output_norm(x)

    def forward(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        """The logits of what follows each of `[batch, length]` tokens."""
        return self.output(self.features(tokens, cache))

    @plait.inference_mode()
    def next_logits(self, tokens: list[int], cache: Cache) -> Tensor:
        """Those of what follows `tokens`, which are added to the cache."""
        for part in plait.tensor([tokens]).split(256, 1):  # bounds the memory of a long prompt
            features = self.features(part, cache)
        return self.output(features[0, -1])

    def generate(self, prompt: list[int], cache: Cache, temperature: float = 0, top_k: int = 40) -> Iterator[int]:
        """The tokens that follow, until the cache is full; at a temperature of 0, each time the likeliest."""
        while True:
            logits = self.next_logits(prompt, cache)
            if temperature > 0:
                best, places = logits.topk(min(top_k, len(logits)))
                token = int(places[plait.multinomial(((best - best[0]) / temperature).softmax(0), 1)])
            else:
                token = int(logits.argmax())
            yield token
            if cache.length == cache.capacity:
                return
            prompt = [token]
