#include "primitives/selection/masked_scatter.hpp"

#include "ir/descriptors/search.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/selection/pick.hpp"

namespace plait {
namespace {

[[noreturn]] void fail_short_source(In source) {
  fail<ShapeError>("masked_scatter: the mask chooses more elements than the source's {}", source.numel());
}

struct MaskSpread {
  std::optional<Tensor> kernel(In x, In mask, In source) const {
    auto call = kernels::ask(ir::MaskSpread{}, {&array_of(x), &array_of(mask), &array_of(source)});
    if (!call) return {};
    std::optional<Array> y = call.result({x.shape(), x.dtype()});
    if (!y) fail_short_source(source);
    return wrap(std::move(*y));
  }

  /// No shape in it depends on the mask, which may therefore be batched.
  Tensor twin(In x, In mask, In source) const {
    const Tensor ranks = mask.flatten().cumsum(0);
    if (ranks.numel() > 0 && !holds_everywhere(ranks[-1] <= source.numel())) fail_short_source(source);
    const Tensor padded = cat({source.new_zeros({1}), source});
    return where(mask, padded.index_select(0, ranks).view(x.shape()), x).contiguous();
  }

  void derive(In y, In x, In mask, In source) const {
    const auto outside = [](In g, In chosen) { return g.masked_fill(chosen, 0); };
    const auto inside = [size = source.numel()](In g, In chosen) {
      const Tensor used = g.masked_select(chosen);
      return used.numel() == size ? used : cat({used, used.new_zeros({size - used.numel()})});
    };
    const auto spread = [&](In t) { return spread_by_mask(t.new_zeros({}).expand(x.shape()), mask, t); };
    record("masked_scatter", y, tangents([&](In t) { return outside(t, mask); }, spread), wrt(x, outside, mask),
           wrt(source, inside, mask));
  }
};

/// For a mask that is the same all along the dimensions from `first` on, as when it chooses tokens of a sequence.
Tensor spread_rows(In x, Tensor mask, In source, int64_t first, int64_t length) {
  while (mask.ndim() > first) mask = mask.select(-1, 0);
  const Tensor places = nonzero_places(mask);
  const Shape rows{places.numel(), length};
  if (numel(rows) > source.numel()) fail_short_source(source);
  const Tensor used = numel(rows) == source.numel() ? source : source.narrow(0, 0, numel(rows));
  const Tensor table = standalone(row_major_copy(batched_like(x, source)).view({mask.numel(), length}));
  put(table, along("masked_scatter", rows, 0, places.unsqueeze(1)), used.reshape(rows), Combine::replace);
  return standalone(table.view(x.shape()));
}

}  // namespace

Tensor spread_by_mask(In x, In mask, In source) {
  if (is_batched(mask) || mask.is_meta()) return MaskSpread{}.twin(x, mask, source);
  constexpr int64_t kLongRow = 8;
  int64_t first = x.ndim(), length = 1;
  while (first > 0 && (mask.stride(first - 1) == 0 || mask.size(first - 1) == 1)) length *= mask.size(--first);
  return length >= kLongRow ? spread_rows(x, mask, source, first, length) : plait::apply(MaskSpread{}, x, mask, source);
}

}  // namespace plait
