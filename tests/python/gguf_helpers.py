"""Files and weights from the gguf package, which is llama.cpp's own."""

import gguf
import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

import plait

FORMATS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL"]


def random_blocks(name, *shape, seed=0):
    """Any bytes, but that the high one of each float16 keeps it finite."""
    length, size = GGML_QUANT_SIZES[Type[name]]
    blocks = np.random.default_rng(seed).integers(0, 256, (*shape[:-1], shape[-1] // length, size), np.uint8)
    blocks[..., [1, 3, -3, -1]] = blocks[..., [1, 3, -3, -1]] & 0x87 | 0x18
    return blocks.reshape(*shape[:-1], -1)


def decoded(blocks, name):
    return gguf.quants.dequantize(blocks, Type[name])


def random_weight(name, *shape):
    blocks = random_blocks(name, *shape)
    return plait.QuantizedTensor.from_blocks(plait.tensor(blocks), name, shape), decoded(blocks, name)


def write(path, tensors, prepare=lambda writer: None, **options):
    """Each of `tensors` is an array, or blocks and the name of their type."""
    writer = gguf.GGUFWriter(path, "test", **options)
    prepare(writer)
    for name, x in tensors.items():
        if isinstance(x, tuple):
            writer.add_tensor(name, x[0], raw_dtype=Type[x[1]])
        else:
            writer.add_tensor(name, x)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
