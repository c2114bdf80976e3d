#pragma once

// Under `vmap` a tensor has the layout of one example, and a hidden dimension for each enclosing call that leads from
// one example to the next. So views and the backward pass work on it as on any other tensor.

#include <atomic>

#include "array/array.hpp"
#include "runtime/blocks.hpp"

namespace plait {

/// Names one call of a transform. A later call has a greater level.
using Level = std::uint64_t;
Level new_level() noexcept;

struct BatchDim {
  Level level;
  int64_t size;
  int64_t stride;
};

/// At least one hidden dimension, in rising order of level. It never changes once it is shared.
class Batch : public InBlock {
 public:
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept;

  InlineVector<BatchDim, 2> dims;

 private:
  std::atomic<std::uint32_t> references_ = 1;
};

inline std::span<const BatchDim> dims_in(const Ref<Batch>& batch) {
  return batch ? std::span<const BatchDim>(batch->dims) : std::span<const BatchDim>();
}

/// Null if there is none.
const BatchDim* find_level(const Ref<Batch>& batch, Level level);
/// Whether `batch` has every level that `other` has.
bool covers(const Ref<Batch>& batch, const Ref<Batch>& other);

/// With a `batch`, the Array is the first example.
struct BatchedArray : Array {
  BatchedArray() noexcept {}
  /// With a layout still to be filled in.
  BatchedArray(Ref<Buffer> buffer, DType dtype) noexcept : Array(std::move(buffer), dtype) {}
  explicit BatchedArray(Array&& array, Ref<Batch> batch = {}) noexcept
      : Array(std::move(array)), batch(std::move(batch)) {}

  /// With the examples of `level` along a new dimension 0, whose size is `otherwise` if they are all the same one.
  BatchedArray exposed(Level level, int64_t otherwise) const;
  /// With dimension 0 as the examples of `level`.
  BatchedArray hidden(Level level) const;
  /// With every hidden dimension in front.
  Array whole() const;

  Ref<Batch> batch;
};

}  // namespace plait
