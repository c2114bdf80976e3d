"""Every way in which plait may differ from PyTorch, each with its reason. docs/pytorch.md lists them for users.

An exception is given a `Difference`. It returns whether it excuses it, or which of its elements it excuses.
"""

import re

import numpy as np

from comparison import SMALLEST_NORMAL
from inputs import EPSILON, FLOATS, INTEGERS, Data

EXCEPTIONS = []


def exception(names=""):
    """For the given operations, or else for all."""

    def add(excuses):
        EXCEPTIONS.append((names.split(), excuses))
        return excuses

    return add


def is_allowed(d):
    for names, excuses in EXCEPTIONS:
        if names and d.call.name.rpartition(".")[2] not in names:
            continue
        excused = excuses(d)
        if d.where is not None:
            d.where = d.where & ~np.asarray(excused, bool)
        if np.all(excused) if d.where is None else not d.where.any():
            return True
    return False


def pytorch_keywords(call):
    """`topk(sorted=False)` may give any order, and plait's is the sorted one."""
    return {"sorted": True} if call.name == "topk" and "sorted" in call.keywords else {}


def pytorch_said(d, pattern):
    return d.kind == "accepts" and re.search(pattern, str(d.want)) is not None


def is_gradient(d):
    return d.label.startswith("gradient") and d.where is not None


def arguments(d):
    return [*d.call.positional, *d.call.keywords.values()]


def first(d):
    return d.call.tensors[0]


def argument(d, place, keyword, default=None):
    given = d.call.positional[place:]
    return given[0] if given else d.call.keywords.get(keyword, default)


# As the manual's table of differences says.


@exception("ctc_loss CTCLoss")
def pytorch_differentiates_as_if_through_log_softmax(d):
    """test_sequences.py compares the gradient where that is so."""
    return is_gradient(d)


@exception("embedding batch_norm")
def writes_to_elements_that_share_memory(d):
    """They are refused, and these two write to an operand."""
    return d.kind == "refuses" and "may share memory" in str(d.got)


# plait accepts what PyTorch refuses.


@exception()
def more_dtypes(d):
    """PyTorch has no kernel for the dtype, or refuses bools where they can count as 0 and 1."""
    return pytorch_said(
        d,
        "not implemented for '|operator, (with|on) (a|two) bool|not support bool|Autograd not support dtype"
        "|without narrowing|must be either float or double|traits::arity INTERNAL",
    )


@exception()
def a_negative_fraction_in_uint8(d):
    """It is truncated to 0 like any other fraction; and `normal` makes floats of integers."""
    is_fraction = any(type(x) is float and -1 < x < 0 for x in arguments(d))
    return pytorch_said(d, "type uint8_t without overflow") and (is_fraction or d.call.name == "normal")


@exception()
def more_gradients(d):
    """PyTorch gives the result, and then fails to differentiate it."""
    return d.label == "gradient" and d.kind == "accepts"


@exception("detach")
def a_view_that_is_detached_in_place(d):
    return pytorch_said(d, "detach views in-place")


@exception("reshape permute broadcast_to tile flip")
def sizes_as_several_numbers(d):
    """In PyTorch only the methods take them so."""
    return pytorch_said(d, "takes 2 positional arguments|must be tuple of ints, not int")


@exception("take_along_dim quantile nanquantile norm unique unique_consecutive isin kron pad batch_norm")
def more_shapes(d):
    """0-d, empty and strided tensors work everywhere, and "fro" is the 2-norm over any dimensions."""
    if d.call.name.startswith("nn."):
        return d.kind == "accepts" and d.got.values.size == 0
    return pytorch_said(
        d, "has no dimensions|view size is not compatible|must be non-empty|a 2-tuple|0 sized dimensions"
    )


# PyTorch's result is unspecified.


@exception()
def checks_skipped_when_empty(d):
    """With nothing to compute, some of PyTorch's kernels skip their checks of their arguments."""
    checks = (
        "needs a floating dtype|does not take bool|is outside the range of",
        "^(index_add|roll|cross_entropy|nll_loss): .* out of range",
        "needs running_mean|attention: needs at least 3 dimensions",
    )
    is_empty = any(x.values.size == 0 for x in d.call.tensors)
    return is_empty and d.kind == "refuses" and re.search("|".join(checks), str(d.got)) is not None


