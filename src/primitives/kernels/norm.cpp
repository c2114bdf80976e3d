#include "primitives/kernels/norm.hpp"

#include "primitives/kernels/call.hpp"

namespace plait::kernels {

std::optional<std::array<Array, 4>> normalize(const ir::NormSets& sets, const Array& x, const Array* weight,
                                              const Array* bias, const Shape* statistics) {
  const ir::Result kept{statistics != nullptr ? *statistics : Shape(), compute_type(x.dtype())};
  return ask(ir::Norm{sets, statistics != nullptr}, {&x, weight, bias})
      .results<4>({{{x.shape(), x.dtype()}, kept, kept, kept}});
}

std::optional<std::array<Array, 3>> norm_gradients(const ir::NormSets& sets, const Array& x, const Array* weight,
                                                   const Array* mean, const Array& factor, const Array& gradient,
                                                   const Shape& parameters, std::span<const bool> wanted) {
  const ir::Result sums{parameters, compute_type(x.dtype())};
  return ask(ir::NormGradient{sets, {wanted[0], wanted[1], wanted[2]}}, {&x, weight, mean, &factor, &gradient})
      .results<3>({{{x.shape(), x.dtype()}, sums, sums}});
}

}  // namespace plait::kernels
