#include "backends/cpu/offers.hpp"
#include "backends/cpu/inference/linear.hpp"
#include "backends/cpu/matmul/matmul.hpp"

namespace plait::cpu {
namespace {

/// The strides of `a` as a matrix, if its leading dimensions can be walked as one.
std::optional<Shape> matrix_strides(const ir::Operand& a) {
  const Layout& layout = *a.layout;
  int64_t stride = a.size(-1), rows = 1;
  for (std::size_t d = a.rank() - 1; d-- > 0; rows *= layout.shape[d]) {
    if (rows == 1) stride = layout.strides[d];
    if (layout.shape[d] > 1 && layout.strides[d] != stride * rows) return std::nullopt;
  }
  return Shape{stride, layout.strides.back()};
}

Product product_of(const ir::Operand& a, const ir::Operand& b, void* out) {
  const Access rows{a.memory, a.dtype, a.layout->offset, matrix_strides(a).value_or(Shape())};
  return {{}, a.numel() / a.size(-1), b.size(1), a.size(-1), rows, b.access(), out};
}

}  // namespace

ir::Kernel offer_biased_product(const ir::BiasedProduct& asked) {
  if (!is_floating_point(asked.a.dtype) || asked.b.size(1) == 1) return {};
  const ir::Needs needs{asked.a.rank() <= 2 || matrix_strides(asked.a) ? kAsItLies : kRowMajor, kAsItLies,
                        row_major_as(compute_type(asked.a.dtype))};
  ir::Kernel kernel = make_kernel(asked, needs, [](const ir::BiasedProduct& p, ir::Launch& launch) {
    Product product = product_of(p.a, p.b, launch.make());
    if (p.a.dtype == float64) return matmul_and_add(product, p.bias.data<const double>());
    if (p.a.dtype != float32) return matmul_and_add(product, p.bias.data<const float>());
    inference::multiply_layer(p, product, launch.epilogue);
  });
  kernel.takes_epilogue = asked.a.dtype == float32;
  return kernel;
}

ir::Kernel offer_added_product(const ir::AddedProduct& asked) {
  // It saves temporaries, which only matter if they are large.
  constexpr double kLeastElements = 1 << 19;
  const double sums = static_cast<double>(asked.a.size(0)) * static_cast<double>(asked.b.size(1));
  if (!is_floating_point(asked.a.dtype) ||
      sums + static_cast<double>(asked.a.numel() + asked.b.numel()) <= kLeastElements)
    return {};
  return make_kernel(asked, {}, [](const ir::AddedProduct& p, ir::Launch& launch) {
    Product product = product_of(p.a, p.b, p.target ? p.target.data() : launch.make());
    matmul_and_add(product, Addend{p.x.access({product.m, product.n}), p.alpha, p.beta});
  });
}

}  // namespace plait::cpu