@exception("pad")
def an_unused_value(d):
    """PyTorch checks the value only if it adds some."""
    return d.kind == "refuses" and "outside the range" in str(d.got) and max(argument(d, 1, "pad"), default=0) <= 0


@exception("normal median nanmedian")
def integers_of_nothing(d):
    """PyTorch refuses `normal` of integers unless there are none, and casts NaN to an integer for their median."""
    return first(d).values.size == 0 and first(d).dtype not in FLOATS if d.call.tensors else False


@exception("nonzero argwhere quantile nanquantile unique einsum pad float_power")
@exception("cross_entropy nll_loss binary_cross_entropy binary_cross_entropy_with_logits soft_margin_loss")
def orders_that_follow_from_how_it_is_computed(d):
    return d.label == "order of dimensions"


@exception()
def the_order_beside_an_expanded_operand_that_is_converted(d):
    """On the CPU, PyTorch first makes a dense copy of it, and that copy then has an order."""
    converted = [x for x in d.call.tensors if x.layout == "expanded" and x.dtype != "float64"]
    is_mixed = len({x.dtype for x in d.call.tensors}) > 1 or first(d).dtype not in FLOATS if converted else False
    return d.label == "order of dimensions" and is_mixed


@exception("stride")
def strides_that_are_never_used(d):
    """Those of an empty tensor, and of a dimension of size 1."""
    x, place = first(d), re.search(r"\d", d.label)
    return d.kind == "values" and (
        x.values.size == 0 or x.shape[int(place[0]) if place else argument(d, 1, "dim")] == 1
    )


@exception("hardtanh relu6 clamp_min clamp_max fmin fmax")
@exception("minimum maximum min max amin amax clamp clip relu sort topk median unique aminmax nanmedian kthvalue msort")
def either_of_two_zeros(d):
    """0.0 and -0.0 tie, and PyTorch's vector and scalar loops choose differently."""
    return d.where is not None and d.label[0] != "g" and d.got.values == d.want.values


@exception("sort argsort topk median quantile nanmedian nanquantile kthvalue mode msort")
def any_of_tied_elements(d):
    """Unless told to be stable, PyTorch may name any of equal elements, and gives the gradient to that one."""
    if d.where is None or d.call.keywords.get("stable"):
        return False
    x = first(d).values
    if is_gradient(d):
        _, groups, counts = np.unique(x, return_inverse=True, return_counts=True)
        return counts[groups] > 1
    if d.want.dtype != "int64" or (d.label == "result[0]" and d.call.name != "argsort") or not x.ndim:
        return False
    axis = argument(d, 2 if d.call.name in ("topk", "kthvalue") else 1, "dim", -1)
    places = [i if i.ndim == x.ndim else np.expand_dims(i, axis) for i in (d.got.values, d.want.values)]
    mine, theirs = (np.take_along_axis(x, i, axis).reshape(d.where.shape) for i in places)
    return (mine == theirs) | ((mine != mine) & (theirs != theirs))


@exception("prod cumprod amax amin var std norm cdist pdist scatter_reduce index_reduce")
def gradients_of_undefined_results(d):
    """PyTorch's notes on autograd call the gradient arbitrary where the function is not defined."""
    result = d.sides[1]["result"]
    if not is_gradient(d) or np.isfinite(result.values).all():
        return False
    return ~np.isfinite(d.want.values) | ~np.isfinite(d.got.values)


@exception("elu normalize cosine_similarity layer_norm group_norm batch_norm rms_norm scaled_dot_product_attention")
def layers_of_nan_and_infinities(d):
    """Which elements they spoil depends on the order of the steps, in which PyTorch's own kernels differ."""
    if d.where is None or all(np.isfinite(x.values).all() for x in d.call.tensors):
        return False
    if d.call.name.endswith("elu"):
        return is_gradient(d) and np.isnan(d.got.values)
    if d.call.name.endswith("attention") and not all(np.isfinite(x.values).all() for x in d.call.tensors[:2]):
        return np.isnan(d.want.values) | np.isnan(d.got.values)
    return np.isnan(d.want.values) | (np.isnan(d.got.values) & np.isinf(d.want.values))


@exception("sum prod cumsum cumprod")
def totals_beyond_the_dtype(d):
    """NaN and infinities have no integer, and whether a product overflows before it meets 0 depends on its order."""
    if d.where is None or is_gradient(d):
        return False
    if d.want.dtype not in FLOATS:
        return not np.isfinite(first(d).values).all()
    return first(d).dtype in INTEGERS and (d.got.values == 0) & np.isnan(d.want.values)


