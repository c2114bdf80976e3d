#include "primitives/images/resize.hpp"

#include <algorithm>

#include "ir/descriptors/resize.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/linear_map.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// Along one dimension.
Tensor resampled(In x, int64_t dim, const Resampling& along, bool is_adjoint) {
  // The adjoint of a repetition is a sum, which is far cheaper than a scatter.
  if (const int64_t copies = along.to / along.from; along.is_repetition())
    return is_adjoint ? x.unflatten(dim, {along.from, copies}).sum(dim + 1) : x.repeat_interleave(copies, dim);
  const auto listed = [&]<class T>(T Resampling::Source::*member) {
    std::vector<T> numbers(along.to);
    for (int64_t i = 0; i < along.to; ++i) numbers[i] = along.source(i).*member;
    return numbers;
  };
  // The places that `member` lists, each with its `share`, or all of it if that is undefined.
  const auto term = [&](int64_t Resampling::Source::*member, In share) -> Tensor {
    const auto weighted = [&](In y) { return share.defined() ? y * share : y; };
    const Tensor places = tensor(listed(member), {.device = x.device()});
    if (!is_adjoint) return weighted(x.index_select(dim, places));
    Shape shape = x.shape();
    shape[dim] = along.from;
    return x.new_zeros(shape).index_add_(dim, places, weighted(x));
  };
  if (!along.blends()) return term(&Resampling::Source::before, {});
  Shape shape{along.to};
  shape.resize(x.ndim() - dim, 1);
  const Tensor share = tensor(listed(&Resampling::Source::share), shape, {.dtype = x.dtype(), .device = x.device()});
  return term(&Resampling::Source::before, 1 - share) + term(&Resampling::Source::after, share);
}

struct Resize {
  static constexpr const char* kName = "interpolate";

  std::vector<Resampling> places;
  bool has_channels_last;
  bool is_adjoint = false;

  std::optional<Tensor> kernel(In x) const {
    const Blueprint result = result_of(x);
    return wrap_found(kernels::ask(ir::Resize{places, is_adjoint, has_channels_last}, {&array_of(x)})
                          .result({result.shape, result.dtype, result.strides()}));
  }

  Tensor twin(In x) const {
    // What shrinks goes first, so that no step is larger than both the input and the result.
    Dims order = dim_range(0, x.ndim() - 2);
    std::reverse(order.begin(), order.end());
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return growth(a) < growth(b); });
    if (is_adjoint) std::reverse(order.begin(), order.end());
    // The adjoint is a sum, even where the values are only copied.
    Tensor y = is_adjoint || std::ranges::any_of(places, &Resampling::blends) ? widened(x) : x;
    for (const int64_t d : order) y = resampled(y, d + 2, places[d], is_adjoint);
    return result_of(x).adopt(y);
  }

  Tensor batched(const Batcher& batch, In x) const {
    return batch.unmerged(compute(*this, batch.merged(x)), x.size(0));
  }

  Blueprint result_of(In x) const {
    Shape shape{x.size(0), x.size(1)};
    for (const Resampling& along : places) shape.push_back(is_adjoint ? along.from : along.to);
    return {shape, x.dtype(), x.device(), has_channels_last};
  }

  double growth(int64_t d) const { return static_cast<double>(places[d].to) / static_cast<double>(places[d].from); }
};

}  // namespace

Tensor resize_places(In x, std::vector<Resampling> places) {
  return apply_linear(Resize{std::move(places), has_channels_last(x)}, x);
}

}  // namespace plait
