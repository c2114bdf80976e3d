// Autocast's settings, and the bases of the classes in plait.amp.

#include <algorithm>
#include <mutex>
#include <thread>

#include <plait/amp.hpp>

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

/// Sets autocast for a `with` block. Like the grad mode's block, it is here so that a Ctrl-C cannot skip `__exit__`.
class AutocastBlock {
 public:
  AutocastBlock(Device device, DType dtype, bool enabled) : device_(device), inside_{dtype, enabled} {}

  void enter() {
    const Settings before{get_autocast_dtype(device_), is_autocast_enabled(device_)};
    apply(inside_);
    entries_.emplace_back(std::this_thread::get_id(), before);
  }

  void exit() {
    const auto own = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [](const auto& entry) { return entry.first == std::this_thread::get_id(); });
    if (own == entries_.rend()) return;
    apply(own->second);
    entries_.erase(std::next(own).base());
  }

 private:
  struct Settings {
    DType dtype;
    bool enabled;
  };

  void apply(Settings settings) const {
    set_autocast_dtype(device_, settings.dtype);
    set_autocast_enabled(device_, settings.enabled);
  }

  Device device_;
  Settings inside_;
  /// The settings to go back to. One object may serve several threads.
  std::vector<std::pair<std::thread::id, Settings>> entries_;
};

/// Opens the scaler to optimisers that are Python objects.
struct Scaler : amp::GradScaler {
  Scaler(Number init_scale, Number growth_factor, Number backoff_factor, Dim growth_interval, bool enabled)
      : GradScaler({init_scale, growth_factor, backoff_factor, growth_interval, enabled}) {}

  using GradScaler::allows_step;
  using GradScaler::unscale_for;

  /// For work that changes the scaler, and during which another Python thread may run.
  template <class F>
  auto in_turn(const F& work) {
    const MayReleaseGil guard;
    const std::lock_guard lock(mutex);
    return work();
  }

  std::mutex mutex;
};

nb::dict scaler_state(const Scaler& scaler) {
  nb::dict state;
  for (const auto& [name, value] : scaler.state_dict())
    state[name.text().c_str()] =
        value.item().dtype() == int64 ? nb::cast(value.item<int64_t>()) : nb::cast(value.item<double>());
  return state;
}

void load_scaler_state(Scaler& scaler, const nb::mapping& state) {
  Checkpoint saved;
  for (const auto& [name, own] : scaler.state_dict()) {
    if (!state.contains(name.text().c_str())) continue;
    saved.set(name, number_in("GradScaler", name.text().c_str(), state[name.text().c_str()]));
  }
  scaler.in_turn([&] { scaler.load_state_dict(saved); });
}

void bind_scaler(nb::module_& module) {
  nb::class_<Scaler>(module, "Scaler", "The base of `GradScaler`.")
      .def(nb::init<Number, Number, Number, Dim, bool>())
      .def("_scale", [](Scaler& self, In output) { return self.in_turn([&] { return self.scale(output); }); })
      .def("_unscale",
           [](Scaler& self, nb::handle optimizer, const Tensors& parameters) {
             self.in_turn([&] { self.unscale_for(optimizer.ptr(), parameters); });
           })
      .def("_allows_step",
           [](Scaler& self, nb::handle optimizer, const Tensors& parameters) {
             return self.in_turn([&] { return self.allows_step(optimizer.ptr(), parameters); });
           })
      .def(
          "update", [](Scaler& self, Maybe<Number> scale) { self.in_turn([&] { self.update(scale); }); },
          "new_scale"_a = nb::none(),
          "Ends the iteration, after every optimiser's `step`, and adjusts the scale or sets it to `new_scale`.")
      .def("is_enabled", &Scaler::is_enabled, "Whether anything is scaled.")
      .def("get_scale", &Scaler::get_scale, "The scale, or 1 if the scaler is not enabled.")
      .def("get_growth_factor", &Scaler::get_growth_factor, "What the scale grows by.")
      .def("get_backoff_factor", &Scaler::get_backoff_factor, "What an overflow multiplies the scale by.")
      .def("get_growth_interval", &Scaler::get_growth_interval, "After how many finite iterations the scale grows.")
      .def("set_growth_factor", &Scaler::set_growth_factor, "new_factor"_a, "Changes `growth_factor`.")
      .def("set_backoff_factor", &Scaler::set_backoff_factor, "new_factor"_a, "Changes `backoff_factor`.")
      .def("set_growth_interval", &Scaler::set_growth_interval, "new_interval"_a, "Changes `growth_interval`.")
      .def("state_dict", &scaler_state, "The scale, the options and the count towards growth; empty if not enabled.")
      .def("load_state_dict", &load_scaler_state, "state_dict"_a,
           "Takes what `state_dict` gave, unless the scaler is not enabled.");
}

}  // namespace

void bind_amp(Operations& operations) {
  nb::module_& module = operations.module();
  module.def(
      "is_autocast_enabled", [](Maybe<Device> device) { return is_autocast_enabled(device.value_or("cuda")); },
      "device_type"_a = nb::none(), "Whether autocast is on for this thread and a type of device, by default CUDA.");
  module.def("set_autocast_enabled", &set_autocast_enabled, "device_type"_a, "enabled"_a,
             "Turns autocast on or off for this thread and a type of device. `autocast` also restores it.");
  module.def("get_autocast_dtype", &get_autocast_dtype, "device_type"_a,
             "The dtype that autocast lowers products to: at first bfloat16 on the CPU, and float16 on a GPU.");
  module.def("set_autocast_dtype", &set_autocast_dtype, "device_type"_a, "dtype"_a,
             "Sets the dtype that autocast lowers products to, for this thread and a type of device.");

  Operations amp = operations.submodule("amp", "plait._core.amp");
  nb::class_<AutocastBlock>(amp.module(), "AutocastBlock", "The base of `autocast`.")
      .def(nb::init<Device, DType, bool>())
      .def(
          "__enter__",
          [](nb::handle_t<AutocastBlock> self) {
            nb::cast<AutocastBlock&>(self).enter();
            return self;
          },
          nb::sig("def __enter__(self) -> typing.Self"))
      .def("__exit__", [](AutocastBlock& self, const nb::args&) { self.exit(); });
  bind_scaler(amp.module());
}

}  // namespace plait::python