@exception("unique")
def order_of_slices_with_nan(d):
    """PyTorch sorts them with `<`, which leaves their order open. plait puts NaN last."""
    return d.kind != "refuses" and argument(d, 4, "dim") is not None and np.isnan(first(d).values).any()


@exception("tensordot")
def one_product_of_bools(d):
    """PyTorch refuses bools unless the result has one element."""
    return d.kind == "refuses" and "does not take bool" in str(d.got) and d.want.values.size == 1


@exception("pad")
def a_circle_that_is_cut_too_short(d):
    """Where a negative width leaves too few elements to go round, PyTorch copies some that it has not yet written."""
    return d.kind == "refuses" and "too few for circular" in str(d.got) and min(argument(d, 1, "pad")) < 0


# PyTorch's result is wrong.


@exception("fmod remainder mod")
def remainders_of_huge_quotients(d):
    """They are exact, but PyTorch's vector loop gives NaN where the quotient overflows."""
    if d.where is None or d.label not in ("result", "operand 0"):
        return False
    a, b = (np.float64(x.values if isinstance(x, Data) else x) for x in arguments(d)[:2])
    return (np.abs(a / b) > 1e37) & np.isfinite(a) & (b != 0) & np.isnan(d.want.values)


@exception("cross_entropy nll_loss kl_div binary_cross_entropy_with_logits multilabel_soft_margin_loss")
def losses_of_infinite_logits(d):
    """PyTorch multiplies them by a share of zero, or subtracts one from another. A target's slope there is 0."""
    if d.where is None or not any(np.isinf(x.values).any() for x in d.call.tensors[:2]):
        return False
    return np.isnan(d.want.values) | (is_gradient(d) & np.isinf(d.want.values) & (d.got.values == 0))


@exception("sigmoid")
def subnormal_sigmoid(d):
    """PyTorch's `exp(-x)` overflows, which leaves 0."""
    return d.where is not None and (d.want.values == 0) & (np.abs(d.got.values) < SMALLEST_NORMAL[d.want.dtype])


@exception("atan2")
def gradient_beside_large_integers(d):
    """PyTorch squares them in their own dtype, where they wrap."""
    integers = [x for x in d.call.tensors if x.dtype in INTEGERS]
    return is_gradient(d) and any((np.float64(x.values) ** 2 > np.iinfo(x.dtype).max).any() for x in integers)


@exception("bincount")
def weighted_count_of_nothing(d):
    """PyTorch gives int64 for no weights, and a floating dtype for any other number of them."""
    return d.kind in ("dtype", "refuses") and first(d).values.size == 0 and len(d.call.tensors) == 2


@exception("histc")
def counts_in_half_precision(d):
    """PyTorch adds ones in the dtype, and so stalls at 256 or 2048."""
    stall = {"bfloat16": 256, "float16": 2048}.get(first(d).dtype)
    return d.where is not None and (d.want.values == stall) & (d.got.values > d.want.values)


@exception("cdist")
def infinite_distances(d):
    """Through a matrix product PyTorch finds inf - inf, and so NaN."""
    return d.where is not None and d.label == "result" and np.isinf(d.got.values) & np.isnan(d.want.values)


@exception("cdist")
def largest_gap_with_nan(d):
    """For an infinite `p` PyTorch skips NaN, which its `norm` and `max` pass on."""
    if d.where is None or argument(d, 2, "p") != np.inf:
        return False
    return np.isnan(d.sides[0]["result"].values).any() if is_gradient(d) else np.isnan(d.got.values)


@exception("group_norm")
def gradient_of_an_empty_group(d):
    """It is a sum of nothing, and PyTorch finds NaN."""
    return is_gradient(d) and first(d).values.size == 0 and d.got.values == 0


@exception("batch_norm")
def gradient_with_strided_parameters(d):
    """Out of training, PyTorch's backward pass reads the weight and statistics as if they were contiguous."""
    is_strided = any(x.layout in ("strided", "expanded") for x in d.call.tensors[1:])
    return is_gradient(d) and is_strided and not argument(d, 5, "training")


