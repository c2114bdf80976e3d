// pickle, copy and multiprocessing. A pickle holds a tensor's values, not the storage that it is a view of.

#include "pickling.hpp"

#include <bit>

#include "core/dtypes.hpp"
#include "core/fail.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

static_assert(std::endian::native == std::endian::little, "pickled elements are little-endian");

constexpr int kFormat = 1;
constexpr std::size_t kStateSize = 7;

nb::object reduce(nb::handle self) {
  const auto x = nb::cast<Tensor>(self);
  const Tensor dense = without_python([&] { return x.detach().cpu().contiguous(); });
  const void* elements = without_python(
      [&] { return visit_dtype(x.dtype(), [&]<class T>(T) -> const void* { return dense.data<const T>(); }); });
  const nb::tuple state = nb::make_tuple(kFormat, nb::bytes(elements, x.numel() * x.element_size()), x.dtype(),
                                         x.shape(), x.device(), x.requires_grad(), self.attr("__dict__"));
  return reduced(self, state);
}

void restore(nb::pointer_and_handle<Wrapper> self, const nb::tuple& given) {
  if (given.size() != kStateSize || !nb::object(given[0]).equal(nb::int_(kFormat)))
    fail<ValueError>("this pickled tensor is damaged, or from a later version of plait");
  const auto bytes = nb::cast<nb::bytes>(given[1]);
  const auto dtype = nb::cast<DType>(given[2]);
  const auto shape = nb::cast<Shape>(given[3]);
  if (bytes.size() % element_size(dtype) != 0) fail<ValueError>("this pickled tensor is damaged");
  const TensorOptions options{dtype, nb::cast<Device>(given[4]), nb::cast<bool>(given[5])};
  self.h.attr("__dict__").attr("update")(given[6]);
  new (self.p)
      Wrapper(self.h, detail::copy_from_host(bytes.data(), bytes.size() / element_size(dtype), dtype, shape, options));
}

/// A new object of the class of `self`, for `x`.
nb::object sibling(nb::handle self, const Tensor& x) {
  nb::object other = nb::inst_alloc(self.type());
  new (nb::inst_ptr<Wrapper>(other)) Wrapper(other, x.requires_grad_(nb::cast<Tensor>(self).requires_grad()));
  nb::inst_mark_ready(other);
  return other;
}

nb::object shallow_copy(nb::handle self) {
  nb::object copy = sibling(self, nb::cast<Tensor>(self).detach());
  copy.attr("__dict__").attr("update")(self.attr("__dict__"));
  return copy;
}

nb::object deep_copy(nb::handle self, const nb::dict& memo) {
  const auto x = nb::cast<Tensor>(self);
  if (!x.is_leaf())
    fail<AutogradError>("deepcopy: only a leaf can be copied, and {} made this; call detach() first",
                        x.grad_fn().name());
  nb::object copy = sibling(self, without_python([&] { return x.detach().clone(); }));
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
