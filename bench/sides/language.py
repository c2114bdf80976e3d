"""SmolLM2 from one GGUF file: in plait as the chat example has it, and in llama.cpp through its C interface."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from noise import Shape

PREFIX = "language_"
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "plait/models")
CONTEXT = 512

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))


def path_of(millions: int, kind: str) -> Path:
    return FOLDER / f"SmolLM2-{millions}M-Instruct-{kind}.gguf"


def tokens_path() -> Path:
    return FOLDER / "tokens.npy"


@cache
def quiet_llama_cpp() -> ModuleType:
    import llama_cpp

    llama_cpp.ignore_log = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(llama_cpp.ignore_log, None)
    llama_cpp.llama_backend_init()
    return llama_cpp


class PlaitRunner:
    def __init__(self, path: Path) -> None:
        import llama_files
        from llama_model import Cache

        self.model = llama_files.model_of(*llama_files.read(str(path), 0))
        self.cache = Cache(self.model.sizes, CONTEXT)

    def keep(self, length: int) -> None:
        self.cache.length = length

    def next_logits(self, tokens: list[int]) -> np.ndarray:
        return self.model.next_logits(tokens, self.cache).numpy()

    def all_logits(self, tokens: list[int]) -> np.ndarray:
        import plait

        return self.model(plait.tensor([tokens]), self.cache)[0].numpy()


class LlamaCppRunner:
    def __init__(self, path: Path, threads: int, flash_attention: bool) -> None:
        self.api = api = quiet_llama_cpp()
        self.model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx = settings.n_batch = CONTEXT
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash_attention)
        self.context = api.llama_init_from_model(self.model, settings)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self.model))

    def __del__(self) -> None:
        self.api.llama_free(self.context)
        self.api.llama_model_free(self.model)

    def keep(self, length: int) -> None:
        self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, length, -1)

    def decode(self, tokens: list[int], rows: int) -> np.ndarray:
        ids, wanted = (ctypes.c_int32 * len(tokens))(*tokens), (ctypes.c_int8 * len(tokens))()
        wanted[-rows:] = [1] * rows
        batch = self.api.llama_batch_get_one(ids, len(tokens))
        batch.logits = wanted
        if self.api.llama_decode(self.context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        return np.ctypeslib.as_array(self.api.llama_get_logits(self.context), (rows, self.vocabulary))

    def next_logits(self, tokens: list[int]) -> np.ndarray:
        return self.decode(tokens, 1)[0]

    def all_logits(self, tokens: list[int]) -> np.ndarray:
        return self.decode(tokens, len(tokens))


Runner = PlaitRunner | LlamaCppRunner


def language_step(
    make: Callable[[Path], Runner], work: str, kind: str, shapes: list[Shape]
) -> Callable[[], np.ndarray]:
    """`shapes` are the millions of weights, and the lengths of the prompt and of what follows it."""
    (millions,), (given, added) = shapes
    runner, tokens = make(path_of(millions, kind)), np.load(tokens_path())[: given + added].tolist()

    def read_prompt() -> np.ndarray:
        runner.keep(0)
        return runner.next_logits(tokens[:given])

    def generate() -> np.ndarray:
        """Both sides find the likeliest token, and then go on with the text's own so that they stay comparable."""
        runner.keep(given)
        for token in tokens[given:]:
            (logits := runner.next_logits([token])).argmax()
        return logits

    read_prompt()
    return read_prompt if work == f"{PREFIX}prompt" else generate
