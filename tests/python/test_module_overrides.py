"""What a subclass overrides, hooks or writes to directly takes effect, as it does in PyTorch.

tests/parity/test_modules.py runs the tests of `LikePyTorch` on PyTorch too.
"""

import copy
import gc
import pickle
import weakref
from collections import OrderedDict
from pathlib import Path

import pytest

import plait


class LikePyTorch:
    def test_a_parent_saves_through_its_childs_overrides(self, xp):
        class Partial(xp.nn.Linear):
            def state_dict(self, *args, **kwargs):
                state = super().state_dict(*args, **kwargs)
                del state[kwargs["prefix"] + "bias"]
                return state

        class Counted(xp.nn.ReLU):
            _version = 3

            def _save_to_state_dict(self, destination, prefix, keep_vars):
                destination[prefix + "steps"] = xp.tensor(4)

        state = xp.nn.Sequential(xp.nn.Sequential(Partial(1, 1)), Counted()).state_dict(prefix="m.")
        assert list(state) == ["m.0.0.weight", "m.1.steps"]
        assert {name: each["version"] for name, each in state._metadata.items()} == {
            "m": 1,
            "m.0": 1,
            "m.0.0": 1,
            "m.1": 3,
        }

    def test_an_override_renames_by_version_and_sees_what_was_loaded(self, xp):
        class Renamed(xp.nn.Linear):
            _version = 2

            def _load_from_state_dict(self, state, prefix, metadata, *rest):
                if metadata.get("version", 1) < 2:
                    state[prefix + "weight"] = state.pop(prefix + "kernel") * 2
                super()._load_from_state_dict(state, prefix, metadata, *rest)
                self.seen = self.weight.item()

        model, old = xp.nn.Sequential(Renamed(1, 1, bias=False)), {"0.kernel": xp.full((1, 1), 3.0)}
        model.load_state_dict(old)
        assert model[0].seen == 6 and list(old) == ["0.kernel"]
        model.load_state_dict(copy.deepcopy(model.state_dict()))
        assert model[0].seen == 6

    def test_an_override_may_report_an_error(self, xp):
        class Fussy(xp.nn.Module):
            def _load_from_state_dict(self, state, prefix, metadata, strict, missing, unexpected, errors):
                errors.append("too old")

        with pytest.raises(RuntimeError, match="too old"):
            xp.nn.ModuleList([Fussy()]).load_state_dict({}, strict=False)

    def test_extra_state(self, xp):
        class Vocabulary(xp.nn.Module):
            words = None

            def get_extra_state(self):
                return {"words": self.words}

            def set_extra_state(self, state):
                self.words = state["words"]

        source, target = (xp.nn.ModuleDict({"v": Vocabulary()}) for _ in range(2))
        source.v.words = ["a"]
        target.load_state_dict(source.state_dict())
        assert target.v.words == ["a"] and target.load_state_dict({}, strict=False) == (["v._extra_state"], [])
        assert xp.nn.ReLU().load_state_dict({"_extra_state": 1}, strict=False) == ([], ["_extra_state"])

    def test_hooks_on_saving(self, xp):
        model, seen = xp.nn.Sequential(xp.nn.Linear(1, 1)), []
        model[0].register_state_dict_pre_hook(lambda module, prefix, keep_vars: seen.append((prefix, keep_vars)))
        model[0].register_state_dict_post_hook(lambda module, state, prefix, _: state.__delitem__(prefix + "bias"))
        with model._register_state_dict_hook(lambda module, state, *_: {key.upper(): x for key, x in state.items()}):
            assert list(model.state_dict()) == ["0.WEIGHT"]
        assert model.state_dict(keep_vars=True)["0.weight"] is model[0].weight and seen == [("0.", False), ("0.", True)]
        model.register_state_dict_post_hook(lambda *_: {})
        with pytest.raises(RuntimeError):
            model.state_dict()

    def test_hooks_on_loading(self, xp):
        model, seen = xp.nn.Sequential(xp.nn.Linear(1, 1)), []
        model._register_load_state_dict_pre_hook(lambda state, *_: state.update({"0.weight": state.pop("w")}))
        model[0].register_load_state_dict_pre_hook(lambda module, state, prefix, *_: seen.append((module, list(state))))

        def forgive(module, keys):
            seen.append(module.weight.item())
            keys.missing_keys.remove("0.bias")

        model[0].register_load_state_dict_post_hook(forgive)
        twin = copy.deepcopy(model)
        twin.load_state_dict({"w": xp.full((1, 1), 5.0)})
        assert seen == [(twin[0], ["0.weight"]), 5] and model[0].weight.item() != 5

    def test_a_lenient_load_lists_every_name_that_it_lacked(self, xp):
        model = xp.nn.Sequential(xp.nn.Linear(1, 1, bias=False), xp.nn.Linear(1, 1, bias=False), xp.nn.BatchNorm1d(1))
        model[1].weight = model[0].weight
        state = model.state_dict()
        del state["1.weight"], state["2.num_batches_tracked"]
        state["0.weight.x"] = state["3.weight"] = xp.ones(1)
        unexpected = ["3.weight", "0.weight.x"]
        assert model.load_state_dict(state, strict=False) == (["1.weight", "2.num_batches_tracked"], unexpected)
        assert model.load_state_dict(dict(state), strict=False) == (["1.weight"], unexpected)

    def test_a_full_load_says_so(self, xp):
        layer = xp.nn.Linear(1, 1)
        assert str(layer.load_state_dict(layer.state_dict())) == "<All keys matched successfully>"
        assert "missing_keys=['weight', 'bias']" in str(layer.load_state_dict({}, strict=False))

    def test_assign_takes_the_tensors_themselves(self, xp):
        layer, weight = xp.nn.Linear(1, 1, bias=False).requires_grad_(False), xp.ones(1, 1, dtype=xp.float64)
        layer.load_state_dict({"weight": weight}, assign=True)
        weight += 1
        assert (layer.weight.item(), layer.weight.dtype, layer.weight.requires_grad) == (2, xp.float64, False)

    def test_conversions_go_through_apply(self, xp):
        class Cached(xp.nn.Module):
            def __init__(self):
                super().__init__()
                self.table = xp.ones(1)

            def _apply(self, fn):
                self.table = fn(self.table)
                return super()._apply(fn)

        class Precise(xp.nn.Linear):
            def _apply(self, fn, recurse=True):
                return self

        class Unmovable(xp.nn.Sequential):
            def to(self, *args):
                raise AssertionError

        model = Unmovable(Cached(), Precise(1, 1), xp.nn.Linear(1, 1))
        model[2](xp.ones(1)).backward()
        gradient = model[2].bias.grad
        model.half()
        assert [x.dtype for x in (model[0].table, model[1].weight, gradient)] == [xp.half, xp.float32, xp.half]
        model.zero_grad(set_to_none=False)
        assert model[2].bias.grad is gradient and gradient.item() == 0

    def test_convolutions_go_through_their_helpers(self, xp):
        class Doubled(xp.nn.Conv1d):
            def _conv_forward(self, input, weight, bias):
                return super()._conv_forward(input, xp.full_like(weight, 2), None)

        layer, x = Doubled(1, 1, 2), xp.tensor([[[1.0, 2, 4]]])
        assert layer(x).tolist() == [[[6, 12]]]
        layer.padding_mode, layer._reversed_padding_repeated_twice = "circular", [1, 0]
        assert layer(x).tolist() == [[[10, 6, 12]]]

        class Wider(xp.nn.ConvTranspose2d):
            def _output_padding(self, *args, **kwargs):
                return [0, 1]

        image, up = xp.ones(1, 1, 2, 2), xp.nn.ConvTranspose2d(1, 1, 3, 2)
        assert Wider(1, 1, 3, 2)(image).shape == (1, 1, 5, 6) and up(image, (1, 1, 6, 5)).shape == (1, 1, 6, 5)
        with pytest.raises(ValueError):
            up(image, output_size=(5, 7))

    def test_constructors_call_the_resets_that_pytorchs_do(self, xp, monkeypatch):
        class Wide(xp.nn.BatchNorm1d):
            def reset_running_stats(self):
                self.running_var.fill_(9)

            def _check_input_dim(self, input):
                pass

        class Filled(xp.nn.Embedding):
            def _fill_padding_idx_with_zero(self):
                self.weight.data[self.padding_idx] = 7

        class Flat(xp.nn.MultiheadAttention):
            def _reset_parameters(self):
                super()._reset_parameters()
                xp.nn.init.ones_(self.in_proj_weight)

            def reset_parameters(self):
                raise AssertionError

        assert Wide(1, eps=7).eval()(xp.full((1, 1, 1, 1, 1), 8.0)).item() == 2
        assert (
            Filled(2, 1, 1).weight[1].item() == 7 and Filled.from_pretrained(xp.ones(2, 1), True, 1).weight.sum() == 2
        )
        assert Flat(2, 1).in_proj_weight.sum() == 12 and not hasattr(xp.nn.MultiheadAttention, "reset_parameters")
        monkeypatch.setattr(xp.nn.Linear, "reset_parameters", lambda self: xp.nn.init.ones_(self.weight))
        assert xp.nn.Linear(3, 1).weight.sum() == 3

    def test_a_reset_follows_the_weight_and_leaves_the_rest(self, xp):
        layer, norm = xp.nn.Linear(1, 1), xp.nn.BatchNorm1d(1)
        layer.weight = xp.nn.Parameter(xp.ones(1, 100))
        layer.reset_parameters()
        norm.running_mean += 3
        norm.track_running_stats = False
        norm.reset_parameters()
        assert layer.weight.abs().max() <= 0.1 and norm.running_mean.item() == 3

    def test_registering_goes_through_its_overrides(self, xp):
        seen = []

        class Watched(xp.nn.Sequential):
            def register_parameter(self, name, param):
                seen.append(name)
                super().register_parameter(name, param)

            def register_buffer(self, name, tensor):
                super().register_buffer(name, tensor * 2)

            def add_module(self, name, module):
                seen.append(name)
                super().add_module(name, module)

            def append(self, module):
                raise AssertionError

        model = Watched(xp.nn.ReLU())
        model.register_module("last", xp.nn.Tanh())
        model.gain = xp.nn.Parameter(xp.ones(1))
        model.register_buffer("count", xp.ones(1))
        model.count = model.count + 1
        assert seen == ["0", "last", "gain"] and model.count.item() == 6

    def test_calls_and_reads_go_through_their_overrides(self, xp):
        class Masked(xp.nn.Linear):
            is_ready = False

            def __getattr__(self, name):
                value = super().__getattr__(name)
                return value * 0 + 2 if name == "weight" and self.is_ready else value

            def _call_impl(self, *args, **kwargs):
                return super()._call_impl(*args, **kwargs) + 1

            def _get_name(self):
                return "Other"

        layer = Masked(1, 1, bias=False)
        layer.is_ready = True
        assert layer(xp.ones(1)).item() == 3 and repr(layer).startswith("Other(") and len(list(layer.parameters())) == 1

    def test_a_mixin_is_initialised_on_request(self, xp):
        class Named:
            def __init__(self, name):
                self.name = name

        class Both(xp.nn.Module, Named):
            call_super_init = True

        assert Both("a").name == "a"

    def test_writes_to_the_dictionaries_of_members(self, xp):
        model = xp.nn.Sequential(xp.nn.Linear(1, 1, bias=False), xp.nn.ReLU())
        fast = xp.full((1, 1), -2.0, requires_grad=True)
        model[0]._parameters["weight"] = fast * 2
        saved, model._modules = model._modules, OrderedDict(only=model[0])
        model(xp.ones(1)).backward()
        assert fast.grad.item() == 2 and model.only is model[-1] and not hasattr(model, "1")
        model._modules = saved
        model._modules["1"] = xp.nn.Identity()
        assert model(xp.ones(1)).item() == -4 and not hasattr(model, "only")
        model[0]._parameters.pop("weight")
        assert not hasattr(model[0], "weight")
        model[0].weight = xp.ones(1, 1)
        model._buffers["count"] = model._buffers["scratch"] = xp.ones(1)
        model._non_persistent_buffers_set.add("scratch")
        assert list(model.state_dict()) == ["count"] and model(model.count).item() == 1

    def test_an_attribute_that_shadows_a_parameter_leaves_it_registered(self, xp):
        layer = xp.nn.Linear(1, 1, bias=False)
        weight, vars(layer)["weight"] = layer.weight, xp.full((1, 1), 3.0)
        assert layer(xp.ones(1)).item() == 3 and next(layer.parameters()) is weight

    def test_forward_hooks_are_dictionaries_and_may_always_run(self, xp):
        layer, seen = xp.nn.Linear(1, 1), []
        skipped = layer.register_forward_hook(lambda *_: seen.append("skipped"))
        layer.register_forward_hook(lambda module, args, output: seen.append(output), always_call=True)
        with pytest.raises(RuntimeError):
            layer(xp.ones(2))
        assert seen == [None] and next(iter(layer._forward_hooks)) == skipped.id
        layer._forward_hooks = OrderedDict()
        layer.register_forward_hook(lambda *_: 5)
        assert layer(xp.ones(1)) == 5 and seen == [None]

    def test_containers_keep_their_classes_and_names(self, xp):
        class Residual(xp.nn.Sequential):
            def forward(self, x):
                return x + super().forward(x)

        model = Residual(OrderedDict(a=xp.nn.ReLU(), b=xp.nn.ReLU()))
        assert model[1:](xp.ones(1)).item() == 2 and (model + model)(xp.ones(1)).item() == 1
        assert list(model.insert(2, xp.nn.Tanh())._modules) == ["a", "b", "2"]
        weights = xp.nn.ParameterList([xp.ones(1)])
        weights.gain = xp.nn.Parameter(xp.ones(2))
        assert [len(x) for x in weights.append(xp.ones(3))] == [1, 3] and list(weights.state_dict()) == [
            "0",
            "gain",
            "1",
        ]
        assert isinstance(xp.nn.ZeroPad2d(1), xp.nn.ConstantPad2d)

    @pytest.mark.parametrize(("need_weights", "want"), [(True, [3, 3]), (False, [2, 3])])
    def test_is_causal_beside_a_mask_is_a_hint(self, xp, need_weights, want):
        layer, x = xp.nn.MultiheadAttention(1, 1, bias=False), xp.tensor([[2.0], [4.0]])
        layer.load_state_dict({"in_proj_weight": xp.tensor([[0.0], [0], [1]]), "out_proj.weight": xp.ones(1, 1)})
        output, _ = layer(x, x, x, need_weights=need_weights, attn_mask=xp.zeros(2, 2), is_causal=True)
        assert output.flatten().tolist() == want


