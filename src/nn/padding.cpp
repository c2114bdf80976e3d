#include <algorithm>

#include "ops/common.hpp"

namespace plait::nn::functional {
namespace {

/// The places to add at the two ends of one dimension, or if negative to remove.
struct Margin {
  int64_t dim;
  int64_t before;
  int64_t after;

  Margin added() const { return {dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)}; }
  Margin removed() const { return {dim, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0)}; }
  Margin undone() const { return {dim, -before, -after}; }
};
using Margins = std::vector<Margin>;

Margins margins_of(In x, const Shape& widths) {
  if (widths.size() % 2 != 0) fail<ValueError>("pad: the widths {} are not pairs", widths);
  if (std::ssize(widths) / 2 > x.ndim())
    fail<DimensionError>("pad: the widths {} have more pairs than shape {} has dimensions", widths, x.shape());
  // No tensor is this long, and sums of such numbers cannot overflow.
  constexpr int64_t kMost = int64_t{1} << 60;
  if (std::any_of(widths.begin(), widths.end(), [](int64_t width) { return width < -kMost || width > kMost; }))
    fail<ShapeError>("pad: the widths {} are too large", widths);
  Margins margins;
  for (int64_t i = 0; i < std::ssize(widths); i += 2)
    margins.push_back({x.ndim() - 1 - i / 2, widths[i], widths[i + 1]});
  return margins;
}

/// A view without the places that `margin` removes.
Tensor cropped(In x, Margin margin) {
  const auto [dim, before, after] = margin.removed();
  const int64_t length = x.size(dim) + before + after;
  if (length < 0)
    fail<ShapeError>("pad: cannot remove {} places from dimension {}, which has {}", -before - after, dim, x.size(dim));
  return length == x.size(dim) ? x : x.narrow(dim, -before, length);
}

Tensor pad_with_constant(In x, Margins margins, Scalar value) {
  Tensor y = unrecorded([&] {
    Tensor kept = x;
    Shape shape = x.shape();
    for (const Margin& margin : margins) {
      kept = cropped(kept, margin);
      shape[margin.dim] += margin.before + margin.after;
    }
    check_shape("pad", shape);
    Tensor padded = x.new_full(shape, value);
    Tensor inside = padded;
    for (const Margin& margin : margins) inside = cropped(inside, margin.undone());
    inside.copy_(kept);
    return padded;
  });
  for (Margin& margin : margins) margin = margin.undone();
  record("pad", y, wrt(x, [margins](In g) { return pad_with_constant(g, margins, 0); }));
  return y;
}

/// A copy of `x` with the places that `margin` adds, which are taken from `x` itself.
Tensor extended(In x, Margin margin, std::string_view mode) {
  const auto [dim, before, after] = margin.added();
  const int64_t size = x.size(dim);
  const int64_t widest = std::max(before, after);
  if (widest == 0) return x.clone();
  if (size == 0 || (mode == "reflect" && widest >= size) || (mode == "circular" && widest > size))
    fail<ShapeError>("pad: dimension {} has {} places, too few for {} padding of {}", dim, size, mode, widest);
  if (mode == "circular") return cat({x.narrow(dim, size - before, before), x, x.narrow(dim, 0, after)}, dim);
  if (mode == "reflect")
    return cat({x.narrow(dim, 1, before).flip(dim), x, x.narrow(dim, size - 1 - after, after).flip(dim)}, dim);
  const auto repeated = [&x, dim = dim](int64_t place, int64_t count) {
    Shape shape = x.shape();
    shape[dim] = count;
    return x.narrow(dim, place, 1).expand(shape);
  };
  return cat({repeated(0, before), x, repeated(size - 1, after)}, dim);
}

}  // namespace

Tensor pad(In x, const Shape& widths, const PadOptions& options) {
  const std::string_view mode = options.mode;
  const Margins margins = margins_of(x, widths);
  if (mode == "constant") {
    check_storable("pad", options.value, x.dtype());
    return pad_with_constant(x, margins, options.value);
  }
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ValueError>(R"(pad: mode must be "constant", "reflect", "replicate" or "circular", not "{}")", mode);
  if (options.value.to<double>() != 0) fail<ValueError>(R"(pad: mode "{}" takes no value)", mode);

  Tensor y = x;
  // As in PyTorch, a circle is made of the places that are kept, while a reflection may show those that are removed.
  for (const Margin& margin : margins)
    y = mode == "circular" ? extended(cropped(y, margin), margin, mode) : cropped(extended(y, margin, mode), margin);
  return !y.is_same(x) && array_of(y).is_whole() ? y : y.clone();
}

}  // namespace plait::nn::functional
