#include "ir/descriptors/pool.hpp"
#include "primitives/images/pooling.hpp"
#include "primitives/kernels/call.hpp"

namespace plait {
namespace {

/// The row-major number of each tap in windows of `shape`, which costs no memory when it is fused.
Tensor tap_numbers(const Shape& shape, Device device) {
  Layout layout{shape, {}, 0};
  layout.strides.resize(shape.size(), 0);
  layout.strides[shape.size() - 4] = shape[shape.size() - 3];
  layout.strides[shape.size() - 3] = 1;
  return positions(layout, device).to(int32);
}

/// Which tap holds each of `maxima`: as in PyTorch, the last NaN or else the first of ties. It is -1 for a window that
/// holds only padding.
Tensor chosen_taps(In windows, In maxima, const Window& window) {
  const Tensor taps = tap_numbers(windows.shape(), windows.device());
  Tensor is_best = windows == for_each_tap(maxima);
  if (window.meets_padding())
    is_best = is_best & windows_of(windows.new_ones(input_shape({0, 0}, window), {.dtype = bool_}), window);
  // Ties rank below zero in reverse order, and NaNs above it.
  const int64_t none = -window.taps() - 1;
  const Tensor rank = where(isnan(windows), taps, where(is_best, -1 - taps, none)).amax({-4, -3});
  return where(rank == none, -1, where(rank < 0, -1 - rank, rank));
}

/// Where in its plane each of `taps` lies, or `otherwise` for a tap of -1.
Tensor places_of_taps(In taps, const Window& window, int64_t otherwise) {
  const auto place = [&](const Slide& slide, int64_t dim, In tap) {
    return coordinates(taps.shape(), taps.ndim() + dim, taps.device()) * slide.stride + tap * slide.dilation -
           slide.padding;
  };
  const Tensor number = taps.to(int64);
  const Tensor row = floor_divide(number, window.columns.kernel);
  const Tensor column = number - row * window.columns.kernel;
  return where(taps < 0, otherwise,
               place(window.rows, -2, row) * window.columns.input + place(window.columns, -1, column));
}

/// The element of `x` at each window's chosen tap.
Tensor take_from_taps(In x, In taps, const Window& window) {
  const Tensor taken = gather(x.flatten(-2), -1, places_of_taps(taps, window, 0).flatten(-2)).reshape(taps.shape());
  return window.meets_padding() ? where(taps < 0, 0, taken) : taken;
}

/// The adjoint of that.
struct SendToTaps {
  Window window;

  std::optional<Tensor> kernel(In g, In taps) const {
    const auto ask = [&](In g, In taps) {
      return kernels::ask(ir::WindowMaximaGradient{window}, {&array_of(g), &array_of(taps)});
    };
    if (!ask(g, taps)) return {};
    const Shape shape = input_shape(g.shape(), window);
    // Slabs are whole planes, since the kernel writes wherever a tap lies.
    const double planes = static_cast<double>(numel(shape)) * sizeof(float);
    const double bytes =
        (is_half(g.dtype()) ? planes : 0) + (g.is_contiguous() && taps.dtype() == int32 ? 0 : working_bytes(g, 2));
    const Slabs slabs(shape, dims_besides(batch_shape(shape), 0), bytes, g.device());
    return assemble(slabs, {shape, g.dtype(), g.device()}, [&](const Slab& slab) {
      const ir::Result sums{input_shape(slab.sizes, window), compute_type(g.dtype())};
      return wrap(kernels::granted("max_pool2d", ask(slab.of(g), slab.of(taps)).result(sums)));
    });
  }

  Tensor twin(In g, In taps) const {
    const Shape shape = windows_shape(g.shape(), window);
    Tensor shares = where(tap_numbers(shape, g.device()) == for_each_tap(taps), for_each_tap(widened(g)), 0);
    return overlap_add(std::move(shares), window).to(g.dtype());
  }

  Tensor batched(const Batcher& batch, In g, In taps) const {
    return batch.unmerged(compute(*this, batch.merged(g), batch.merged(taps)), g.size(0));
  }

