// Elements that come from, or go to, the caller's own memory.

#include "primitives/common.hpp"

namespace plait {
namespace {

/// Fills a CPU tensor in row-major order, then sends it where `options` say.
class Builder {
 public:
  Builder(const char* operation, const Shape& shape, DType natural, const TensorOptions& options)
      : operation_(operation), options_(options) {
    check_shape(operation, shape);
    array_ = empty_array(shape, options.dtype.value_or(natural), Device());
    next_ = static_cast<char*>(array_.address());
  }

  void append(Scalar value) {
    check_storable(operation_, value, array_.dtype());
    store_scalar(next_, array_.dtype(), value);
    next_ += element_size(array_.dtype());
  }

  Tensor finish() {
    return as_leaf(wrap(std::move(array_)).to(options_.device.value_or(get_default_device())), options_.requires_grad);
  }

 private:
  const char* operation_;
  const TensorOptions& options_;
  Array array_;
  char* next_;
};

// This recurses only as deep as the braces in the caller's source.
template <class F>
void for_each_number(const NestedList& list, const Shape& shape, std::size_t depth, const F& f) {
  const bool expects_list = depth < shape.size();
  if (list.is_list() != expects_list || (expects_list && std::ssize(list.items()) != shape[depth]))
    fail<ShapeError>("tensor: the list is ragged: its first entries give shape {}, which fails at depth {}", shape,
                     depth);
  if (!expects_list) return f(list.number());
  for (const NestedList& item : list.items()) for_each_number(item, shape, depth + 1, f);
}

const Array& host_elements(const Tensor& x, DType dtype) {
  const Array& array = array_of(x);
  if (!array.device().is_cpu()) fail<DeviceError>("data: the tensor is on {}; call cpu() first", array.device());
  if (array.dtype() != dtype) fail<TypeError>("data: the tensor holds {}, not {}", array.dtype(), dtype);
  fusion::evaluate(*array.buffer);
  return array;
}

}  // namespace

Tensor tensor(const NestedList& values, const TensorOptions& options) {
  Shape shape;
  for (const NestedList* list = &values; list->is_list(); list = list->items().begin()) {
    shape.push_back(std::ssize(list->items()));
    if (shape.back() == 0) break;
  }
  DType natural = numel(shape) == 0 ? get_default_dtype() : bool_;
  for_each_number(values, shape, 0, [&](Scalar number) {
    const DType own = result_type({number});
    if (category(own) > category(natural) || (own == uint64 && natural == int64)) natural = own;
  });
  Builder builder("tensor", shape, natural, options);
  for_each_number(values, shape, 0, [&](Scalar number) { builder.append(number); });
  return builder.finish();
}

Tensor tensor(std::initializer_list<NestedList> values, const TensorOptions& options) {
  return tensor(NestedList(values), options);
}

Tensor Tensor::new_tensor(const NestedList& values, const TensorOptions& options) const {
  return tensor(values, like(*this, options));
}

Tensor tensor(In x, const TensorOptions& options) {
  return as_leaf(as_tensor(x.detach(), {options.dtype, options.device}).clone(), options.requires_grad);
}

Tensor as_tensor(In x, const TensorOptions& options) {
  return as_leaf(x.to(options.device.value_or(x.device()), options.dtype.value_or(x.dtype())), options.requires_grad);
}

Tensor detail::copy_from_host(const void* data, std::size_t count, DType dtype, const Shape& shape,
                              const TensorOptions& options) {
  check_shape("tensor", shape);
  if (numel(shape) != static_cast<int64_t>(count))
    fail<ShapeError>("tensor: shape {} has {} elements, but {} were given", shape, numel(shape), count);
  const Device device = options.device.value_or(get_default_device());
  const DType wanted = options.dtype.value_or(dtype);
  // The conversion runs on the CPU, since the device may lack the source's dtype.
  const Tensor copy = wrap(fusion::from_host(data, shape, dtype, wanted == dtype ? device : Device()));
  return as_leaf(copy.to(wanted).to(device), options.requires_grad);
}

Tensor detail::from_fn(const Shape& shape, DType natural, const TensorOptions& options,
                       const std::function<Scalar(std::span<const int64_t>)>& f, const char* operation) {
  Builder builder(operation, shape, natural, options);
  Shape index;
  index.resize(shape.size(), 0);
  for (int64_t left = numel(shape); left > 0; --left) {
    builder.append(f(index));
    for (std::size_t d = shape.size(); d-- > 0 && ++index[d] == shape[d];) index[d] = 0;
  }
  return builder.finish();
}

Scalar Tensor::item() const {
  const Array& array = array_of(*this);
  if (array.numel() != 1)
    fail<ShapeError>("item: needs exactly one element, but shape {} has {}; for a condition use any() or all()",
                     array.shape(), array.numel());
  fusion::evaluate(*array.buffer);
  if (array.device().is_cpu()) return load_scalar(array.address(), array.dtype());
  alignas(8) std::byte element[8];
  fusion::to_host(array, element);
  return load_scalar(element, array.dtype());
}

void Tensor::read_item(void* value, DType dtype) const { store_scalar(value, dtype, item()); }

void Tensor::read_all(void* values, DType dtype) const {
  const Array& array = array_of(*this);
  if (array.dtype() == dtype) return fusion::to_host(array, values);
  fusion::to_host(fusion::cast(array.device().is_cpu() ? array : fusion::to_device(array, Device()), dtype), values);
}

void* Tensor::address(DType dtype, bool writable) const {
  const Array& array = host_elements(*this, dtype);
  if (writable) {
    fusion::check_writable(*array.buffer);
    fusion::begin_export(*array.buffer);
  }
  return array.address();
}

void* Tensor::data_ptr() const {
  const Array& array = array_of(*this);
  if (array.numel() == 0 || is_meta()) return nullptr;
  fusion::begin_export(*array.buffer);
  return array.address();
}

std::shared_ptr<void> Tensor::shared_address(DType dtype, bool writable) const {
  return {address(dtype, writable), [buffer = array_of(*this).buffer, writable](void*) {
            if (writable) --buffer->exports;
          }};
}

}  // namespace plait
