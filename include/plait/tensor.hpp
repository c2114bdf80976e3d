#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <plait/arguments.hpp>
#include <plait/errors.hpp>
#include <plait/generator.hpp>
#include <plait/ops/basic/creation.hpp>
#include <plait/ops/basic/elementwise.hpp>
#include <plait/ops/basic/order.hpp>
#include <plait/ops/basic/reduction.hpp>
#include <plait/ops/basic/selection.hpp>
#include <plait/ops/basic/shape.hpp>
#include <plait/storage.hpp>

// The library's own sources are composed of the basic operations, and include any other family themselves. So a new
// declaration outside ops/basic does not rebuild them.
#ifndef PLAIT_BASIC_OPERATIONS_ONLY
#include <plait/ops/all.hpp>
#endif

namespace plait {

class Index;
class Indexed;
class RowIterator;

namespace autograd {
class GradFn;
class HookHandle;
class Node;
}  // namespace autograd

namespace detail {
struct TensorImpl;
struct Internals;
PLAIT_API void retain(TensorImpl* impl) noexcept;
PLAIT_API void release(TensorImpl* impl) noexcept;
}  // namespace detail

struct BackwardOptions {
  /// Keeps the saved values, for another pass; follows `create_graph` unless told.
  std::optional<bool> retain_graph = {};
  /// Records the pass itself, so that the gradients can be differentiated.
  bool create_graph = false;
};

/// A handle to an array of numbers and its gradient history. Copies share the data, and `const` protects the handle
/// alone; `clone()` duplicates. Any number of threads may read a tensor while none writes to it.
class PLAIT_API Tensor {
 public:
  /// An undefined tensor, on which every operation throws ValueError.
  Tensor() noexcept = default;
  /// A tensor on `storage`, with no gradient history. Throws StorageError if it reaches outside.
  Tensor(const Storage& storage, const Shape& shape, const Shape& strides, std::int64_t offset = 0);
  /// Another handle to the same tensor.
  Tensor(const Tensor& other) noexcept : impl_(other.impl_) {
    if (impl_ != nullptr) detail::retain(impl_);
  }
  Tensor(Tensor&& other) noexcept : impl_(std::exchange(other.impl_, nullptr)) {}
  /// Rebinds a variable; `copy_` writes elements.
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(impl_, other.impl_);
    return *this;
  }

  ~Tensor() {
    if (impl_ != nullptr) detail::release(impl_);
  }

  // Properties. None of them computes anything.

  /// False for a handle that was made by default or moved from.
  [[nodiscard]] bool defined() const noexcept { return impl_ != nullptr; }
  /// Whether both handles refer to one tensor.
  [[nodiscard]] bool is_same(const Tensor& other) const noexcept { return impl_ == other.impl_; }
  /// The size of each dimension.
  [[nodiscard]] const Shape& shape() const&;
  /// How far apart neighbours lie along each dimension, in elements and of any sign.
  [[nodiscard]] const Shape& strides() const&;
  /// A temporary gives a copy, so that `for (auto size : (a + b).shape())` is safe.
  [[nodiscard]] Shape shape() const&& { return shape(); }
  [[nodiscard]] Shape strides() const&& { return strides(); }
  /// The place of the first element in the storage, in elements.
  [[nodiscard]] std::int64_t offset() const;
  /// The storage that this tensor is a view of, as elements of this tensor's dtype.
  [[nodiscard]] Storage storage() const;
  /// The type of the elements.
  [[nodiscard]] DType dtype() const;
  /// Where the elements lie.
  [[nodiscard]] Device device() const;
  /// Whether the device is `meta`, so that there are no elements.
  [[nodiscard]] bool is_meta() const { return device().is_meta(); }
  /// The number of dimensions.
  [[nodiscard]] std::int64_t ndim() const { return static_cast<std::int64_t>(shape().size()); }
  [[nodiscard]] std::int64_t dim() const { return ndim(); }
  [[nodiscard]] std::int64_t rank() const { return ndim(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t numel() const;
  [[nodiscard]] std::int64_t size() const { return numel(); }
  /// The size of one dimension. Throws DimensionError if it is out of range.
  [[nodiscard]] std::int64_t size(Dim dim) const;
  /// The stride of one dimension. Throws DimensionError if it is out of range.
  [[nodiscard]] std::int64_t stride(Dim dim) const;
  /// Bytes per element.
  [[nodiscard]] std::size_t element_size() const { return plait::element_size(dtype()); }
  /// Whether the dtype is a floating one.
  [[nodiscard]] bool is_floating_point() const { return plait::is_floating_point(dtype()); }
  /// Whether the elements lie in row-major order with no gaps.
  [[nodiscard]] bool is_contiguous() const;
  /// Whether they lie in that order with no gaps.
  [[nodiscard]] bool is_contiguous(MemoryFormat memory_format) const;
  /// One line with the shape, dtype, device and element count.
  [[nodiscard]] std::string summary() const;

  // Elements, converted to and from any `T`.

  /// The only element; throws ShapeError if there is not exactly one.
  [[nodiscard]] Scalar item() const;
  template <Element T>
  [[nodiscard]] T item() const {
    T value;
    read_item(&value, dtype_of<T>);
    return value;
  }
  template <Element T>
  explicit operator T() const {
    return item<T>();
  }
  explicit operator bool() const { return item<bool>(); }
  /// The element at `index`, which has one number for each dimension. Throws IndexError if one is out of range.
  template <Element T>
  [[nodiscard]] T get(const Shape& index) const {
    return element(index).item<T>();
  }
  /// Writes the element at `index`.
  void set(const Shape& index, Scalar value) const { element(index).fill_(value); }
  /// Every element, in row-major order.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<std::uint8_t> bytes = to(bool_).to_vector<std::uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(numel());
      read_all(values.data(), dtype_of<T>);
      return values;
    }
  }

