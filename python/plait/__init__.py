"""A small, fast tensor library with autograd, whose names and arguments are PyTorch's."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from ._core import *
from ._core import __version__ as __version__

# isort: split
from . import autograd as autograd
from . import cuda as cuda
from . import nn as nn
from ._grad_mode import enable_grad as enable_grad
from ._grad_mode import inference_mode as inference_mode
from ._grad_mode import no_grad as no_grad
from ._grad_mode import set_grad_enabled as set_grad_enabled

newaxis = None
