#pragma once

// How kernels that take dense memory reach the elements of arrays.

#include "fusion/fusion.hpp"

namespace plait::fusion {

inline Array filled_contiguous(const Array& x) {
  Array dense = contiguous(x);
  evaluate(*dense.buffer);
  return dense;
}

/// The elements of an array that may be null, computed and in row-major order: as `T`, or with `void` in its own dtype.
/// The array must outlive this.
template <class T>
class Dense {
 public:
  explicit Dense(const Array* x) {
    if (x == nullptr) return;
    DType dtype = x->dtype();
    if constexpr (!std::is_void_v<T>) dtype = dtype_of<T>;
    if (x->dtype() != dtype || !x->layout.is_contiguous()) x = &(copy_ = cast(*x, dtype));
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
