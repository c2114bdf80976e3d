#include "backends/cpu/offers.hpp"
#include "backends/cpu/convolution/special_cases.hpp"
#include "backends/cpu/inference/layers.hpp"
#include "backends/cpu/inference/linear.hpp"

namespace plait::cpu {
namespace inference {
namespace {

bool is_depthwise(const ir::PixelConvolution& p) {
  return p.groups > 1 && p.weight.size(1) == 1 && p.weight.size(0) == p.groups;
}

/// Taps of a few channels are too short to be segments, and a Row has a bit for only so many.
bool stores_padding(const ir::PixelConvolution& p) {
  return p.window.meets_padding() && (p.window.taps() > 64 || p.x.size(1) < kMostLanes);
}

/// Whether each filter is one run of memory, with its channels first or last.
bool has_dense_filters(const ir::Operand& weight) {
  const Layout& layout = *weight.layout;
  const Shape &shape = layout.shape, &strides = layout.strides;
  return Layout({shape[1], shape[2], shape[3]}, {strides[1], strides[2], strides[3]}, 0).is_contiguous() ||
         Layout({shape[2], shape[3], shape[1]}, {strides[2], strides[3], strides[1]}, 0).is_contiguous();
}

Filters filters_of(const ir::Operand& weight, PackedForms* cache) {
  const Shape& strides = weight.layout->strides;
  return {weight.data<const float>(), weight.size(1), weight.size(2) * weight.size(3),      strides[0],
          strides[1],                 strides[weight.size(3) > 1 ? 3 : 2], cache, weight.layout->offset};
}

void convolve(const ir::PixelConvolution& p, ir::Launch& launch) {
  const Kernels& simd = *kernels();
  const int64_t rows = p.x.size(0) * p.window.outputs(), columns = p.weight.size(0);
  const int64_t groups = is_depthwise(p) ? 1 : p.groups;
  const Panels panels(simd, groups, columns / groups);
  const Filters filters = filters_of(p.weight, p.reuses_weight ? p.weight.packed : nullptr);
  float* const y = launch.make<float>();
  const Pixels x(p.x, p.window, stores_padding(p));
  Epilogue epilogue(launch.epilogue, rows, columns);
  epilogue.take_links(p.bias.data<const float>());
  if (p.groups == 1 && conv::suits_winograd({p.window, 1, 1, x.channels, columns})) {
    const auto weights = packed(filters, panels, Packing::winograd);
    if (weights->rows > 0 && convolve_by_winograd({simd, panels, *weights, epilogue, rows, columns, y}, x)) return;
  }
  const auto weights = packed(filters, panels, Packing::direct);
  const Layer layer{simd, panels, *weights, epilogue, rows, columns, y};
  is_depthwise(p) ? convolve_depthwise(layer, x) : convolve_directly(layer, x, groups);
}

}  // namespace

bool suits_packed_weight(const Product& product, bool is_layer) {
  // Fewer rows are bound by reading the weight, which dot products do where it lies. Those stay ahead for longer if
  // it is packed anew for each call.
  const int64_t least_rows = is_layer ? 8 : 24;
  return product.a.dtype == float32 && product.a.strides[1] == 1 && product.m >= least_rows &&
         product.n >= 2 * kMostLanes && std::max(product.m, product.n) * product.k >= kSmallElements &&
         kernels() != nullptr;
}

bool multiply_by_packed_weight(const Product& product, PackedForms* cache, const float* bias, Epilogue& epilogue) {
  const Kernels& simd = *kernels();
  const Access &a = product.a, &b = product.b;
  const Panels panels(simd, 1, product.n);
  const Filters filters{
      static_cast<const float*>(b.memory) + b.offset, product.k, 1, b.strides[1], b.strides[0], 0, cache, b.offset};
  const auto weights = packed(filters, panels, Packing::direct_if_kept);
  if (!weights) return false;
  epilogue.take_links(bias);
  multiply({simd, panels, *weights, epilogue, product.m, product.n, static_cast<float*>(product.out)},
           static_cast<const float*>(a.memory) + a.offset, a.strides[0]);
  return true;
}

}  // namespace inference

ir::Kernel offer_pixel_convolution(const ir::PixelConvolution& asked) {
  using namespace inference;
  // Beyond this many times the input and the result, stored padding would be most of the work.
  constexpr double kMostPadded = 4;
  const Window& window = asked.window;
  const int64_t columns = asked.weight.size(0);
  const auto pixels = static_cast<double>(asked.x.size(0)) * static_cast<double>(window.outputs());
  const bool is_small = std::max(asked.x.numel(), asked.weight.numel()) < kSmallElements &&
                        pixels * static_cast<double>(columns) < kSmallElements;
  // Training reads planes. Where the kernels for those round alike, it is spared two transpositions.
  if (!asked.reuses_weight && (window.taps() == 1 || is_depthwise(asked))) return {};
  if (asked.x.dtype != float32 || inference::kernels() == nullptr || is_small || window.rows.padding < 0 ||
      window.columns.padding < 0 || columns / (is_depthwise(asked) ? 1 : asked.groups) < kMostLanes ||
      (stores_padding(asked) &&
       padded_pixels(window) > kMostPadded * static_cast<double>(window.inputs() + window.outputs())))
    return {};
  ir::Kernel kernel = make_kernel(asked, {kAsItLies, has_dense_filters(asked.weight) ? kAsItLies : kRowMajor, kRowMajor},
                                  [](const ir::PixelConvolution& p, ir::Launch& launch) { convolve(p, launch); });
  kernel.takes_epilogue = true;
  return kernel;
}

}  // namespace plait::cpu
