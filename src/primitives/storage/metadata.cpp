#include <algorithm>

#include <plait/ops/metadata.hpp>

#include "autograd/stand_ins.hpp"
#include "fusion/observation.hpp"
#include "fusion/pass.hpp"
#include "primitives/common.hpp"
#include "primitives/storage/memory_format.hpp"

namespace plait {
namespace {

/// A transform ties a stand-in to its original by their layouts and their histories.
detail::TensorImpl& changeable(const char* name, In x) {
  detail::TensorImpl& impl = autograd::current(x);
  if (impl.original() != nullptr || autograd::StandIns::is_original(x))
    fail<ValueError>("{}: a transform's argument cannot be changed so while it runs; use the form that is not in place",
                     name);
  return impl;
}

/// Whether `x` has a tangent, even one that this thread's modes hide.
bool has_any_tangent(const detail::TensorImpl& impl) {
  const WithModes sees_all({});
  return autograd::has_tangent(impl);
}

template <class Cut>
In become_view(const char* name, In x, const Cut& cut) {
  detail::TensorImpl& impl = changeable(name, x);
  if (impl.requires_grad && !impl.grad_fn && is_grad_enabled())
    fail<AutogradError>("{}: cannot change a leaf that requires a gradient; do it under NoGrad", name);
  if ((impl.grad_fn && !is_grad_enabled()) || (impl.tangents && has_any_tangent(impl) != autograd::has_tangent(impl)))
    fail<AutogradError>(
        "{}: with recording off, the derivatives of this tensor would no longer fit it; use the form that is not in "
        "place",
        name);
  const Tensor view = cut();
  detail::TensorImpl& made = impl_of(view);
  if (made.grad_fn) impl.set_history(made.grad_fn, made.output);
  impl.tangents = made.tangents;
  impl.array.layout = std::move(made.array.layout);
  return x;
}

/// A larger storage that starts with the bytes of that of `x`. A Buffer cannot grow, so nothing else may be using it.
Storage grown_storage(In x, int64_t size) {
  const detail::TensorImpl& impl = impl_of(x);
  Buffer& buffer = *impl.array.buffer;
  fusion::evaluate(buffer);
  fusion::settle_readers(buffer);
  if (is_observed()) fusion::Observation::let_go_of(impl.array);
  const bool holds_base =
      impl.base.defined() && impl_of(impl.base).references == 1 && example_of(impl.base).buffer.get() == &buffer;
  if (buffer.bytes() > 0 && (buffer.references() > (holds_base ? 2 : 1) || buffer.exports > 0))
    fail<StorageError>(
        "resize_: a storage that is shared, lent or borrowed cannot grow, here from {} elements to {}; "
        "clone() the tensor first",
        impl.array.capacity(), size);
  const Tensor larger = uninitialized({size}, x.dtype(), x.device());
  const Tensor old(x.storage(), {impl.array.capacity()}, {1});
  larger.narrow(0, 0, old.numel()).copy_(old);
  return larger.storage();
}

void check_settable(In x, In source) {
  changeable("set_", x);
  check_alike("set_", x, source);
  if (is_recorded(x, source)) fail<AutogradError>("set_: has no derivative; do it under NoGrad, or use copy_");
}

}  // namespace

Shape dim_order(In x) {
  const Dims natural = dim_range(0, x.ndim());
  Shape order(natural.begin(), natural.end());
  if (x.is_contiguous() != x.is_contiguous(MemoryFormat::channels_last))
    return x.is_contiguous() ? order : Shape{0, 2, 3, 1};
  // An insertion sort from the innermost, in which a stride of 0 decides nothing.
  const auto key = [&](int64_t d) { return std::pair(std::abs(x.strides()[d]), x.shape()[d]); };
  for (int64_t placed = x.ndim() - 2; placed >= 0; --placed) {
    for (int64_t at = placed, inner = placed + 1; inner < x.ndim(); ++inner) {
      const auto own = key(order[at]), other = key(order[inner]);
      if (own.first == 0 || other.first == 0) continue;
      if (own.first > other.first) break;
      if (own < other) std::swap(order[inner], order[std::exchange(at, inner)]);
    }
  }
  return order;
}

bool is_same_size(In a, In b) { return a.shape() == b.shape(); }

bool is_set_to(In a, In b) {
  return example_of(a).buffer == example_of(b).buffer && layout_of(a) == layout_of(b) &&
         example_of(a).batch == example_of(b).batch;
}

bool is_signed(In x) { return traits(x.dtype()).is_signed; }
bool is_nonzero(In x) { return x.item<bool>(); }
DType result_type(const Operand& a, const Operand& b) { return result_type({a, b}); }
bool can_cast(DType from, DType to) { return category(from) <= category(to); }

In squeeze_(In x, const Dims& dims) {
  return become_view("squeeze_", x, [&] { return x.squeeze(dims); });
}

In unsqueeze_(In x, Dim dim) {
  return become_view("unsqueeze_", x, [&] { return x.unsqueeze(dim); });
}

In transpose_(In x, Dim a, Dim b) {
  return become_view("transpose_", x, [&] { return x.transpose(a, b); });
}

In swapdims_(In x, Dim a, Dim b) { return transpose_(x, a, b); }
In swapaxes_(In x, Dim a, Dim b) { return transpose_(x, a, b); }

In t_(In x) {
  return become_view("t_", x, [&] { return x.t(); });
}

In as_strided_(In x, const Shape& shape, const Shape& strides, std::optional<int64_t> offset) {
  return become_view("as_strided_", x, [&] { return x.as_strided(shape, strides, offset); });
}

In detach_(In x) {
  detail::TensorImpl& impl = changeable("detach_", x);
  impl.requires_grad = false;
  impl.grad_fn = {};
  impl.tangents = {};
  impl.base = Tensor();
  impl.is_untracked_view = false;
  if (impl.extras_if_any) impl.extras_if_any->retains_grad = false;
  return x;
}

In resize_(In x, const Shape& shape, std::optional<MemoryFormat> format) {
  if (shape == x.shape() && !format) return x;
  const detail::TensorImpl& impl = changeable("resize_", x);
  if (impl.requires_grad || has_any_tangent(impl))
    fail<AutogradError>("resize_: cannot resize a tensor that requires a gradient or has a tangent; use reshape");
  if (impl.array.batch) fail<ValueError>("resize_: inside vmap, a tensor cannot be resized; use reshape");
  check_shape("resize_", shape);
  const Shape strides = strides_in("resize_", format.value_or(MemoryFormat::contiguous_format), shape);
  const int64_t end = x.offset() + numel(shape);
  if (end > impl.array.capacity()) {
    x.set_data(Tensor(grown_storage(x, end), shape, strides, x.offset()));
    return x;
  }
  return become_view("resize_", x, [&] { return x.as_strided(shape, strides); });
}

In resize_as_(In x, In other, std::optional<MemoryFormat> format) {
  return resize_(x, Shape(other.shape()), format == MemoryFormat::preserve_format ? apparent_format(other) : format);
}

In set_(In x, In source) {
  check_settable(x, source);
  x.set_data(source);
  return x;
}

In set_(In x) { return set_(x, x.new_empty({0})); }

}  // namespace plait
