"""GPT-2, with the parameter names of its published weights."""

from collections.abc import Iterator

import plait
from plait import Tensor, nn

F = nn.functional


class Projection(nn.Module):
    """A linear layer whose weight is stored as `[in, out]`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(plait.empty(inputs, outputs))
        self.bias = nn.Parameter(plait.empty(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.T, self.bias)


class Cache:
    """One layer's keys and values so far, in room for `capacity` tokens."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        batch, heads, count, width = keys.shape
        if self.length == 0:
            self.keys, self.values = (keys.new_empty(batch, heads, self.capacity, width) for _ in range(2))
        start, self.length = self.length, self.length + count
        self.keys[:, :, start : self.length] = keys
        self.values[:, :, start : self.length] = values
        return self.keys[:, :, : self.length], self.values[:, :, : self.length]


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1 = nn.LayerNorm(width)
        self.attn = nn.ModuleDict({"c_attn": Projection(width, 3 * width), "c_proj": Projection(width, width)})
        self.ln_2 = nn.LayerNorm(width)
        self.mlp = nn.ModuleDict({"c_fc": Projection(width, 4 * width), "c_proj": Projection(4 * width, width)})
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, cache: Cache | None) -> Tensor:
        """A cache that is not empty takes one token at a time, which may see all of it."""
        q, k, v = self.attn.c_attn(self.ln_1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        if cache:
            k, v = cache.extend(k, v)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=x.shape[1] > 1)
        x = x + self.dropout(self.attn.c_proj(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh")))


class GPT2(nn.Module):
    """Its matrices start unset, for `load_state_dict` to fill."""

    def __init__(self, vocabulary: int, context: int, width: int, layers: int, heads: int, dropout: float = 0) -> None:
        super().__init__()
        self.context = context
        self.wte = nn.Embedding.from_pretrained(plait.empty(vocabulary, width), freeze=False)
        self.wpe = nn.Embedding.from_pretrained(plait.empty(context, width), freeze=False)
        self.h = nn.ModuleList(Block(width, heads, dropout) for _ in range(layers))
        self.ln_f = nn.LayerNorm(width)

    def features(self, tokens: Tensor, caches: list[Cache] | None = None) -> Tensor:
        start = caches[0].length if caches else 0
        x = self.wte(tokens) + self.wpe.weight[start : start + tokens.shape[1]]
        for number, block in enumerate(self.h):
            x = block(x, caches[number] if caches else None)
        return self.ln_f(x)

    def forward(self, tokens: Tensor) -> Tensor:
        """The logits of what follows each of `[batch, length]` tokens."""
        return F.linear(self.features(tokens), self.wte.weight)

    @plait.inference_mode()
    def generate(self, prompt: list[int], count: int, temperature: float = 0, top_k: int = 40) -> Iterator[int]:
        """The next `count` tokens; at a temperature of 0, each time the likeliest."""
        if not prompt or len(prompt) + count > self.context:
            raise ValueError(f"{len(prompt)} tokens of prompt and {count} more are not within 1 to {self.context}")
        if not temperature >= 0:
            raise ValueError(f"the temperature must not be negative, but is {temperature}")
        caches = [Cache(len(prompt) + count) for _ in self.h]
        tokens = plait.tensor([prompt], device=self.wte.weight.device)
        for _ in range(count):
            logits = F.linear(self.features(tokens, caches)[:, -1], self.wte.weight)
            if temperature > 0:
                best, places = logits.topk(top_k)
                tokens = places.gather(1, plait.multinomial(((best - best[:, :1]) / temperature).softmax(1), 1))
            else:
                tokens = logits.argmax(1, keepdim=True)
            yield int(tokens)