  /// The address of a CPU tensor's first element; `T` must be its type, and `strides()` lead to the others. Unless `T`
  /// is const, operations on this storage can no longer be deferred, because the caller may write to it at any time.
  template <Element T>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(address(dtype_of<T>, !std::is_const_v<T>));
  }
  /// As `data`, but keeps the storage alive, and lets deferral resume when the last copy of the pointer has gone.
  template <Element T>
  [[nodiscard]] std::shared_ptr<T> shared_data() const {
    return std::static_pointer_cast<T>(shared_address(dtype_of<T>, !std::is_const_v<T>));
  }
  /// The address of the first element on any device, or null if there is none. It ends deferral as `data` does. On
  /// OpenCL it only tells tensors apart.
  [[nodiscard]] void* data_ptr() const;
  /// The same as `detach()`.
  [[nodiscard]] Tensor data() const { return detach(); }
  /// Points this tensor, in all its handles, at the elements of `data`. Only a leaf may change shape, dtype or device.
  void set_data(const Tensor& data) const;

  // Conversions. Each returns this tensor if nothing would change, and passes gradients back.

  /// The elements converted to another dtype, copied to another device, or both.
  [[nodiscard]] Tensor to(DType dtype) const;
  [[nodiscard]] Tensor to(Device device) const;
  [[nodiscard]] Tensor to(Device device, DType dtype) const;
  /// A copy in that format. As in PyTorch, the only question is whether the channels lie last: a transposed matrix
  /// passes for `contiguous_format`.
  [[nodiscard]] Tensor to(MemoryFormat memory_format) const;
  /// Converts to the device and dtype of `other`.
  [[nodiscard]] Tensor to(const Tensor& other) const { return to(other.device(), other.dtype()); }
  [[nodiscard]] Tensor type_as(const Tensor& other) const { return to(other); }
  /// Copies to the CPU.
  [[nodiscard]] Tensor cpu() const { return to(Device()); }

  // Indexing; see `<plait/indexing.hpp>`.

  /// Indexes with one entry.
  Indexed operator[](const Index& index) const;
  /// Indexes with any number of entries, as in `x(all, 1)`.
  template <class... Indices>
  Indexed operator()(const Indices&... indices) const;
  /// Indexes with a key whose length is not known at compile time.
  Indexed index(const std::vector<Index>& key) const;
  /// Views of each place along the first dimension; a 0-d tensor yields itself once.
  [[nodiscard]] RowIterator begin() const;
  [[nodiscard]] RowIterator end() const;

  // Autograd; see `<plait/autograd.hpp>`.

  /// Whether operations on this tensor are recorded for gradients.
  [[nodiscard]] bool requires_grad() const;
  /// Starts or stops that recording. Only a floating tensor can require a gradient, and only a leaf can stop.
  const Tensor& requires_grad_(Flag requires_grad = true) const;
  /// Whether no recorded operation made this tensor.
  [[nodiscard]] bool is_leaf() const;
  /// The recorded operation that made this tensor.
  [[nodiscard]] autograd::GradFn grad_fn() const;
  /// What backward passes have added up for this tensor; undefined if there is none.
  [[nodiscard]] Tensor grad() const;
  /// Replaces `grad()`. `gradient` has this tensor's shape, dtype and device, or is undefined.
  void set_grad(const Tensor& gradient) const;
  /// Drops the gradient.
  void zero_grad() const { set_grad({}); }
  /// Makes `backward` fill in `grad()` though this is not a leaf.
  void retain_grad() const;
  /// Whether `retain_grad` is in effect.
  [[nodiscard]] bool retains_grad() const;
  /// Calls `hook` with each gradient of this tensor; what it returns, unless undefined, replaces that gradient.
  autograd::HookHandle register_hook(std::function<Tensor(const Tensor&)> hook) const;
  /// Calls `hook` with this leaf each time that a backward pass has added to its `grad()`.
  autograd::HookHandle register_post_accumulate_grad_hook(std::function<void(const Tensor&)> hook) const;

  /// Adds this tensor's derivative to the `grad()` of every leaf behind it, starting from `gradient` or from ones.
  void backward(const BackwardOptions& options = {}) const { backward(Tensor(), options); }
  void backward(const Tensor& gradient, const BackwardOptions& options = {}) const;

  // Writes. They work on views and under autograd, and a source may overlap its target. One that throws has written
  // nothing, except that on a GPU the valid indices beside one that is out of range take effect.

  /// Writes `source`, broadcast and converted, from any device.
  const Tensor& copy_(const Tensor& source) const;
  /// Writes `value`, a number or a 0-d tensor, to every element.
  const Tensor& fill_(const Operand& value) const;
  /// Writes 0 to every element.
  const Tensor& zero_() const { return fill_(0); }
  /// Fills with uniform draws from [low, high).
  const Tensor& uniform_(double low = 0, double high = 1, const GeneratorOption& options = {}) const;
  /// Fills with normal draws.
  const Tensor& normal_(double mean = 0, double std = 1, const GeneratorOption& options = {}) const;

  /// `empty`, `zeros`, `ones`, `full` and `tensor`, with this tensor's dtype and device unless told.
  [[nodiscard]] Tensor new_empty(const Shape& shape, const TensorOptions& options = {}) const;
  [[nodiscard]] Tensor new_zeros(const Shape& shape, const TensorOptions& options = {}) const;
  [[nodiscard]] Tensor new_ones(const Shape& shape, const TensorOptions& options = {}) const;
  [[nodiscard]] Tensor new_full(const Shape& shape, Scalar value, const TensorOptions& options = {}) const;
  [[nodiscard]] Tensor new_tensor(const NestedList& values, const TensorOptions& options = {}) const;

  /// Whether every element is non-zero, as a bool tensor; as in PyTorch, uint8 gives uint8.
  [[nodiscard]] Tensor all(const Dims& dims = {}, Flag keepdim = false) const;
  /// Whether any element is non-zero, as a bool tensor; as in PyTorch, uint8 gives uint8.
  [[nodiscard]] Tensor any(const Dims& dims = {}, Flag keepdim = false) const;
  /// A view with the dimensions reversed.
  [[nodiscard]] Tensor T() const;
  /// A view with the last two dimensions swapped.
  [[nodiscard]] Tensor mT() const;

  // Every other method is the function of the same name, with this tensor as its `input`. One whose name ends in an
  // underscore writes the result to this tensor, and returns that.

  // None is virtual, so the class has the same layout and symbols for a source that sees only the basic ones.
