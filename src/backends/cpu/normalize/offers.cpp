#include "backends/cpu/offers.hpp"
#include "backends/cpu/normalize/normalize.hpp"

namespace plait::cpu {
namespace {

/// Up to this many elements, the composition's many calls cost more than any shape costs a kernel.
constexpr int64_t kAlwaysQuicker = 512;

/// The kernels work along rows and share out whole ones. The composition is quicker on many that are shorter than
/// `least_length`, and on a single long one. Each thread widens whole rows of half precision, so long ones take memory.
bool suits_rows(DType dtype, int64_t count, int64_t length, int64_t least_length) {
  constexpr int64_t kMostUnshared = 1 << 16, kLongestWidened = 1 << 19;
  if (compute_type(dtype) != float32 || (is_half(dtype) && length > kLongestWidened)) return false;
  return count <= kAlwaysQuicker || (length >= least_length && (count > length || count <= kMostUnshared));
}

bool suits_softmax(const ir::Operand& x) { return suits_rows(x.dtype, x.numel(), x.size(-1), 8); }

bool suits_norm(const ir::NormSets& sets, const ir::Operand& x) {
  const int64_t count = x.numel();
  // The kernel would walk down each column, where the composition adds whole rows.
  if (sets.groups == 0 && sets.places == 1 && count > kAlwaysQuicker) return false;
  return suits_rows(x.dtype, count, count / sets.statistics(), sets.centres ? 12 : 32);
}

}  // namespace

ir::Kernel offer_softmax(const ir::Softmax& asked) {
  if (!suits_softmax(asked.x)) return {};
  return make_kernel(asked, {kRowMajor}, [](const ir::Softmax& p, ir::Launch& launch) {
    softmax({p.x.numel() / p.x.size(-1), p.x.size(-1), p.is_log, p.allows_empty_rows}, p.x.dtype, p.x.data(),
            launch.make());
  });
}

ir::Kernel offer_softmax_gradient(const ir::SoftmaxGradient& asked) {
  if (!suits_softmax(asked.y)) return {};
  return make_kernel(asked, {kRowMajor, row_major_as(asked.y.dtype)},
                     [](const ir::SoftmaxGradient& p, ir::Launch& launch) {
                       softmax_backward({p.y.numel() / p.y.size(-1), p.y.size(-1), p.is_log}, p.y.dtype, p.y.data(),
                                        p.gradient.data(), launch.make());
                     });
}

ir::Kernel offer_norm(const ir::Norm& asked) {
  if (!suits_norm(asked.sets, asked.x)) return {};
  return make_kernel(asked, {kRowMajor, kFloats, kFloats}, [](const ir::Norm& p, ir::Launch& launch) {
    NormStatistics kept{};
    if (p.keeps_statistics) kept = {launch.make<float>(1), launch.make<float>(2), launch.make<float>(3)};
    normalize({p.sets}, p.x.dtype, p.x.data(), p.weight.data<float>(), p.bias.data<float>(), launch.make(),
              p.keeps_statistics ? &kept : nullptr);
  });
}

ir::Kernel offer_norm_gradient(const ir::NormGradient& asked) {
  if (!asked.mean || !suits_norm(asked.sets, asked.x)) return {};
  const ir::Needs needs{kRowMajor, kFloats, kFloats, kFloats, row_major_as(asked.x.dtype)};
  return make_kernel(asked, needs, [](const ir::NormGradient& p, ir::Launch& launch) {
    const Norm norm{p.sets};
    const auto partial_sums = [&](std::size_t i) -> float* {
      if (!p.wanted[i]) return nullptr;
      if (norm.parts() > 1) launch.results[i].shape.insert_at(0, norm.parts());
      return launch.make<float>(i);
    };
    normalize_backward(norm, p.x.dtype, p.x.data(), p.weight.data<float>(), p.mean.data<float>(),
                       p.factor.data<float>(), p.gradient.data(),
                       {p.wanted[0] ? launch.make() : nullptr, partial_sums(1), partial_sums(2)});
  });
}

}  // namespace plait::cpu
