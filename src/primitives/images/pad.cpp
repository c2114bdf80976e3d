#include "primitives/images/pad.hpp"

#include "ir/descriptors/pad.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/linear_map.hpp"
#include "primitives/storage/view.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// A view without the places that `margin` removes.
Tensor cropped(In x, Margin margin) {
  const int64_t length = margin.kept(x.size(margin.dim));
  return length == x.size(margin.dim) ? x : x.narrow(margin.dim, -margin.removed().before, length);
}

struct ConstantPad {
  const Margins& margins;
  Scalar value;

  Tensor run(In x) const {
    return unrecorded([&] { return padded(x); });
  }
  Tensor batched(const Batcher& batch, In x) const { return batch.leading(padded(x)); }

  void derive(In y, In x) const {
    Margins undone = margins;
    for (Margin& margin : undone) margin = margin.undone();
    record("pad", y, tangents([&](In t) { return pad_with_constant(t, margins, 0); }),
           wrt(x, [undone = std::move(undone)](In g) { return pad_with_constant(g, undone, 0); }));
  }

  Tensor padded(In x) const {
    Tensor kept = x;
    Shape shape = x.shape();
    for (const Margin& margin : margins) {
      kept = cropped(kept, margin);
      shape[margin.dim] += margin.before + margin.after;
    }
    Tensor y = has_channels_last(x) ? Blueprint{shape, x.dtype(), x.device(), true}.make(x).fill_(value)
                                    : x.new_full(shape, value);
    Tensor inside = y;
    for (const Margin& margin : margins) inside = cropped(inside, margin.undone());
    inside.copy_(kept);
    return y;
  }
};

/// Padding whose places are taken from the input itself. Along each dimension the result is a few runs of those.
class Extension {
  using Run = ir::PlaceRun;

 public:
  static constexpr const char* kName = "pad";

  Extension(In x, const Margins& margins, std::string_view mode)
      : from_(x.shape()), to_(x.shape()), keeps_channels_last_(mode != "circular") {
    for (const Margin& margin : margins) {
      const auto [dim, before, after] = margin.added();
      const int64_t cut_before = margin.removed().before;
      // As in PyTorch, a circle is made of the places that are kept, while a reflection may show those that are
      // removed.
      const bool is_circle = mode == "circular";
      const int64_t first = is_circle ? -cut_before : 0;
      const int64_t size = is_circle ? margin.kept(x.size(dim)) : x.size(dim);
      const int64_t step = is_circle ? 1 : mode == "reflect" ? -1 : 0;
      const int64_t start = is_circle ? before : before + cut_before;
      to_[dim] += margin.before + margin.after;
      Side side{x.ndim() - dim, {}};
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
  }

  Tensor run(In x) const {
    if (auto y = kernel(x)) return std::move(*y);
    return unrecorded([&] { return mapped(x); });
  }
  Tensor batched(const Batcher& batch, In x) const { return batch.leading(mapped(x)); }

  bool is_adjoint = false;

 private:
  std::optional<Tensor> kernel(In x) const {
    if (is_adjoint || x.ndim() < 2 || numel(to_) == 0 || has_channels_last(x)) return {};
    std::array<Run, 3> whole{};
    ir::Extension work{};
    for (int64_t back = 1; back <= 3; ++back) {
      whole[3 - back] = {0, back <= x.ndim() ? x.size(-back) : 1, 0, 1};
      work.runs[3 - back] = {&whole[3 - back], 1};
    }
    for (const Side& side : sides_) {
      if (side.back > 3) return {};
      work.runs[3 - side.back] = {side.runs.data(), side.runs.size()};
    }
    return wrap_found(kernels::ask(work, {&array_of(x)}).result({to_, x.dtype()}));
  }

  /// Of all the examples of `x` at once, so that each result lies as it would alone.
  Tensor mapped(In x) const { return is_adjoint ? adjoint(x) : forward(x); }

  Tensor forward(In x) const {
    Tensor y = Blueprint{to_, x.dtype(), x.device(), keeps_channels_last_ && has_channels_last(x)}.make(x);
    for_each_box(example_of(x).whole(), example_of(y).whole(), 0,
                 [](const Array& source, const Array& target) { fusion::write(target, source); });
    return y;
  }

  Tensor adjoint(In y) const {
    Tensor x = Blueprint{from_, y.dtype(), y.device()}.make(y).zero_();
    for_each_box(example_of(x).whole(), example_of(y).whole(), 0, [](Array source, const Array& target) {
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

  struct Side {
    /// Its dimension, counted from 1 for the last.
    int64_t back;
    InlineVector<Run, 3> runs;
  };

  /// Calls `f(source, target)` for each choice of a run along each of the sides from number `side` on.
  template <class F>
  void for_each_box(const Array& x, const Array& y, std::size_t side, const F& f) const {
    if (y.numel() == 0) return;
    if (side == sides_.size()) return f(x, y);
    for (const Run& run : sides_[side].runs) {
      Array source = x, target = y;
      take_range(source.layout, x.rank() - sides_[side].back, run.from, run.length, run.step);
      take_range(target.layout, x.rank() - sides_[side].back, run.to, run.length);
      for_each_box(source, target, side + 1, f);
    }
  }

  Shape from_, to_;
  bool keeps_channels_last_;
  std::vector<Side> sides_;
};

}  // namespace

Tensor pad_with_constant(In x, const Margins& margins, Scalar value) {
  return plait::apply(ConstantPad{margins, value}, x);
}

Tensor pad_with_own_places(In x, const Margins& margins, std::string_view mode) {
  return apply_linear(Extension(x, margins, mode), x);
}

}  // namespace plait
