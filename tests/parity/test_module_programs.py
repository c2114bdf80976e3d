"""Programs that use hooks, parametrisations, checkpoints and the rest of `nn.utils`, in both libraries."""

import importlib
from collections import OrderedDict
from functools import partial

import numpy as np
import pytest
import torch

import plait


def values(xp, *shape, seed=0):
    return xp.tensor(np.random.default_rng(seed).normal(size=shape))


def filled(xp, module):
    """In float64, with a state that depends on nothing but its shapes."""
    state = module.double().state_dict()
    floating = {name: x for name, x in state.items() if x.is_floating_point()}
    drawn = {name: values(xp, *x.shape, seed=seed) for seed, (name, x) in enumerate(floating.items())}
    module.load_state_dict(state | {name: x.abs() if "var" in name else x for name, x in drawn.items()})
    return module


def trained(xp, module, *shape, call=None):
    outputs = []
    for mode in (True, True, False):
        x = values(xp, *shape).requires_grad_()
        y = (call or (lambda module, x: module(x)))(module.train(mode), x)
        y.sin().sum().backward()
        outputs += [y, x.grad]
    return outputs, module.state_dict(), {name: x.grad for name, x in module.named_parameters()}


def norms_of_weights(xp):
    found, utils = [], xp.nn.utils
    for form in (utils, utils.parametrizations):
        for kind in (xp.nn.Conv2d, xp.nn.ConvTranspose2d):
            for options in ({}, {"dim": 1}, {"dim": None}, {"name": "bias", "dim": 0}):
                for norm in (form.weight_norm, form.spectral_norm):
                    found.append(trained(xp, filled(xp, norm(kind(2, 3, 2), **options)), 2, 2, 3, 3))
    for add, remove in [
        (utils.weight_norm, utils.remove_weight_norm),
        (utils.spectral_norm, utils.remove_spectral_norm),
        (utils.parametrizations.weight_norm, utils.parametrize.remove_parametrizations),
        (utils.parametrizations.spectral_norm, utils.parametrize.remove_parametrizations),
    ]:
        found.append(trained(xp, remove(filled(xp, add(xp.nn.Linear(2, 3))), "weight"), 4, 2))
    return found


def several_originals(xp):
    class Halves(xp.nn.Module):
        def forward(self, a, b):
            return xp.cat([a, 2 * b])

        def right_inverse(self, x):
            return x[:1], x[1:] / 2

    parametrize, layer = xp.nn.utils.parametrize, filled(xp, xp.nn.BatchNorm1d(3))
    parametrize.register_parametrization(layer, "weight", Halves())
    layer.weight = values(xp, 3, seed=9)
    parametrize.register_parametrization(layer, "bias", xp.nn.Tanh())
    other = parametrize.transfer_parametrizations_and_params(layer, filled(xp, xp.nn.BatchNorm1d(3)))
    return type(layer).__name__, trained(xp, other, 4, 3), layer.bias


def pruning(xp):
    prune = importlib.import_module(f"{xp.__name__}.nn.utils.prune")
    model = filled(xp, xp.nn.Sequential(xp.nn.Conv1d(4, 6, 3), xp.nn.Conv1d(6, 5, 2)))
    prune.l1_unstructured(model[0], "weight", 0.3)
    prune.ln_structured(model[0], "weight", 0.4, 2, 0)
    prune.ln_structured(model[0], "weight", 1, float("inf"), -2, values(xp, 6, 4, 3))
    prune.custom_from_mask(model[1], "bias", values(xp, 5) > 0)
    prune.global_unstructured([(layer, "weight") for layer in model], prune.L1Unstructured, amount=0.5)
    return trained(xp, model, 2, 4, 7), prune.remove(model[0], "weight").state_dict()


def backward_hooks(xp):
    events, model = [], filled(xp, xp.nn.Sequential(xp.nn.Linear(2, 3), xp.nn.Tanh(), xp.nn.LSTM(3, 2)))
    for name, module in model.named_modules():
        module.register_full_backward_pre_hook(lambda _, output, name=name: events.append((name, output)))
        module.register_full_backward_hook(lambda _, given, output, name=name: events.append((name, given, output)))
    model[1].register_full_backward_hook(lambda _, given, output: (given[0].clamp(min=0),), prepend=True)
    model[0].register_full_backward_pre_hook(lambda _, output: (output[0] * 2,))
    last = filled(xp, xp.nn.Linear(2, 2))
    last.register_backward_hook(lambda _, given, output: events.append(output))
    return trained(xp, model, 4, 2, call=lambda model, x: last(model(x)[0])), events


def checkpoints(xp):
    tools, found = importlib.import_module(f"{xp.__name__}.utils.checkpoint"), []
    for reentrant in (False, True):
        for call in (
            partial(tools.checkpoint, use_reentrant=reentrant),
            lambda model, x, reentrant=reentrant: tools.checkpoint_sequential(model, 2, x, reentrant),
        ):
            model = xp.nn.Sequential(xp.nn.Linear(2, 3), xp.nn.BatchNorm1d(3), xp.nn.GELU(), xp.nn.Linear(3, 2))
            found.append(trained(xp, filled(xp, model), 4, 2, call=call))
    with xp.autograd.graph.saved_tensors_hooks(lambda x: x.detach().round(), lambda x: x):
        x = values(xp, 5).requires_grad_()
        return found, xp.autograd.grad(x.sin().exp().sum(), x)


