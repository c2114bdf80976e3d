"""Low-rank adapters (LoRA) beside the attention of a frozen Llama model."""

import plait
from llama_model import Llama
from plait import Tensor, nn

ADAPTED = ("attn_q", "attn_k", "attn_v", "attn_output")


class Adapted(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)  # so that the model starts as it was

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


def add_adapters(model: Llama, rank: int) -> dict[str, nn.Parameter]:
    """Returns their parameters, which are the only ones that train."""
    for block in model.blk:
        for name in ADAPTED:
            setattr(block, name, Adapted(getattr(block, name), rank))
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def load_adapters(model: Llama, path: str) -> None:
    state = plait.load(path)
    rank = next((x.shape[0] for name, x in state.items() if name.endswith("down.weight")), 1)
    if add_adapters(model, rank).keys() != state.keys():
        raise ValueError(f"{path} does not hold adapters for this model")
    model.load_state_dict(state, strict=False)
