"""The rows of the `memory` group for all but nn.functional, and the public names that need no row."""

from memory_rows import forward, row

UNARY = """
    abs acos asin atan ceil cos cosh erf erfc erfinv exp expm1 floor lgamma log log10 log1p log2 nan_to_num neg
    reciprocal relu round rsqrt sigmoid sign sin sinh sqrt square tan tanh trunc
"""
BINARY = "add atan2 div floor_divide fmod logaddexp maximum minimum mul pow remainder sub"
TESTS = "eq ge gt le logical_and logical_or logical_xor lt ne"
BITWISE = "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor"
REDUCTIONS = "all amax amin any argmax argmin count_nonzero max mean median min prod std sum var"

ROW, COLUMN, TRANSPOSED = "noise(1024)", "noise(n, 1)", "noise(1024, n).t()"
EXPANDED = "noise(1, 1024).expand(n, 1024)"
INTEGERS = "places(8, n, 256)"
# Of the rows of x: a few, and as many as it has. Of the columns of x: a few for each row, and one for each element.
FEW, MANY, SOME, EACH = "places(n, 64)", "places(n, n)", "places(1024, n, 4)", "places(1024, n, 1024)"

ELEMENTWISE = [
    *(row(f"x.{name}()") for name in [*UNARY.split(), "isfinite", "isinf", "isnan", "logical_not"]),
    *(forward(f"x.{name}_()") for name in [*UNARY.split(), "logical_not", "zero"]),
    *(row(f"x.{name}(y)") for name in [*BINARY.split(), *TESTS.split(), "isclose", "allclose", "equal"]),
    *(forward(f"x.{name}_(y)") for name in [*BINARY.split(), *TESTS.split(), "copy"]),
    *(row(f"x.{name}(y)", y=ROW) for name in ["add", "mul", "div", "pow", "maximum"]),
    *(row(f"x.clone().{call}") for call in ["mul_(y)", "relu_()", "exp_()", "copy_(y)", "clamp_(0.2, 0.8)"]),
    *(row(f"i.{name}{end}(j)", i=INTEGERS, j=INTEGERS) for name in BITWISE.split() for end in ("", "_")),
    *(row(f"i.bitwise_not{end}()", i=INTEGERS) for end in ("", "_")),
    *(row(f"x.{name}(y, z)") for name in ["addcdiv", "addcmul", "clamp", "lerp"]),
    *(forward(f"x.{name}_(y, z)") for name in ["addcdiv", "addcmul", "clamp", "lerp"]),
    row("x * y", x=COLUMN, y=ROW),
    row("x * y", x=TRANSPOSED),
    row("x * y", x=EXPANDED),
    row("x ** 3"),
    row("2 ** x"),
    row("x.round(decimals=2)"),
    row("x.div(y, rounding_mode='trunc')"),
    row("x.clamp(0.2, 0.8)"),
    row("x.lerp(y, 0.3)"),
    row("F.leaky_relu(x)"),
    row("xp.where(mask, x, y)"),
    row("x.masked_fill(mask, 0)"),
    forward("x.masked_fill_(mask, 0)"),
    forward("x.fill_(1)"),
    *(row(f"x.{name}()") for name in ["bfloat16", "bool", "byte", "char", "double", "float", "half", "int", "long"]),
    row("x.short()"),
    row("x.to(xp.float32)", x=TRANSPOSED),
]

FACTORIES = [
    *(row(f"xp.{name}(n, 1024, dtype=dtype)") for name in ["empty", "eye", "ones", "rand", "randn", "zeros"]),
    *(forward(f"xp.{name}_like(x)") for name in ["empty", "ones", "rand", "randn", "zeros"]),
    *(forward(f"x.new_{name}(n, 1024)") for name in ["empty", "ones", "zeros"]),
    *(row(f"xp.{name}(0, 1, n * 1024, dtype=dtype)") for name in ["linspace", "logspace"]),
    *(forward(f"x.{call}") for call in ["bernoulli()", "bernoulli_(0.5)", "normal_()", "uniform_()"]),
    row("xp.full((n, 1024), 2, dtype=dtype)"),
    forward("xp.full_like(x, 2)"),
    forward("x.new_full((n, 1024), 2)"),
    forward("xp.tensor(x)"),
    row("xp.arange(n * 1024, dtype=dtype)"),
    row("xp.randint(0, 100, (n, 1024), dtype=dtype)"),
    row("xp.randperm(n * 256)"),
    forward("xp.normal(x, y)"),
    forward("x.multinomial(4)"),
    forward("x.multinomial(4, True)"),
    forward("line.multinomial(4, True)", line="noise(min(n * 1024, 2**24))"),
    forward("x.multinomial(n * 256, True)", x=ROW),
]

