"""Fine-tunes a language model on a text file, with low-rank adapters over its 4-bit weights."""

import argparse
from pathlib import Path

from charset_normalizer import from_path
from tqdm import trange

import llama_files
import plait
from llama_lora import add_adapters
from llama_options import new_parser, positive, run
from llama_text import Text


def finetune(options: argparse.Namespace) -> None:
    if (text := from_path(options.text).best()) is None:
        raise ValueError(f"{options.text} is not text")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    weights, metadata = llama_files.read(options.model, options.bits)
    tokens = plait.tensor(Text(metadata).encode(str(text).replace("\r\n", "\n")))
    if (length := min(options.length, len(tokens) - 1)) < 1:
        raise ValueError(f"{options.text} has too little text to learn from")
    model = llama_files.model_of(weights, metadata)
    adapters = add_adapters(model, options.rank)

    windows, losses = tokens.unfold(0, length + 1, 1), []
    optimizer = plait.optim.AdamW(adapters.values(), lr=options.rate)
    for _ in (progress := trange(options.steps, unit="step")):
        batch = windows[plait.randint(len(windows), (options.batch,))]
        loss = plait.nn.functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        plait.nn.utils.clip_grad_norm_(adapters.values(), 1.0)
        optimizer.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{losses[-1]:.3f}")

    plait.save(adapters, options.out)
    print(f"the loss went from {losses[0]:.3f} to {losses[-1]:.3f}; chat with --adapter {options.out}")


if __name__ == "__main__":
    parser = new_parser(__doc__, bits=4)
    parser.add_argument("text", type=Path)
    parser.add_argument("--out", type=Path, default=Path("adapter.safetensors"), help="the file to save in")
    parser.add_argument("--steps", type=positive, default=50, help="updates to make")
    parser.add_argument("--batch", type=positive, default=2, help="passages in a step")
    parser.add_argument("--length", type=positive, default=64, help="tokens in a passage")
    parser.add_argument("--rank", type=positive, default=8, help="of each adapter")
    parser.add_argument("--rate", type=float, default=1e-3, help="the learning rate")
    run(parser, finetune)
