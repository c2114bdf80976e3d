#pragma once

// What a composition needs to work under `vmap` when it writes in place, looks at values or draws random numbers.

#include <plait/ops/product.hpp>

#include "autograd/batching.hpp"
#include "primitives/apply.hpp"

namespace plait {

/// `x`, repeated without a copy for each `vmap` that batches one of the `others`. A copy of that has room for whatever
/// is computed from them.
template <class... Others>
Tensor batched_like(Tensor x, const Others&... others) {
  (for_each_tensor(others,
                   [&](const Tensor& other) { x = autograd::spread_over(std::move(x), example_of(other).batch); }),
   ...);
  return x;
}

/// `x` with every hidden dimension in front, and no history. It may be read, to check arguments or to choose between
/// two ways to the same result.
Tensor all_examples(const Tensor& x);
/// Whether every element of every example is true. On the meta device, none is false.
inline bool holds_everywhere(const Tensor& mask) { return mask.is_meta() || all_examples(mask).all().item<bool>(); }

/// What a random operation does inside `vmap`.
enum class Randomness : std::uint8_t { error, same, different };

/// One call of `vmap` on this thread, for as long as it lives.
class VmapLevel {
 public:
  VmapLevel(int64_t size, Randomness randomness) noexcept : size(size), randomness(randomness), outer(innermost_) {}

  /// Null outside `vmap`.
  static const VmapLevel* innermost() noexcept { return innermost_; }

  const Level level = new_level();
  const int64_t size;
  const Randomness randomness;
  const VmapLevel* const outer;

  /// Steps out of the call of one level, and those inside it, for as long as it lives.
  struct Outside : Scoped<const VmapLevel*> {
    explicit Outside(Level level) noexcept : Scoped(innermost_, innermost_) {
      while (innermost_ != nullptr && innermost_->level >= level) innermost_ = innermost_->outer;
    }
  };

 private:
  PLAIT_QUICK_THREAD_LOCAL static inline constinit thread_local const VmapLevel* innermost_ = nullptr;
  Scoped<const VmapLevel*> scope_{innermost_, this};
};

/// The examples that draw random numbers of their own: those of each `vmap` with Randomness::different.
class RandomExamples {
 public:
  /// Throws ValueError inside a `vmap` that forbids random operations.
  explicit RandomExamples(const char* operation);

  int64_t count() const;
  /// A different place for each element of each example, as int64, from 0 up.
  Tensor places(const Shape& shape, Device device) const;

 private:
  InlineVector<BatchDim, 2> dims_;
};

}  // namespace plait
