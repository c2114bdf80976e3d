"""PyTorch has a module for each distribution, and programs import from those, as in `distributions.normal`."""

import re
import sys
from types import ModuleType
from typing import Any

from .distribution import Distribution

# Any other module has its class's name in snake case.
_IRREGULAR = {
    "ExpRelaxedCategorical": "relaxed_categorical",
    "ExponentialFamily": "exp_family",
    "FisherSnedecor": "fishersnedecor",
    "LKJCholesky": "lkj_cholesky",
    "LogitRelaxedBernoulli": "relaxed_bernoulli",
    "OneHotCategoricalStraightThrough": "one_hot_categorical",
    "RelaxedOneHotCategorical": "relaxed_categorical",
    "StudentT": "studentT",
}


def offer(package: dict[str, Any]) -> None:
    """Makes those modules for the classes among the package's names."""
    for name, value in list(package.items()):
        if isinstance(value, type) and issubclass(value, Distribution):
            short = _IRREGULAR.get(name) or re.sub(r"\B([A-Z])", r"_\1", name).lower()
            path = f"{package['__name__']}.{short}"
            package[short] = sys.modules.setdefault(path, ModuleType(path, f"Another home of `{name}`."))
            setattr(package[short], name, value)
