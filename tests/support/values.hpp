#pragma once

// Tensors as the references see them: plain numbers in row-major order.

#include <cstdint>
#include <limits>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::test {

using std::int64_t;
using std::uint64_t;

/// Holds every element of every dtype exactly.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "the references need a long double that holds any int64");
using Reals = std::vector<Real>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

inline constexpr DType kDTypes[] = {bool_,  int8,   int16,   int32,    int64,   uint8,  uint16,
                                    uint32, uint64, float16, bfloat16, float32, float64};
inline constexpr DType kFloatingDTypes[] = {float16, bfloat16, float32, float64};

/// A true result, and how far the arithmetic may stray from it before the last rounding to the dtype. The error counts
/// epsilons of float64 for float64, and of float32 for the rest: `{x, 4 * abs(x)}` allows 4 ULP.
struct Approx {
  Approx(Real value, Real error = 0) : value(value), error(error) {}
  Real value;
  Real error;
};

struct Values {
  DType dtype;
  Shape shape;
  Reals data = {};
  /// As in Approx; empty if every element is exact.
  Reals error = {};

  void push(Approx element);
  [[nodiscard]] int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  /// Where `place` lies in `data`. It is aligned to the last dimension and broadcast, so it may have a higher rank.
  [[nodiscard]] int64_t position(const Shape& place) const;
  [[nodiscard]] Real at(const Shape& place) const { return data[position(place)]; }
};

int64_t count(const Shape& shape);
bool is_signed(DType dtype);
Real lowest(DType dtype);
Real highest(DType dtype);
/// The gap between the numbers of a floating dtype around `x`.
Real ulp(DType dtype, Real x);

/// A whole number modulo 2^64, in which sums and products wrap as a tensor's do.
uint64_t bits(Real whole);
/// What `dtype` holds of `x`: the nearest floating number, or a whole number wrapped into range.
Real held(DType dtype, Real x);

Tensor to_tensor(const Values& values);
Values to_values(const Tensor& x);

}  // namespace plait::test
