#include <algorithm>

#include <plait/nn/padding.hpp>

#include "primitives/images/pad.hpp"

namespace plait::nn::functional {
namespace {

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

void check_margins(In x, const Margins& margins, std::string_view mode) {
  Shape shape = x.shape();
  for (const Margin& margin : margins) {
    const auto [dim, before, after] = margin.added();
    const auto check_removal = [&, dim = dim](int64_t size) {
      if (margin.kept(size) < 0)
        fail<ShapeError>("pad: cannot remove {} places from dimension {}, which has {}", size - margin.kept(size), dim,
                         size);
    };
    const bool is_constant = mode == "constant", is_circle = mode == "circular";
    if (is_constant || is_circle) check_removal(shape[dim]);
    const int64_t size = is_circle ? margin.kept(shape[dim]) : shape[dim], widest = std::max(before, after);
    if (!is_constant && widest > 0 &&
        (size == 0 || (mode == "reflect" && widest >= size) || (is_circle && widest > size)))
      fail<ShapeError>("pad: dimension {} has {} places, too few for {} padding of {}", dim, size, mode, widest);
    check_removal(shape[dim] + before + after);
    shape[dim] += margin.before + margin.after;
  }
  check_shape("pad", shape);
}

PrecisionPolicy pad_policy(std::string_view mode, std::size_t dims) {
  return mode == "replicate" || (mode == "reflect" && dims < 3) ? kSingleOnCpu : PrecisionPolicy();
}

}  // namespace

Tensor pad(In x, const Shape& widths, const PadOptions& options) {
  if (is_autocasting()) return autocast(pad_policy(options.mode, widths.size() / 2), pad, x, widths, options);
  const std::string_view mode = options.mode;
  const Margins margins = margins_of(x, widths);
  if (mode == "constant") {
    check_storable("pad", options.value, x.dtype());
    check_margins(x, margins, mode);
    return pad_with_constant(x, margins, options.value);
  }
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ValueError>(R"(pad: mode must be "constant", "reflect", "replicate" or "circular", not "{}")", mode);
  if (options.value.to<double>() != 0) fail<ValueError>(R"(pad: mode "{}" takes no value)", mode);
  check_margins(x, margins, mode);
  return pad_with_own_places(x, margins, mode);
}

}  // namespace plait::nn::functional
