"""The names that plait promises to share with PyTorch."""

OPERATIONS = """
    tensor as_tensor empty zeros ones full empty_like zeros_like ones_like full_like new_tensor new_empty new_zeros
    new_ones new_full arange linspace logspace eye meshgrid

    manual_seed Generator rand randn randint randperm rand_like randn_like normal bernoulli multinomial uniform_ normal_

    dim size stride T mT data is_leaf is_contiguous is_floating_point element_size item tolist detach clone contiguous
    to type_as float double half bfloat16 int long bool finfo iinfo is_tensor set_default_dtype get_default_dtype
    set_num_threads get_num_threads cuda.is_available pi inf nan

    gather scatter scatter_add index_select index_add index_put take_along_dim masked_fill masked_select where nonzero
    triu tril diag diagonal narrow select

    view reshape flatten unflatten squeeze unsqueeze transpose t permute movedim expand broadcast_to view_as expand_as
    cat stack hstack vstack split chunk unbind repeat tile repeat_interleave roll flip unfold

    add sub mul div neg remainder floor_divide eq ne lt le gt ge abs sign square pow sqrt rsqrt reciprocal floor ceil
    round trunc exp expm1 log log2 log10 log1p logaddexp sin cos tan asin acos atan atan2 sinh cosh tanh sigmoid erf
    erfc erfinv lgamma clamp clip minimum maximum lerp addcmul addcdiv isnan isinf isfinite nan_to_num logical_and
    logical_or logical_not isclose allclose equal

    fmod relu logical_xor bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift bitwise_right_shift

    copy_ fill_ zero_

    sum mean prod var std max min amax amin argmax argmin all any norm logsumexp count_nonzero median quantile trace
    softmax log_softmax

    sort argsort topk cumsum cumprod diff unique bincount histc searchsorted bucketize

    matmul mm bmm mv dot outer addmm einsum tensordot cross cdist

    backward autograd.grad grad requires_grad_ retain_grad register_hook grad_fn no_grad enable_grad inference_mode
    set_grad_enabled autograd.Function autograd.gradcheck autograd.functional.jacobian autograd.functional.hessian
"""

FUNCTIONAL = """
    linear embedding relu leaky_relu elu gelu silu softplus logsigmoid tanh sigmoid softmax log_softmax dropout
    layer_norm rms_norm group_norm batch_norm pad one_hot normalize cosine_similarity scaled_dot_product_attention
    cross_entropy nll_loss mse_loss l1_loss smooth_l1_loss kl_div binary_cross_entropy_with_logits
"""

OPERATORS = """
    add sub mul truediv floordiv mod pow matmul neg pos abs invert and_ or_ xor lshift rshift eq ne lt le gt ge
"""