#include <plait/detail/basic_methods.inc>
#ifndef PLAIT_BASIC_OPERATIONS_ONLY
#include <plait/detail/methods.inc>
#endif

 private:
  friend struct detail::Internals;

  [[nodiscard]] Tensor element(const Shape& index) const;
  void read_item(void* value, DType dtype) const;
  void read_all(void* values, DType dtype) const;
  [[nodiscard]] void* address(DType dtype, bool writable) const;
  [[nodiscard]] std::shared_ptr<void> shared_address(DType dtype, bool writable) const;

  detail::TensorImpl* impl_ = nullptr;
};

/// Chosen elements and their int64 places, as in `auto [values, indices] = x.sort()`.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// What `unique_all` returns.
struct UniqueParts {
  Tensor values;
  /// The first place of each value, in the flattened tensor or along `dim`.
  Tensor indices;
  /// For each element, or each place along `dim`, its place in `values`.
  Tensor inverse;
  /// How often each value occurs.
  Tensor counts;
};

/// What `Tensor::begin` returns: an input iterator over the first dimension.
class RowIterator {
 public:
  using value_type = Tensor;
  using reference = Tensor;
  using difference_type = std::ptrdiff_t;
  using iterator_category = std::input_iterator_tag;

  RowIterator() = default;
  RowIterator(Tensor tensor, std::int64_t row) : tensor_(std::move(tensor)), row_(row) {}
  Tensor operator*() const { return tensor_.ndim() == 0 ? tensor_ : tensor_.select(0, row_); }
  RowIterator& operator++() {
    ++row_;
    return *this;
  }
  RowIterator operator++(int) { return {tensor_, row_++}; }
  friend bool operator==(const RowIterator& a, const RowIterator& b) { return a.row_ == b.row_; }

 private:
  Tensor tensor_;
  std::int64_t row_ = 0;
};

inline RowIterator Tensor::begin() const { return {*this, 0}; }
inline RowIterator Tensor::end() const { return {*this, ndim() == 0 ? 1 : size(0)}; }

/// Finishes the work that is pending for these tensors, or on a GPU starts it. It never changes a result.
PLAIT_API void eval(const std::vector<Tensor>& tensors);
PLAIT_API void eval(const Tensor& tensor);
template <class... More>
void eval(const Tensor& first, const Tensor& second, const More&... more) {
  eval(std::vector<Tensor>{first, second, more...});
}

/// The values, elided when many, with the shape, dtype and device.
[[nodiscard]] PLAIT_API std::string to_string(const Tensor& x);
PLAIT_API std::ostream& operator<<(std::ostream& out, const Tensor& x);

}  // namespace plait

// `size()` counts elements, while the range is over rows.
template <std::derived_from<plait::Tensor> T>
inline constexpr bool std::ranges::disable_sized_range<T> = true;
