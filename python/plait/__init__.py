"""A small, fast tensor library with autograd, whose names and arguments are PyTorch's."""

import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from ._core import *
from ._core import __version__ as __version__

# isort: split
from . import autograd as autograd
from . import cuda as cuda
from . import distributed as distributed
from . import nn as nn
from . import optim as optim
from . import utils as utils
from ._checkpoint import load_checkpoint as load_checkpoint
from ._checkpoint import save_checkpoint as save_checkpoint
from ._grad_mode import enable_grad as enable_grad
from ._grad_mode import inference_mode as inference_mode
from ._grad_mode import no_grad as no_grad
from ._grad_mode import set_grad_enabled as set_grad_enabled

newaxis = None

# A star import must not hide the built-in errors, or handlers for them would stop working.
if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if name[0] != "_" and name not in {"IndexError", "TypeError", "ValueError"}]
