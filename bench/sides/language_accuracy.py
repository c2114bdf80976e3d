"""Prints, for each file, the mean KL divergence of plait and of llama.cpp from the float32 model, in nats a token.

language_accuracy.py THREADS MILLIONS KIND...
"""

import sys

import numpy as np

import plait
from language import CONTEXT, LlamaCppRunner, PlaitRunner, Runner, path_of, tokens_path

PASSAGES = 6


def log_probabilities(runner: Runner, tokens: list[int]) -> plait.Tensor:
    runner.keep(0)
    return plait.tensor(runner.all_logits(tokens)).log_softmax(1)


def main(threads: int, millions: int, kinds: list[str]) -> None:
    plait.set_num_threads(threads)
    passages = np.load(tokens_path())[: PASSAGES * CONTEXT].reshape(PASSAGES, CONTEXT).tolist()
    exact = PlaitRunner(path_of(millions, "F32")).model
    truths = [exact(plait.tensor([tokens]))[0].log_softmax(1) for tokens in passages]
    for path in (path_of(millions, kind) for kind in kinds):
        for runner in (PlaitRunner(path), *(LlamaCppRunner(path, threads, flash) for flash in (False, True))):
            guesses = (log_probabilities(runner, tokens) for tokens in passages)
            total = sum(float((p.exp() * (p - q)).sum()) for p, q in zip(truths, guesses, strict=True))
            print(total / (PASSAGES * CONTEXT), end=" ")
        print(flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