class TestPlait(LikePyTorch):
    @pytest.fixture
    def xp(self):
        return plait


nn = plait.nn


@pytest.mark.parametrize("layer", [nn.Softmax, nn.LogSoftmax])
def test_softmax_needs_a_dim_above_two_dimensions(layer):
    x = plait.arange(6.0).view(2, 3)
    assert plait.equal(layer()(x), layer(-1)(x))
    with pytest.raises(plait.Error, match="-1 for the last dimension, or 0"):
        layer()(x[None])


def test_a_strict_load_excuses_a_tie_beside_a_hook_but_not_under_assign():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[1].weight = model[0].weight
    model.register_load_state_dict_post_hook(lambda *_: None)
    assert model.load_state_dict({"1.weight": plait.ones(1, 1)}) == ([], []) and model[0].weight == 1
    with pytest.raises(ValueError, match=r"missing: 0\.weight"):
        model.load_state_dict({"1.weight": plait.ones(1, 1)}, assign=True)


def test_tied_buffers_stay_tied():
    first, second = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
    second.running_mean = first.running_mean
    nn.Sequential(first, second).double()
    assert second.running_mean is first.running_mean and first.running_mean.dtype is plait.float64


def test_a_module_is_freed_without_the_collector():
    model = nn.Sequential(nn.Linear(1, 1))
    model[0].register_load_state_dict_pre_hook(print)
    model.double().load_state_dict(model.state_dict())
    gc.disable()
    try:
        layer = weakref.ref(model[0])
        del model
        assert layer() is None
    finally:
        gc.enable()


def test_a_model_that_the_first_release_pickled():
    """Its convolution has weights of 1 and circular padding, and `slice` is its forward hook."""
    model = pickle.loads((Path(__file__).parent / "fixtures" / "module-0.1.0.pickle").read_bytes())
    assert list(model.state_dict()) == ["0.weight"] and list(dict(model.named_buffers())) == ["scratch"]
    assert model(plait.tensor([[1.0, 2, 4, 8]])).step.tolist() == [[11, 7, 14, 13]]
    model.handle.remove()
    assert isinstance(model.append(nn.ReLU())(plait.ones(1, 3)), plait.Tensor) and len(model) == 2
