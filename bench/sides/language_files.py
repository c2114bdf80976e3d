"""Makes the files of the language group that are missing: language_files.py MILLIONS:KIND...

plait converts SmolLM2's published weights, and llama.cpp quantises them. The text is that of Python's own manual.
"""

import ctypes
import sys
from pydoc_data.topics import topics

import numpy as np
from tokenizers import Tokenizer

from language import FOLDER, path_of, quiet_llama_cpp, tokens_path

# isort: split
import hub
import llama_files
import plait


def name_of(millions: int) -> str:
    return f"HuggingFaceTB/SmolLM2-{millions}M-Instruct"


def make(millions: int, kind: str) -> None:
    if (path := path_of(millions, kind)).exists():
        return
    if kind in ("F16", "F32"):
        weights, metadata = llama_files.converted(name_of(millions), int(kind[1:]))
        plait.save(weights, path, metadata=metadata)
        return
    make(millions, "F16")
    api, partial = quiet_llama_cpp(), path.with_suffix(".partial")
    settings = api.llama_model_quantize_default_params()
    settings.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if api.llama_model_quantize(bytes(path_of(millions, "F16")), bytes(partial), ctypes.byref(settings)) != 0:
        raise SystemExit(f"bench: llama.cpp cannot make {path}")
    partial.rename(path)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for argument in sys.argv[1:]:
        size, _, kind = argument.partition(":")
        make(int(size), kind)
    if not tokens_path().exists():
        tokenizer = Tokenizer.from_file(str(hub.find(name_of(int(size)), "tokenizer.json")))
        np.save(tokens_path(), tokenizer.encode("\n".join(topics[x] for x in ("execmodel", "objects", "types"))).ids)
