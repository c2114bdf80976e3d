// What a tensor says about itself, and its conversions.

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

/// What Python is given for a shape. Making these costs as much as two small operations, and a program asks for the
/// same few over and over.
struct ShapeObjects {
  Shape shape;
  nb::object size;
  nb::object extent;
};

ShapeObjects& objects_for(In x) {
  static auto& recent = *new std::array<ShapeObjects, 61>;
  std::size_t hash = 0;
  for (const std::int64_t size : x.shape()) hash = hash * 31 + size;
  ShapeObjects& entry = recent[hash % recent.size()];
  if (!entry.size.is_valid() || entry.shape != x.shape()) entry = {x.shape(), to_size(x.shape()), {}};
  return entry;
}

nb::object extent_of(In x, nb::handle extent_class) {
  if (const nb::object& known = objects_for(x).extent; known.is_valid()) return known;
  const nb::object extent = extent_class(x.numel());
  extent.attr("_shape") = objects_for(x).size;
  return objects_for(x).extent = extent;
}

void bind_layout(TensorClass& type, Operations& operations) {
  type.def_prop_ro(
      "shape", [](In x) { return objects_for(x).size; }, nb::sig("def shape(self, /) -> Size"),
      "The size of each dimension.");
  type.def_prop_ro(
      "ndim", [](In x) { return x.ndim(); }, "The number of dimensions.");
  type.def_prop_ro(
      "dtype", [](In x) { return x.dtype(); }, "The type of the elements.");
  type.def_prop_ro(
      "device", [](In x) { return x.device(); }, "Where the elements lie.");
  type.def_prop_ro(
      "is_cpu", [](In x) { return x.device().is_cpu(); }, "Whether the device is the CPU.");
  type.def_prop_ro(
      "is_cuda", [](In x) { return x.device().type() == DeviceType::cuda; }, "Whether the device is a CUDA one.");
  type.def_prop_ro(
      "is_meta", [](In x) { return x.is_meta(); }, "Whether the device is `meta`, so that there are no elements.");
  type.def_prop_ro(
      "itemsize", [](In x) { return x.element_size(); }, "Bytes per element.");
  type.def_prop_ro(
      "nbytes", [](In x) { return x.numel() * x.element_size(); }, "`numel() * element_size()`.");
  type.def_prop_ro(
      "T", [](In x) { return x.T(); }, "A view with the dimensions reversed.");
  type.def_prop_ro(
      "mT", [](In x) { return x.mT(); }, "A view with the last two dimensions swapped.");

  // These are properties in NumPy and methods in PyTorch or C++, so each gives a value that can also be called.
  const nb::module_ callables = nb::module_::import_("plait._callables");
  static const nb::handle count = nb::object(callables.attr("Count")).release();
  static const nb::handle extent = nb::object(callables.attr("Extent")).release();
  static const nb::handle strides = nb::object(callables.attr("Strides")).release();
  type.def_prop_ro(
      "numel", [](In x) { return count(x.numel()); }, nb::sig("def numel(self, /) -> Count"),
      "The number of elements.");
  type.def_prop_ro(
      "rank", [](In x) { return count(x.ndim()); }, nb::sig("def rank(self, /) -> Count"), "The number of dimensions.");
  type.def_prop_ro(
      "offset", [](In x) { return count(x.offset()); }, nb::sig("def offset(self, /) -> Count"),
      "The place of the first element in the storage, in elements.");
  type.def_prop_ro(
      "strides", [](In x) { return strides(x.strides()); }, nb::sig("def strides(self, /) -> Strides"),
      "How far apart neighbours lie along each dimension, in elements and of any sign.");
  type.def_prop_ro(
      "size", [](In x) { return extent_of(x, extent); }, nb::sig("def size(self, /) -> Extent"),
      "The number of elements. Called, it gives the shape, or the size of one dimension.");

  operations.function(
      "numel", "The number of elements.", +[](In x) { return x.numel(); }, "input"_a);
  operations.method(
      "dim", "The number of dimensions.", +[](In x) { return x.ndim(); }, "input"_a);
  operations.method(
      "stride", "The strides, in elements.", +[](In x) { return Shape(x.strides()); }, "input"_a);
  operations.method(
      "stride", "The stride of one dimension.", +[](In x, Dim dim) { return x.stride(dim); }, "input"_a, "dim"_a);
  operations.method(
      "storage_offset", "The place of the first element in the storage, in elements.", +[](In x) { return x.offset(); },
      "input"_a);
  operations.method(
      "element_size", "Bytes per element.", +[](In x) { return x.element_size(); }, "input"_a);
  operations.both(
      "is_floating_point", "Whether the dtype is a floating one.", +[](In x) { return x.is_floating_point(); },
      "input"_a);
  operations.method(
      "summary", "One line with the shape, dtype, device and element count.", +[](In x) { return x.summary(); },
      "input"_a);
  operations.function(
      "is_tensor", "Whether `obj` is a tensor.",
      +[](nb::handle object) { return tensor_in(object) != nullptr && !is_extremes(object); }, "obj"_a.none());
}

