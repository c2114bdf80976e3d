#pragma once

#include <initializer_list>
#include <iosfwd>

#include <plait/named/layout.hpp>
#include <plait/tensor.hpp>

namespace plait {

/// What the numbers in the index of a `gather` or `scatter` count.
enum class IndexUnit : std::uint8_t {
  position,
  /// Positions times the bytes of a row, which is all the elements at one position.
  byte_offset
};

// The compiled half of named tensors. The templates check types and then call these, which check extents and devices
// and call operations on `Tensor`. `operation` is the name that an error message opens with.
namespace detail::named {

struct Data {
  /// A dimension for each term. Contiguous, except in a view.
  Tensor values;
  /// Of the same shape, and true where an element is defined; no tensor unless the elements are optional.
  Tensor mask;
  /// One for each axis.
  Shape extents;
};

/// The layout comes with each call and is never stored, because two shared libraries may each have a copy of an axis.
struct Source {
  const Layout& layout;
  const Data& data;
};

struct Label {
  const AxisInfo* axis;
  Int number;
};
using Labels = std::initializer_list<Label>;

// Extents and places.

inline Int product(std::span<const Int> sizes) {
  Int count = 1;
  for (const Int size : sizes) count *= size;
  return count;
}

/// The extents of `to`, each static, an operand's or given. Checks that the operands agree, in device too.
PLAIT_API Shape resolve(const char* operation, const Layout& to, std::initializer_list<Source> operands,
                        Labels given = {});
PLAIT_API Shape physical_shape(const Layout& layout, const Shape& extents);
/// The index into `values` of an element.
PLAIT_API Shape locate(const char* operation, Source x, Labels indices);

// Making and converting.

/// There is a mask if `defined` is given.
PLAIT_API Data filled(const Layout& layout, const Shape& extents, DType dtype, Scalar value,
                      std::optional<bool> defined);
PLAIT_API Data drawn(const Layout& layout, const Shape& extents, DType dtype, bool masked, const Generator& generator);
PLAIT_API Data from_tensor(const Layout& layout, DType dtype, const Tensor& logical);
PLAIT_API Data from_terms(const Layout& layout, const Shape& extents, DType dtype, const Tensor& physical);
PLAIT_API Tensor to_tensor(Source x);
PLAIT_API Data cloned(const Data& x);
PLAIT_API Data moved(const Data& x, Device device);
PLAIT_API Data with_mask(const Data& x);
PLAIT_API Data defined_values(Source x);
PLAIT_API Data values_or(const Data& x, Scalar fallback);
PLAIT_API void print(std::ostream& out, Source x);

// Elements for C++ code to read or write: contiguous, on the CPU, and but for the slots in logical order.

PLAIT_API Data host_buffer(const Shape& shape, DType dtype, bool masked);
PLAIT_API Data host_elements(Source x);
/// With zeros, undefined if there is a mask, in the padding.
PLAIT_API Data host_slots(Source x);
/// `x` broadcast to the axes of `to`.
PLAIT_API Data callable_input(const char* operation, Source x, const Layout& to, const Shape& extents);
/// A row of the elements that go into each result. The extents are those of the axes that `to` keeps.
PLAIT_API Data rows_to_fold(const char* operation, Source x, const Layout& to);
/// The shape of the slots, after a check that there are `count`.
PLAIT_API Shape buffer_shape(const Layout& layout, const Shape& extents, std::size_t count);
/// Both go to the default device.
PLAIT_API Data from_host_slots(const Data& slots, const Shape& extents);
PLAIT_API Data from_host_elements(const Data& elements, const Layout& to);
/// `results` has the axes that `from` and `to` share, in the order of `from`.
PLAIT_API Data from_results(const Data& results, const Layout& from, const Layout& to, const Shape& extents);

// Arithmetic.

enum class Unary : std::uint8_t { neg, abs, relu, exp, log, sqrt, tanh };
enum class Binary : std::uint8_t { add, sub, mul, div };
enum class Reduction : std::uint8_t { sum, mean, max, min };

PLAIT_API Data unary(Unary op, Source x);
PLAIT_API Data converted(Source x, DType dtype);
PLAIT_API Data normalized(Source x, const AxisInfo* axis);
PLAIT_API Data binary(Binary op, Source a, Source b, const Layout& to);
PLAIT_API Data binary(Binary op, Source a, Scalar b);
PLAIT_API Data binary(Binary op, Scalar a, Source b);
PLAIT_API void update(Binary op, Source target, Source b);
PLAIT_API void update(Binary op, Source target, Scalar b);
PLAIT_API void assign(Source target, Source source);
/// Reduces the axes that `to` lacks, and repeats along those that only it has.
PLAIT_API Data reduced(Reduction op, Source x, const Layout& to, Labels given = {});

/// What can be known of a contraction from its three layouts.
struct ContractionPlan {
  struct Factor {
    /// The axes that neither the other side nor the result has.
    Dims summed = {};
    /// Permutes the others into those of the batch, the rows and the columns.
    Dims order = {};
    /// How many axes make up each.
    std::size_t rows = 0;
    std::size_t columns = 0;
  };
  Factor left;
  Factor right;
  /// The result's axes in the order in which the product has them.
  Dims result = {};
  /// Whether `b` goes on the left, because its axes come first in the result.
  bool is_swapped = false;
};
PLAIT_API ContractionPlan plan_contraction(const Layout& a, const Layout& b, const Layout& to);
PLAIT_API Data contracted(Source a, Source b, const Layout& to, const ContractionPlan& plan);

// Moving elements.

PLAIT_API Data rearranged(const char* operation, Source x, const Layout& to, Labels given = {});
PLAIT_API Data reshaped(Source x, const Layout& to, Labels given);
PLAIT_API Data transmuted(Source x, const Layout& to, Labels given);
PLAIT_API Data tiled(Source x, const AxisInfo* axis, Int start, const Layout& to, Labels given);
PLAIT_API Data gathered(Source table, const AxisInfo* axis, Source index, IndexUnit unit, const Layout& to);
PLAIT_API void scatter_into(Source table, const AxisInfo* axis, Source source, Source index, IndexUnit unit);

}  // namespace detail::named
}  // namespace plait
