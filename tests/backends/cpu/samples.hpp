#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "backends/cpu/cpu.hpp"
#include "core/limits.hpp"
#include "ir/backend.hpp"
#include "runtime/thread_count.hpp"

namespace plait::cpu::test {

inline constexpr DType kNumberTypes[] = {int8,   int16,  int32,   int64,    uint8,   uint16,
                                         uint32, uint64, float16, bfloat16, float32, float64};

inline std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes(std::begin(kNumberTypes), std::end(kNumberTypes));
  dtypes.push_back(bool_);
  return dtypes;
}

/// Exactly `count` elements on the heap, so that a sanitiser sees any overrun. They start as a pattern that no test
/// expects.
class Elements {
 public:
  Elements(DType dtype, int64_t count) : dtype_(dtype), bytes_(count * element_size(dtype), 0x7b) {}

  /// Floating numbers lie in [-1, 1]; integers take their whole range.
  static Elements random(DType dtype, int64_t count, std::mt19937_64& engine) {
    Elements elements(dtype, count);
    for (int64_t i = 0; i < count; ++i) {
      const auto word = static_cast<int64_t>(engine());
      elements.set(i, is_floating_point(dtype) ? Scalar(word * 0x1p-63) : Scalar(dtype == bool_ ? word & 1 : word));
    }
    return elements;
  }

  DType dtype() const { return dtype_; }
  int64_t size() const { return bytes_.size() / element_size(dtype_); }
  void* at(int64_t i = 0) { return bytes_.data() + i * element_size(dtype_); }
  const void* at(int64_t i = 0) const { return bytes_.data() + i * element_size(dtype_); }
  Access access(int64_t offset) { return {at(), dtype_, offset, {}}; }
  Access access(int64_t offset, const Shape& strides) { return {at(), dtype_, offset, strides}; }

  void set(int64_t i, Scalar value) { store_scalar(at(i), dtype_, value); }
  void copy(int64_t i, const Elements& from, int64_t j) { std::memcpy(at(i), from.at(j), element_size(dtype_)); }
  double real(int64_t i) const { return convert<double>(load_scalar(at(i), dtype_)); }
  /// An integer, extended to 64 bits by its sign.
  std::uint64_t word(int64_t i) const { return convert<std::uint64_t>(load_scalar(at(i), dtype_)); }

  friend bool operator==(const Elements&, const Elements&) = default;

 private:
  DType dtype_;
  std::vector<unsigned char> bytes_;
};

/// Where the `index`th element of `shape`, in row-major order, lies.
inline int64_t position_of(int64_t index, const Shape& shape, const Access& access) {
  int64_t position = access.offset;
  for (std::size_t d = shape.size(); d-- > 0; index /= shape[d]) position += index % shape[d] * access.strides[d];
  return position;
}

}  // namespace plait::cpu::test
