"""Loads published weights."""

import json

import hub
import plait
from gpt2_model import GPT2

# The settings of config.json that GPT2 takes, with their defaults, and those that it has built in.
SIZES = {"vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12, "resid_pdrop": 0.1}
FIXED = {
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def load(name: str) -> GPT2:
    config = hub.read(name, "config.json", lambda path: json.loads(path.read_bytes()))
    if config.get("model_type") != "gpt2":
        raise ValueError(f"{name} is not a GPT-2 model")
    if others := [key for key, value in FIXED.items() if config.get(key, value) != value]:
        raise ValueError(f"{name} differs from GPT-2 in {', '.join(others)}")
    model = GPT2(*(config.get(key, usual) for key, usual in SIZES.items()))
    weights = hub.read(name, "model.safetensors", plait.load)
    # Some files also hold the causal masks, and the embedding again under a second name.
    extras = (".attn.bias", ".attn.masked_bias", "lm_head.weight")
    model.load_state_dict({k.removeprefix("transformer."): v for k, v in weights.items() if not k.endswith(extras)})
    return model.eval()