@exception("l1_loss mse_loss")
def losses_of_integers(d):
    """PyTorch lets them through for some reductions, and wraps: in uint8, 1 is 255 from 2. plait always refuses."""
    return d.kind == "refuses" and "needs a floating dtype" in str(d.got)


@exception("eq ne lt le gt ge floor_divide floordiv div remainder mod fmod pow bitwise_right_shift rshift clamp clip")
def numbers_beyond_the_dtype(d):
    """PyTorch wraps them, so that in uint8 `0 < -1` holds and `clamp(min=-1)` is 255. plait is exact, or refuses."""
    limits = [np.iinfo(x.dtype) for x in d.call.tensors if x.dtype in INTEGERS and x.ndim >= first(d).ndim]
    numbers = [x.values.item() if isinstance(x, Data) and not x.ndim else x for x in arguments(d)]
    return any(type(x) is int and not limit.min <= x <= limit.max for x in numbers for limit in limits)


@exception("addcmul index_add addmm addmv addbmm baddbmm")
def fractions_of_integers(d):
    """PyTorch truncates the factor, so that `alpha=0.5` adds nothing. plait refuses it, as both do in `add`."""
    return d.kind == "refuses" and re.search(r"the factor must be an integer .* not -?\d+\.\d", str(d.got)) is not None


@exception("scatter index_put")
def gradients_of_overwritten_elements(d):
    """Of writes to one place only the last counts, but PyTorch gives each of them the gradient."""
    if not is_gradient(d) or d.label == "gradient[0]":
        return False
    x, *indices, _ = d.call.tensors
    if d.call.name == "scatter":
        ordered = np.sort(indices[0].values, argument(d, 1, "dim")) if x.ndim else np.zeros(1)
        return "reduce" not in d.call.keywords and (np.diff(ordered, axis=argument(d, 1, "dim")) == 0).any()
    places = np.ravel_multi_index([index.values for index in indices], x.shape[: len(indices)], "wrap")
    return not argument(d, 3, "accumulate") and np.unique(places).size < places.size


@exception("eq ne lt le gt ge logical_and logical_or logical_xor logical_not fill_ copy_")
def gradients_of_truths(d):
    """In place, PyTorch passes gradients through a logical operation, and lets integers require one."""
    if not d.call.is_in_place:
        return False
    if is_gradient(d) and d.call.name.startswith("logical"):
        return d.got.values == 0
    return d.kind == "requires_grad" and d.want.dtype not in FLOATS


@exception("pow")
def gradient_of_a_false_power(d):
    """`x ** False` is constant, but at 0 PyTorch finds a slope of NaN, which it does not for `x ** 0`."""
    return is_gradient(d) and any(x is False for x in arguments(d)) and d.got.values == 0


@exception("pow atan2")
def gradients_at_the_ends_of_the_range(d):
    """A power or a square on the way to a slope overflows or underflows, in each library at a slightly other place."""
    if not is_gradient(d):
        return False
    mine, theirs = np.abs(d.got.values), np.abs(d.want.values)
    if d.call.name == "atan2":
        return ((mine > 1e9) & (theirs == 0)) | (np.isfinite(mine) & np.isinf(theirs))
    return np.isinf(mine) & (theirs > 1e30)


@exception("lgamma")
def gradient_near_the_poles_of_lgamma(d):
    """PyTorch takes the tangent of an angle near pi, whose rounding grows as the inverse square of the distance."""
    if not is_gradient(d):
        return False
    x = first(d).values
    return (x < 0) & (np.abs(d.got.values - d.want.values) * (x - np.round(x)) ** 2 < 2 * EPSILON[d.want.dtype])


@exception("var std")
def gradient_over_no_dimensions(d):
    """`dim=()` reduces everything, but PyTorch's gradient counts one element."""
    return is_gradient(d) and argument(d, 1, "dim") == ()


@exception("median nanmedian")
def median_of_an_expanded_tensor(d):
    """PyTorch reads outside it, and finds other values than for its contiguous copy."""
    return first(d).layout == "expanded" and d.kind == "values"


@exception("quantile nanquantile lerp")
def beside_an_infinite_end(d):
    """A share of an infinity is that infinity, and no share is nothing. PyTorch subtracts the ends, and finds NaN."""
    if d.where is None or is_gradient(d) or not any(np.isinf(x.values).any() for x in d.call.tensors):
        return False
    return ~np.isnan(d.got.values) & np.isnan(d.want.values)
