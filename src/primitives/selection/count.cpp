#include "primitives/selection/count.hpp"

#include "ir/descriptors/search.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/selection/pick.hpp"

namespace plait {
namespace {

struct CountValues {
  const char* name;
  int64_t least, bins;

  Tensor places(In x) const { return least == 0 ? x.flatten().to(int64) : x.flatten().to(int64) - least; }

  std::optional<Tensor> kernel(In x) const {
    return wrap_found(kernels::ask(ir::CountValues{least, bins}, {&array_of(x)}).result({{bins}, int64}));
  }

  Tensor twin(In x) const { return bin_totals(name, places(x), 1, bins, int64); }

  /// Each example gets bins of its own.
  Tensor batched(const Batcher& batch, In x) const {
    const Shape shape{batch.size(), bins};
    check_shape(name, shape);
    const Tensor all = batch.leading(places(x));
    return compute(CountValues{name, 0, numel(shape)}, all + coordinates(all.shape(), 0, x.device()) * bins)
        .view(shape);
  }
};

/// Its shape depends on the values, so batched counts are refused when the twin reads them.
struct RepeatedPlaces {
  const char* name;

  std::optional<Tensor> kernel(In counts) const {
    return wrap_found(kernels::ask(ir::RepeatPlaces{}, {&array_of(counts)}).result({{}, int64}, {.operation = name}));
  }

  Tensor twin(In counts) const {
    const Tensor ends = counts.cumsum(0);
    if ((counts < 0).any() || (ends < 0).any()) return {};
    // The place that an element comes from is the number of runs that have ended before it.
    const auto total = counts.sum().item<int64_t>();
    return ends.new_zeros({total + 1}).index_put_({ends}, 1, true).narrow(0, 0, total).cumsum(0);
  }
};

}  // namespace

Tensor count_values(const char* name, In x, int64_t least, int64_t bins) {
  return compute(CountValues{name, least, bins}, x);
}

bool counts_quickly(In x, int64_t most_bins) {
  return static_cast<bool>(kernels::ask(ir::CountValues{0, most_bins}, {&example_of(x)}));
}

Tensor bin_totals(const char* name, In places, const Operand& terms, int64_t bins, DType dtype) {
  const Tensor totals = batched_like(places, terms).new_zeros({bins}, {dtype});
  return put(totals, along(name, places.shape(), 0, places), terms, Combine::add);
}

Tensor repeated_places(const char* name, In counts) { return compute(RepeatedPlaces{name}, counts); }

}  // namespace plait
