"""Rows for the further views, rearrangements and indexed writes."""

from transforms_table import each, flags, normal, places, row, rows, shuffled

ARRANGING = [
    *each("swapdims swapaxes moveaxis", "cube.{}(0, -1)"),
    *each("adjoint ravel fliplr flipud rot90 diagflat diag_embed", "x.{}()"),
    *rows("x.H", "cube.mH", "cube.sum_to_size(3, 1)", "cube.rot90(2, (2, 0))", "x.diag_embed(-1, 2, 0)"),
    *rows("plait.atleast_1d(s)", "plait.atleast_2d(s, u)", "plait.atleast_3d(x)", "plait.broadcast_tensors(x, u, s)"),
    *each("split_with_sizes unsafe_split_with_sizes tensor_split", "x.{}([3, 1], 1)"),
    *each("tensor_split unsafe_split unsafe_chunk vsplit dsplit", "cube.{}(2)"),
    row("x.hsplit([3, 1])"),
    *each("dstack column_stack row_stack", "plait.{}([x, y])"),
    *rows("plait.block_diag(x, u, s)", "plait.cartesian_prod(u, v)", "plait.combinations(u, 3)", "plait.vander(u, 3)"),
    *rows("plait.unravel_index(m, (2, 3))", "mask.nonzero_static(size=4)", "mask.nonzero_static(size=8)"),
    row("mask.argwhere()", refuses="mask"),
    row("m.clone(memory_format=plait.contiguous_format).view(plait.int16)"),
    row("images.contiguous(memory_format=plait.channels_last)"),
    *rows("x.type(x.dtype) * 2", "x.pin_memory()", "x.as_subclass(plait.Tensor)", "plait.asarray(x, copy=True)"),
    row("x.new_empty_strided((3, 4), (4, 1)).copy_(x)"),
]

COPYING = [
    *each("alias_copy t_copy squeeze_copy unbind_copy diagonal_copy", "plait.{}(x)"),
    *each("select_copy transpose_copy", "plait.{}(x, 1, 0)"),
    *each("narrow_copy unfold_copy slice_copy", "plait.{}(x, 1, 1, 2)"),
    *rows("plait.view_copy(x, (2, 6))", "plait.expand_copy(u, (2, 4))", "plait.permute_copy(x, (1, 0))"),
    *rows("plait.unsqueeze_copy(x, 1)", "plait.split_copy(x, 2)", "plait.split_with_sizes_copy(x, (1, 2))"),
    row("plait.as_strided_copy(x.flatten().clone(), (2, 2), (1, 2))"),
    row("plait.detach_copy(x)", is_constant=True),
    *rows("x.select_scatter(u, 0, 1)", "x.slice_scatter(y[:, :2], 1, 1, None, 2)", "x.diagonal_scatter(u[:3], 1)"),
    row("x.flatten().clone().as_strided_scatter(u, (4,), (2,))"),
]

REDUCTIONS = [
    f"'{name}', include_self={flag}" for name in ("sum", "prod", "mean", "amax", "amin") for flag in (True, False)
]
SCATTERING = [
    *rows("x.take(j)", "x.T.take(k - 2)", "x.put(j, y[:, :2], accumulate=True)", "x.put(j, y[:, :2])"),
    row("x.index_copy(1, p, y)", p=shuffled(4)),
    *rows("x.index_fill(0, i[:2], s)", "x.index_fill(1, i, 2)", "plait.fill(x, s)"),
    row("x.fill_diagonal_(2)", writes="x"),
    *(row(f"x.scatter_reduce(0, p, w, {how})", p=places(3, 5, 3), w=normal(5, 3)) for how in REDUCTIONS),
    *(row(f"x.index_reduce(0, i, w, {how})", w=normal(5, 4)) for how in REDUCTIONS[2:]),
    row("x.masked_scatter(mask, y)"),
    row("x.masked_scatter(mask, y)", x=normal(4, 8), mask=flags(4, 1), y=normal(20)),
]

CHANGING = [
    *rows("(x * 2).t_()", "(x * 2).unsqueeze_(1).squeeze_()", "(x * 2).flatten().as_strided_((2, 2), (1, 2))"),
    *each("transpose_ swapaxes_ swapdims_", "(cube * 2).{}(0, 2)"),
    row("w = x * u; part = w[0]; w.t_(); part.mul_(u); w"),
    row("(x * 2).detach_()", is_constant=True),
]

ROWS = ARRANGING + COPYING + SCATTERING + CHANGING

EXEMPT = {
    "takes no tensor and draws no random number": """
        broadcast_shapes can_cast empty_permuted empty_strided frombuffer range scalar_tensor tril_indices triu_indices
    """,
    "hands values to the host or takes them from it, which vmap refuses": """
        apply_ const_data_ptr data_ptr is_nonzero map2_ map_ new untyped_storage
    """,
    "describes a tensor": """
        dim_order get_device is_complex is_conj is_distributed is_ipu is_maia is_meta is_mkldnn is_mps is_mtia is_neg
        is_nested is_pinned is_quantized is_same_size is_set_to is_signed is_sparse is_sparse_csr is_storage is_vulkan
        is_xla is_xpu layout ndimension nelement result_type retains_grad
    """,
    "gives a tensor other elements, which the transforms refuse": "resize_ resize_as_ set_",
}
