// pickle, copy and multiprocessing. A pickle holds a tensor's values and the order of its dimensions. A deep copy has
// a copy of its whole storage, as in PyTorch.

#include <bit>

#include <plait/quantization.hpp>

#include "conversions.hpp"
#include "core/dtypes.hpp"
#include "define.hpp"
#include "primitives/support/handles.hpp"

namespace plait::python {
namespace {

static_assert(std::endian::native == std::endian::little, "pickled elements are little-endian");

constexpr int kFormat = 1;
/// Strides follow these entries unless the elements are in row-major order.
constexpr std::size_t kStateSize = 7;

/// In the order of their memory. A tensor on the meta device has none.
nb::bytes elements_of(In dense) {
  if (dense.is_meta()) return nb::bytes("");
  const Tensor host = without_python([&] { return dense.cpu(); });
  const void* elements = without_python(
      [&] { return visit_dtype(host.dtype(), [&]<class T>(T) -> const void* { return host.data<const T>(); }); });
  return nb::bytes(elements, host.numel() * host.element_size());
}

nb::object reduce(nb::handle self) {
  const auto x = nb::cast<Tensor>(self);
  if (is_quantized(x)) {
    const QuantizedTensor own = x;
    const Tensor blocks = without_python([&] { return own.blocks(); });
    return nb::make_tuple(quantized_class.attr("from_blocks"),
                          nb::make_tuple(blocks, to_string(own.format()), x.shape(), x.dtype()));
  }
  const Tensor dense = without_python([&] { return x.is_contiguous() ? x.detach() : x.detach().clone(); });
  nb::list state(nb::make_tuple(kFormat, elements_of(dense), x.dtype(), x.shape(), x.device(), x.requires_grad(),
                                self.attr("__dict__")));
  if (!dense.is_contiguous()) state.append(dense.strides());
  return reduced(self, nb::tuple(state));
}

void restore(nb::pointer_and_handle<Wrapper> self, const nb::tuple& given) {
  const bool has_strides = given.size() == kStateSize + 1;
  if ((given.size() != kStateSize && !has_strides) || !nb::object(given[0]).equal(nb::int_(kFormat)))
    fail<ValueError>("this pickled tensor is damaged, or from a later version of plait");
  const auto bytes = nb::cast<nb::bytes>(given[1]);
  const auto dtype = nb::cast<DType>(given[2]);
  const auto shape = nb::cast<Shape>(given[3]);
  if (bytes.size() % element_size(dtype) != 0) fail<ValueError>("this pickled tensor is damaged");
  const auto device = nb::cast<Device>(given[4]);
  Tensor x = device.is_meta() ? empty(shape, {dtype, device})
                              : detail::copy_from_host(bytes.data(), bytes.size() / element_size(dtype), dtype, shape,
                                                       {dtype, device});
  if (has_strides) x = Tensor(x.storage(), shape, nb::cast<Shape>(given[kStateSize]));
  x.requires_grad_(nb::cast<bool>(given[5]));
  self.h.attr("__dict__").attr("update")(given[6]);
  new (self.p) Wrapper(self.h, std::move(x));
}

/// A new object of the class of `self`, for `x`.
nb::object sibling(nb::handle self, const Tensor& x) {
  const auto original = nb::cast<Tensor>(self);
  check_no_tangent("copy", original);
  return new_wrapper(self.type(), x.requires_grad_(original.requires_grad()));
}

nb::object shallow_copy(nb::handle self) {
  nb::object copy = sibling(self, nb::cast<Tensor>(self).detach());
  copy.attr("__dict__").attr("update")(self.attr("__dict__"));
  return copy;
}

/// The one copy that a call of `deepcopy` makes of the storage of `x`.
Storage copied_storage(In x, const nb::dict& memo) {
  const nb::tuple key = nb::make_tuple("plait.Storage", reinterpret_cast<std::uintptr_t>(storage_identity_of(x)));
  if (!memo.contains(key)) {
    const Storage original = x.storage().view(uint8);
    const Storage copy = without_python([&] { return flat_tensor(original).clone().storage(); });
    // While the original lives, no other storage can have its address.
    memo[key] = nb::make_tuple(copy, original);
  }
  return nb::cast<Storage>(memo[key][0]).view(x.dtype());
}

nb::object deep_copy(nb::handle self, const nb::dict& memo) {
  const auto x = nb::cast<Tensor>(self);
  if (!x.is_leaf())
    fail<AutogradError>("deepcopy: only a leaf can be copied, and {} made this; call detach() first",
                        x.grad_fn().name());
  nb::object copy =
      sibling(self, is_quantized(x) ? x.detach() : Tensor(copied_storage(x, memo), x.shape(), x.strides(), x.offset()));
  memo[nb::steal(PyLong_FromVoidPtr(self.ptr()))] = copy;
  const nb::object deepcopy = nb::module_::import_("copy").attr("deepcopy");
  copy.attr("__dict__").attr("update")(deepcopy(self.attr("__dict__"), memo));
  copy.attr("grad") = deepcopy(x.grad(), memo);
  return copy;
}

}  // namespace

nb::object reduced(nb::handle self, const nb::tuple& state) {
  return nb::make_tuple(nb::module_::import_("copyreg").attr("__newobj__"), nb::make_tuple(self.type()), state);
}

void bind_pickling(TensorClass& type) {
  type.def("__reduce__", &reduce);
  type.def("__setstate__", &restore);
  type.def("__copy__", &shallow_copy);
  type.def("__deepcopy__", &deep_copy);
}

}  // namespace plait::python
