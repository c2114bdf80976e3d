#include "primitives/storage/concatenate.hpp"

#include <algorithm>

#include "fusion/observation.hpp"
#include "fusion/producer.hpp"
#include "primitives/storage/view.hpp"

namespace plait {
namespace {

struct Concatenate {
  using Parts = std::vector<Tensor>;

  const char* name;
  std::size_t dim;
  const Blueprint& whole;

  Tensor run(const Parts& parts) const {
    if (fusion::awaits_observation()) [[unlikely]] {
      std::vector<const Array*> inputs;
      for (const Tensor& part : parts) inputs.push_back(&array_of(part));
      fusion::Observation observation(name, inputs);
      Tensor joined = run(parts);
      observation.finish({&array_of(joined), 1});
      return joined;
    }
    const bool is_private =
        dim == 1 && !whole.has_channels_last && whole.shape.size() >= 3 &&
        std::ranges::any_of(parts, [](In part) { return fusion::prefers_private_order(array_of(part)); });
    Tensor joined = Blueprint{whole.shape, whole.dtype, whole.device, is_private || whole.has_channels_last}.make();
    for (int64_t start = 0; const Tensor& part : parts) {
      Array place = array_of(joined);
      take_range(place.layout, dim, start, part.shape()[dim]);
      fusion::write(place, is_private ? fusion::in_any_order(array_of(part)) : array_of(part));
      start += part.shape()[dim];
    }
    return is_private ? wrap(fusion::in_private_order(array_of(joined))) : joined;
  }

  Tensor batched(const Batcher& batch, Parts parts) const {
    for (Tensor& part : parts) part = batch.leading(part);
    Blueprint all{whole.shape, whole.dtype, whole.device};
    all.shape.insert_at(0, batch.size());
    check_shape(name, all.shape);
    return compute(Concatenate{name, dim + 1, all}, parts);
  }

  void derive(In y, const Parts& parts) const {
    Shape sizes;
    for (const Tensor& part : parts) sizes.push_back(part.shape()[dim]);
    const auto rule = [sizes, dim = dim](autograd::Backward& given) { return given.gradients[0].split(sizes, dim); };
    const auto tangent = [&](std::span<const Tensor> given, std::span<Tensor> results) {
      Parts filled(given.begin(), given.end());
      for (std::size_t i = 0; i < filled.size(); ++i)
        if (!filled[i].defined()) filled[i] = constant(parts[i].shape(), 0, whole.dtype, whole.device);
      results[0] = plait::apply(*this, filled);
    };
    record_many(name, {&y, 1}, parts, {}, rule, TangentRule::of(tangent));
  }
};

}  // namespace

Tensor concatenate(const char* name, const std::vector<Tensor>& parts, std::size_t dim, const Blueprint& whole) {
  return plait::apply(Concatenate{name, dim, whole}, parts);
}

}  // namespace plait
