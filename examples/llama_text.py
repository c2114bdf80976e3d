"""The tokenizer and the chat template that a GGUF file describes."""

import json
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import CompiledTokenizer, Tokenizer

from llama_files import CONTROL_TOKEN, NORMAL_TOKEN, UNKNOWN_TOKEN, USER_TOKEN, Metadata

# Some files give only the end of a text, though their model ends its turn by one of these.
ENDS_OF_TURNS = ("<|eot_id|>", "<|im_end|>", "<|end|>")
SPACE = "▁"

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# How a byte-level tokenizer first cuts a text up, by GGUF's name for that.
SPLITS = {
    "gpt-2": [BYTES],
    "smollm": [{"type": "Digits", "individual_digits": True}, BYTES],
    "llama-bpe": [
        {"type": "Split", "pattern": {"Regex": LLAMA3_WORDS}, "behavior": "Isolated", "invert": False},
        BYTES | {"use_regex": False},
    ],
}


def byte_level_parts(own: Metadata, vocabulary: dict[str, int]) -> dict[str, Any]:
    if (split := own.get("pre")) not in SPLITS:
        raise ValueError(f"the file's pre-tokenizer is {split!r}, and this knows only {', '.join(SPLITS)}")
    merges = [merge.split(" ") for merge in own["merges"]]
    return {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "ignore_merges": split == "llama-bpe"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": SPLITS[split]},
        "decoder": BYTES,
    }


def sentencepiece_parts(own: Metadata, vocabulary: dict[str, int]) -> dict[str, Any]:
    """SentencePiece joins any two pieces that make a third, the best scored first."""
    normal = {token: i for token, i in vocabulary.items() if own["token_type"][i] == NORMAL_TOKEN}
    best_first = sorted(normal, key=lambda token: -own["scores"][normal[token]])
    merges = [(x[:i], x[i:]) for x in best_first for i in range(1, len(x)) if x[:i] in normal and x[i:] in normal]
    prefix = [{"type": "Prepend", "prepend": SPACE}] if own.get("add_space_prefix", True) else []
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
    decoders = [{"type": "Replace", "pattern": {"String": SPACE}, "content": " "}, {"type": "ByteFallback"}]
    return {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "byte_fallback": True},
        "normalizer": {"type": "Sequence", "normalizers": [*prefix, spaces]},
        "decoder": {"type": "Sequence", "decoders": [*decoders, {"type": "Fuse"}]},
    }


def tokenizer_of(own: Metadata) -> CompiledTokenizer:
    if (parts := {"gpt2": byte_level_parts, "llama": sentencepiece_parts}.get(own["model"])) is None:
        raise ValueError(f"the file's tokenizer is {own['model']!r}, and this knows only 'gpt2' and 'llama'")
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": i, "content": token, "special": kind != USER_TOKEN, **plain}
        for i, (token, kind) in enumerate(zip(own["tokens"], own["token_type"], strict=True))
        if kind in (UNKNOWN_TOKEN, CONTROL_TOKEN, USER_TOKEN)
    ]
    vocabulary = {token: i for i, token in enumerate(own["tokens"])}
    return Tokenizer.from_str(json.dumps({"version": "1.0", "added_tokens": added, **parts(own, vocabulary)})).compile()


def refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class Text:
    def __init__(self, metadata: Metadata) -> None:
        own = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
        try:
            self.tokenizer = tokenizer_of(own)
            self.start, self.end = own["bos_token_id"], own["eos_token_id"]
        except KeyError as error:
            raise ValueError(f"the file's tokenizer lacks {error}") from None
        self.adds_start = own.get("add_bos_token", own["model"] == "llama" or own.get("pre") == "llama-bpe")
        self.ends = {self.end, own.get("eot_token_id"), *map(self.tokenizer.token_to_id, ENDS_OF_TURNS)}
        self.template = metadata.get("tokenizer.chat_template")

    def encode(self, text: str) -> list[int]:
        tokens = self.tokenizer.encode(text).ids
        return [self.start, *tokens] if self.adds_start and tokens[:1] != [self.start] else tokens

    def prompt(self, messages: list[dict[str, str]]) -> list[int]:
        """What the model continues to answer the last of `messages`. With no template it continues their text."""
        if self.template is None:
            return self.encode("".join(message["content"] for message in messages))
        # The template is code from the file.
        sandbox = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        marks = {"bos_token": self.tokenizer.id_to_token(self.start), "eos_token": self.tokenizer.id_to_token(self.end)}
        try:
            template = sandbox.from_string(self.template, {"raise_exception": refuse, **marks})
            return self.encode(template.render(messages=messages, add_generation_prompt=True))
        except TemplateError as error:
            raise ValueError(f"the file's chat template fails: {error}") from None
