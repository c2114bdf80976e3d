// The lesser attributes of PyTorch's tensors, which only Python has.

#include <plait/ops/metadata.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "primitives/support/handles.hpp"

namespace plait::python {
namespace {

constexpr std::pair<DType, std::string_view> kTypeNames[] = {
    {bool_, "Bool"},    {uint8, "Byte"},    {int8, "Char"},         {int16, "Short"},   {int32, "Int"},
    {int64, "Long"},    {float16, "Half"},  {bfloat16, "BFloat16"}, {float32, "Float"}, {float64, "Double"},
    {uint16, "UInt16"}, {uint32, "UInt32"}, {uint64, "UInt64"}};

/// PyTorch's, since programs compare it with such a string.
std::string type_name(DType dtype, Device device) {
  const std::string place = to_string(device);
  const std::string prefix = device.is_cpu() ? "" : place.substr(0, place.find(':')) + '.';
  for (const auto& [known, name] : kTypeNames)
    if (known == dtype) return fmt::format("torch.{}{}Tensor", prefix, name);
  return fmt::format("torch.{}F{}Tensor", prefix, to_string(dtype).substr(1));  // the float8 dtypes
}

Tensor with_type_named(In x, std::string_view name, bool) {
  for (const Device device : {x.device(), Device(), Device(DeviceType::cuda)})
    for (const auto& [dtype, short_name] : kTypeNames)
      if (name == type_name(dtype, device)) return x.to(device, dtype);
  if (name == type_name(x.dtype(), x.device())) return x;
  fail<ValueError>("type: there is no tensor type named '{}'", name);
}

void bind_type(Operations& operations) {
  operations.method(
      "type", "PyTorch's name for this dtype and device, as in 'torch.FloatTensor'.",
      +[](In x) { return type_name(x.dtype(), x.device()); }, "input"_a);
  operations.method(
      "type", "`to(dtype)`.", +[](In x, DType dtype, bool) { return x.to(dtype); }, "input"_a, "dtype"_a,
      "non_blocking"_a = false);
  operations.method("type", "Converts to the type of that name.", &with_type_named, "input"_a, "dtype"_a,
                    "non_blocking"_a = false);
  operations.function(
      "can_cast", "Whether a result of the first dtype may be stored in place in the second.",
      +[](DType from, DType to) { return can_cast(from, to); }, "from_"_a, "to"_a);
  operations.method(
      "as_subclass", "A view of this tensor, as an instance of the subclass `cls`.",
      +[](In x, const nb::type_object& cls) {
        if (PyObject_IsSubclass(cls.ptr(), nb::type<Wrapper>().ptr()) != 1)
          fail<TypeError>("as_subclass: {} is no subclass of Tensor", brief(cls));
        return new_wrapper(cls, x.view_as(x));
      },
      "input"_a, "cls"_a);
}

/// Sets each element of `x` to `f` of it and of the matching ones of `others`.
In mapped_in_place(const char* name, In x, const std::vector<Tensor>& others, const nb::callable& f) {
  nb::list arguments;
  arguments.append(f);
  std::vector<Tensor> operands{x};
  operands.insert(operands.end(), others.begin(), others.end());
  for (In operand : operands) {
    if (operand.requires_grad()) fail<AutogradError>("{}: has no derivative; call detach() first", name);
    check_no_tangent(name, operand);
    arguments.append(to_python(operand.expand(x.shape()).flatten()).attr("tolist")());
  }
  const nb::object lazy = call_python(nb::handle(&PyMap_Type), nb::tuple(arguments));
  const nb::object results = call_python(nb::handle(&PyList_Type), nb::make_tuple(lazy));
  return x.copy_(tensor_from(results, {x.dtype(), x.device()}).view(x.shape()));
}

void bind_maps(Operations& operations) {
  using Callable = const nb::callable&;
  operations.method(
      "apply_", "Sets each element to `callable` of it, as a Python number.",
      +[](In x, Callable f) -> In { return mapped_in_place("apply_", x, {}, f); }, "input"_a, "callable"_a);
  operations.method(
      "map_", "As `apply_`, with the matching element of `other` as a second argument.",
      +[](In x, In other, Callable f) -> In { return mapped_in_place("map_", x, {other}, f); }, "input"_a, "other"_a,
      "callable"_a);
  operations.method(
      "map2_", "As `apply_`, with the matching elements of `x` and `y` as further arguments.",
      +[](In self, In x, In y, Callable f) -> In {
        return mapped_in_place("map2_", self, {x, y}, f);
      },
      "input"_a, "x"_a, "y"_a, "callable"_a);
}

void bind_kinds(TensorClass& type, Operations& operations) {
  const char* doc = "False: plait has no such tensors.";
  for (const char* name : {"is_sparse", "is_sparse_csr", "is_nested", "is_mkldnn", "is_mps", "is_xpu", "is_xla",
                           "is_ipu", "is_maia", "is_mtia", "is_vulkan"})
    type.def_prop_ro(
        name, [](In) { return false; }, doc);
  for (const char* name : {"is_complex", "is_conj", "is_neg", "is_distributed"})
    operations.both(
        name, doc, +[](In) { return false; }, "input"_a);
  operations.method(
      "is_pinned", doc, +[](In, Maybe<Device>) { return false; }, "input"_a, "device"_a = nb::none());
  operations.method(
      "pin_memory", "A plain copy. Copies to a GPU go through pinned memory of plait's own.",
      +[](In x, Maybe<Device>) { return x.clone(); }, "input"_a, "device"_a = nb::none());
  operations.both(
      "get_device", "The index of the device, or -1 for the CPU.",
      +[](In x) { return x.device().is_cpu() ? -1 : x.device().index(); }, "input"_a);
  type.def_prop_ro(
      "retains_grad", [](In x) { return x.retains_grad(); }, "Whether `retain_grad` is in effect.");
}

void bind_other_names(TensorClass& type, Operations& operations) {
  operations.method(
      "nelement", "The number of elements.", +[](In x) { return x.numel(); }, "input"_a);
  operations.method(
      "ndimension", "The number of dimensions.", +[](In x) { return x.ndim(); }, "input"_a);
  type.def_prop_ro(
      "mH", [](In x) { return x.mT(); }, "Another name for `mT`.");
  type.def_prop_ro(
      "H", [](In x) { return x.ndim() == 1 ? x.mT() : x.t(); }, "A view of a matrix transposed.");
  type.def("__complex__", [](In x) { return checked_result(PyComplex_FromDoubles(x.item<double>(), 0)); });
  for (const auto& [name, usual] : {std::pair{"__div__", "__truediv__"},
                                    {"__rdiv__", "__rtruediv__"},
                                    {"__idiv__", "__itruediv__"},
                                    {"__long__", "__int__"},
                                    {"__nonzero__", "__bool__"}})
    type.attr(name) = type.attr(usual);
}

}  // namespace

void bind_attributes(TensorClass& type, Operations& operations) {
  bind_type(operations);
  bind_maps(operations);
  bind_kinds(type, operations);
  bind_other_names(type, operations);
}

}  // namespace plait::python