REDUCING = [
    *(row(f"x.{name}({dim})") for name in REDUCTIONS.split() for dim in ("", "0", "1")),
    *(row(f"x.{name}(1)", x=shape) for name in ["sum", "var", "median"] for shape in (TRANSPOSED, EXPANDED)),
    *(row(f"x.{name}(1)", x="noise(n * 256, 4)") for name in ["mean", "var", "max", "prod", "logsumexp", "median"]),
    *(row(f"x.norm({p}, {dim})") for p in ("2", "1", "3", "xp.inf") for dim in (None, 1)),
    *(row(f"x.logsumexp({dim})") for dim in (0, 1)),
    *(row(f"x.quantile(0.3, {dim})") for dim in (0, 1)),
    row("line.quantile(q)", line="noise(min(n * 1024, 2**24))", q="fixed(5)"),
    row("x.sum(0, dtype=xp.float64)"),
    row("x.trace()"),
]

ORDERING = [
    *(row(f"x.{name}({dim})") for name in ["sort", "argsort", "cumsum", "cumprod"] for dim in (0, 1)),
    *(row(f"line.{name}(0)") for name in ["sort", "argsort", "cumsum", "cumprod"]),
    *(row(f"x.{name}(1)", x=shape) for name in ["sort", "cumsum"] for shape in (TRANSPOSED, EXPANDED)),
    *(forward(f"x.{name}_(1)") for name in ["cumsum", "cumprod"]),
    *(row(f"x.topk({k}, {dim})") for k in (5, 500) for dim in (0, 1)),
    row("line.topk(5)"),
    row("line.topk(n * 100)"),
    row("x.cumprod(1)", x="noise(n, 1024).round()"),
    row("x.diff()"),
    row("x.diff(2, 0)"),
    forward("x.unique()"),
    forward("x.unique(return_inverse=True, return_counts=True)"),
    forward("x.unique(dim=0)", x="noise(n // 8, 1024)"),
    forward("i.unique()", i=INTEGERS),
    forward("i.unique(return_counts=True)", i=INTEGERS),
    forward("i.bincount()", i="places(100, n * 1024)"),
    forward("i.bincount(line)", i="places(100, n * 1024)"),
    forward("x.histc(50)"),
    forward("xp.searchsorted(edges, x)", edges="fixed(100).sort()[0]"),
    forward("xp.searchsorted(edges, x, out_int32=True)", edges="fixed(100).sort()[0]"),
    forward("xp.searchsorted(edges, x)", edges="xp.linspace(0, 1, n * 1024, dtype=dtype)", x=ROW),
    forward("xp.bucketize(x, edges)", edges="fixed(100).sort()[0]"),
]

SELECTING = [
    *(row(code, i=i) for i in (FEW, MANY) for code in ["x[i]", "x.index_select(0, i)", "F.embedding(i, x)"]),
    *(row(f"x.{name}", i=i) for i in (SOME, EACH) for name in ["gather(1, i)", "take_along_dim(i, 1)"]),
    *(row(f"x.{name}(1, i, y)", i=i) for i in (SOME, EACH) for name in ["scatter", "scatter_add"]),
    *(forward(f"x.{name}_(1, i, y)", i=i) for i in (SOME, EACH) for name in ["scatter", "scatter_add"]),
    *(
        make(f"x.{call}", i=i, y=y)
        for i, y in [(FEW, "noise(64, 1024)"), (MANY, "noise(n, 1024)")]
        for make, end in [(row, ""), (forward, "_")]
        for call in [f"index_add{end}(0, i, y)", f"index_put{end}((i,), y)", f"index_put{end}((i,), y, True)"]
    ),
    forward("x.index_add_(0, i, y, alpha=2)", i=MANY),
    row("F.embedding(i, x, padding_idx=0)", i=MANY),
    row("F.embedding(i, x)", i="places(64, n)", x="noise(64, 1024)"),
    row("x.gather(1, i)", i="places(1024, n, 1).expand(n, 1024)"),
    row("x.index_select(1, i)", i="places(1024, 512)"),
    row("line[i]", i="places(n, n * 1024).int()"),
    row("x[i, j]", i="places(n, n, 1)", j="places(1024, 1024)"),
    row("x.scatter(1, i, 1.0)", i=EACH),
    forward("x.scatter(1, i, 2.0, reduce='multiply')", i=EACH),
    row("x[mask]"),
    row("x[mask]", mask="flags(n)"),
    row("x.masked_select(mask)"),
    row("x.masked_select(mask)", mask="flags(1024)"),
    forward("x.__setitem__(mask, 0)"),
    row("x.index_put((mask,), y)", y="noise(1)"),
    row("x.nonzero()"),
    row("xp.where(mask)"),
    *(row(f"x.{name}()") for name in ["tril", "triu", "diag"]),
    *(forward(f"x.{name}_()") for name in ["tril", "triu"]),
    row("x.diag()", x="noise(int((n * 1024) ** 0.5))"),
]

