#include "primitives/layers/softmax.hpp"

#include "ir/descriptors/softmax.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// `formula(x, others...)`, dense and in the dtype of `x`. It keeps a few `numbers` for each row along `dim`, so very
/// many rows are taken a slab at a time.
template <class F, class... Others>
Tensor by_softmax_rows(int64_t dim, int numbers, const F& formula, In x, const Others&... others) {
  const double bytes = x.numel() == 0 ? 0 : working_bytes(x, numbers) / static_cast<double>(x.size(dim));
  const Slabs slabs(x.shape(), dims_besides(x.shape(), dim_bit(x.ndim() + dim)), bytes, x.device());
  return by_slabs(
      slabs, [&](const auto&... parts) { return formula(parts...).to(x.dtype()).contiguous(); }, x, others...);
}

/// The gradient of the input of the Softmax that gave `y`. It has no `derive`, so second derivatives use its twin.
struct SoftmaxGradient {
  int64_t dim;
  bool is_log;

  std::optional<Tensor> kernel(In y, In g) const {
    if (dim != -1 || is_costly_to_copy(y) || is_costly_to_copy(g)) return {};
    auto call = kernels::ask(ir::SoftmaxGradient{is_log}, {&array_of(y), &array_of(g)});
    return wrap_found(call.result({y.shape(), y.dtype()}));
  }

  Tensor twin(In y, In g) const {
    const auto formula = [&](In y, In g) {
      return is_log ? g - exp(widened(y)) * widened(g).sum(dim, true)
                    : widened(y) * (widened(g) - sum(widened(g) * y, dim, true));
    };
    return by_softmax_rows(dim, 1, formula, y, g);
  }

  Tensor batched(const Batcher& batch, In y, In g) const { return compute(*this, batch.leading(y), batch.leading(g)); }
};

struct Softmax {
  /// Negative, so that it stays right when examples are put in front.
  int64_t dim;
  SoftmaxKind kind;

  std::optional<Tensor> kernel(In x) const {
    if (dim != -1) {
      // Two transposed copies of so few elements cost less than the steps of the twin.
      constexpr int64_t kMostTransposed = 256;
      if (x.numel() > kMostTransposed || !has_cheap_steps(x.device())) return {};
      return unrecorded([&] {
        return compute(Softmax{-1, kind}, x.transpose(dim, -1)).transpose(dim, -1).contiguous();
      });
    }
    const Array& scores = array_of(x);
    auto call = kernels::ask(ir::Softmax{kind.is_log, kind.allows_empty_rows}, {&scores});
    return wrap_found(call.result({scores.shape(), scores.dtype()}));
  }

  Tensor twin(In x) const {
    return by_softmax_rows(
        dim, 2, [&](In rows) { return composed(rows); }, x);
  }

  Tensor batched(const Batcher& batch, In x) const { return compute(*this, batch.leading(x)); }

  void derive(In y, In x) const {
    const auto gradient = [rows = SoftmaxGradient{dim, kind.is_log}](In g, In y) { return plait::apply(rows, y, g); };
    // Without the logarithm, the Jacobian is symmetric.
    const auto tangent = [&](In t) { return kind.is_log ? t - sum(exp(widened(y)) * t, dim, true) : gradient(t, y); };
    record(kind.name(), y, tangents(tangent), wrt(x, gradient, y));
  }

  Tensor composed(In x) const {
    Tensor peak = x.numel() == 0 ? x : widened(x.amax(dim, true));
    if (kind.allows_empty_rows) peak = clamp(peak, finfo(peak.dtype()).min);
    // So that `exp` cannot overflow. Each use builds it anew: a pending value that two passes share would be stored.
    const auto lowered = [&] { return widened(x) - peak; };
    // The peak of a row that is not empty has a weight of 1.
    const auto total = [&](In weights) {
      return kind.allows_empty_rows ? clamp(weights.sum(dim, true), 1) : weights.sum(dim, true);
    };
    if (kind.is_log) return lowered() - log(total(exp(lowered())));
    if (!x.device().is_cpu() || is_half(x.dtype())) return exp(lowered()) / total(exp(lowered()));
    // Here an exponential costs more than storing it, so it is computed once and divided where it lies.
    const Tensor weights = exp(lowered()).contiguous();
    eval(weights);
    return weights.div_(total(weights));
  }
};

}  // namespace

Tensor softmax_along(In x, int64_t dim, SoftmaxKind kind) {
  const int64_t rank = x.ndim();
  const auto place = static_cast<int64_t>(wrap_dim(kind.name(), dim, rank));
  if (rank == 0) return standalone(softmax_along(x.unsqueeze(0), 0, kind).squeeze(0));
  return plait::apply(Softmax{place - rank, kind}, x);
}

Tensor masked_softmax(In scores, In mask) {
  constexpr SoftmaxKind kKind{.allows_empty_rows = true};
  if (!mask.defined()) return softmax_along(scores, -1, kKind);
  return softmax_along(mask.is_floating_point() ? scores + mask : where(mask, scores, -kInfinity), -1, kKind);
}

}  // namespace plait