  void derive(In x, In g, In taps) const {
    const auto rule = [window = window](In g, In taps) { return take_from_taps(g, taps, window); };
    record("max_pool2d", x, tangents([&](In t) { return plait::apply(*this, t, taps); }), wrt(g, rule, taps));
  }
};

/// The maxima, and their int32 taps if it `finds_taps`.
struct WholeMaxima {
  Window window;
  bool finds_taps;

  std::optional<ValuesAndIndices> kernel(In x) const {
    const Shape shape = output_shape(x.shape(), window);
    const Array images = finds_taps ? array_of(x) : fusion::in_any_order(array_of(x));
    auto found =
        kernels::ask(ir::WindowMaxima{window, finds_taps}, {&images})
            .results<2>({{{shape, x.dtype()}, {shape, int32}}}, {static_cast<double>(numel(shape)) * window.taps()});
    if (!found) return {};
    auto& [values, taps] = *found;
    if (images.buffer != array_of(x).buffer) values = fusion::in_private_order(values);
    return ValuesAndIndices{wrap(std::move(values)), finds_taps ? wrap(std::move(taps)) : Tensor()};
  }

  ValuesAndIndices twin(In x) const {
    const Scalar lowest = is_floating_point(x.dtype()) ? Scalar(-kInfinity) : Scalar(iinfo(x.dtype()).min);
    const Tensor windows = windows_of(x, window, lowest);
    const Tensor values = windows.amax({-4, -3});
    return {values, finds_taps ? chosen_taps(windows, values, window) : Tensor()};
  }
};

/// The same, a slab at a time. Taps may be narrower than int32, and large ones are if they `are_temporary`.
struct Maxima {
  Window window;
  bool finds_taps, are_temporary;

  ValuesAndIndices run(In x) const {
    const Unrecorded guard;
    const Shape shape = output_shape(x.shape(), window);
    const Slabs slabs =
        pooling_slabs(shape, x, window, are_temporary ? static_cast<double>(numel(shape)) * sizeof(int64_t) : 0);
    const Blueprint blueprint = like_images(x, shape, x.dtype());
    const auto maxima_of = [&](In part, const Window& own) {
      return compute(WholeMaxima{own, finds_taps}, x.device().is_cpu() ? widened(part) : part);
    };
    if (slabs.is_single()) {
      const auto [values, taps] = maxima_of(x, window);
      return {blueprint.adopt(values), taps};
    }
    Mosaic values(slabs, blueprint);
    std::optional<Mosaic> taps;
    if (finds_taps) taps.emplace(slabs, Blueprint{shape, window.taps() <= INT8_MAX ? int8 : int32, x.device()});
    for (int64_t i = 0; i < slabs.count(); ++i) {
      const Region region = region_of_outputs(slabs[i], window);
      const ValuesAndIndices found = maxima_of(region.inputs.of(x), region.window);
      values.add(slabs[i], found.values);
      if (taps) taps->add(slabs[i], found.indices);
    }
    return {values.finish(), taps ? taps->finish() : Tensor()};
  }

  ValuesAndIndices batched(const Batcher& batch, In x) const {
    const auto [values, taps] = compute(*this, batch.merged(x));
    return {batch.unmerged(values, x.size(0)), batch.unmerged(taps, x.size(0))};
  }

  void derive(const ValuesAndIndices& found, In x) const {
    const auto rule = [send = SendToTaps{window}](In g, In taps) { return plait::apply(send, g, taps); };
    record("max_pool2d", found.values, tangents([&](In t) { return take_from_taps(t, found.indices, window); }),
           wrt(x, rule, found.indices));
  }
};

}  // namespace

ValuesAndIndices window_maxima(In x, const Window& window, bool finds_places) {
  auto [values, taps] = plait::apply(Maxima{window, finds_places || is_recorded(x), finds_places}, x);
  if (!finds_places) return {std::move(values), {}};
  return {values, like_images(x, values.shape(), int64).adopt(places_of_taps(taps, window, -1))};
}

}  // namespace plait
