"""Generates text with GPT-2's published weights, or fine-tunes them on a text file."""

import argparse
import shutil
from pathlib import Path

from charset_normalizer import from_path
from tokenizers import CompiledTokenizer, Tokenizer
from tqdm import trange

import hub
import plait
from gpt2_files import load


def load_tokenizer(name: str) -> CompiledTokenizer:
    return hub.read(name, "tokenizer.json", lambda path: Tokenizer.from_file(str(path))).compile()


def generate(options: argparse.Namespace) -> None:
    model, tokenizer = load(options.model), load_tokenizer(options.model)
    stream = tokenizer.decode_stream()
    print(options.prompt, end="", flush=True)
    for token in model.generate(tokenizer.encode(options.prompt).ids, options.tokens, options.temperature):
        if token == model.wte.num_embeddings - 1:  # the end of a text
            break
        print(stream.step(token) or "", end="", flush=True)
    print()


def finetune(options: argparse.Namespace) -> None:
    if (text := from_path(options.text).best()) is None:
        raise ValueError(f"{options.text} is not text")
    model, tokenizer = load(options.model), load_tokenizer(options.model)
    tokens = plait.tensor(tokenizer.encode(str(text).replace("\r\n", "\n")).ids)
    if (length := min(options.length, model.context, len(tokens) - 1)) < 1:
        raise ValueError(f"{options.text} has too little text to learn from")
    options.out.mkdir(parents=True, exist_ok=True)

    windows = tokens.unfold(0, length + 1, 1)
    optimizer = plait.optim.AdamW(model.train().parameters(), lr=options.rate)
    for _ in (progress := trange(options.steps, unit="step")):
        batch = windows[plait.randint(len(windows), (options.batch,))]
        loss = plait.nn.functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        plait.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        progress.set_postfix(loss=f"{loss:.3f}")

    plait.save(model.state_dict(), options.out / "model.safetensors")
    for name in ("config.json", "tokenizer.json"):
        if (source := hub.find(options.model, name)).resolve() != (options.out / name).resolve():
            shutil.copyfile(source, options.out / name)
    print(f"saved in {options.out}; use it with --model")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--model", default="openai-community/gpt2", help="a name on Hugging Face, or a folder")
    shared.add_argument("--device", default="cpu", help="cpu, cuda[:N], opencl[:N] or gpu")
    shared.add_argument("--seed", type=int, default=0, help="decides the random choices")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    style = {"parents": [shared], "formatter_class": argparse.ArgumentDefaultsHelpFormatter}

    command = commands.add_parser("generate", help="continue a prompt", **style)
    command.set_defaults(run=generate)
    command.add_argument("prompt")
    command.add_argument("--tokens", type=positive, default=50, help="how many to add")
    command.add_argument("--temperature", type=float, default=0.8, help="0 takes the likeliest token each time")

    command = commands.add_parser("finetune", help="train on a text file", **style)
    command.set_defaults(run=finetune)
    command.add_argument("text", type=Path)
    command.add_argument("--out", type=Path, default=Path("finetuned"), help="the folder to save in")
    command.add_argument("--steps", type=positive, default=100, help="updates to make")
    command.add_argument("--batch", type=positive, default=4, help="passages in a step")
    command.add_argument("--length", type=positive, default=64, help="tokens in a passage")
    command.add_argument("--rate", type=float, default=5e-5, help="the learning rate")

    options = parser.parse_args()
    try:
        plait.set_default_device(options.device)
        plait.manual_seed(options.seed)
        options.run(options)
    except (plait.Error, OSError, ValueError) as error:
        raise SystemExit(f"gpt2: {error}") from None


if __name__ == "__main__":
    main()