REARRANGING = [
    *(row(f"xp.{name}([x, y])") for name in ["cat", "hstack", "stack", "vstack"]),
    *(row(f"x.{call}", x=TRANSPOSED) for call in ["clone()", "contiguous()", "flatten()", "reshape(-1, 512)"]),
    *(row(f"x.{call}") for call in ["clone()", "flip(0, 1)", "roll(3)", "roll((3, 5), (0, 1))", "repeat(2, 1)"]),
    row("x.tile((1, 2))"),
    row("x.repeat_interleave(2)"),
    row("x.repeat_interleave(2, 1)"),
    row("x.repeat_interleave(i, 0)", i="places(3, n)"),
    row("line.repeat_interleave(i)", i="places(3, n * 1024)"),
    # A view costs nothing, but its gradient may.
    *(row(f"x.{call}") for call in ["chunk(4, 1)", "diagonal()", "expand(2, n, 1024)", "t()", "unfold(1, 4, 2)"]),
    row("x[::2, 1:]"),
    row("x.view(16, -1).unbind()"),
    row("x.as_strided((n, 512), (1024, 2))"),
    row("x.as_strided((n, 1024), (512, 1))"),
]

THIN, WIDE, BATCH = "noise(1024, 4)", "noise(4, 1024)", "noise(n // 64, 64, 1024)"
PRODUCTS = [
    *(row("x @ w", x=x, w=THIN) for x in ("noise(n, 1024)", TRANSPOSED, EXPANDED, BATCH, "noise(n, 2048)[:, ::2]")),
    row("x.mm(w)", x="noise(n, 4)", w=WIDE),
    row("w.matmul(x)", w="noise(4, 64)", x=BATCH),
    row("x.bmm(w)", x=BATCH, w="noise(n // 64, 1024, 4)"),
    row("x.bmm(w)", x="noise(n // 64, 1, 64)", w="noise(1, 64, 1024).expand(n // 64, 64, 1024)"),
    row("x @ w", x="noise(8, n // 512, 1, 64)", w="noise(n // 512, 64, 1024)"),
    row("x @ w", x="noise(64, n // 64, 1024).transpose(0, 1)", w="fixed(1024, 4)"),
    row("x @ w", x="noise(1, 64, 1024).expand(n // 64, 64, 1024)", w="fixed(1024, 4)"),
    row("F.linear(x, w, b)", x="noise(64, n // 64, 1024).transpose(0, 1)", w=WIDE, b="noise(4)"),
    row("F.linear(x, w, b)", w="noise(1, 1024)", b="noise(1)"),
    row("x @ y", x="noise(n * 64, 4, 4)", y="noise(n * 64, 4, 4)"),
    row("x @ y", x="noise(n * 64, 4, 4)", y="noise(4, 4).expand(n * 64, 4, 4)"),
    row("y.addmm(x, w, beta=0.5)", w=THIN, y="noise(n, 4)"),
    row("xp.einsum('ij,jk,kl->il', x, v, w)", v=THIN, w="noise(4, 4)"),
    row("x.mv(v)", v=ROW),
    row("v @ x", v="noise(n)"),
    row("line.dot(v)", v="noise(n * 1024)"),
    row("u.outer(v)", u="noise(n)", v=ROW),
    row("x.addmm(a, b, beta=2, alpha=3)", a="noise(n, 4)", b=WIDE),
    forward("x.addmm_(a, b)", a="noise(n, 4)", b=WIDE),
    row("F.linear(a, x, b)", a=WIDE, b="noise(n)"),
    row("F.linear(a, w, b)", a="noise(n, 4)", w=THIN, b=ROW),
    row("xp.einsum('ij,ij->i', x, y)"),
    row("xp.einsum('bij,jk->bki', x, w)", x=BATCH, w=THIN),
    row("xp.einsum('bij,ik->bjk', x, w)", x=BATCH, w="noise(64, 4)"),
    row("xp.tensordot(x, w, 1)", x=BATCH, w=THIN),
    row("x.cross(y, 1)", x="noise(n * 341, 3)", y="noise(n * 341, 3)"),
    *(row(f"xp.cdist(a, b, {p})", a="noise(n, 4)", b="noise(1024, 4)") for p in (1, 2, 3)),
    *(row(f"xp.cdist(x, b, {p})", b=WIDE) for p in (1, 2, 3)),
]

