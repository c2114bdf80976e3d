"""PyTorch's public names, and why plait lacks those that it does.

A pattern is a shell's, for a dotted name without `torch.` or `Tensor.`. The first reason that fits is the one given.
"""

import fnmatch
import inspect
import pkgutil

import torch

from signatures import find

# Whole subjects, whose samples are not counted either.
SUBJECTS = {
    "There are no complex numbers yet.": """
        complex complex[0-9]* Complex*Storage polar imag view_as_complex* view_as_real* chalf cfloat cdouble *.complex
    """,
    "There are no factorisations yet.": """
        linalg linalg.* cholesky* det eig geqrf inverse lobpcg logdet lstsq lu lu_* matrix_exp matrix_rank
        nuclear_norm norm.nuc orgqr ormqr *_lowrank pinverse qr slogdet solve svd symeig triangular_solve
        distributions.LowRankMultivariateNormal distributions.Wishart
    """,
    "There is no FFT yet.": "fft fft.* stft istft signal signal.*",
    "There is no module of special functions yet.": "special special.*",
    "Tensors are dense: none is sparse, masked or nested.": """
        sparse sparse[._]* to_sparse* *_as_sparse_ is_sparse* to_dense dense_dim coalesce is_coalesced indices values
        ccol_indices* col_indices* crow_indices* row_indices* indices_copy values_copy dsmm hsmm hspmm saddmm smm spmm
        sspaddmm native_norm optim.SparseAdam masked masked.* nested is_nested jagged to_padded_tensor
    """,
    "These are private.": "_[!_]* torch.* jiterator_* slice max_pool2d_with_indices_backward",
}

INTERNAL_CLASSES = "These are classes of TorchScript and of PyTorch's dispatcher."
REASONS = SUBJECTS | {
    "plait fuses eager code, so it has no compiler, tracer or graph format.": """
        compile compiler export fx jit onnx package nativert cond while_loop fork wait futures sym_* Sym[BFI]* parse_*
        import_ir_module* merge_type_from_type_comment unify_type_list JITException
    """,
    "plait has [quantised weights](quantization.md) of its own, and no dtypes of under a byte.": """
        ao quantization quantize_* quantized_* fake_quantize_* q_* qint* quint* qscheme Q*Storage per_channel_*
        per_tensor_* int_repr empty_quantized choose_qparams_optimized fused_moving_avg_obs_fake_quant
        fbgemm_* bit bits* int[1-7] uint[1-7] float4_* float8_e8m0fnu nn.intrinsic nn.qat nn.quantizable nn.quantized
        nn.functional.scaled_*mm nn.functional.ScalingType nn.functional.SwizzleType
    """,
    "These belong to devices and vendors' libraries that plait does not use.": """
        accelerator AcceleratorError backends mps mtia xpu ipu numa is_ipu is_maia is_mkldnn is_mps is_mtia is_vulkan*
        is_xla is_xpu to_mkldnn cudnn_* miopen_* mkldnn_* has_lapack has_mkl has_openmp has_spectral *_autocast_ipu_*
        *_autocast_xla_* get_device_module
    """,
    "A device has one queue, which plait orders itself.": "Event Stream record_stream",
    "PyTorch keeps these for old programs.": """
        [!SU]*Storage ShortStorage [A-Z]*[a-z]Tensor BFloat16Tensor storage_type set_default_tensor_type
        *_autocast_cpu_* *_autocast_gpu_* frobenius_norm reinforce resize resize_as volatile
        nn.Container nn.NLLLoss2d nn.init.constant nn.init.dirac nn.init.eye nn.init.kaiming_*[!_] nn.init.normal
        nn.init.orthogonal nn.init.sparse nn.init.uniform nn.init.xavier_*[!_] nn.utils.clip_grad_norm
    """,
    "These are steps inside PyTorch's own operations. Call the operation, in `nn.functional` if it is a layer's.": """
        batch_norm_* embedding_bag slice_inverse nn.functional.grad
    """,
    "plait has nothing for these to set or to tell: it caches no casts, has one pool of threads and no tensors for "
    "inference alone, and follows the thread's floating-point mode.": """
        *_autocast_cache* *_num_interop_threads *_warn_always* is_inference* set_flush_denormal thread_safe_generator
    """,
    "Tensors go between processes by value, with Python's own `multiprocessing`.": """
        multiprocessing is_shared share_memory_
    """,
    "A gradient has its tensor's dtype.": "grad_dtype",
    "Sobol's sequence needs a large table, which `scipy.stats.qmc` has.": "quasirandom",
    "These extend PyTorch's dispatcher, which plait does not have. See [extending plait](extending.md).": """
        library ops classes overrides cpp DisableTorchFunction* module_load nn.functional.*_torch_function*
    """,
    "DataPipes are a library of their own, which PyTorch no longer develops.": """
        utils.data.*DataPipe utils.data.*datapipe* utils.data.DataChunk utils.data.*_validation* utils.data.graph*
        utils.data.non_deterministic utils.data.backward_compatibility
    """,
    "These are helpers of PyTorch's source that its modules happen to export.": """
        *TYPE_CHECKING AVG SUM PRIVATE_OPS USE_* FatalError StorageBase functional serialization storage types
        return_types classproperty compiled_with_cxx11_abi contrib get_file_path init_num_threads
        prepare_multiprocessing_environment profiler_allow_* torch_version version index name typename
        autocast_*crement_nesting output_nr
        nn.backends nn.common_types nn.cpp nn.factory_kwargs nn.*.Tensor nn.functional.Broadcasting*
        nn.functional.GRID_* nn.functional.assert_int_or_pair nn.functional.boolean_dispatch nn.functional.*_notes
        optim.lr_scheduler.EPOCH_* optim.lr_scheduler.inf optim.lr_scheduler.Tensor optim.swap_in_*
    """,
    "Train on several devices with [a process for each](distributed.md).": "nn.DataParallel",
    "These reach the network or run services, which a tensor library need not.": "hub monitor",
}


def first_match(reasons, name):
    """A reason, and the pattern of it that fits; or two Nones."""
    fitting = ((why, p) for why, patterns in reasons.items() for p in patterns.split() if fnmatch.fnmatchcase(name, p))
    return next(fitting, (None, None))


def subject_left_out(name):
    return first_match(SUBJECTS, name)[0]


def public_names(namespace):
    """The dotted paths of its members, whichever are imported so far.

    Left out are what it takes from Python's library, and a subpackage's modules that only hold its other members.
    """
    space = find(torch, namespace) if namespace else torch
    members = {name: getattr(space, name) for name in dir(space) if not name.startswith("_")}
    origins = {
        name: getattr(value, "__module__", None) for name, value in members.items() if not inspect.ismodule(value)
    }
    names = {name for name, origin in origins.items() if not isinstance(origin, str) or origin.startswith("torch")}
    for module in pkgutil.iter_modules(getattr(space, "__path__", [])):
        is_holder = any(f"{origin}.".startswith(f"{space.__name__}.{module.name}.") for origin in origins.values())
        if not module.name.startswith("_") and not (namespace and is_holder):
            names.add(module.name)
    return sorted(f"{namespace}.{name}".lstrip(".") for name in names)
