// The twins double the span that each element has seen at every round.

#include "primitives/arithmetic/running.hpp"

#include <plait/ops/elementwise.hpp>

#include "ir/descriptors/scan.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// The places along a dimension that lie `span` apart.
struct Pairing {
  std::size_t dim;
  int64_t span;

  Tensor earlier(In x) const { return x.narrow(dim, 0, x.size(dim) - span); }
  Tensor later(In x) const { return x.narrow(dim, span, x.size(dim) - span); }
  /// `x` with its `later` part replaced.
  Tensor with_later(In x, In part) const { return cat({x.narrow(dim, 0, span), part}, dim); }
  Tensor with_earlier(In x, In part) const { return cat({part, x.narrow(dim, x.size(dim) - span, span)}, dim); }
};

struct RunningExtremes {
  bool is_max;
  std::size_t dim;

  std::optional<ValuesAndIndices> kernel(In x) const {
    auto call = kernels::ask(ir::RunningExtremes{is_max, dim}, {&array_of(x)});
    const auto found = wrap_found(call.results<2>({{{x.shape(), x.dtype()}, {x.shape(), int64}}}));
    if (!found) return {};
    return ValuesAndIndices{(*found)[0], (*found)[1]};
  }

  ValuesAndIndices twin(In x) const {
    ValuesAndIndices y{row_major_copy(x), row_major_copy(batched_like(coordinates(x.shape(), dim, x.device()), x))};
    for (Pairing pairs{dim, 1}; x.numel() > 0 && pairs.span < x.size(dim); pairs.span *= 2) {
      const Tensor holder = pairs.earlier(y.values), rival = pairs.later(y.values);
      const Tensor is_beaten = (is_max ? rival >= holder : rival <= holder) | isnan(rival);
      for (Tensor* part : {&y.values, &y.indices})
        *part = pairs.with_later(*part, where(is_beaten, pairs.later(*part), pairs.earlier(*part)));
    }
    return y;
  }

  ValuesAndIndices batched(const Batcher& batch, In x) const {
    return compute(RunningExtremes{is_max, dim + 1}, batch.leading(x));
  }

  void derive(const ValuesAndIndices& y, In x) const {
    const auto rule = [d = dim](In g, In indices) {
      return batched_like(g, indices).new_zeros(g.shape()).scatter_add_(d, indices, g);
    };
    record(is_max ? "cummax" : "cummin", y.values, tangents([&](In t) { return t.gather(dim, y.indices); }),
           wrt(x, rule, y.indices));
  }
};

/// `exp(part - whole)`, where the whole is no less. Minus infinity has no share even in itself.
Tensor share_of(In part, In whole) { return exp(where(isinf(part), minimum(part, 0), part - whole)); }

/// The sum of `g[j] * exp(x[i] - y[j])` over j from i on.
Tensor log_sums_gradient(In g, In x, In y, std::size_t dim) {
  // One scale serves a whole line whose sums grow by no more than this logarithm.
  constexpr double kMostGrowth = 30;
  const Tensor last = y.detach().narrow(dim, -1, 1);
  if (is_free_to_read(x.device()) && holds_everywhere(last - y.detach().narrow(dim, 0, 1) < kMostGrowth))
    return exp(x - last) * (g * exp(last - y)).flip(dim).cumsum(dim).flip(dim);
  Tensor sums = g;
  for (Pairing pairs{dim, 1}; pairs.span < x.size(dim); pairs.span *= 2) {
    const Tensor carried = share_of(pairs.earlier(y), pairs.later(y)) * pairs.later(sums);
    sums = pairs.with_earlier(sums, pairs.earlier(sums) + carried);
  }
  return share_of(x, y) * sums;
}

/// The rounding error of a logarithm is the relative error of the shares that are found from it.
bool is_too_coarse(In logs) {
  constexpr double kMostFine = 64;
  return logs.dtype() == float32 && is_free_to_read(logs.device()) &&
         !holds_everywhere((abs(logs.detach()) < kMostFine) | isinf(logs));
}

struct RunningLogSums {
  std::size_t dim;

  std::optional<Tensor> kernel(In x) const {
    return wrap_found(kernels::ask(ir::RunningLogSums{dim}, {&array_of(x)}).result({x.shape(), x.dtype()}));
  }

  Tensor twin(In x) const {
    Tensor y = row_major_copy(x);
    for (Pairing pairs{dim, 1}; x.numel() > 0 && pairs.span < x.size(dim); pairs.span *= 2)
      y = pairs.with_later(y, logaddexp(pairs.earlier(y), pairs.later(y)));
    return y;
  }

  Tensor batched(const Batcher& batch, In x) const { return compute(RunningLogSums{dim + 1}, batch.leading(x)); }

  void derive(In y, In x) const {
    const auto rule = [d = dim](In g, In x, In y) {
      if (x.numel() == 0) return g;
      const auto of_lines = [d](In g, In x, In y) {
        if (!is_too_coarse(y)) return log_sums_gradient(g, x, y, d);
        const Tensor wide = x.to(float64);
        return log_sums_gradient(g, wide, running_log_sums(wide, d), d).to(x.dtype());
      };
      return by_slabs(slabs_of(x, dim_bit(d)), of_lines, g, x, y);
    };
    record("logcumsumexp", y, wrt(x, rule, x, y));
  }
};

}  // namespace

ValuesAndIndices running_extremes(In x, std::size_t dim, bool is_max) {
  return plait::apply(RunningExtremes{is_max, dim}, x);
}

Tensor running_log_sums(In x, std::size_t dim) { return plait::apply(RunningLogSums{dim}, x); }

}  // namespace plait
