#pragma once

#include <cstdint>

#include <plait/dtype.hpp>

namespace plait::cpu {

/// A dense mask, whose chosen places have been counted. Any byte but 0 chooses its place.
class Mask {
 public:
  /// `bytes` must outlive this.
  Mask(const void* bytes, std::int64_t size);

  std::int64_t count() const { return chosen_before_[parts_]; }

  // Each writes `count()` elements.
  void places(std::int64_t* out) const;
  void compress(const void* in, DType dtype, void* out) const;

 private:
  static constexpr int kMostParts = 64;

  std::int64_t start_of(std::int64_t part) const { return size_ * part / parts_; }
  template <class T, class Source>
  void pack(T* out, Source source) const;

  const std::uint8_t* bytes_;
  std::int64_t size_;
  int workers_, parts_;
  std::int64_t chosen_before_[kMostParts + 1];
};

}  // namespace plait::cpu
