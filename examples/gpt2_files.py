"""Finds and loads published weights."""

import json
from pathlib import Path

from huggingface_hub import hf_hub_download

import plait
from gpt2_model import GPT2


def find(model: str, name: str) -> Path:
    """A file of a model, which is a folder or a name on Hugging Face."""
    path = Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    return path


def load(name: str) -> GPT2:
    config = json.loads(find(name, "config.json").read_bytes())
    if config.get("model_type") != "gpt2":
        raise ValueError(f"{name} is not a GPT-2 model")
    model = GPT2(*(config[key] for key in ("vocab_size", "n_positions", "n_embd", "n_layer", "n_head", "resid_pdrop")))
    weights = plait.load(find(name, "model.safetensors"))
    # Some files also hold the causal masks, and the embedding again under a second name.
    extras = (".attn.bias", ".attn.masked_bias", "lm_head.weight")
    model.load_state_dict({k.removeprefix("transformer."): v for k, v in weights.items() if not k.endswith(extras)})
    return model.eval()
