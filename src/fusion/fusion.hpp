#pragma once

// Elementwise work, reductions and writes, which may be deferred and fused. These functions know nothing of gradients
// or of dtype promotion.

#include <span>
#include <utility>

#include "array/array.hpp"
#include "core/layout.hpp"
#include "ir/backend.hpp"

namespace plait::fusion {

// Making arrays. Each result is dense, and row-major unless said.

Array full(const Shape& shape, Scalar value, DType dtype, Device device);
/// The position that `layout` gives each element, as int64.
Array positions(const Layout& layout, Device device);
/// Broadcasts the arguments. A 0-d CPU array goes with any device. The result's dimensions lie in the order of the
/// arguments'.
Array map(const char* operation, const Formula& formula, std::span<const Argument> arguments);
Array cast(const Array& x, DType dtype);
/// A copy with dense `strides`, or if they are empty a row-major one.
Array copy(const Array& x, const Shape& strides);
/// `x` if it is contiguous, else a copy.
Array contiguous(const Array& x);

/// Folds `x`, which is not empty, over `dims` as `accumulator` values. The result has `shape`, and holds `dtype`.
Array reduce(Reduce kind, const Array& x, DimSet dims, const Shape& shape, DType accumulator, DType dtype);
// Writing. Each first settles the pending work that reads the target, which must not overlap itself. A source has the
// target's device, broadcasts, and may overlap it.

/// Throws ValueError for memory that was lent only to be read.
void check_writable(const Buffer& buffer);
/// Casts `source`. Moving in the last reference to a pending one saves it from ever being stored.
void write(const Array& target, Array source);
/// Writes `formula` of `arguments`, which may include the target, if that is a short loop on the CPU and no pending
/// work is concerned. Otherwise it does nothing and returns false, whatever is wrong with the arguments.
bool try_write_directly(const Array& target, const Formula& formula, std::span<const Argument> arguments);
/// Whether the two filled arrays may touch the same bytes.
bool may_overlap(const Array& a, const Array& b);

// Deferral.

void evaluate_pending(Buffer& buffer);
/// Fills `buffer` if it is pending.
inline void evaluate(Buffer& buffer) {
  if (buffer.is_pending()) evaluate_pending(buffer);
}
inline Array filled(Array x) {
  evaluate(*x.buffer);
  return x;
}
inline Array filled_contiguous(const Array& x) { return filled(contiguous(x)); }
inline Array filled_copy(const Array& x) { return filled(cast(x, x.dtype())); }

/// Fills `buffer` and counts an export of it, so that no pending work reads it until `exports` falls again.
void begin_export(Buffer& buffer);

/// Whether large operations are deferred: true unless the environment has PLAIT_FUSION=0.
bool is_enabled();
void set_enabled(bool enabled);

/// What the calling thread has asked of the backends, which lets tests check fusion without a stopwatch.
struct Statistics {
  int64_t programs = 0;
  /// Steps of those Programs other than loads and constants.
  int64_t operations = 0;
  /// Kernels of pending products and convolutions. Their epilogues and feeders count neither here nor as Programs.
  int64_t products = 0;
  int64_t downloads = 0;
};
Statistics& statistics();

Array from_host(const void* elements, const Shape& shape, DType dtype, Device device);
/// Writes the elements in row-major order.
void to_host(const Array& x, void* elements);
Array to_device(const Array& x, Device device);

}  // namespace plait::fusion