Tensor converted(In x, Device device, DType dtype, bool copy) {
  const Tensor y = x.to(device, dtype);
  return copy && y.is_same(x) ? x.clone() : y;
}

template <DType dtype>
void bind_conversion(Operations& operations, const char* name) {
  operations.method(
      name, fmt::format("`to({})`.", to_string(dtype)).c_str(), +[](In x) { return x.to(dtype); }, "input"_a);
}

// `non_blocking` changes nothing: work on a GPU is queued in any case, and a read waits for it.
void bind_conversions(Operations& operations) {
  const char* doc = "This tensor if nothing would change, else a converted copy through which gradients flow.";
  operations.method(
      "to", doc, +[](In x, DType dtype, bool, bool copy) { return converted(x, x.device(), dtype, copy); }, "input"_a,
      "dtype"_a, "non_blocking"_a = false, "copy"_a = false);
  operations.method(
      "to", doc,
      +[](In x, Maybe<Device> device, Maybe<DType> dtype, bool, bool copy) {
        return converted(x, device.value_or(x.device()), dtype.value_or(x.dtype()), copy);
      },
      "input"_a, "device"_a = nb::none(), "dtype"_a = nb::none(), "non_blocking"_a = false, "copy"_a = false);
  // PyTorch's manual has the first name, and PyTorch takes the second.
  for (const char* other_name : {"other", "tensor"})
    operations.method(
        "to", doc, +[](In x, In other, bool, bool copy) { return converted(x, other.device(), other.dtype(), copy); },
        "input"_a, nb::arg(other_name), "non_blocking"_a = false, "copy"_a = false);
  operations.method(
      "type_as", "`to(other)`.", +[](In x, In other) { return x.type_as(other); }, "input"_a, "other"_a);
  operations.method(
      "cpu", R"(`to("cpu")`.)", +[](In x) { return x.cpu(); }, "input"_a);
  operations.method(
      "cuda", R"(`to("cuda")`, or to the given device.)",
      +[](In x, Maybe<Device> device, bool) { return x.to(device.value_or(Device(DeviceType::cuda))); }, "input"_a,
      "device"_a = nb::none(), "non_blocking"_a = false);
  bind_conversion<bool_>(operations, "bool");
  bind_conversion<uint8>(operations, "byte");
  bind_conversion<int8>(operations, "char");
  bind_conversion<int16>(operations, "short");
  bind_conversion<int32>(operations, "int");
  bind_conversion<int64>(operations, "long");
  bind_conversion<float16>(operations, "half");
  bind_conversion<bfloat16>(operations, "bfloat16");
  bind_conversion<float32>(operations, "float");
  bind_conversion<float64>(operations, "double");
}

}  // namespace

void bind_properties(TensorClass& type, Operations& operations) {
  bind_layout(type, operations);
  bind_conversions(operations);
  operations.function(
      "eval", "Finishes the work that is pending for these tensors. It never changes a result.",
      +[](const nb::args& tensors) {
        detail::InlineVector<const Tensor*, 8> all;
        for (const nb::handle given : tensors)
          if (all.emplace_back(tensor_in(given)) == nullptr) fail<TypeError>("eval: every argument must be a tensor");
        const MayReleaseGil guard;
        for (const Tensor* x : all) eval(*x);
      },
      "tensors"_a);
}

}  // namespace plait::python
