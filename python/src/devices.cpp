#include <forward_list>

#include <nanobind/stl/vector.h>

#include <plait/runtime.hpp>

#include "backends/registry.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

/// The `with` blocks of this thread, innermost first.
std::forward_list<DefaultDevice>& open_blocks() {
  thread_local std::forward_list<DefaultDevice> blocks;
  return blocks;
}

void bind_device_class(nb::module_& module) {
  using Self = const DeviceObject&;
  nb::class_<DeviceObject>(
      module, "device",
      R"(Where a tensor lies: "cpu", "cuda[:N]", "opencl[:N]", "meta", or "gpu" for the best one present.

In a `with` block, it is the thread's default device.)",
      nb::is_final())
      .def(
          "__init__", [](DeviceObject* self, Device device) { *self = {device}; }, "device"_a)
      .def(
          "__init__",
          [](DeviceObject* self, const std::string& type, Maybe<Dim> index) {
            *self = {Device(index && (type != "cpu" || *index != 0) ? type + ':' + std::to_string(*index) : type)};
          },
          "type"_a, "index"_a = nb::none())
      .def_prop_ro(
          "type", [](Self self) { return to_string(self.device).substr(0, to_string(self.device).find(':')); },
          R"("cpu", "cuda", "opencl" or "meta".)")
      .def_prop_ro(
          "index",
          [](Self self) {
            return self.device.is_cpu() || self.device.is_meta() ? std::nullopt : std::optional(self.device.index());
          },
          "Its number among those of its type; None for the CPU and for meta.")
      .def("__enter__",
           [](nb::handle_t<DeviceObject> self) {
             open_blocks().emplace_front(nb::cast<Self>(self).device);
             return self;
           })
      .def("__exit__",
           [](Self, const nb::args&) {
             if (!open_blocks().empty()) open_blocks().pop_front();
           })
      .def(
          "__eq__", [](Self self, Self other) { return self.device == other.device; }, nb::is_operator())
      .def(
          "__eq__",
          [](Self self, const std::string& name) {
            const std::string own = to_string(self.device);
            return own == name || own == name + ":0";
          },
          nb::is_operator())
      .def("__hash__", [](Self self) { return nb::hash(nb::cast(to_string(self.device))); })
      .def("__str__", [](Self self) { return to_string(self.device); })
      .def("__repr__", [](Self self) { return "plait.device('" + to_string(self.device) + "')"; })
      .def("__reduce__",
           [](Self self) { return nb::make_tuple(nb::type<DeviceObject>(), nb::make_tuple(to_string(self.device))); });
}

/// The absolute folders of `sys.path`, among which pip installs NVIDIA's libraries.
std::vector<std::string> package_folders() {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (!nb::isinstance<nb::str>(entry)) continue;
    const nb::bytes folder(encode(entry));
    if (folder.c_str()[0] == '/') folders.emplace_back(folder.c_str());
  }
  return folders;
}

}  // namespace

void bind_devices(Operations& operations) {
  set_package_folders(package_folders());
  bind_device_class(operations.module());
  operations.function("devices", "Every device that can compute, the CPU first.", &devices);
  operations.function("device_name", "The hardware behind a device.", &device_name, "device"_a);
  operations.function("synchronize",
                      "Waits for a device's work, and raises IndexError for an unreported bad index of this thread's.",
                      &synchronize, "device"_a);
  operations.function(
      "set_default_device", "Sets the device that factories use when given none; None is the CPU.",
      +[](Maybe<Device> device) { set_default_device(device.value_or(Device())); }, "device"_a.none());
  operations.function(
      "get_default_device", "The device that factories use when given none.", +[] { return get_default_device(); });
  operations.function("set_num_threads",
                      "Sets how many threads a large CPU operation uses. Results do not depend on it.",
                      &set_num_threads, "num"_a);
  operations.function("get_num_threads", "How many threads a large CPU operation uses.", &get_num_threads);
  operations.module().def("_has_cuda", &cuda::is_available);
  operations.function("empty_cache", "Returns the freed memory that plait keeps for reuse to the system.",
                      &empty_cache);
}

}  // namespace plait::python
