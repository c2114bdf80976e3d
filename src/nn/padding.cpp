#include <algorithm>

#include "primitives/linear_map.hpp"
#include "primitives/slabs.hpp"
#include "primitives/view.hpp"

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

/// What is left of `size` places without those that `margin` removes.
int64_t kept_length(int64_t size, Margin margin) {
  const auto [dim, before, after] = margin.removed();
  if (size + before + after < 0)
    fail<ShapeError>("pad: cannot remove {} places from dimension {}, which has {}", -before - after, dim, size);
  return size + before + after;
}

/// A view without those places.
Tensor cropped(In x, Margin margin) {
  const int64_t length = kept_length(x.size(margin.dim), margin);
  return length == x.size(margin.dim) ? x : x.narrow(margin.dim, -margin.removed().before, length);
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
    Tensor padded = has_channels_last(x) ? Blueprint{shape, x.dtype(), x.device(), true}.make().fill_(value)
                                         : x.new_full(shape, value);
    Tensor inside = padded;
    for (const Margin& margin : margins) inside = cropped(inside, margin.undone());
    inside.copy_(kept);
    return padded;
  });
  for (Margin& margin : margins) margin = margin.undone();
  record("pad", y, wrt(x, [margins](In g) { return pad_with_constant(g, margins, 0); }));
  return y;
}

/// Padding whose places are taken from the input itself. Along each dimension the result is a few runs of those.
class Extension {
 public:
  Extension(In x, const Margins& margins, std::string_view mode)
      : from_(x.shape()), to_(x.shape()), keeps_channels_last_(mode != "circular") {
    for (const Margin& margin : margins) {
      const auto [dim, before, after] = margin.added();
      const int64_t cut_before = margin.removed().before;
      // As in PyTorch, a circle is made of the places that are kept, while a reflection may show those that are
      // removed.
      const bool is_circle = mode == "circular";
      const int64_t first = is_circle ? -cut_before : 0;
      const int64_t size = is_circle ? kept_length(x.size(dim), margin) : x.size(dim);
      const int64_t widest = std::max(before, after);
      if (widest > 0 && (size == 0 || (mode == "reflect" && widest >= size) || (is_circle && widest > size)))
        fail<ShapeError>("pad: dimension {} has {} places, too few for {} padding of {}", dim, size, mode, widest);
      const int64_t step = is_circle ? 1 : mode == "reflect" ? -1 : 0;
      const int64_t start = is_circle ? before : before + cut_before;
      to_[dim] = is_circle ? size + before + after : kept_length(size + before + after, margin);
      Side side{dim, {}};
      // The middle comes first, so that the gradient starts with it.
      for (Run run : {Run{start, size, first, 1},
                      Run{start - before, before, is_circle ? first + size - before : -step * before, step},
                      Run{start + size, after, is_circle ? first : size - 1 + step, step}}) {
        const int64_t skipped = std::max<int64_t>(-run.to, 0);
        run = {run.to + skipped, std::min(run.length, to_[dim] - run.to) - skipped, run.from + skipped * run.step,
               run.step};
        if (run.length > 0) side.runs.push_back(run);
      }
      sides_.push_back(side);
    }
    check_shape("pad", to_);
  }

  Tensor forward(In x) const {
    Tensor y = Blueprint{to_, x.dtype(), x.device(), keeps_channels_last_ && has_channels_last(x)}.make();
    for_each_box(array_of(x), array_of(y), 0,
                 [](const Array& source, const Array& target) { fusion::write(target, source); });
    return y;
  }

  Tensor adjoint(In y) const {
    Tensor x = Blueprint{from_, y.dtype(), y.device()}.make().zero_();
    for_each_box(array_of(x), array_of(y), 0, [](Array source, const Array& target) {
      Dims repeated;
      for (std::size_t d = 0; d < source.rank(); ++d) {
        if (source.layout.strides[d] != 0) continue;
        repeated.push_back(d);
        source.layout.shape[d] = 1;
      }
      const Tensor shares = wrap(Array(target));
      wrap(std::move(source)).add_(repeated.empty() ? shares : widened(shares).sum(repeated, true));
    });
    return x;
  }

 private:
  /// `length` places of the result from `to` on, which are those of the input from `from` on, `step` apart.
  struct Run {
    int64_t to, length, from, step;
  };
  struct Side {
    int64_t dim;
    InlineVector<Run, 3> runs;
  };

  /// Calls `f(source, target)` for each choice of a run along each of the sides from number `side` on.
  template <class F>
  void for_each_box(const Array& x, const Array& y, std::size_t side, const F& f) const {
    if (y.numel() == 0) return;
    if (side == sides_.size()) return f(x, y);
    for (const Run& run : sides_[side].runs) {
      Array source = x, target = y;
      take_range(source.layout, sides_[side].dim, run.from, run.length, run.step);
      take_range(target.layout, sides_[side].dim, run.to, run.length);
      for_each_box(source, target, side + 1, f);
    }
  }

  Shape from_, to_;
  bool keeps_channels_last_;
  std::vector<Side> sides_;
};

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
    return pad_with_constant(x, margins, options.value);
  }
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ValueError>(R"(pad: mode must be "constant", "reflect", "replicate" or "circular", not "{}")", mode);
  if (options.value.to<double>() != 0) fail<ValueError>(R"(pad: mode "{}" takes no value)", mode);

  return apply_linear("pad", Extension(x, margins, mode), x);
}

}  // namespace plait::nn::functional
