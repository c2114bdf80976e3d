"""A small, fast tensor library with autograd, whose names and arguments are PyTorch's.

Operations share these rules, which their signatures do not show:

- `axis` is another name for `dim`, and `keepdims` for `keepdim`. A negative dimension counts from the end.
- A parameter of type `Sizes` takes a sequence or several numbers, as in `zeros(2, 3)`.
- Most functions of this module that return a tensor take `out`, and write their result there.
- Elementwise operands broadcast, and their dtypes are promoted as in PyTorch.
- Factories take `layout=strided` and `pin_memory`, which change nothing.
- A view shares its storage, so a write to one tensor shows in the other.
- `numel`, `rank`, `offset`, `size` and `strides` of a tensor are values that can also be called.
"""

import importlib as _importlib
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from ._core import *
from ._core import __version__ as __version__
from ._core import _log_standard_gamma as _log_standard_gamma
from ._core import _sample_dirichlet as _sample_dirichlet
from ._core import _standard_gamma as _standard_gamma

# isort: split
from . import amp as amp
from . import autograd as autograd
from . import cpu as cpu
from . import cuda as cuda
from . import distributed as distributed
from . import func as func
from . import nn as nn
from . import optim as optim
from . import profiler as profiler
from . import random as random
from . import testing as testing
from . import utils as utils
from ._checkpoint import load_checkpoint as load_checkpoint
from ._checkpoint import save_checkpoint as save_checkpoint
from ._files import load as load
from ._files import load_metadata as load_metadata
from ._files import save as save
from ._grad_mode import enable_grad as enable_grad
from ._grad_mode import inference_mode as inference_mode
from ._grad_mode import no_grad as no_grad
from ._grad_mode import set_grad_enabled as set_grad_enabled
from ._guarantees import *
from ._layer_functions import *
from ._mapped import from_file as from_file
from ._norm_steps import *
from ._quantized import QuantizedTensor as QuantizedTensor
from ._recurrent_functions import *
from ._spellings import *
from .amp import GradScaler as GradScaler
from .amp import autocast as autocast
from .func import vmap as vmap
from .nn.functional import bilinear as bilinear
from .utils.dlpack import to_dlpack as to_dlpack

newaxis = None
OutOfMemoryError = StorageError  # noqa: F405
UntypedStorage = Storage  # noqa: F405

if _typing.TYPE_CHECKING:
    from . import distributions as distributions
else:

    def __getattr__(name: str) -> object:
        """Loads a large package when it is first used."""
        if name != "distributions":
            raise AttributeError(f"module 'plait' has no attribute {name!r}")
        return _importlib.import_module(f".{name}", __name__)


# A star import must not hide the built-in errors, or handlers for them would stop working, nor `random` or `range`.
if not _typing.TYPE_CHECKING:
    _hiding = {"IndexError", "TypeError", "ValueError", "random", "range"}
    __all__ = [name for name in dir() if name[0] != "_" and name not in _hiding]
