// Vectors at length 1, and the cosines between them.

#include <plait/nn/normalization.hpp>
#include <plait/ops/reduction.hpp>

#include "primitives/support/slabs.hpp"

namespace plait::nn::functional {
namespace {

/// `formula(inputs)` as `dtype`, where they broadcast to `shape` and it sums along `dims`. Its own gradients would
/// store float32 values, so those of half precision are taken in slabs.
template <class F>
Tensor with_narrow_history(const char* name, std::span<const Tensor> inputs, DType dtype, const Shape& shape,
                           DimSet dims, const F& formula) {
  const double bytes = is_half(dtype) ? 3 * sizeof(float) * static_cast<double>(numel(shape)) : 0;
  return derived_in_slabs(name, shape, dims, bytes, inputs,
                          [formula, dtype](std::span<const Tensor> parts) { return formula(parts).to(dtype); });
}

/// The vectors along `dim` at length 1. As in PyTorch, a length that is raised to `eps` keeps its gradient.
Tensor directions(In x, int64_t dim, double eps) {
  const Tensor length = norm(x, 2, dim, true);
  const Tensor divisor = clamp(length.detach(), eps);
  record_elementwise("cosine_similarity", divisor, wrt(length, pass_through));
  return x / divisor;
}

}  // namespace

Tensor normalize(In x, const NormalizeOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, normalize, x, options);
  check_floating("normalize", x.dtype());
  const DimSet dims = wrap_dims("normalize", options.dim, x.ndim());
  const auto formula = [options](std::span<const Tensor> given) {
    const Tensor wide = widened(given[0]);
    return wide / clamp(norm(wide, options.p, options.dim, true), options.eps);
  };
  return with_narrow_history("normalize", {&x, 1}, x.dtype(), x.shape(), options.dim.empty() ? ~DimSet{0} : dims,
                             formula);
}

Tensor cosine_similarity(In a, In b, const CosineSimilarityOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cosine_similarity, a, b, options);
  constexpr const char* kOperation = "cosine_similarity";
  const DType dtype = result_type({a, b});
  check_floating(kOperation, dtype);
  check_same_device(kOperation, a, b);
  if (!(options.eps >= 0)) fail<ValueError>("{}: eps must not be negative, but is {}", kOperation, options.eps);
  const Shape shape = broadcast_shapes(kOperation, a.shape(), b.shape());
  const auto dim = static_cast<int64_t>(wrap_dim(kOperation, options.dim, shape.size()));
  const DType working = working_type(dtype);
  const auto similarities = [=, eps = options.eps](std::span<const Tensor> parts) {
    // An operand is repeated along `dim` alone, since that is all that its lengths depend on.
    const auto unit = [&](In x) {
      Shape own = numel(shape) == 0 ? shape : x.shape();
      while (own.size() < shape.size()) own.insert_at(0, 1);
      if (!shape.empty()) own[dim] = shape[dim];
      return directions(x.to(working).expand(own), dim, eps);
    };
    return (unit(parts[0]) * unit(parts[1])).sum(dim, true);
  };
  return standalone(
      with_narrow_history(kOperation, std::array{a, b}, dtype, shape, dim_bit(dim), similarities).squeeze(dim));
}

}  // namespace plait::nn::functional
