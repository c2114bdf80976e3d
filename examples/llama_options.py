"""The command line that chat.py and lora.py share."""

import argparse
from collections.abc import Callable

import plait


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def new_parser(description: str | None, bits: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a GGUF file, or SmolLM2's name or folder")
    add("--bits", type=int, choices=(4, 8, 16, 32), default=bits, help="of the weights, unless they are in a GGUF file")
    add("--device", default="cpu", help="cpu, cuda[:N], opencl[:N] or gpu")
    add("--seed", type=int, default=0, help="decides the random choices")
    return parser


def run(parser: argparse.ArgumentParser, work: Callable[[argparse.Namespace], None]) -> None:
    options = parser.parse_args()
    try:
        plait.set_default_device(options.device)
        plait.manual_seed(options.seed)
        work(options)
    except (plait.Error, OSError, ValueError) as error:
        raise SystemExit(f"{parser.prog}: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
