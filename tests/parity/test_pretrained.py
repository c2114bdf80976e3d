"""The examples' models with their published weights, against those of the transformers and timm packages."""

import os
import subprocess
from itertools import islice
from pathlib import Path

import numpy as np
import timm
import torch
from numpy.testing import assert_allclose
from PIL import Image
from transformers import AutoModelForCausalLM, AutoTokenizer

import llama_files
import plait
from llama_model import Cache


def test_smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    ours = llama_files.model_of(*llama_files.read(name, 32))
    theirs = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    prompt = AutoTokenizer.from_pretrained(name).encode("In a distant valley, scientists found")
    tokens = theirs.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=50)
    added = tokens[0, len(prompt) :].tolist()
    assert list(islice(ours.generate(prompt, Cache(ours.sizes, 100)), len(added))) == added
    got, want = ours(plait.from_dlpack(tokens)).numpy(force=True), theirs(tokens).logits.numpy(force=True)
    print("largest difference", abs(got - want).max())
    assert_allclose(got, want, rtol=0, atol=1e-3)


def test_resnet18(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(pixels).resize((640, 480)).save(tmp_path / "picture.jpg")
    program = Path(os.environ["PLAIT_BIN"], "resnet18")
    subprocess.run([program, tmp_path / "picture.jpg", "--save", tmp_path / "seen.npz"], check=True)
    seen = np.load(tmp_path / "seen.npz")
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    want = theirs(torch.tensor(seen["input"])).numpy(force=True)
    print("largest difference", abs(seen["logits"] - want).max())
    assert_allclose(seen["logits"], want, rtol=0, atol=1e-3)
