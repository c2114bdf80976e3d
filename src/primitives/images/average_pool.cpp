#include "ir/descriptors/pool.hpp"
#include "primitives/images/pooling.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/linear_map.hpp"

namespace plait {
namespace {

/// The sum of each window, or the adjoint of that, in the working type.
struct WindowSums {
  Window window;
  bool is_adjoint;

  std::optional<Tensor> kernel(In given) const {
    if (covers_image()) return {};
    const Tensor x = widened(given);
    const Shape outputs = output_shape(x.shape(), window);
    const Array images = fusion::in_any_order(array_of(x));
    std::optional<Array> sums = kernels::ask(ir::WindowSums{window, is_adjoint}, {&images})
                                    .result({is_adjoint ? input_shape(outputs, window) : outputs, x.dtype()},
                                            {static_cast<double>(numel(outputs)) * window.taps()});
    if (sums && images.buffer != array_of(x).buffer) sums = fusion::in_private_order(*sums);
    return wrap_found(std::move(sums));
  }

  Tensor twin(In x) const {
    if (covers_image()) return is_adjoint ? x.expand(input_shape(x.shape(), window)) : widened(x).sum({-2, -1}, true);
    if (is_adjoint) return overlap_add(for_each_tap(x).expand(windows_shape(x.shape(), window)), window);
    return widened(windows_of(x, window)).sum({-4, -3});
  }

  bool covers_image() const {
    const auto covers = [](const Slide& s) { return s.output == 1 && s.kernel - s.padding >= s.input; };
    return covers(window.rows) && covers(window.columns);
  }
};

class WindowMeans {
 public:
  static constexpr const char* kName = "avg_pool2d";

  WindowMeans(const Window& window, const nn::functional::AvgPoolOptions& options, Device device) : window_(window) {
    const auto margin = [&](const Slide& slide) { return options.count_include_pad ? slide.padding : 0; };
    const auto is_whole = [&](const Slide& slide) {
      return slide.padding <= margin(slide) && slide.span() - slide.padding <= slide.input + margin(slide);
    };
    if (options.divisor_override || (is_whole(window.rows) && is_whole(window.columns))) {
      rows_ = full({}, options.divisor_override.value_or(window.taps()), {.device = Device()});
    } else {
      rows_ = places_within(window.rows, margin(window.rows), device).unsqueeze(1);
      columns_ = places_within(window.columns, margin(window.columns), device);
    }
  }

  Tensor run(In x) const { return is_adjoint ? adjoint(x) : forward(x); }
  Tensor batched(const Batcher& batch, In x) const {
    return batch.unmerged(compute(*this, batch.merged(x)), x.size(0));
  }

  bool is_adjoint = false;

 private:
  Tensor forward(In x) const {
    const Shape shape = output_shape(x.shape(), window_);
    const Slabs slabs = pooling_slabs(shape, x, window_, static_cast<double>(numel(shape)) * sizeof(float));
    return assemble(slabs, like_images(x, shape, x.dtype()), [&](const Slab& slab) {
      const Region region = region_of_outputs(slab, window_);
      const Tensor sums = compute(WindowSums{region.window, false}, region.inputs.of(x));
      return x.dtype() == int64 ? elementwise(kName, {Op::div, int64, int64}, {sums, divisors(slab)})
                                : sums / divisors(slab);
    });
  }

  Tensor adjoint(In y) const {
    const Shape shape = input_shape(y.shape(), window_);
    const Slabs slabs = pooling_slabs(shape, y, window_, working_bytes(y), false);
    return assemble(slabs, {shape, y.dtype(), y.device()}, [&](const Slab& slab) {
      const Region region = region_of_inputs(slab, window_);
      return compute(WindowSums{region.window, true}, widened(region.outputs.of(y)) / divisors(region.outputs));
    });
  }

  Tensor divisors(const Slab& outputs) const {
    return columns_.defined() ? outputs.of(rows_) * outputs.of(columns_) : rows_;
  }

  Window window_;
  /// The factors of the divisors. If those are all the same, the first is 0-d and the second undefined.
  Tensor rows_, columns_;
};

}  // namespace

Tensor places_within(const Slide& slide, int64_t margin, Device device) {
  const Tensor first = coordinates({slide.output}, 0, device) * slide.stride - slide.padding;
  return clamp(first + slide.kernel, {}, slide.input + margin) - clamp(first, -margin, {});
}

Tensor window_means(In x, const Window& window, const nn::functional::AvgPoolOptions& options) {
  return apply_linear(WindowMeans(window, options, x.device()), x);
}

}  // namespace plait
