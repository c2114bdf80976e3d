"""What all optimisers share."""

import copy
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from .. import _core
from .._core import Tensor
from .._core.optim import adopt_state, check_new_parameters, clear_gradients
from .._nesting import check_nesting
from .._pairs import as_argument
from ..nn._hooks import listed
from ._hooks import _Hooked, register_optimizer_step_post_hook, register_optimizer_step_pre_hook

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]


def _in_order(params: Iterable[Any]) -> list[Any]:
    if isinstance(params, set | frozenset):
        raise _core.TypeError("Optimizer: a set's order changes from run to run; give the parameters in a list")
    return list(map(as_argument, params))


# The options by which a group of each standard optimiser is known.
_MARKS = {
    "SGD": {"dampening", "nesterov"},
    "Adam": {"betas", "amsgrad"},
    "RMSprop": {"alpha", "centered"},
}


def _check_kind(name: str, defaults: dict[str, Any], own: dict[str, Any], saved: dict[str, Any]) -> None:
    """A class may have gained or lost an option since it saved a group, so neither alone shows another kind."""
    for kind, marks in _MARKS.items():
        if marks <= saved.keys() and marks.isdisjoint(own):
            raise _core.ValueError(f"{name}: the state is that of another kind of optimiser, {kind}")
    missing = [option for option in defaults if option not in saved]
    foreign = [option for option in saved if option not in own and option not in ("initial_lr", "param_names")]
    if missing and foreign:
        raise _core.ValueError(f"{name}: a saved group has no {missing} but has {foreign}; is it another optimiser's?")


class Optimizer(_Hooked):
    """The base of optimisers. A subclass passes its default options to `__init__` and defines `step`.

    `param_groups` has a dict for each group, with its "params" and its options, which may be changed between steps.
    `state[p]` is a dict of what is kept for the parameter `p`.
    """

    # The entries of the state that a step would bring to the dtype that it works in.
    _moments: tuple[str, ...] = ()
    _held_groups = -1

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(as_argument(params), Tensor):
            raise _core.TypeError("Optimizer: needs several tensors or groups, not one tensor; put it in a list")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        given = _in_order(params)
        if not given:
            raise _core.ValueError("Optimizer: there are no parameters to optimise")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Adds a dict of "params" and options. An option that it lacks is taken from `defaults`."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise _core.TypeError("Optimizer: a parameter group must be a dict with the key 'params'")
        given = as_argument(param_group["params"])
        params = [given] if isinstance(given, Tensor) else _in_order(given)
        inherited = {name: value for name, value in self.defaults.items() if name not in param_group}
        group = {name: as_argument(value) for name, value in (param_group | inherited).items()}
        if params and all(isinstance(item, tuple) and len(item) == 2 for item in params):
            group["param_names"] = [name for name, _ in params]
            params = [parameter for _, parameter in params]
        for parameter in params:
            if not isinstance(parameter, Tensor):
                raise _core.TypeError(f"Optimizer: a parameter must be a tensor, not {type(parameter).__name__}")
        group["params"] = params
        check_new_parameters(params, self._held_among(params))
        self._check_group(group, {})
        param_group.update(group)
        self.param_groups.append(param_group)
        self._held.update(map(id, params))
        self._held_groups += 1

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient. It first calls `closure`, whose loss it returns."""
        raise NotImplementedError(f"{type(self).__name__} must define step()")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops each gradient, or else fills it with zeros."""
        for group in self.param_groups:
            clear_gradients(group["params"], bool(set_to_none))

    def state_dict(self) -> dict[str, Any]:
        """The "state" and "param_groups", with a number in place of each parameter. The state is not copied."""
        for hook, _ in listed(self, "_optimizer_state_dict_pre_hooks"):
            hook(self)
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        saved = {
            "state": {numbers.get(key, key): kept for key, kept in self.state.items()},
            "param_groups": [group | {"params": [numbers[p] for p in group["params"]]} for group in self.param_groups],
        }
        return self._through_hooks("_optimizer_state_dict_post_hooks", saved)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Takes the options and a copy of the state, from any device. If they do not fit, or are another kind of
        optimiser's, nothing changes."""
        state_dict = self._through_hooks("_optimizer_load_state_dict_pre_hooks", dict(state_dict))
        if not {"state", "param_groups"} <= state_dict.keys():
            raise _core.ValueError("load_state_dict: an optimiser's state has the keys 'state' and 'param_groups'")
        check_nesting("load_state_dict", state_dict)
        saved_groups = state_dict["param_groups"]
        sizes, saved_sizes = (
            [len(group["params"]) for group in groups] for groups in (self.param_groups, saved_groups)
        )
        if sizes != saved_sizes:
            raise _core.ValueError(
                f"load_state_dict: the groups have {sizes} parameters, but were saved with {saved_sizes}"
            )
        numbers = (number for group in saved_groups for number in group["params"])
        parameters = dict(zip(numbers, self._parameters(), strict=True))

        state: defaultdict[Tensor, Any] = defaultdict(dict)
        for key, kept in state_dict["state"].items():
            if key in parameters:
                state[parameters[key]] = self._adopted(parameters[key], None, kept)
            elif isinstance(key, int):
                raise _core.ValueError(f"load_state_dict: there is a state for parameter {key}, which is in no group")
            else:
                state[key] = copy.deepcopy(kept)
        groups = []
        for own, saved in zip(self.param_groups, copy.deepcopy(saved_groups), strict=True):
            group = saved | {"params": own["params"]}
            if "param_names" in own:
                group.setdefault("param_names", own["param_names"])
            # The rate goes unchecked, because a schedule that ends at 0 may round to just below it.
            self._check_group(group | {"lr": 0.0} if "lr" in group else group, state)
            _check_kind(type(self).__name__, self.defaults, own, group)
            groups.append(group)
        self.__setstate__({"state": state, "param_groups": groups})
        for hook, _ in listed(self, "_optimizer_load_state_dict_post_hooks"):
            hook(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._held_groups = -1

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += (f"    {name}: {group[name]}" for name in sorted(group) if name != "params")
        return "\n".join([*lines, ")"])

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _held_among(self, params: list[Tensor]) -> list[Tensor]:
        """The first that is in a group, if any."""
        # Anyone may change the groups, so the record is trusted only when reading them all each time would be slow.
        count = len(self.param_groups)
        if count < 100 or count != self._held_groups or not self._held.isdisjoint(map(id, params)):
            self._held: set[int] = set(map(id, self._parameters()))
            self._held_groups = count
        return [parameter for parameter in params if id(parameter) in self._held][:1]

    def _adopted(self, parameter: Tensor, name: object, saved: Any) -> Any:
        if isinstance(saved, Tensor):
            return adopt_state(parameter, str(name), saved, name in self._moments)
        if isinstance(saved, dict):
            return {key: self._adopted(parameter, key, value) for key, value in saved.items()}
        if type(saved) in (list, tuple, deque):
            items = [self._adopted(parameter, None, value) for value in saved]
            return deque(items, saved.maxlen) if type(saved) is deque else type(saved)(items)
        return copy.deepcopy(saved)

    def _check_group(self, group: dict[str, Any], state: dict[Tensor, Any]) -> None:
        """May raise, to refuse a group that is being added or loaded."""
