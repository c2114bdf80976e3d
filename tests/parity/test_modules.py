"""Each module, given PyTorch's weights by name: outputs, gradients and buffers, in training and evaluation."""

import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import plait

RANDOM = np.random.default_rng(0)


def real(*shape):
    return RANDOM.normal(size=shape)


LINE, IMAGE, ROWS, CLASSES = real(3, 4, 9), real(3, 4, 7, 8), real(5, 4), np.array([0, 3, 1, 1, 2])
CAUSAL, PADDED = np.triu(np.ones((4, 4), bool), 1), np.arange(4) >= np.array([[4], [2], [3]])
TOKENS = real(4, 3, 6)


def case(name, inputs, *args, call=None, **kwargs):
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    return pytest.param(name, inputs, args, kwargs, call or {}, id=f"{name}-{'-'.join([*kwargs, *(call or {})])}")


CASES = [
    *(case(name, IMAGE) for name in ("Identity", "Flatten", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Softplus")),
    *(case(name, IMAGE) for name in ("LogSigmoid", "Tanh", "Sigmoid")),
    *(case(name, IMAGE, dim=1) for name in ("Softmax", "LogSoftmax")),
    case("Flatten", IMAGE, 0, 2),
    case("ReLU", IMAGE, inplace=True),
    case("LeakyReLU", IMAGE, 0.3, True),
    case("ELU", IMAGE, alpha=2.0),
    case("GELU", IMAGE, approximate="tanh"),
    case("Softplus", IMAGE, 2.0, 1.0),
    case("Dropout", IMAGE, p=1.0),
    case("Linear", IMAGE, 8, 3),
    case("Linear", ROWS, 4, 3, bias=False),
    case("Embedding", CLASSES, 4, 3),
    case("Embedding", CLASSES, 4, 3, padding_idx=-1, max_norm=1.0, norm_type=1.0, scale_grad_by_freq=True),
    case("Conv1d", LINE, 4, 6, 3),
    case("Conv1d", LINE, 4, 6, 3, 2, 2, 2, 2, False, "circular"),
    case("Conv2d", IMAGE, 4, 6, (3, 2), stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
    case("Conv2d", IMAGE, 4, 6, 4, padding="same", padding_mode="reflect"),
    case("ConvTranspose2d", IMAGE, 4, 6, 3),
    case("ConvTranspose2d", IMAGE, 4, 6, (3, 2), 3, 1, (2, 1), 2, False, 2),
    case("MaxPool2d", IMAGE, 2),
    case("MaxPool2d", IMAGE, 3, 2, 1, (1, 2), True, True),
    case("AvgPool2d", IMAGE, 3, 2, 1, True, False),
    case("AvgPool2d", IMAGE, 2, divisor_override=3),
    case("AdaptiveAvgPool2d", IMAGE, (3, None)),
    case("Upsample", IMAGE, scale_factor=2),
    case("Upsample", IMAGE, (5, 11), mode="bilinear", align_corners=True),
    *(
        case(f"{kind}Pad{places}d", x, widths, *([2.5] if kind == "Constant" else []))
        for kind in ("Zero", "Constant", "Reflection", "Replication", "Circular")
        for places, x, widths in [(1, LINE, (1, 2)), (2, IMAGE, 2)]
    ),
    case("UpsamplingNearest2d", IMAGE, scale_factor=2),
    case("UpsamplingBilinear2d", IMAGE, (5, 11)),
    *(case(name, real(2, 4, 2, 6), 2) for name in ("ChannelShuffle", "PixelShuffle", "PixelUnshuffle")),
    case("Unfold", IMAGE, (2, 3), 2, 1, (1, 2)),
    case("Fold", LINE, (4, 4), 2),
    case("EmbeddingBag", (CLASSES, np.array([0, 2, 2])), 4, 3, padding_idx=3),
    case("EmbeddingBag", (CLASSES, np.array([0, 2, 5])), 4, 3, mode="max", include_last_offset=True),
    case("PairwiseDistance", (ROWS, real(5, 4)), 3, 0.1, True),
    case("TripletMarginLoss", (ROWS, real(5, 4), real(5, 4)), 2.0, 1, swap=True),
    case("TripletMarginWithDistanceLoss", (ROWS, real(5, 4), real(5, 4)), margin=2.0, swap=True),
    case("LayerNorm", IMAGE, (7, 8)),
    case("LayerNorm", IMAGE, 8, 0.1, bias=False),
    case("LayerNorm", IMAGE, 8, elementwise_affine=False),
    case("RMSNorm", IMAGE, 8),
    case("RMSNorm", IMAGE, 8, 0.1, False),
    case("GroupNorm", IMAGE, 2, 4),
    case("GroupNorm", IMAGE, 2, 4, 0.1, False),
    case("BatchNorm1d", ROWS, 4),
    case("BatchNorm1d", LINE, 4, 0.1, None, False),
    case("BatchNorm2d", IMAGE, 4, momentum=0.3, bias=False),
    case("BatchNorm2d", IMAGE, 4, track_running_stats=False),
    case("BatchNorm3d", real(2, 4, 2, 3, 2), 4),
    case("MultiheadAttention", (TOKENS,) * 3, 6, 2),
    case("MultiheadAttention", (TOKENS[:, 0],) * 3, 6, 3, bias=False, call={"average_attn_weights": False}),
    case(
        "MultiheadAttention", (TOKENS,) * 3, 6, 2, call={"attn_mask": CAUSAL, "is_causal": True, "need_weights": False}
    ),
    case("MultiheadAttention", (TOKENS,) * 3, 6, 2, call={"attn_mask": CAUSAL, "key_padding_mask": PADDED}),
    case(
        "MultiheadAttention",
        (real(3, 5, 6), real(3, 4, 2), real(3, 4, 7)),
        6,
        2,
        add_bias_kv=True,
        add_zero_attn=True,
        kdim=2,
        vdim=7,
        batch_first=True,
        call={"attn_mask": real(6, 5, 4), "key_padding_mask": real(3, 4)},
    ),
    *(case(name, (ROWS, real(5, 4)), reduction="none") for name in ("MSELoss", "L1Loss")),
    case("SmoothL1Loss", (ROWS, real(5, 4)), reduction="sum", beta=0.5),
    case("KLDivLoss", (ROWS, real(5, 4)), reduction="batchmean", log_target=True),
    case("NLLLoss", (ROWS, CLASSES), weight=abs(real(4)), ignore_index=1),
    case("CrossEntropyLoss", (ROWS, CLASSES)),
    case("CrossEntropyLoss", (ROWS, CLASSES), weight=abs(real(4)), ignore_index=1, label_smoothing=0.2),
    case("BCEWithLogitsLoss", (ROWS, RANDOM.random((5, 4))), weight=abs(real(4)), pos_weight=abs(real(4))),
    case("CosineSimilarity", (ROWS, real(5, 4)), dim=0, eps=0.5),
]


def converted(xp, values):
    return {name: xp.tensor(value) if isinstance(value, np.ndarray) else value for name, value in values.items()}


def observe(xp, module, inputs, call):
    """Everything that two steps of training and one of evaluation show."""
    seen = {}
    for step, training in enumerate([True, True, False]):
        leaves = [xp.tensor(x, requires_grad=x.dtype == float) for x in inputs]
        outputs = module.train(training)(
            *(x * (1 + step) if x.requires_grad else x for x in leaves), **converted(xp, call)
        )
        outputs = [y for y in (outputs if isinstance(outputs, tuple) else [outputs]) if y is not None]
        sum((y * xp.arange(y.numel()).double().cos().view(y.shape)).sum() for y in outputs).backward()
        gradients = [x.grad for x in (*leaves, *module.parameters()) if x.requires_grad]
        for place, value in [*enumerate([*outputs, *gradients]), *module.state_dict().items()]:
            seen[step, place] = np.array(value.detach().numpy())
    return seen


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "inputs", "args", "kwargs", "call"), CASES)
def test_module(name, inputs, args, kwargs, call):
    theirs, ours = (getattr(xp.nn, name)(*args, **converted(xp, kwargs)).double() for xp in (torch, plait))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for key, start in theirs.state_dict().items():
        if start.unique().numel() == 1:
            assert ours.state_dict()[key].tolist() == start.tolist(), key
    torch.manual_seed(0)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict({key: plait.from_dlpack(value) for key, value in theirs.state_dict().items()})
    got, want = observe(plait, ours, inputs, call), observe(torch, theirs, inputs, call)
    assert got.keys() == want.keys()
    for key in want:
        np.testing.assert_allclose(got[key], want[key], rtol=1e-9, atol=1e-10, strict=True, err_msg=str(key))


def test_every_module_has_pytorchs_parameters():
    names = {name for name in plait.nn.__all__ if name[0].isupper() and hasattr(torch.nn, name)}
    containers = {"Module", "ModuleDict", "ModuleList", "Parameter", "ParameterList", "Sequential"}
    # In PyTorch these take *args and **kwargs, or have their parameters in `__new__`.
    unlisted = {"RNN", "LSTM", "GRU", "Buffer", "UninitializedBuffer", "UninitializedParameter"}
    unlisted.add("LinearCrossEntropyOptions")  # a dataclass there, and a named tuple here
    left_out = {"args", "kwargs", "min_value", "max_value", "options"}
    for name in names - containers - unlisted:
        ours, theirs = (
            [key for key in inspect.signature(getattr(xp.nn, name).__init__).parameters if key not in left_out]
            for xp in (plait, torch)
        )
        assert ours == theirs, name


class TestPyTorch(
    runpy.run_path(str(Path(__file__).parents[1] / "python" / "test_module_overrides.py"))["LikePyTorch"]
):
    """What plait's own tests expect of overrides and hooks is what PyTorch does."""

    @pytest.fixture
    def xp(self):
        return torch