REUSED = [
    row("sum(F.embedding(j, x).sum() for j in i)", i="places(n, 8, 32)"),
    row("sum(x[j].sum() for j in i)", i="places(n, 8, 32)"),
    row("sum(x.gather(1, j).sum() for j in i)", i="places(1024, 8, n, 1)"),
    row("sum(F.linear(b, x).tanh().sum() for b in a)", a="fixed(8, 2, 1024)"),
    row("sum((b @ x.t()).tanh().sum() for b in a)", a="fixed(8, 2, 1024)"),
    row("sum((x * b).sum() for b in a)", a="fixed(8, 1024)"),
    row("sum((x * k).cumsum(1).sum() for k in range(8))"),
    row("sum(x.max(1)[0].sum() + x[k].sum() for k in range(8))"),
]

ROWS = ELEMENTWISE + FACTORIES + REDUCING + ORDERING + SELECTING + REARRANGING + PRODUCTS + REUSED

VIEWS = """
    as_tensor broadcast_to cpu detach expand_as from_dlpack from_numpy meshgrid movedim narrow numpy permute select
    split squeeze transpose unflatten unsqueeze view_as
    as_strided_ as_subclass asarray broadcast_tensors dsplit from_file frombuffer hsplit tensor_split set_
    split_with_sizes swapaxes_ swapdims_ to_dlpack transpose_ unsqueeze_ vsplit
"""
# Each is another spelling, or a line over an operation that has a row.
ALIASES = """
    add_scalar cuda he_normal leaky_relu_ negate_ new_tensor reshape_as scale type_as xavier_uniform
    adaptive_max_pool1d_with_indices adaptive_max_pool2d_with_indices adaptive_max_pool3d_with_indices
    fractional_max_pool2d_with_indices fractional_max_pool3d_with_indices max_pool1d_with_indices
    max_pool2d_with_indices max_pool3d_with_indices affine_grid_generator convolution cross_map_lrn2d grid_sampler
    grid_sampler_2d grid_sampler_3d native_batch_norm native_channel_shuffle native_group_norm native_layer_norm
    rnn_relu rnn_relu_cell upsample_bilinear upsample_nearest
    as_strided_copy expand_copy narrow_copy permute_copy select_copy split_copy split_with_sizes_copy squeeze_copy
    transpose_copy unfold_copy unsqueeze_copy view_copy
    empty_permuted empty_strided new new_empty_strided resize_ scalar_tensor
"""
# These work an element at a time, on files, settings or functions, or describe a tensor.
NOT_OPERATIONS = """
    backward default_generator device_name devices dim element_size empty_cache eval from_fn get get_default_device
    get_default_dtype get_num_threads get_rng_state inference_mode initial_seed is_contiguous is_floating_point
    is_grad_enabled is_tensor item load load_checkpoint load_metadata manual_seed numel promote_types register_hook
    requires_grad_ retain_grad save save_checkpoint set set_default_device set_default_dtype set_num_threads
    set_rng_state storage storage_offset stride summary synchronize tolist zero_grad
    get_autocast_dtype is_autocast_enabled set_autocast_dtype set_autocast_enabled vmap
    apply_ map_ map2_ broadcast_shapes can_cast is_nonzero is_storage register_post_accumulate_grad_hook seed
    are_deterministic_algorithms_enabled get_deterministic_debug_mode get_float32_matmul_precision
    is_deterministic_algorithms_warn_only_enabled set_deterministic_debug_mode set_float32_matmul_precision
    use_deterministic_algorithms is_anomaly_check_nan_enabled is_anomaly_enabled set_anomaly_enabled
    max_memory_allocated max_memory_reserved memory_allocated memory_reserved memory_stats memory_summary
    reset_accumulated_memory_stats reset_peak_memory_stats set_printoptions
"""
# PyTorch has no such operation, or no such operand.
WITHOUT_PEER = "dequantize quantize rotary_embedding"
NEED_NO_ROW = {*WITHOUT_PEER.split(), *VIEWS.split(), *ALIASES.split(), *NOT_OPERATIONS.split()}
