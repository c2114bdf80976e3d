"""Function transforms, as in `torch.func`. They nest in any order.

Arguments and results may be tensors in tuples, lists and dicts, nested in any way. With `has_aux`, the function returns
a pair, whose second part is handed on without being differentiated.
"""

from ._derivatives import grad as grad
from ._derivatives import grad_and_value as grad_and_value
from ._derivatives import hessian as hessian
from ._derivatives import jacfwd as jacfwd
from ._derivatives import jacrev as jacrev
from ._derivatives import jvp as jvp
from ._derivatives import vjp as vjp
from ._modules import functional_call as functional_call
from ._modules import replace_all_batch_norm_modules_ as replace_all_batch_norm_modules_
from ._modules import stack_module_state as stack_module_state
from ._vmap import vmap as vmap
