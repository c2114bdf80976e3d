#include "core/dtypes.hpp"

#include "define.hpp"

namespace plait::python {
namespace {

/// One object for each, so that they compare by identity.
nb::handle dtype_objects[kDTypeCount];

void bind_limits(nb::module_& module) {
  nb::class_<FloatInfo>(module, "finfo", "The limits of a floating dtype, or of the default one.")
      .def(
          "__init__", [](FloatInfo* self, Maybe<DType> type) { *self = finfo(type.value_or(get_default_dtype())); },
          "type"_a = nb::none())
      .def_ro("bits", &FloatInfo::bits, "Bits per element.")
      .def_ro("eps", &FloatInfo::eps, "The gap between 1 and the next number.")
      .def_ro("min", &FloatInfo::min, "The most negative finite number.")
      .def_ro("max", &FloatInfo::max, "The largest finite number.")
      .def_ro("tiny", &FloatInfo::tiny, "The smallest positive normal number.")
      .def_ro("smallest_normal", &FloatInfo::tiny, "Another name for `tiny`.")
      .def_prop_ro(
          "resolution", [](const FloatInfo& self) { return std::pow(10, std::ceil(std::log10(self.eps))); },
          "`eps`, rounded up to a power of ten.")
      .def("__repr__", [](const FloatInfo& self) {
        return nb::str("finfo(bits={}, eps={:g}, tiny={:g}, max={:g})")
            .format(self.bits, self.eps, self.tiny, self.max);
      });
  nb::class_<IntegerInfo>(module, "iinfo", "The limits of an integer dtype.")
      .def(
          "__init__", [](IntegerInfo* self, DType type) { *self = iinfo(type); }, "type"_a)
      .def_ro("bits", &IntegerInfo::bits, "Bits per element.")
      .def_ro("min", &IntegerInfo::min, "The least integer.")
      .def_ro("max", &IntegerInfo::max, "The largest integer.")
      .def("__repr__", [](const IntegerInfo& self) {
        return nb::str("iinfo(bits={}, min={}, max={})").format(self.bits, self.min, self.max);
      });
}

}  // namespace

nb::object to_python(DType dtype) { return nb::borrow(dtype_objects[static_cast<int>(dtype)]); }

void bind_dtypes(nb::module_& module) {
  using Self = const DTypeObject&;
  nb::class_<DTypeObject>(module, "dtype", "The type of a tensor's elements.", nb::is_final())
      .def_prop_ro(
          "is_floating_point", [](Self self) { return is_floating_point(self.dtype); },
          "Whether this is a floating dtype.")
      .def_prop_ro(
          "is_signed", [](Self self) { return traits(self.dtype).is_signed; }, "Whether it holds negative numbers.")
      .def_prop_ro(
          "itemsize", [](Self self) { return element_size(self.dtype); }, "Bytes per element.")
      .def("__str__", [](Self self) { return to_string(self.dtype); })
      .def("__repr__", [](Self self) { return "plait." + to_string(self.dtype); })
      .def("__reduce__", [](Self self) { return to_string(self.dtype); });
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    dtype_objects[i] = nb::cast(DTypeObject{dtype}).release();
    module.attr(to_string(dtype).c_str()) = dtype_objects[i];
  }
  for (const auto& [name, dtype] : {std::pair{"bool_", bool_},
                                    {"short", int16},
                                    {"int", int32},
                                    {"long", int64},
                                    {"half", float16},
                                    {"float", float32},
                                    {"double", float64}})
    module.attr(name) = to_python(dtype);

  bind_limits(module);
  module.def("promote_types", &promote_types, "type1"_a, "type2"_a,
             "The dtype of an operation on tensors of these two.");
  module.def("set_default_dtype", &set_default_dtype, "d"_a,
             "Sets the floating dtype that factories use when given none.");
  module.def("get_default_dtype", &get_default_dtype, "The floating dtype that factories use when given none.");
}

}  // namespace plait::python
