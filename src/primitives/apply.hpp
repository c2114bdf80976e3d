#pragma once

// A primitive is a struct of its settings, whose methods all take the same inputs: tensors, which may be undefined, or
// arrays of them. Its result is a tensor, or a few.
//
//   run(x...)             Computes it on any backend. Or else it has both of the next two.
//   kernel(x...)          An optional: the result of a backend's kernel, unless that is declined.
//   twin(x...)            The same result, composed of other operations.
//   batched(batch, x...)  The results for all the examples of one `vmap`, along dimension 0. Without it, the twin is
//                         batched through its parts.
//   derive(y, x...)       Records the gradient and the tangent of `y`. Without it, the twin is differentiated through
//                         its parts.
//
// `run` and `kernel` never meet a batched tensor, and are the only ones that reach beneath Tensor.

#include "autograd/record.hpp"

namespace plait {

/// Calls `f` on each defined tensor of an input or a result.
template <class T, class F>
[[gnu::always_inline]] inline void for_each_tensor(T& x, const F& f) {
  if constexpr (std::is_base_of_v<Tensor, std::remove_const_t<T>>) {
    if (x.defined()) f(x);
  } else if constexpr (std::is_same_v<std::remove_const_t<T>, Operand>) {
    if (x.tensor() != nullptr) for_each_tensor(*x.tensor(), f);
  } else if constexpr (std::is_same_v<std::remove_const_t<T>, ValuesAndIndices>) {
    for_each_tensor(x.values, f);
    for_each_tensor(x.indices, f);
  } else {
    for (auto& tensor : x) for_each_tensor(tensor, f);
  }
}

template <class... Inputs>
[[gnu::always_inline]] inline bool is_batched(const Inputs&... inputs) {
  bool found = false;
  (for_each_tensor(inputs, [&](const Tensor& x) { found |= static_cast<bool>(example_of(x).batch); }), ...);
  return found;
}

/// What a batching rule works with: the innermost `vmap` among its inputs. The tensors that this gives have no history,
/// and may still be batched by an outer one. An undefined tensor stays so.
class Batcher {
 public:
  template <class... Inputs>
  explicit Batcher(const Inputs&... inputs) {
    (for_each_tensor(inputs, [this](const Tensor& x) { note(x); }), ...);
  }

  Level level() const { return level_; }
  int64_t size() const { return size_; }
  /// False if all the examples share `x`.
  bool has(const Tensor& x) const { return x.defined() && find_level(example_of(x).batch, level_) != nullptr; }

  /// `[size(), ...]`. A shared tensor is repeated without a copy.
  Tensor leading(const Tensor& x) const;
  /// Fit to broadcast against `[size(), ...]`, where an example has `rank` dimensions. A shared tensor stays as it is.
  Tensor aligned(const Tensor& x, std::size_t rank) const;
  /// With the examples as the outer part of dimension `dim`, which is not negative.
  Tensor merged(const Tensor& x, int64_t dim = 0) const;
  /// The reverse, for a result of which each example has `length` there: `[size(), ...]`.
  Tensor unmerged(const Tensor& y, int64_t length, int64_t dim = 0) const;

  /// Hides dimension 0 of what a rule returns. Each example gets memory of its own, so that it can be viewed as an
  /// unbatched result can.
  Tensor result(const Tensor& y) const;

 private:
  void note(const Tensor& x);

  Level level_ = 0;
  int64_t size_ = 0;
};

/// A view of a tensor that no one else holds, as a tensor in its own right. Left as a view, it would refuse a recorded
/// write if it had been made with recording off.
inline Tensor standalone(Tensor view) {
  detail::TensorImpl& impl = autograd::current(view);
  impl.base = Tensor();
  impl.is_untracked_view = false;
  return view;
}

/// Returns `compute()`, with no history and no tangent, for an operation that gives its own derivatives.
template <class F>
auto unrecorded(const F& compute) {
  const Unrecorded guard;
  auto result = compute();
  // A view made with recording off could not be written to later.
  for_each_tensor(result, [](Tensor& y) {
    if (impl_of(y).base.defined()) y = y.detach();
  });
  return result;
}

/// What a backend's kernel has found, unless it was declined.
inline std::optional<Tensor> wrap_found(std::optional<Array>&& found) {
  return found ? std::optional(wrap(std::move(*found))) : std::nullopt;
}
/// The results that it did not make are undefined.
template <std::size_t N>
std::optional<std::array<Tensor, N>> wrap_found(std::optional<std::array<Array, N>>&& found) {
  if (!found) return {};
  std::optional<std::array<Tensor, N>> results(std::in_place);
  for (std::size_t i = 0; i < N; ++i)
    if ((*found)[i].buffer) (*results)[i] = wrap(std::move((*found)[i]));
  return results;
}

template <class Primitive, class... Inputs>
[[gnu::noinline]] auto compute_batched(const Primitive& primitive, const Inputs&... inputs) {
  const Unrecorded guard;
  const Batcher batch(inputs...);
  auto results = primitive.batched(batch, inputs...);
  for_each_tensor(results, [&](Tensor& y) { y = batch.result(y); });
  return results;
}

template <class Primitive, class... Inputs>
concept HasTwin = requires(const Primitive& primitive, const Inputs&... inputs) {
  primitive.twin(inputs...);
};

/// The value of a primitive, with no history and no tangent.
template <class Primitive, class... Inputs>
[[gnu::always_inline]] inline auto compute(const Primitive& primitive, const Inputs&... inputs) {
  if constexpr (!HasTwin<Primitive, Inputs...>) {
    return is_batched(inputs...) ? compute_batched(primitive, inputs...) : primitive.run(inputs...);
  } else {
    if (!is_batched(inputs...)) [[likely]] {
      if (auto results = primitive.kernel(inputs...)) return std::move(*results);
    } else if constexpr (requires(const Batcher& batch) { primitive.batched(batch, inputs...); }) {
      return compute_batched(primitive, inputs...);
    }
    return unrecorded([&] { return primitive.twin(inputs...); });
  }
}

/// The value of a primitive, with its derivatives.
template <class Primitive, class... Inputs>
[[gnu::always_inline]] inline auto apply(const Primitive& primitive, const Inputs&... inputs) {
  if constexpr (requires { &Primitive::derive; }) {
    auto results = compute(primitive, inputs...);
    if (autograd::is_recorded(inputs...)) primitive.derive(results, inputs...);
    return results;
  } else {
    if (!autograd::is_recorded(inputs...)) return compute(primitive, inputs...);
    const NoAutocast no_autocast;
    return primitive.twin(inputs...);
  }
}

}  // namespace plait
