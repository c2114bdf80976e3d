"""Chats with SmolLM2, or with the Llama-family model in a GGUF file."""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import islice, takewhile

import llama_files
import plait
from llama_lora import load_adapters
from llama_model import Cache, Llama
from llama_options import new_parser, positive, run
from llama_text import Text


class Chat:
    def __init__(self, model: Llama, text: Text, context: int) -> None:
        self.model, self.text, self.cache = model, text, Cache(model.sizes, context)
        self.messages: list[dict[str, str]] = []
        self.tokens: list[int] = []
        plait.eval(model.next_logits([0], self.cache))  # the first call lays the weights out, and would spoil the pace

    def reply(self, message: str, most_tokens: int, temperature: float) -> None:
        self.messages.append({"role": "user", "content": message})
        if not (prompt := self.text.prompt(self.messages)):
            raise ValueError("the message is empty")
        # What the cache has of the earlier turns is not read again.
        pairs = zip(self.tokens[: self.cache.length], prompt[:-1], strict=False)
        self.cache.length = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        self.tokens, unread = prompt, prompt[self.cache.length :]
        stream, said, times = self.text.tokenizer.decode_stream(), "", [time.perf_counter()]
        for token in islice(self.model.generate(unread, self.cache, temperature), most_tokens):
            times.append(time.perf_counter())
            self.tokens.append(token)
            if token in self.text.ends:
                break
            said += (piece := stream.step(token) or "")
            print(piece, end="", flush=True)
        print(flush=True)
        self.messages.append({"role": "assistant", "content": said})
        pace = f"read {len(unread)} tokens at {len(unread) / (times[1] - times[0]):.0f} a second"
        if (count := len(times) - 2) > 0:
            pace += f", and wrote {count} at {count / (times[-1] - times[1]):.0f} a second"
        print(f"[{pace}]", file=sys.stderr)


def typed_messages() -> Iterator[str]:
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def chat(options: argparse.Namespace) -> None:
    if not options.temperature >= 0:
        raise ValueError(f"the temperature must not be negative, but is {options.temperature}")
    weights, metadata = llama_files.read(options.model, options.bits)
    if options.save:
        plait.save(weights, options.save, metadata=metadata, format="gguf")
        return
    model = llama_files.model_of(weights, metadata)
    if options.adapter:
        load_adapters(model, options.adapter)
    talk = Chat(model, Text(metadata), min(options.context, metadata.get("llama.context_length", options.context)))
    for message in options.messages or typed_messages():
        talk.reply(message, options.tokens, options.temperature)


if __name__ == "__main__":
    parser = new_parser(__doc__, bits=8)
    parser.add_argument("messages", nargs="*", help="your turns; without any, they are read as you type them")
    parser.add_argument("--tokens", type=positive, default=512, help="the most in a reply")
    parser.add_argument("--context", type=positive, default=4096, help="the most tokens in the whole chat")
    parser.add_argument("--temperature", type=float, default=0.4, help="0 takes the likeliest token each time")
    parser.add_argument("--adapter", help="a file that the lora example saved")
    parser.add_argument("--save", metavar="FILE", help="write the model as GGUF, and do not chat")
    run(parser, chat)
