"""The chat and LoRA examples, on SmolLM2's published weights."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401  safetensors then reads bfloat16
import numpy as np
import pytest
from huggingface_hub.errors import HfHubHTTPError
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import hub
import llama_files
import plait
from llama_model import Cache
from llama_text import Text

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PASSAGE = "Don't panic: 42 is the answer,\n  said the naïve zebra 🦓. It went on to explain why, at great length."


def run(program, *arguments, fails=False, typed=None):
    command = [sys.executable, "-B", Path(hub.__file__).with_name(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, input=typed)
    assert done.returncode == int(fails) and "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="module")
def published():
    try:
        hub.find(NAME, "model.safetensors")
    except OSError as error:
        refusal = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error.__cause__.__cause__
        if isinstance(refusal, HfHubHTTPError) and refusal.response.status_code in (403, 404):
            pytest.skip(f"this mirror of Hugging Face lacks {NAME}")
        raise


@pytest.fixture(scope="module")
def tokens(published):
    return Tokenizer.from_file(str(hub.find(NAME, "tokenizer.json"))).compile().encode(PASSAGE).ids


@pytest.fixture(scope="module")
def logits(tokens):
    """From NumPy, with the names and the rotary embedding of transformers."""
    w = {k.removeprefix("model."): v for k, v in load_file(hub.find(NAME, "model.safetensors")).items()}
    turns = np.exp(1j * np.arange(len(tokens))[:, None] * 1e5 ** -(np.arange(32) / 32))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[f"{name}.weight"].astype("d")

    def project(x, name):
        return x @ w[f"{name}.weight"].astype("d").T

    x = w["embed_tokens.weight"][tokens].astype("d")
    for layer in (f"layers.{number}" for number in range(30)):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (project(h, f"{layer}.self_attn.{c}_proj").reshape(len(x), -1, 64).swapaxes(0, 1) for c in "qkv")
        q, k = ((a[..., :32] + 1j * a[..., 32:]) * turns for a in (q, k))
        scores = np.where(np.tri(len(x)), (q @ k.repeat(3, 0).conj().mT).real / 8, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = weights / weights.sum(-1, keepdims=True) @ v.repeat(3, 0)
        x = x + project(mixed.swapaxes(0, 1).reshape(len(x), -1), f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = project(h, f"{layer}.mlp.gate_proj"), project(h, f"{layer}.mlp.up_proj")
        x = x + project(gate * (1 + np.tanh(gate / 2)) / 2 * up, f"{layer}.mlp.down_proj")
    return project(norm(x, "norm"), "embed_tokens")


def test_the_model_gives_numpys_logits_whole_and_through_its_cache(tokens, logits):
    weights, metadata = llama_files.read(NAME, 16)
    model = llama_files.model_of(weights, metadata)
    assert Text(metadata).encode(PASSAGE) == tokens
    assert_allclose(model(plait.tensor([tokens]))[0].numpy(), logits, atol=2e-3)
    cache = Cache(model.sizes, len(tokens))
    for start, end in [(0, 9), (9, 10), (10, 20), (20, 21)]:
        assert_allclose(model.next_logits(tokens[start:end], cache).numpy(), logits[end - 1], atol=0.05)
    with pytest.raises(ValueError, match="context"):
        model.next_logits(tokens, cache)


def test_eight_bits_change_the_predictions_little(tokens, logits):
    ours = llama_files.model_of(*llama_files.read(NAME, 8))(plait.tensor([tokens]))[0].log_softmax(1).numpy()
    exact = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    assert 0 < (np.exp(exact) * (exact - ours)).sum(1).mean() < 0.01


def test_a_sentencepiece_vocabulary_joins_by_score_and_falls_back_to_bytes():
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "c", "ab", "bc", "▁a"]
    own = {"model": "llama", "tokens": pieces, "token_type": [2, 3, 3] + [6] * 256 + [1] * 7, "bos_token_id": 1}
    own |= {"eos_token_id": 2, "scores": [0.0] * 263 + [-2.0, -1.0, -3.0]}
    text = Text({f"tokenizer.ggml.{key}": value for key, value in own.items()})
    got = text.encode("abc é</s>")
    assert [pieces[i] for i in got] == ["<s>", "▁a", "bc", "▁", "<0xC3>", "<0xA9>", "</s>"]
    assert text.tokenizer.decode(got) == " abc é"


def test_chat_answers_from_a_file_and_remembers_its_turns(tmp_path, published):
    run("chat.py", "--model", NAME, "--save", tmp_path / "model.gguf")
    typed = "What is the capital of France?\nAnd of Italy?\n"
    done = run("chat.py", "--model", tmp_path / "model.gguf", "--temperature=0", "--tokens=12", typed=typed)
    first, second = done.stdout.splitlines()
    assert "Paris" in first and "Rome" in second and done.stderr.count("a second]") == 2
    plait.save({}, tmp_path / "other.gguf", metadata={"general.architecture": "mamba"})
    assert "'mamba'" in run("chat.py", "x", "--model", tmp_path / "other.gguf", fails=True).stderr
    assert "config.json" in run("chat.py", "x", "--model", tmp_path, fails=True).stderr


def test_lora_learns_an_answer_from_a_file_that_windows_saved(tmp_path, published):
    lesson = "<|im_start|>user\r\nPassword?<|im_end|>\r\n<|im_start|>assistant\r\nnaïve zebra<|im_end|>\r\n"
    (tmp_path / "text.txt").write_bytes((lesson * 8).encode("utf-16"))
    shared, adapter = ["--model", NAME, "--bits=4"], tmp_path / "new/adapter.safetensors"
    said = run(
        "lora.py", tmp_path / "text.txt", *shared, "--out", adapter, "--steps=20", "--batch=1", "--length=40"
    ).stdout
    first, last = (float(word.rstrip(";")) for word in said.split() if word[0].isdigit())
    assert last < first / 4
    assert "zebra" in run("chat.py", "Password?", *shared, "--adapter", adapter, "--temperature=0", "--tokens=8").stdout
