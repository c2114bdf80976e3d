"""The convolutions, pools, norms and dropouts that PyTorch has no samples of, and their types under autocast."""

import numpy as np
import pytest
import torch

import plait

SHAPES = {
    "line": (2, 4, 7),
    "image": (2, 4, 6, 7),
    "volume": (2, 4, 5, 6, 7),
    "w": (4, 4, 3),
    "cube": (6, 2, 2, 3, 2),
    "b": (4,),
}

CALLS = [
    "xp.conv_tbc(line.permute(2, 0, 1).contiguous(), w.permute(2, 1, 0).contiguous(), b, 2)",
    "xp.convolution(line, w, b, [2], [1], [1], True, [1], 1)",
    "xp.convolution(volume, cube, None, [2], [1], [1], False, [0], 2)",
    "nn.grad.conv1d_input((2, 4, 14), w, line, 2, 1)",
    "nn.grad.conv1d_weight(line, w.shape, line.cos(), padding=1)",
    "nn.grad.conv3d_input(volume.shape, cube, F.conv3d(volume, cube, None, 2, groups=2), 2, groups=2)",
    "xp.max_pool1d_with_indices(line, 3, 2, 1)",
    "xp.adaptive_max_pool1d(line, 3)",
    "xp.adaptive_avg_pool1d(line, 3), xp.avg_pool1d(line, 3, 2, 1, True, False)",
    "F.max_pool2d_with_indices(image, 2)",
    "F.max_pool3d_with_indices(volume, 3, 2, 1, ceil_mode=True)",
    "F.adaptive_max_pool1d_with_indices(line, 9)",
    "F.adaptive_max_pool2d_with_indices(image, (None, 3))",
    "F.adaptive_max_pool3d_with_indices(volume, (2, None, 3))",
    "F.fractional_max_pool2d_with_indices(image, 2, 3, _random_samples=line[..., :2].detach().sigmoid())",
    "F.fractional_max_pool3d_with_indices(volume, 2, 3, _random_samples=line[..., :3].detach().sigmoid())",
    "F.lp_pool1d(line, 2, 3, ceil_mode=True)",
    "F.lp_pool2d(image, float('-inf'), 2)",
    "F.lp_pool3d(volume.abs(), 1.5, 2, (1, 2, 3), True)",
    "nn.MaxUnpool1d(2)(*F.max_pool1d(line, 2, return_indices=True), line.shape)",
    "nn.MaxUnpool2d(2)(*F.max_pool2d(image, 2, return_indices=True), (6, 7))",
    "nn.MaxUnpool3d(3, 2, 1)(*F.max_pool3d(volume, 3, 2, 1, return_indices=True), volume.shape[2:])",
    "nn.CrossMapLRN2d(3, 0.5)(image.detach())",
    "nn.CrossMapLRN2d(4, 0.5, 1, 2)(image.detach())",
    "nn.SyncBatchNorm.convert_sync_batchnorm(nn.BatchNorm2d(4))(image)",
    "xp.batch_norm(image, b, -b, None, None, True, 0.1, 1e-3, False)",
    "xp.instance_norm(image, b, -b, None, None, True, 0.1, 1e-3, False)",
    "xp.layer_norm(line.mT, [4], b, -b, 1e-3, False), xp.group_norm(image, 2, b), xp.rms_norm(line, [7])",
    "xp.dropout(line, 1, True), xp.feature_dropout(line, 1, True), xp.alpha_dropout(line, 1, True)",
    "xp.dropout_(line * 1, 1, True), xp.feature_dropout_(line * 1, 1, True), xp.alpha_dropout_(line * 1, 0.5, False)",
    "xp.feature_alpha_dropout(line, 1, True), xp.feature_alpha_dropout_(line * 1, 0, True)",
    "nn.Dropout1d(1)(line), nn.Dropout2d(1)(image), nn.Dropout3d(1)(volume), F.dropout1d(line, 0.5, False)",
    "nn.AlphaDropout(1)(line), nn.FeatureAlphaDropout(1)(image)",
]

AUTOCAST_CALLS = [
    *(
        "F.conv3d(volume, cube, groups=2)",
        "F.conv_transpose1d(line, w)",
        "F.conv_tbc(line.permute(2, 0, 1).contiguous(), w.permute(2, 1, 0).contiguous(), b)",
    ),
    *(
        f"F.{pool}_pool{count}d({x}, 2)"
        for pool in ("max", "avg", "adaptive_max", "adaptive_avg")
        for count, x in enumerate(["line", "image", "volume"], 1)
    ),
    *("F.lp_pool2d(image, 2, 2)", "F.lp_pool3d(volume, 2, 2)", "F.fractional_max_pool2d(image, 2, 3)"),
    *("F.max_unpool1d(*F.max_pool1d_with_indices(line, 2), 2)", "F.max_pool3d_with_indices(volume, 2)[0]"),
    *("F.instance_norm(image)", "F.local_response_norm(line, 2)", "F.local_response_norm(image, 2)"),
]


def names_in(xp):
    rng = np.random.default_rng(0)
    tensors = {
        name: xp.tensor(rng.standard_normal(shape, np.float32), requires_grad=True) for name, shape in SHAPES.items()
    }
    return tensors, {"xp": xp, "nn": xp.nn, "F": xp.nn.functional}


def results_and_gradients(xp, call):
    tensors, modules = names_in(xp)
    found = eval(call, tensors | modules)
    results = found if isinstance(found, tuple) else (found,)
    if losses := [y.sin().sum() for y in results if y.requires_grad]:
        sum(losses).backward()
    return [y.detach().numpy() for y in (*results, *(x.grad for x in tensors.values() if x.grad is not None))]


@pytest.mark.parametrize("call", CALLS)
def test_call(call):
    for found, expected in zip(results_and_gradients(plait, call), results_and_gradients(torch, call), strict=True):
        np.testing.assert_allclose(found, expected, 1e-3, 1e-3, strict=True)


@pytest.mark.parametrize("call", AUTOCAST_CALLS)
def test_autocast(call):
    def dtype_in(xp):
        tensors, modules = names_in(xp)
        with xp.autocast("cpu"):
            return str(eval(call, {name: x.bfloat16() for name, x in tensors.items()} | modules).dtype).split(".")[-1]

    assert dtype_in(plait) == dtype_in(torch)
