"""Function transforms, as in `torch.func`. They nest in any order."""

from ._forward import jvp as jvp
from ._reverse import grad as grad
from ._reverse import grad_and_value as grad_and_value
from ._reverse import vjp as vjp
from ._vmap import vmap as vmap