def lazy_layers(xp):
    found = []
    for name, places, args in [
        ("LazyLinear", 0, (3,)),
        *((name, n + 1, (3, 2)) for n, name in enumerate(["LazyConv1d", "LazyConv2d", "LazyConv3d"])),
        ("LazyConvTranspose1d", 1, (3, 2, 2)),
        ("LazyConvTranspose2d", 2, (3, 2)),
        ("LazyConvTranspose3d", 3, (3, 2)),
        *((name, n + 1, ()) for n, name in enumerate(["LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d"])),
        ("LazyInstanceNorm1d", 1, ()),
        ("LazyInstanceNorm2d", 2, (1e-3, 0.5, False)),
        ("LazyInstanceNorm3d", 3, ()),
    ]:
        layer, shape = getattr(xp.nn, name)(*args).double(), (2, 4, *[3] * places)
        kinds = xp.nn.UninitializedParameter, xp.nn.UninitializedBuffer
        found.append({key: [isinstance(x, kind) for kind in kinds] for key, x in layer.state_dict().items()})
        layer(values(xp, *shape))
        found.append((type(layer).__name__, trained(xp, filled(xp, layer), *shape)))
    return found


def members(xp):
    nn = xp.nn
    model = nn.Sequential(nn.Unflatten(1, (2, -1)), nn.Tanh()) + 2 * nn.Sequential(nn.Linear(3, 3))
    model.kept, model.scratch = nn.Buffer(xp.ones(2)), nn.Buffer(xp.arange(2), persistent=False)
    model.set_submodule("1", nn.Sigmoid())
    table = nn.ParameterDict({"b": xp.ones(1), "a": xp.zeros(2)})
    table.update(OrderedDict(d=xp.ones(3), c=None))
    table |= nn.ParameterDict([("z", xp.ones(1)), ("y", xp.ones(1))])
    table.setdefault("x", xp.ones(2))
    state = nn.Sequential(OrderedDict(module=table)).state_dict()
    nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    converted = nn.BatchNorm1d(2).type(xp.float64).state_dict()
    return trained(xp, filled(xp, model), 4, 6), list(table), state, list(state._metadata), converted


def starting_values(xp):
    init = xp.nn.init
    orthogonal = init.orthogonal_(xp.empty(3, 2, 4).double(), 2).flatten(1)
    return (
        init.eye_(xp.empty(3, 5)),
        [init.dirac_(xp.empty(shape), 2) for shape in [(4, 3, 2), (6, 2, 3, 4), (2, 2, 1, 2, 3)]],
        orthogonal @ orthogonal.T,
        (init.sparse_(xp.empty(7, 3), 0.3) == 0).sum(0),
        init._calculate_fan_in_and_fan_out(xp.empty(2, 3, 4)),
    )


def tools(xp):
    nn, utils = xp.nn, xp.nn.utils
    layer, norm = filled(xp, nn.Conv2d(2, 3, 2, bias=False)).eval(), filled(xp, nn.BatchNorm2d(3)).eval()
    fused = [utils.fuse_conv_bn_eval(layer, norm), utils.fuse_linear_bn_eval(filled(xp, nn.Linear(2, 3)).eval(), norm)]
    utils.vector_to_parameters(values(xp, 6), norm.parameters())
    utils.parameters_to_vector(norm.parameters()).square().sum().backward()
    total = utils.get_total_norm([x.grad for x in norm.parameters()], 3)
    utils.clip_grads_with_norm_(norm.parameters(), 0.5, total)
    return (
        [(x, x.requires_grad) for each in fused for x in each.parameters()],
        (total, norm.weight.grad),
        utils.convert_conv2d_weight_memory_format(layer, xp.channels_last).weight.stride(),
        [(tuple(x.shape), x.is_meta) for x in utils.skip_init(nn.Linear, 2, 3).to_empty(device="meta").parameters()],
    )


def hooks_after_accumulation(xp):
    x, seen = values(xp, 3).requires_grad_(), []
    handle = x.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.clone()))
    for _ in range(2):
        (x * x + x).sum().backward()
    handle.remove()
    x.sum().backward()
    return seen


def running_out_of_memory(xp):
    return issubclass(xp.OutOfMemoryError, RuntimeError)


def assert_same(found, expected, path):
    if isinstance(expected, torch.Tensor):
        assert (tuple(found.shape), str(found.dtype).split(".")[-1]) == (expected.shape, str(expected.dtype)[6:]), path
        np.testing.assert_allclose(found.detach().numpy(), expected.detach().numpy(), 1e-7, 1e-9, err_msg=path)
    elif isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key, item in expected.items():
            assert_same(found[key], item, f"{path}/{key}")
    elif isinstance(expected, list | tuple):
        for place, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{path}/{place}")
    else:
        assert found == expected, path


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
@pytest.mark.parametrize(
    "program",
    [
        norms_of_weights,
        several_originals,
        pruning,
        backward_hooks,
        checkpoints,
        lazy_layers,
        members,
        starting_values,
        tools,
        hooks_after_accumulation,
        running_out_of_memory,
    ],
)
def test_agrees_with_pytorch(program):
    assert_same(program(plait), program(torch), program.__name__)
