#include "primitives/images/grid_sample.hpp"

#include "primitives/kernels/call.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

using ir::Sampling;

/// What each point reads along one or more dimensions. The place is 0 unless it is inside the image.
struct GridTap {
  Tensor place, weight, is_inside;
};

Tensor brought_inside(Tensor place, int64_t size, const Sampling& how) {
  if (how.padding == Sampling::Padding::zeros) return place;
  if (how.padding == Sampling::Padding::reflection && size > 1) {
    const double period = 4 * how.scale(size);
    const Tensor from_edge = place - how.start(), distance = where(from_edge < 0, -from_edge, from_edge);
    const Tensor out = distance - trunc(distance.detach() / period) * period, back = period - out;
    place = where(out > back, back, out) + how.start();
  }
  // Unlike `clamp`, this takes NaN to 0 and has no slope at either end.
  return where(place > 0, where(place < size - 1, place, size - 1), 0);
}

std::vector<GridTap> taps_along(In coordinate, int64_t size, const Sampling& how) {
  const auto tap = [size](In place, In weight) {
    const Tensor is_inside = (place >= 0) & (place <= size - 1);
    // The last place of a long dimension may have been rounded up.
    return GridTap{clamp(where(is_inside, place, 0).to(int64), {}, size - 1), where(is_inside, weight, 0), is_inside};
  };
  Tensor place = (coordinate + 1) * how.scale(size) + how.start();
  if (how.mode != Sampling::Mode::cubic) place = brought_inside(place, size, how);
  // The weight is 1, but still gives the grid its gradient of 0.
  if (how.mode == Sampling::Mode::nearest) return {tap(round(place.detach()), 0 * sign(place) + 1)};
  const Tensor before = floor(place.detach()), share = place - before;
  if (how.mode == Sampling::Mode::linear) return {tap(before, 1 - share), tap(before + 1, share)};
  constexpr double kA = Sampling::kCubicSlope;
  const auto near = [](In gap) { return ((kA + 2) * gap - (kA + 3)) * gap * gap + 1; };
  const auto far = [](In gap) { return (((gap - 5) * gap + 8) * gap - 4) * kA; };
  const auto at = [&](int offset) { return brought_inside(before + offset, size, how); };
  return {tap(at(-1), far(share + 1)), tap(at(0), near(share)), tap(at(1), near(1 - share)),
          tap(at(2), far(2 - share))};
}

Shape sampled_shape(In x, In grid) {
  Shape shape{x.size(0), x.size(1)};
  for (int64_t d = 1; d < grid.ndim() - 1; ++d) shape.push_back(grid.size(d));
  return shape;
}

Tensor composed_sample(In x, In grid, const Sampling& how) {
  const Tensor planes = x.flatten(2), points = grid.flatten(1, -2).unsqueeze(1);
  std::vector<GridTap> taps = taps_along(points.select(-1, 0), x.size(-1), how);
  for (int64_t axis = 1, stride = x.size(-1); axis < grid.size(-1); stride *= x.size(-1 - axis++)) {
    std::vector<GridTap> extended;
    for (const GridTap& next : taps_along(points.select(-1, axis), x.size(-1 - axis), how))
      for (const GridTap& own : taps)
        extended.push_back({own.place + next.place * stride, own.weight * next.weight, own.is_inside & next.is_inside});
    taps = std::move(extended);
  }
  Tensor total;
  for (const GridTap& tap : taps) {
    const Tensor read = planes.gather(2, tap.place.expand({-1, x.size(1), -1}));
    autograd::add_term(total, where(tap.is_inside, where(tap.is_inside, read, 0) * tap.weight, 0));
  }
  return total.reshape(sampled_shape(x, grid));
}

/// Those that are `wanted` of the gradients of the image and the grid.
struct SampleGradient {
  using Results = std::array<Tensor, 2>;

  Sampling how;
  std::array<bool, 2> wanted;

  std::optional<Results> kernel(In g, In x, In grid) const {
    return wrap_found(kernels::ask(ir::GridSampleGradient{how, wanted}, {&array_of(x), &array_of(grid), &array_of(g)})
                          .results<2>({{{x.shape(), x.dtype()}, {grid.shape(), grid.dtype()}}}));
  }

  Results twin(In g, In x, In grid) const {
    const auto formula = [this](const Slab&, std::span<const Tensor> parts) {
      return composed_sample(parts[0], parts[1], how);
    };
    const auto found = gradients_in_slabs({g.shape(), {}, 0, g.device()}, std::array{x, grid}, wanted, g, formula);
    return {found[0], found[1]};
  }

  Results batched(const Batcher& batch, In g, In x, In grid) const {
    Results results = compute(*this, batch.merged(g), batch.merged(x), batch.merged(grid));
    for_each_tensor(results, [&](Tensor& result) { result = batch.unmerged(result, x.size(0)); });
    return results;
  }
};

struct Sample {
  Sampling how;

  std::optional<Tensor> kernel(In x, In grid) const {
    return wrap_found(kernels::ask(ir::GridSample{how}, {&array_of(x), &array_of(grid)})
                          .result({sampled_shape(x, grid), x.dtype()}, {.operation = "grid_sample"}));
  }

  Tensor twin(In x, In grid) const { return composed_sample(x, grid, how); }

  Tensor batched(const Batcher& batch, In x, In grid) const {
    // The grids of a shared image are just more points.
    if (!batch.has(x)) return batch.unmerged(compute(*this, x, batch.merged(grid, 1)), grid.size(1), 2);
    return batch.unmerged(compute(*this, batch.merged(x), batch.merged(grid)), x.size(0));
  }

  void derive(In y, In x, In grid) const {
    const std::array inputs{x, grid};
    record_many("grid_sample", {&y, 1}, inputs, inputs, [how = how](autograd::Backward& given) {
      const auto found = plait::apply(SampleGradient{how, {given.wanted[0], given.wanted[1]}}, given.gradients[0],
                                      given.saved[0], given.saved[1]);
      return std::vector(found.begin(), found.end());
    });
  }
};

}  // namespace

ir::Sampling sampling_of(const nn::functional::GridSampleOptions& options) {
  using Mode = ir::Sampling::Mode;
  using Outside = ir::Sampling::Padding;
  const auto& [mode, padding, aligns_corners] = options;
  if (mode != "bilinear" && mode != "nearest" && mode != "bicubic")
    fail<ValueError>(R"(grid_sample: mode must be "bilinear", "nearest" or "bicubic", not "{}")", mode);
  if (padding != "zeros" && padding != "border" && padding != "reflection")
    fail<ValueError>(R"(grid_sample: padding_mode must be "zeros", "border" or "reflection", not "{}")", padding);
  const Mode between = mode == "bilinear" ? Mode::linear : mode == "nearest" ? Mode::nearest : Mode::cubic;
  const Outside outside = padding == "zeros"    ? Outside::zeros
                          : padding == "border" ? Outside::border
                                                : Outside::reflection;
  return {between, outside, aligns_corners};
}

Tensor sample_grid(In x, In grid, const Sampling& sampling) {
  // A tangent by the transposed gradient rule would have a history that leads to the stray leaves of that rule's twin.
  if (autograd::has_tangent(autograd::current(x)) || autograd::has_tangent(autograd::current(grid)))
    return composed_sample(widened(x), widened(grid), sampling).to(x.dtype());
  return plait::apply(Sample{sampling}, widened(x), widened(grid)).to(x.dtype());
}

}  // namespace plait
