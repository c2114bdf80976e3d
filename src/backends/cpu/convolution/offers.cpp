#include "backends/cpu/offers.hpp"
#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/convolution/special_cases.hpp"

namespace plait::cpu {
namespace {

/// The kernels add terms one by one, which for more than this would be less accurate than a reduction.
constexpr int64_t kMostTerms = 256;

template <class Descriptor>
conv::Convolution convolution_of(const Descriptor& p, const Shape& x, const Shape& y) {
  return {p.window, x[0], p.groups, x[1] / p.groups, y[1] / p.groups, p.depth};
}

/// Whether volumes are quicker as images whose channels are stacked slices, which have the special cases. `in` are the
/// channels of a group that are read, and `out` those that are made.
bool is_better_stacked(const Window& window, const Slide& depth, int64_t in, int64_t out) {
  return conv::is_depthwise({window, 1, 1, in, out}) || conv::suits_winograd({window, 1, 1, in * depth.kernel, out});
}

int64_t planes_of(const ir::Operand& x) { return x.numel() / (x.size(-2) * x.size(-1)); }

/// Whether `x` has many channels, which lie last in memory, and so is better pooled as it lies.
bool pools_as_pixels(const ir::Operand& x, const Window& window) {
  constexpr int64_t kLeastChannels = 16;
  if (x.rank() != 4 || x.size(1) < kLeastChannels || window.is_dilated()) return false;
  const Shape& strides = x.layout->strides;
  const int64_t channels = x.size(1);
  return strides[1] == 1 && strides[3] == channels && strides[2] == window.columns.input * channels &&
         (x.size(0) == 1 || strides[0] == window.inputs() * channels);
}

template <auto pool, class Descriptor>
ir::Kernel pixel_kernel(const Descriptor& asked) {
  return make_kernel(asked, {}, [](const Descriptor& p, ir::Launch& launch) {
    const int64_t channels = p.x.size(1);
    launch.results[0].strides = {p.window.outputs() * channels, 1, p.window.columns.output * channels, channels};
    pool(p.window.boxes(), p.x.size(0), channels, p.x.template data<float>(), launch.make<float>());
  });
}

/// Calls `f(from, to)` with the elements of `x`, which are float32 or float64, and those of the result.
template <class F>
void map_planes(const ir::Operand& x, ir::Launch& launch, const F& f) {
  if (x.dtype == float64) return f(x.data<const double>(), launch.make<double>());
  f(x.data<const float>(), launch.make<float>());
}

Boxes boxes_of(const ir::WindowSums& p) { return p.window.boxes(); }
const Boxes& boxes_of(const ir::BoxSums& p) { return *p.boxes; }

int64_t longest(const std::vector<Boxes::Range>& ranges) {
  int64_t most = 0;
  for (const auto [first, end] : ranges) most = std::max(most, end - first);
  return most;
}

template <class Descriptor>
ir::Kernel box_kernel(const Descriptor& asked) {
  return make_kernel(asked, {row_major_as(compute_type(asked.x.dtype))}, [](const Descriptor& p, ir::Launch& launch) {
    map_planes(p.x, launch, [&](const auto* from, auto* to) {
      if (p.is_adjoint) return conv::spread_over_boxes(boxes_of(p), planes_of(p.x), from, to);
      conv::box_sums(boxes_of(p), planes_of(p.x), from, to);
    });
  });
}

}  // namespace

ir::Kernel offer_convolution(const ir::Convolution& asked) {
  if (asked.x.dtype != float32) return {};
  if (asked.x.rank() == 5 &&
      is_better_stacked(asked.window, asked.depth, asked.weight.size(1), asked.weight.size(0) / asked.groups))
    return {};
  return make_kernel(asked, {kFloats, kFloats, kFloats}, [](const ir::Convolution& p, ir::Launch& launch) {
    conv::convolve(convolution_of(p, p.x.shape(), launch.results[0].shape), p.x.data<float>(), p.weight.data<float>(),
                   p.bias.data<float>(), launch.make<float>());
  });
}

ir::Kernel offer_transposed_convolution(const ir::TransposedConvolution& asked) {
  // The kernel takes an image at a time. Images of one place are better as the rows of one product.
  if (asked.y.dtype != float32 || (asked.window.outputs() == 1 && asked.groups == 1)) return {};
  if (asked.y.rank() == 5 &&
      is_better_stacked(asked.window, asked.depth, asked.weight.size(0) / asked.groups, asked.weight.size(1)))
    return {};
  return make_kernel(asked, {kFloats, kFloats, kFloats}, [](const ir::TransposedConvolution& p, ir::Launch& launch) {
    conv::convolve_transposed(convolution_of(p, launch.results[0].shape, p.y.shape()), p.y.data<float>(),
                              p.weight.data<float>(), p.bias.data<float>(), launch.make<float>());
  });
}

ir::Kernel offer_correlation(const ir::Correlation& asked) {
  if (asked.x.dtype != float32) return {};
  if (asked.x.rank() == 5 &&
      is_better_stacked(asked.window, asked.depth, asked.x.size(1) / asked.groups, asked.y.size(1) / asked.groups))
    return {};
  return make_kernel(asked, {kFloats, kFloats}, [](const ir::Correlation& p, ir::Launch& launch) {
    conv::correlate(convolution_of(p, p.x.shape(), p.y.shape()), p.x.data<float>(), p.y.data<float>(),
                    launch.make<float>());
  });
}

ir::Kernel offer_window_maxima(const ir::WindowMaxima& asked) {
  if (asked.x.dtype != float32) return {};
  if (!asked.finds_taps && pools_as_pixels(asked.x, asked.window)) return pixel_kernel<conv::pixel_maxima>(asked);
  return make_kernel(asked, {kRowMajor}, [](const ir::WindowMaxima& p, ir::Launch& launch) {
    conv::window_maxima(p.window, planes_of(p.x), p.x.data<float>(), launch.make<float>(),
                        p.finds_taps ? launch.make<std::int32_t>(1) : nullptr);
  });
}

ir::Kernel offer_window_maxima_gradient(const ir::WindowMaximaGradient& asked) {
  if (!is_floating_point(asked.y.dtype)) return {};
  const ir::Needs needs{row_major_as(compute_type(asked.y.dtype)), row_major_as(int32)};
  return make_kernel(asked, needs, [](const ir::WindowMaximaGradient& p, ir::Launch& launch) {
    map_planes(p.y, launch, [&](const auto* from, auto* to) {
      conv::send_to_taps(p.window, planes_of(p.y), from, p.taps.data<std::int32_t>(), to);
    });
  });
}

ir::Kernel offer_window_sums(const ir::WindowSums& asked) {
  const auto& [rows, columns] = asked.window;
  // Vectors cannot stage longer strides.
  if (is_floating_point(asked.x.dtype) && columns.stride > 2 &&
      (asked.is_adjoint || rows.kernel + columns.kernel <= kMostTerms))
    return box_kernel(asked);
  if (asked.x.dtype != float32 || (!asked.is_adjoint && asked.window.taps() > kMostTerms)) return {};
  if (!asked.is_adjoint && pools_as_pixels(asked.x, asked.window)) return pixel_kernel<conv::pixel_sums>(asked);
  return make_kernel(asked, {kRowMajor}, [](const ir::WindowSums& p, ir::Launch& launch) {
    (p.is_adjoint ? conv::spread_over_windows : conv::window_sums)(p.window, planes_of(p.x), p.x.data<float>(),
                                                                   launch.make<float>());
  });
}

ir::Kernel offer_box_sums(const ir::BoxSums& asked) {
  if (!is_floating_point(asked.x.dtype) ||
      (!asked.is_adjoint && longest(asked.boxes->rows) + longest(asked.boxes->columns) > kMostTerms))
    return {};
  return box_kernel(asked);
}

}  // namespace plait::cpu
