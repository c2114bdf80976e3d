#include "primitives/arithmetic/pair_functions.hpp"

#include <plait/ops/elementwise.hpp>

#include "ir/descriptors/pair_functions.hpp"
#include "ir/incomplete_gamma.hpp"
#include "primitives/common.hpp"
#include "primitives/kernels/call.hpp"

namespace plait {
namespace {

template <class Descriptor>
std::optional<Tensor> kernel_of_pairs(Descriptor descriptor, In a, In b) {
  constexpr double kElementsPerPair = 64;
  return wrap_found(kernels::ask(descriptor, {&array_of(a), &array_of(b)})
                        .result({a.shape(), a.dtype()}, {kElementsPerPair * static_cast<double>(a.numel())}));
}

struct GammaShares {
  bool is_upper;
  double tolerance;

  std::optional<Tensor> kernel(In a, In x) const { return kernel_of_pairs(ir::GammaShare{is_upper, tolerance}, a, x); }
  Tensor twin(In a, In x) const {
    const DType dtype = widest_float(a.device());
    return ir::lanes::gamma_share(a.to(dtype), x.to(dtype), is_upper, tolerance).to(a.dtype());
  }
  Tensor batched(const Batcher& batch, In a, In x) const { return compute(*this, batch.leading(a), batch.leading(x)); }
};

struct CommonDivisors {
  const char* name;

  std::optional<Tensor> kernel(In a, In b) const { return kernel_of_pairs(ir::CommonDivisor{}, a, b); }

  /// Euclid's algorithm, on all the pairs at once. Its steps give 0 for a divisor of 0.
  Tensor twin(In a, In b) const {
    constexpr int kStepsPerCheck = 4;
    Tensor kept = a, rest = b;
    do {
      for (int step = 0; step < kStepsPerCheck; ++step) {
        Tensor next = elementwise(name, {Op::fmod, a.dtype(), a.dtype()}, {kept, rest});
        kept = where(rest == 0, kept, rest);
        rest = std::move(next);
      }
    } while (!holds_everywhere(rest == 0));
    return abs(kept);
  }

  Tensor batched(const Batcher& batch, In a, In b) const { return compute(*this, batch.leading(a), batch.leading(b)); }
};

/// A 0-d operand on the CPU goes with any device.
template <class Primitive>
Tensor of_broadcast_pair(const char* name, const Primitive& primitive, In a, In b) {
  if (a.ndim() > 0 && b.ndim() > 0) check_same_device(name, a, b);
  const Device device = a.device().is_cpu() ? b.device() : a.device();
  const Shape shape = broadcast_shapes(name, a.shape(), b.shape());
  const auto whole = [&](In x) { return x.shape() == shape ? x.to(device) : x.to(device).expand(shape); };
  return ordered_as({a, b}, compute(primitive, whole(a), whole(b)));
}

}  // namespace

Tensor gamma_share(In a, In x, bool is_upper) {
  return of_broadcast_pair("igamma", GammaShares{is_upper, finfo(a.dtype()).eps / 16}, a, x);
}

Tensor common_divisor(const char* operation, In a, In b) {
  return of_broadcast_pair(operation, CommonDivisors{operation}, a, b);
}

}  // namespace plait
