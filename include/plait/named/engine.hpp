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

/// Those of `nn::functional::AttentionOptions` that a named call needs.
struct NamedAttentionOptions {
  double dropout_p = 0.0;
  bool is_causal = false;
  std::optional<double> scale = {};
};

namespace nn {
class Layer;
}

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
PLAIT_API Data counted(Source x, const AxisInfo* axis);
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

// Functions of each element.

/// A named tensor, a number or nothing.
struct Argument {
  Argument() = default;
  explicit Argument(Source x) : layout(&x.layout), data(&x.data) {}
  explicit Argument(Scalar x) : number(x) {}

  [[nodiscard]] bool is_named() const { return data != nullptr; }
  [[nodiscard]] bool is_optional() const { return is_named() && data->mask.defined(); }
  [[nodiscard]] Source source() const { return {*layout, *data}; }

  const Layout* layout = nullptr;
  const Data* data = nullptr;
  Bound number;
};
inline constexpr std::size_t kMostOperands = 3;
using Arguments = std::array<Argument, kMostOperands>;

/// The arguments once they are aligned, as an operation on `Tensor` takes them.
class Operands {
 public:
  explicit Operands(const std::array<Bound, kMostOperands>& operands) : operands_(operands.data()) {}

  [[nodiscard]] const Bound& bound(int place) const { return operands_[place]; }
  [[nodiscard]] const Operand& operand(int place) const {
    return *bound(place);  // NOLINT(bugprone-unchecked-optional-access): a formula knows its operands
  }
  [[nodiscard]] const Tensor& tensor(int place) const { return *operand(place).tensor(); }
  /// Those of the first.
  [[nodiscard]] Shape last_sizes(std::size_t count) const {
    return {tensor(0).shape().end() - count, tensor(0).shape().end()};
  }

 private:
  const Bound* operands_;
};

/// Refers to a callable from `Operands` to a `Tensor`, so that the code around it is compiled once.
class Formula {
 public:
  template <class F>
  Formula(const F& f)
      : callable_(&f), call_([](const void* own, Operands x) { return (*static_cast<const F*>(own))(x); }) {}
  Tensor operator()(Operands x) const { return call_(callable_, x); }

 private:
  const void* callable_;
  Tensor (*call_)(const void*, Operands);
};

/// In which order a function meets the elements. What is drawn at random must not depend on splits or padding.
enum class Order : std::uint8_t { any, logical };

PLAIT_API Data mapped(const char* operation, Formula formula, const Arguments& arguments, const Layout& to, DType dtype,
                      Order order);
/// The last argument is the condition.
PLAIT_API Data chosen(const char* operation, const Arguments& arguments, const Layout& to, DType dtype);
/// `b`, which has the axes of `a`, with a dimension for each in the order of `a`.
PLAIT_API Tensor in_order_of(const char* operation, Source a, Source b);

// Arithmetic.

enum class Binary : std::uint8_t { add, sub, mul, div };
enum class Reduction : std::uint8_t { sum, mean, max, min };

PLAIT_API Data converted(Source x, DType dtype);
PLAIT_API Data normalized(Tensor (*function)(const Tensor&, Dim, DTypeOption), Source x, const AxisInfo* axis);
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
PLAIT_API Data renamed(Source x, const Layout& to);
PLAIT_API Data tiled(Source x, const AxisInfo* axis, Int start, const Layout& to, Labels given);
PLAIT_API Data gathered(Source table, const AxisInfo* axis, Source index, IndexUnit unit, const Layout& to);
PLAIT_API void scatter_into(Source table, const AxisInfo* axis, Source source, Source index, IndexUnit unit);

// Layers.

/// A layer's own axes.
struct Features {
  const Layout& layout;
  const Shape& extents;
};
PLAIT_API Shape sizes_along(Features features, Axes axes);
inline Dims as_dims(const Shape& sizes) { return std::vector(sizes.begin(), sizes.end()); }

/// `formula` of the first argument with `axes` as its last dimensions, and of the others, which have just those.
PLAIT_API Data along(const char* operation, Formula formula, const Arguments& arguments, Axes axes);
/// Through a layer that takes `[more..., features...]`.
PLAIT_API Data by_feature(const char* name, const nn::Layer& layer, Features features, Source x);
/// Through one that takes `[samples, features, rest]`. Without `samples`, any of the other axes may serve as those.
PLAIT_API Data by_channel(const char* name, const nn::Layer& layer, Features features, Source x, const Layout* samples);
PLAIT_API Data projected(const nn::Layer& layer, Features features, Source x, Axes in, Axes out, const Layout& to);
/// `row` has the extents of the last axes of `to`.
PLAIT_API Data embedded(const nn::Layer& layer, const Shape& row, Source indices, const Layout& to, DType dtype);

struct AttentionAxes {
  const AxisInfo* queries;
  const AxisInfo* keys;
  const AxisInfo* width;
};
/// The arguments are the query, the key and the value.
PLAIT_API Data attended(const Arguments& arguments, const Argument& mask, AttentionAxes axes,
                        const NamedAttentionOptions& options);

}  // namespace detail::named
}  // namespace plait
