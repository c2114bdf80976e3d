"""What is measured, and the targets. A new kind of work also needs a function of its name on each side."""

from dataclasses import replace
from itertools import pairwise

from rows import BANDWIDTH, FMA_PEAK, LONG_SUM_TOLERANCE, Group, Pace, Reads, Row, Shape
from sweeps import SWEEPS


def chains(sizes: dict[str, int]) -> list[Row]:
    return [
        row
        for name, n in sizes.items()
        for row in [
            Row(f"GELU written out, {name}", "gelu", [(n,)]),
            Row(f"polynomial, {name}", "polynomial", [(n,)]),
            Row(f"broadcast formula, {name}", "broadcast", [(n // 512, 512), (n // 512, 1), (512,), (512,)]),
            Row(f"chain ending in a sum, {name}", "chain_sum", [(n,), (n,)]),
        ]
    ]


SMALL = [
    Row("add, 16 elements", "add", [(16,), (16,)]),
    Row("scale, 16 elements", "scale", [(16,)]),
    Row("view, 16 elements", "view", [(16,)]),
    Row("sum, 16 elements", "sum", [(16,)]),
    Row("matmul, 8×8", "matmul", [(8, 8), (8, 8)]),
    Row("three operations and backward", "backward", [(16,), (16,)]),
]

CHAINS = chains({"64K": 1 << 16, "1M": 1 << 20, "16M": 1 << 24})

LINE, SQUARE, NARROW = (1 << 20,), (1024, 1024), (400_000, 2)


def along_each_axis(work: str, tolerance: float) -> list[Row]:
    return [
        Row(f"{work} along {axis}, {rows}×{columns}", f"{work}_{axis}", [(rows, columns)], tolerance=tolerance)
        for rows, columns in (SQUARE, NARROW)
        for axis in (0, 1)
    ]


SINGLE = [
    *(Row(work, work, [LINE, LINE]) for work in ("add", "mul", "div")),
    Row("scale", "scale", [LINE]),
    Row("add a row, 1024×1024", "add", [SQUARE, SQUARE[1:]]),
    *(Row(work, work, [LINE]) for work in ("exp", "log", "tanh", "sin")),
    *(Row(f"cast to {dtype}", f"to_{dtype}", [LINE], tolerance=0) for dtype in ("float16", "float64", "int32")),
    Row("cast from uint8", "from_uint8", [LINE], tolerance=0),
    Row("where", "where", [LINE, LINE, LINE], tolerance=0),
    Row("transposed copy, 1024×1024", "transposed_copy", [SQUARE], tolerance=0),
    Row("transposed copy, 1500×700", "transposed_copy", [(1500, 700)], tolerance=0),
    *(
        row
        for work, tolerance in {"sum": LONG_SUM_TOLERANCE, "max": 0, "argmax": 0, "var": LONG_SUM_TOLERANCE}.items()
        for row in [Row(work, work, [LINE], tolerance=tolerance), *along_each_axis(work, tolerance)]
    ),
    *(Row(f"mean along {axis}, 1024×1024", f"mean_{axis}", [SQUARE]) for axis in (0, 1)),
    Row("cumsum", "cumsum_0", [LINE], tolerance=LONG_SUM_TOLERANCE),
    *(Row(f"cumsum along {axis}, 1024×1024", f"cumsum_{axis}", [SQUARE]) for axis in (0, 1)),
    # NumPy's sort returns no indices.
    Row("sort", "sort", [LINE], tolerance=0, without=("NumPy",)),
    Row("sort each row, 1024×1024", "sort", [SQUARE], tolerance=0, without=("NumPy",)),
    Row("stable argsort", "argsort", [LINE], tolerance=0),
    Row("select half by a mask", "mask", [LINE, LINE], tolerance=0),
    Row("select 4096 rows of 8192×256", "rows", [(8192, 256), (4096,)], tolerance=0, reads=Reads(4096 * (256 * 4 + 8))),
    Row("softmax, 1024×1024", "softmax", [SQUARE]),
    Row("layer norm, 1024×1024", "layer_norm", [SQUARE, SQUARE[1:], SQUARE[1:]]),
]

MATMUL = [
    *(Row(f"{n}³", "matmul", [(n, n), (n, n)]) for n in (16, 64, 128, 256, 512, 1024, 2048)),
    Row("67×45 by 45×93", "matmul", [(67, 45), (45, 93)]),
    Row("1001×517 by 517×771", "matmul", [(1001, 517), (517, 771)]),
    Row("512³, left transposed", "matmul_tn", [(512, 512), (512, 512)]),
    Row("512³, right transposed", "matmul_nt", [(512, 512), (512, 512)]),
    Row("one row by 768×3072", "matmul", [(1, 768), (768, 3072)]),
    Row("one row by 768×3072, transposed", "matmul_nt", [(1, 768), (3072, 768)]),
    Row("1024 products of 8³", "matmul", [(1024, 8, 8), (1024, 8, 8)]),
    Row("48 products of 128×64 by 64×128", "matmul", [(48, 128, 64), (48, 64, 128)]),
    Row("512³, float64", "matmul", [(512, 512), (512, 512)], "float64"),
]

TRAIN = [
    Row("MLP, batch 1024", "mlp", [(1024, 784)]),
    Row("transformer, 32×128 tokens", "transformer", [(32, 128)]),
    Row("convnet with batch norm, 128 images of 32×32", "convnet", [(128, 3, 32, 32)]),
]

CPU_TRAIN = [
    Row("MLP, batch 256", "mlp", [(256, 784)]),
    Row("transformer, 8×128 tokens", "transformer", [(8, 128)]),
    Row("convnet with batch norm, 64 images of 32×32", "convnet", [(64, 3, 32, 32)]),
]

MODELS = [
    # The shapes are the vocabulary, width and layers, and the lengths of the prompt and of what follows.
    # Each token reads all of the 124 million weights.
    Row(
        "GPT-2, 32 tokens after 16", "gpt2", [(50257, 768, 12), (16, 32)], tolerance=0, reads=Reads(124_000_000 * 4, 32)
    ),
    *(Row(f"ResNet-18, batch {batch}", "resnet18", [(batch, 3, 224, 224)]) for batch in (1, 16)),
]

# After the input come a ResNet's expansion and blocks, a transformer's width, depth and width of a head, or the widths.
INFERENCE = [
    Row(label, f"served_{work}", shapes)
    for label, work, shapes in [
        ("ResNet-18, batch 1", "resnet", [(1, 3, 224, 224), (1, 2, 2, 2, 2)]),
        *((f"ResNet-50, batch {n}", "resnet", [(n, 3, 224, 224), (4, 3, 4, 6, 3)]) for n in (1, 8)),
        *((f"MobileNetV2, batch {n}", "mobilenet", [(n, 3, 224, 224)]) for n in (1, 8)),
        ("EfficientNet-B0, batch 1", "efficientnet", [(1, 3, 224, 224)]),
        *(
            (f"MiniLM-L6, {batch}×{length} tokens", "encoder", [(batch, length), (384, 6, 32)])
            for batch, length in [(1, 14), (1, 100), (16, 64)]
        ),
        ("BERT-base, 1×128 tokens", "encoder", [(1, 128), (768, 12, 64)]),
        ("ViT-S/16, batch 1", "vit", [(1, 3, 224, 224), (384, 12, 64)]),
        *((f"MLP 784-512-256-10, batch {n}", "perceptron", [(n, 784), (512, 256, 10)]) for n in (1, 64)),
    ]
]

EIGHT_BITS = [replace(row, dtype="int8") for row in INFERENCE if row.work == "served_encoder"]

# SmolLM2-360M's files: the megabytes of their weights, and the targets on a prompt and in generation.
LANGUAGE_FILES = {"F16": (724, 1.3, 1.0), "Q8_0": (385, 2.0, 1.15), "Q4_0": (227, 1.7, 1.25), "Q4_K_M": (269, 2.0, 1.4)}
LANGUAGE_MILLIONS, PROMPT, GENERATED = 360, 200, 32
LANGUAGE = [
    Row(
        f"{kind}, {label}",
        f"language_{work}",
        [(LANGUAGE_MILLIONS,), (PROMPT, GENERATED)],
        kind,
        # Each side rounds the activations, and the layers magnify the differences. `report_language` looks closer.
        tolerance=0.1,
        reads=Reads(megabytes * 10**6, passes),
        target=target,
    )
    for kind, (megabytes, *targets) in LANGUAGE_FILES.items()
    for (work, label, passes), target in zip(
        [("prompt", f"a prompt of {PROMPT}", 1), ("generation", f"{GENERATED} tokens after it", GENERATED)],
        targets,
        strict=True,
    )
]

PROGRAMS = [
    *(Row(f"stencil, {n}×{n}", "stencil", [(n, n)]) for n in (32, 1000)),
    *(
        Row(f"k-means by {way}, {points}×{width} in {k} clusters", work, [(points, width), (k, width)], tolerance=1e-4)
        for work, way in {"k_means_broadcast": "broadcasting", "k_means_product": "a product"}.items()
        for points, width, k in [(200, 8, 4), (30_000, 16, 12)]
    ),
    *(
        Row(
            f"LSTM {passes}, 20 steps of {batch}×{n}",
            work,
            [(20, batch, n), (n, 4, n), (n, 4, n), (4, n)],
            without=lack,
        )
        for work, passes, lack in [("lstm", "forward", ()), ("lstm_backward", "forward and backward", ("NumPy",))]
        for batch, n in [(4, 32), (128, 256)]
    ),
    *(
        Row(
            f"loss with second derivatives, {points} points, width {n}",
            "second_derivatives",
            [(points, 1), (1, n), (n, n), (n, 1)],
            tolerance=1e-4,
            without=("NumPy",),
        )
        for points, n in [(64, 16), (8192, 128)]
    ),
]


def mlp_weights(*widths: int) -> list[Shape]:
    return [(after, before) for before, after in pairwise(widths)]


CONVNET_WEIGHTS = [(32, 3, 3, 3), (64, 32, 3, 3), (10, 64)]

TRANSFORMS = [
    Row(label, f"func_{work}", shapes)
    for label, work, shapes in [
        ("per-sample gradients, 16 of an MLP of width 32", "per_sample_mlp", [(16, 20), *mlp_weights(20, 32, 32, 10)]),
        (
            "per-sample gradients, 64 of an MLP of width 256",
            "per_sample_mlp",
            [(64, 784), *mlp_weights(784, 256, 256, 10)],
        ),
        ("the same, clipped and summed", "clipped", [(64, 784), *mlp_weights(784, 256, 256, 10)]),
        ("per-sample gradients, 64 of a convnet on 32×32", "per_sample_convnet", [(64, 3, 32, 32), *CONVNET_WEIGHTS]),
        (
            "per-sample gradients, 16 of a transformer block on 64×128",
            "per_sample_block",
            [(16, 64, 128), (128,), (3, 128, 128), (512, 128), (128, 512)],
        ),
        *(
            (f"{way}, MLP of width {n}", way, [(n,), *mlp_weights(n, n, n, n)])
            for way in ("jacrev", "jacfwd")
            for n in (24, 512)
        ),
        ("jacrev for each of 256 points, MLP of width 128", "jacobians", [(256, 32), *mlp_weights(32, 128, 128, 16)]),
        ("jacrev, convnet on 64×64", "jacrev_convnet", [(1, 3, 64, 64), *CONVNET_WEIGHTS]),
        *((f"hessian, MLP of width {n}", "hessian", [(n,), *mlp_weights(n, n, n, 10)]) for n in (24, 384)),
        ("hessian, Rosenbrock's function of 1000", "rosenbrock", [(1000,)]),
        *(
            (
                f"gradient of a Laplacian, {points} points, width {n}",
                "laplacian",
                [(points, 3), *mlp_weights(3, n, n, 1)],
            )
            for points, n in [(64, 16), (4096, 64)]
        ),
        *(
            (f"jvp, batch {batch} of an MLP of width {n}", "jvp_mlp", [(batch, n), *mlp_weights(n, n, n, 10)])
            for batch, n in [(8, 32), (256, 512)]
        ),
        ("jvp, batch 32 of a convnet on 32×32", "jvp_convnet", [(32, 3, 32, 32), *CONVNET_WEIGHTS]),
        (
            "Hessian-vector product, batch 128 of an MLP of width 256",
            "hvp",
            [(128, 256), *mlp_weights(256, 256, 256, 10)],
        ),
        (
            "ensemble of 10 MLPs of width 128, batch 64",
            "ensemble",
            [(64, 128), (10, 128, 128), (10, 128, 128), (10, 10, 128)],
        ),
    ]
]


def sized(shape: Shape) -> str:
    return "×".join(map(str, shape))


# A recurrent layer's sizes are its width, depth and directions, an encoder layer's its heads and feed-forward width,
# and a convolution's its channels, kernel, stride and padding.
LAYERS = [
    *(
        Row(f"{name}, {sized(shape)}{detail}", f"module_{work}", [shape, sizes])
        for name, work, shape, sizes, detail in [
            *(
                (work.upper(), work, *row)
                for work in ("lstm", "gru")
                for row in [
                    ((20, 4, 32), (64, 1, 1), ", width 64"),
                    ((50, 64, 256), (256, 2, 2), ", width 256, two layers both ways"),
                ]
            ),
            ("encoder layer", "encoder", (4, 16, 64), (4, 256), ""),
            ("encoder layer", "encoder", (8, 128, 512), (8, 2048), ""),
            ("3-D convolution", "conv3d", (2, 4, 8, 16, 16), (8, 3, 1, 1), " to 8 channels"),
            ("3-D convolution", "conv3d", (2, 32, 32, 32, 32), (64, 3, 1, 1), " to 64 channels"),
            ("transposed convolution", "conv_transpose2d", (4, 16, 8, 8), (8, 4, 2, 1), " to 8 channels"),
            ("transposed convolution", "conv_transpose2d", (32, 128, 16, 16), (64, 4, 2, 1), " to 64 channels"),
            ("transposed convolution", "conv_transpose3d", (1, 16, 4, 8, 8), (8, 2, 2, 0), " to 8 channels"),
            ("transposed convolution", "conv_transpose3d", (2, 64, 16, 16, 16), (32, 2, 2, 0), " to 32 channels"),
            ("instance norm", "instance_norm", (2, 8, 16, 16), (1,), ""),
            ("instance norm", "instance_norm", (8, 64, 64, 64), (1,), ""),
        ]
    ),
    *(
        Row(f"{name}, {sized(shape)}", work, [shape, *grids])
        for shape in [(2, 3, 16, 16), (8, 16, 128, 128)]
        for name, work, grids in [
            ("grid_sample", "grid_sample", [(shape[0], *shape[2:], 2)]),
            ("bilinear resizing by 2", "enlarge", []),
            ("antialiased bicubic resizing by 3/8", "shrink", []),
            ("unfold by 3×3", "unfold", []),
        ]
    ),
    *(Row(f"median of each row, {sized(shape)}", "median", [shape], tolerance=0) for shape in [(16, 32), SQUARE]),
    *(
        row
        for groups, count in [(8, 32), (4096, 32768)]
        for row in [
            Row(f"scatter_reduce, maxima of {count} rows", "scatter_amax", [(groups, 32), (count, 1), (count, 32)]),
            Row(f"scatter_reduce, means of {count * 32} numbers", "scatter_mean", [(groups,), *[(count * 32,)] * 2]),
        ]
    ),
]

# The shapes are the tokens' (batch, length, embedding) and a projection's (embedding, heads, width).
NAMED = [
    Row(f"attention, {size}{passes}", work, shapes)
    for size, shapes in {
        "2×16 tokens of 64": [(2, 16, 64), (64, 4, 16)],
        "8×128 tokens of 256": [(8, 128, 256), (256, 8, 32)],
    }.items()
    for work, passes in {"attention": "", "attention_backward": ", with backward"}.items()
]

LANGUAGES = {"cpp": "C++", "python": "Python"}

GROUPS = {
    "small-cpp": Group("small, C++", ["libtorch"], 8, 4, SMALL, in_cpp=True),
    "small-python": Group("small, Python", ["PyTorch"], 3, 2, SMALL),
    "chains": Group("chains", ["PyTorch", "NumPy"], 4, 2, CHAINS, limits=(BANDWIDTH,)),
    "chains-compiled": Group("chains, compiled", ["jax.jit"], 1.2, 0.7, CHAINS, limits=(BANDWIDTH,)),
    "single": Group("single", ["PyTorch", "NumPy"], 1.3, 0.9, SINGLE, limits=(BANDWIDTH,)),
    "matmul": Group("matmul", ["PyTorch", "NumPy"], 1.1, 0.9, MATMUL, limits=(BANDWIDTH, FMA_PEAK)),
    # The loss after four updates depends on every gradient.
    **{
        f"train-{name}": Group(
            f"train, {language}",
            ["PyTorch", "torch.compile"],
            1.6,
            1.25,
            CPU_TRAIN,
            in_cpp=name == "cpp",
            shows_memory=name == "python",
            limits=(FMA_PEAK,),
            calls_before_check=4,
            tolerance={"float32": 1e-3},
        )
        for name, language in LANGUAGES.items()
    },
    "models": Group(
        "models",
        ["PyTorch"],
        1.3,
        1,
        MODELS,
        shows_memory=True,
        limits=(BANDWIDTH, FMA_PEAK),
        tolerance={"float32": 1e-4},
    ),
    **{
        f"inference-{name}": Group(
            f"inference, {language}",
            ["ONNX Runtime", "OpenVINO", "PyTorch"],
            1.2,
            1,
            INFERENCE,
            in_cpp=name == "cpp",
            limits=(FMA_PEAK,),
            calls_before_check=2,
            tolerance={"float32": 1e-4},
        )
        for name, language in LANGUAGES.items()
    },
    **{
        f"8-bit-{name}": Group(
            f"8-bit inference, {language}",
            ["ONNX Runtime"],
            1.2,
            1,
            EIGHT_BITS,
            in_cpp=name == "cpp",
            calls_before_check=2,
            tolerance={"int8": 0.2},
        )
        for name, language in LANGUAGES.items()
    },
    "language": Group(
        "language models",
        ["llama.cpp", "with flash attention"],
        None,
        None,
        LANGUAGE,
        limits=(BANDWIDTH,),
        pace=Pace(7),
        needs_files=True,
    ),
    "sweeps": Group("sweeps", ["PyTorch", "NumPy"], None, 0.7, SWEEPS, pace=Pace(3, 0.025, 0.002)),
    "programs": Group("programs", ["PyTorch", "NumPy"], None, 0.7, PROGRAMS),
    "layers": Group("layers", ["PyTorch"], 2, 1, LAYERS, tolerance={"float32": 1e-4}),
    "transforms": Group("transforms", ["PyTorch"], 2, 1, TRANSFORMS, tolerance={"float32": 1e-4}),
    # Named axes may take 1.05 times as long as the same work on plain tensors, and must give the same bits.
    "named": Group("named axes", ["plain tensors"], 0.953, 0.953, NAMED, in_cpp=True, tolerance={"float32": 0}),
    "gpu-chains": Group(
        "GPU chains", ["PyTorch"], 2.5, 1, chains({"1M": 1 << 20, "64M": 1 << 26}), in_cpp=True, on_gpu=True
    ),
    "gpu-train": Group(
        "GPU train",
        ["PyTorch"],
        1,
        0.7,
        TRAIN,
        in_cpp=True,
        on_gpu=True,
        calls_before_check=4,
        # This allows for cuDNN, which convolves in TF32.
        tolerance={"float32": 2e-3},
    ),
}
