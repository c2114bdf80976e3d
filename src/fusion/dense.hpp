#pragma once

// How the CPU's fast paths reach the elements of arrays.

#include "fusion/array.hpp"

namespace plait::fusion {

/// The elements of an array that may be null, computed, as `T` and in row-major order. The array must outlive this.
template <class T>
class Dense {
 public:
  explicit Dense(const Array* x) {
    if (x == nullptr) return;
    if (x->dtype() != dtype_of<T> || !x->layout.is_contiguous()) x = &(copy_ = cast(*x, dtype_of<T>));
    evaluate(*x->buffer);
    data_ = static_cast<const T*>(x->address());
  }

  const T* data() const { return data_; }

 private:
  Array copy_;
  const T* data_ = nullptr;
};

/// Of a filled float32 array; null for one with no buffer.
inline float* floats_of(const Array& x) { return x.buffer ? static_cast<float*>(x.address()) : nullptr; }

}  // namespace plait::fusion
