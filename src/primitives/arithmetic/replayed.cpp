#include "primitives/arithmetic/replayed.hpp"

#include <bit>

#include "core/limits.hpp"
#include "fusion/replay.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

/// `call(a, b)` is the formula. One of a single tensor has that twice.
template <class Formula, class Call>
Tensor replayed_call(Formula* formula, std::size_t count, In a, In b, Settings settings, const Call& call) {
  if (a.numel() >= kSmallElements || is_batched(a, b) || is_recorded(a, b) || is_autocasting()) return call(a, b);
  const fusion::ReplayKey key{reinterpret_cast<void (*)()>(formula),
                              std::bit_cast<std::array<std::uint64_t, 2>>(settings),
                              {a.dtype(), b.dtype()}};
  const std::array inputs{&array_of(a), &array_of(b)};
  std::optional<Array> y = fusion::replay(key, std::span(inputs).first(count), [&call](std::span<const Array> x) {
    return Array(array_of(call(wrap(Array(x.front())), wrap(Array(x.back())))));
  });
  return y ? wrap(std::move(*y)) : call(a, b);
}

}  // namespace

Tensor replayed(Tensor (*formula)(In), In x) {
  return replayed_call(formula, 1, x, x, {}, [formula](In x, In) { return formula(x); });
}

Tensor replayed(Tensor (*formula)(In, In), In a, In b) { return replayed_call(formula, 2, a, b, {}, formula); }

Tensor replayed(Tensor (*formula)(In, Settings), In x, Settings settings) {
  return replayed_call(formula, 1, x, x, settings, [=](In x, In) { return formula(x, settings); });
}

}  // namespace plait
