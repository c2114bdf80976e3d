#pragma once

#include <mutex>

#include "array/array.hpp"
#include "core/block_formats.hpp"
#include "runtime/spin_lock.hpp"

namespace plait {

/// The contents of a quantised storage: a matrix whose values never change, though its bytes may be reordered once.
class Encoded {
 public:
  enum class Order : std::uint8_t { plain, mapped, interleaved };
  /// Dense uint8 that nobody writes. Unless interleaved it is `[rows, row bytes]`, as in a GGUF file.
  struct Blocks {
    Array bytes;
    Order order;
  };

  Encoded(BlockFormat format, int64_t rows, int64_t columns, Blocks blocks)
      : format(format), rows(rows), columns(columns), blocks_(std::move(blocks)) {}

  Blocks blocks() const {
    const std::lock_guard lock(mutex_);
    return blocks_;
  }
  void replace(Blocks blocks) {
    const std::lock_guard lock(mutex_);
    std::swap(blocks_, blocks);
  }

  const BlockFormat format;
  const int64_t rows, columns;

 private:
  mutable SpinLock mutex_;
  Blocks blocks_;
};

}  // namespace plait
