#include "formats.hpp"

#include <algorithm>

#include <plait/ops/metadata.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "primitives/storage/memory_format.hpp"

namespace plait::python {
namespace {

/// The only layout that there is.
struct StridedObject {};

nb::handle strided_object;

constexpr std::array kFormatNames{"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"};

const char* name_of(const MemoryFormatObject& self) { return kFormatNames[static_cast<int>(self.format)]; }

void bind_format_classes(nb::module_& module) {
  nb::class_<MemoryFormatObject>(module, "memory_format", "An order of dimensions in memory.", nb::is_final())
      .def("__repr__", [](const MemoryFormatObject& self) { return std::string("plait.") + name_of(self); })
      .def("__reduce__", &name_of);
  for (std::size_t i = 0; i < kFormatNames.size(); ++i)
    module.attr(kFormatNames[i]) = MemoryFormatObject{static_cast<MemoryFormat>(i)};
  module.attr("legacy_contiguous_format") = module.attr("contiguous_format");

  nb::class_<StridedObject>(module, "layout", "How a tensor is stored. Every tensor is `strided`.", nb::is_final())
      .def("__repr__", [](const StridedObject&) { return "plait.strided"; })
      .def("__reduce__", [](const StridedObject&) { return "strided"; });
  strided_object = nb::cast(StridedObject{}).release();
  module.attr("strided") = strided_object;
}

}  // namespace

std::vector<std::string_view> format_keywords(std::string_view name, bool is_factory) {
  constexpr std::string_view kConversions[] = {"to",    "type", "cpu",  "cuda", "bool",     "byte",  "char",
                                               "short", "int",  "long", "half", "bfloat16", "float", "double"};
  if (std::ranges::count(kConversions, name) > 0) return {"memory_format"};
  if (!is_factory || name == "as_tensor" || name == "asarray") return {};
  if (name == "empty" || name.ends_with("_like")) return {"layout", "pin_memory", "memory_format"};
  return {"layout", "pin_memory"};
}

// Copies to a GPU go through pinned memory of plait's own, so `pin_memory` has nothing to add.
std::optional<MemoryFormat> read_format_keyword(const std::string& name, std::string_view keyword, nb::handle value) {
  if (keyword == "memory_format" && nb::isinstance<MemoryFormatObject>(value))
    return nb::cast<const MemoryFormatObject&>(value).format;
  if (value.is_none() || (keyword == "layout" && value.is(strided_object)) ||
      (keyword == "pin_memory" && PyBool_Check(value.ptr())))
    return {};
  const char* expected = keyword == "layout" ? "plait.strided" : keyword == "pin_memory" ? "a bool" : "a memory format";
  fail<TypeError>("{}: {} must be {}, not {}", name, keyword, expected, brief(value));
}

nb::object in_memory_format(const std::string& name, nb::object result, nb::handle input, MemoryFormat format) {
  const Tensor* made = tensor_in(result);
  if (made == nullptr || format == MemoryFormat::preserve_format) return result;
  const bool is_unchanged = result.is(input);
  return to_python(without_python([&]() -> Tensor {
    In y = *made;
    if (is_unchanged) return y.to(format);
    const Shape strides = strides_in(name.c_str(), format, y.shape());
    if (y.strides() == strides) return y;
    if (!y.is_leaf()) return y.clone(format);
    // Unspecified elements need not be moved.
    const bool is_as_good = name.starts_with("empty") || y.is_contiguous(format);
    const bool requires_grad = y.requires_grad();
    y.requires_grad_(false);
    return (is_as_good ? as_strided_(y, y.shape(), strides) : y.clone(format)).requires_grad_(requires_grad);
  }));
}

void bind_formats(TensorClass& type, Operations& operations) {
  using Format = const MemoryFormatObject*;
  using enum MemoryFormat;
  bind_format_classes(operations.module());
  const auto format = "memory_format"_a = nb::none();
  type.def_prop_ro(
      "layout", [](In) { return strided_object; }, nb::sig("def layout(self, /) -> plait.layout"), "Always `strided`.");
  operations.method(
      "is_contiguous", "Whether the elements lie with no gaps, in row-major order unless told.",
      +[](In x, Format given) { return x.is_contiguous(format_of(given).value_or(contiguous_format)); }, "input"_a,
      format);
  operations.method(
      "contiguous", "This tensor if it is contiguous in the given format, else a copy that is.",
      +[](In x, Format given) { return x.contiguous(format_of(given).value_or(contiguous_format)); }, "input"_a,
      nb::kw_only(), format);
  operations.both(
      "clone", "A dense copy in the given format.",
      +[](In x, Format given) { return x.clone(format_of(given).value_or(preserve_format)); }, "input"_a, nb::kw_only(),
      format);
  operations.method(
      "resize_",
      "Unless it has that shape, makes this tensor dense with it, from where it starts in its storage. New elements "
      "are unspecified. A storage that is shared or borrowed cannot grow.",
      +[](In x, const Several& size, Format given) -> In { return resize_(x, size, format_of(given)); }, "input"_a,
      "size"_a, nb::kw_only(), format);
  operations.both(
      "resize_as_", "`resize_(the_template.shape)`.",
      +[](In x, In other, Format given) -> In { return resize_as_(x, other, format_of(given)); }, "input"_a,
      "the_template"_a, nb::kw_only(), format);
}

}  // namespace plait::python
