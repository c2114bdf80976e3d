"""Reads a Llama model from a GGUF file, or makes the contents of one from SmolLM2's published files."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import hub
import plait
from llama_model import Llama, Sizes
from plait import Tensor

Weights = dict[str, Tensor]
Metadata = dict[str, Any]

# From the names of transformers to GGUF's.
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{letter}_proj": f"attn_{letter}" for letter in "qkv"},
    "self_attn.o_proj": "attn_output",
    **{f"mlp.{name}_proj": f"ffn_{name}" for name in ("gate", "up", "down")},
}
SETTINGS = {
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_hidden_layers": "block_count",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
}
NORMAL_TOKEN, UNKNOWN_TOKEN, CONTROL_TOKEN, USER_TOKEN = 1, 2, 3, 4


def converted_metadata(name: str) -> Metadata:
    config, tokenizer, chat = (
        hub.read(name, f"{file}.json", lambda path: json.loads(path.read_bytes()))
        for file in ("config", "tokenizer", "tokenizer_config")
    )
    steps = [step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
    if config.get("model_type") != "llama" or config.get("rope_scaling") or steps != ["Digits", "ByteLevel"]:
        raise ValueError(f"{name} is not a SmolLM2 model; give any other Llama as a GGUF file")
    vocabulary = tokenizer["model"]["vocab"]
    tokens, special = sorted(vocabulary, key=vocabulary.get), {token["content"] for token in tokenizer["added_tokens"]}
    return {
        "general.architecture": "llama",
        **{f"llama.{ours}": config[theirs] for theirs, ours in SETTINGS.items()},
        "llama.attention.layer_norm_rms_epsilon": np.float32(config["rms_norm_eps"]),
        "llama.rope.freq_base": np.float32(config["rope_theta"]),
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [CONTROL_TOKEN if token in special else NORMAL_TOKEN for token in tokens],
        "tokenizer.ggml.merges": [x if isinstance(x, str) else " ".join(x) for x in tokenizer["model"]["merges"]],
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.ggml.add_bos_token": False,
        **({"tokenizer.chat_template": chat["chat_template"]} if "chat_template" in chat else {}),
    }


def converted(name: str, bits: int) -> tuple[Weights, Metadata]:
    """Of a name on Hugging Face or a folder, with matrices of 32, 16, 8 or 4 bits."""
    metadata, weights = converted_metadata(name), {}
    head_width = metadata["llama.embedding_length"] // metadata["llama.attention.head_count"]
    for key, published in hub.read(name, "model.safetensors", lambda path: plait.load(path, mmap=True)).items():
        ours, x = key, published
        for theirs, new in NAMES.items():
            ours = ours.replace(theirs, new)
        if ours.endswith(("attn_q.weight", "attn_k.weight")):
            # transformers turns the two halves of a head, and GGUF neighbouring features.
            x = x.view(-1, 2, head_width // 2, x.shape[1]).transpose(1, 2).reshape(x.shape)
        if x.ndim == 1 or bits >= 16:
            weights[ours] = x.to(plait.half if x.ndim > 1 and bits == 16 else plait.float32)
        else:
            # The logits suffer most from rounding, so as in llama.cpp's files their weight keeps more bits.
            weights[ours] = plait.quantize(x, bits if ours.startswith("blk.") else 8).float()
    return weights, metadata


def read(name: str, bits: int) -> tuple[Weights, Metadata]:
    """`bits` is for a model that is not a GGUF file already."""
    if name.lower().endswith(".gguf") or Path(name).is_file():
        return plait.load(name), plait.load_metadata(name)
    return converted(name, bits)


def model_of(weights: Weights, metadata: Metadata) -> Llama:
    if (architecture := metadata.get("general.architecture")) != "llama" or metadata.get("llama.expert_count"):
        raise ValueError(f"this reads dense models of the architecture 'llama', and the file's is {architecture!r}")
    own = {key.removeprefix("llama."): value for key, value in metadata.items()}
    if (scaling := own.get("rope.scaling.type", "linear")) not in ("none", "linear"):
        raise ValueError(f"this does not scale rotary embeddings by {scaling!r}")
    try:
        width, heads = own["embedding_length"], own["attention.head_count"]
        sizes = Sizes(
            vocabulary=weights["token_embd.weight"].shape[0],
            width=width,
            hidden=own["feed_forward_length"],
            layers=own["block_count"],
            heads=heads,
            key_heads=own.get("attention.head_count_kv", heads),
            head_width=own.get("attention.key_length", width // heads),
            eps=float(own["attention.layer_norm_rms_epsilon"]),
        )
    except KeyError as error:
        raise ValueError(f"the file lacks {error}") from None
    weights = {"output.weight": weights["token_embd.weight"]} | weights
    turning = own.get("rope.dimension_count", sizes.head_width)
    stretch = (scaling == "linear" and own.get("rope.scaling.factor", own.get("rope.scale_linear"))) or 1
    frequencies = float(own.get("rope.freq_base", 10_000)) ** (-plait.arange(0, turning, 2) / turning) / stretch
    frequencies = frequencies / weights.pop("rope_freqs.weight", 1)
    with plait.device("meta"):
        model = Llama(sizes, frequencies)
    model.load_state_dict(weights, assign=True)
    return model.requires_grad_(False).eval()
