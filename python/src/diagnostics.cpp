// Anomaly mode, printing, memory statistics, and what plait.profiler and plait.testing call.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>

#include <plait/anomaly.hpp>
#include <plait/memory.hpp>
#include <plait/printing.hpp>
#include <plait/profiler.hpp>

#include "call_sites.hpp"
#include "define.hpp"
#include "diagnostics/mismatch.hpp"
#include "formats.hpp"

namespace plait::python {
namespace {

using profiler::Cost;
using profiler::Event;
using profiler::Profile;
using profiler::ProfilerAction;
using profiler::Trace;

template <class T>
nb::list list_of(const T& items) {
  nb::list list;
  for (const auto& item : items) list.append(nb::cast(item, nb::rv_policy::copy));
  return list;
}

template <class T>
std::vector<T> vector_of(const nb::list& list) {
  std::vector<T> items;
  for (const nb::handle item : list) items.push_back(nb::cast<const T&>(item));
  return items;
}

Device or_default(Maybe<Device> device) { return device.value_or(get_default_device()); }

void bind_memory(nb::module_& module) {
  const nb::call_guard<MayReleaseGil> long_work;
  const auto bind = [&]<class Result>(const char* name, Result (*function)(Device), const char* doc) {
    module.def(
        name, [function](Maybe<Device> device) { return function(or_default(device)); }, "device"_a = nb::none(), doc,
        long_work);
  };
  bind("memory_allocated", &memory_allocated, "The bytes that tensors and running kernels use on a device.");
  bind("max_memory_allocated", &max_memory_allocated, "The most of `memory_allocated` since the peaks were reset.");
  bind("memory_reserved", &memory_reserved, "`memory_allocated`, and what is kept for reuse until `empty_cache`.");
  bind("max_memory_reserved", &max_memory_reserved, "The most of `memory_reserved` since the peaks were reset.");
  bind("memory_summary", &memory_summary, "`memory_stats` as a table.");
  bind("reset_peak_memory_stats", &reset_peak_memory_stats, "Lowers the peaks to what is held now.");
  bind("reset_accumulated_memory_stats", &reset_accumulated_memory_stats,
       "Sets the sums of what has been allocated and freed to 0.");
  module.def(
      "memory_stats",
      [](Maybe<Device> device) {
        const MemoryStats stats = without_python([&] { return memory_stats(or_default(device)); });
        nb::typed<nb::dict, nb::str, nb::int_> figures;
        for (const auto& [name, stat] :
             {std::pair("allocated_bytes", stats.allocated_bytes), std::pair("reserved_bytes", stats.reserved_bytes)})
          for (const auto& [kind, bytes] : {std::pair("allocated", stat.allocated), std::pair("current", stat.current),
                                            std::pair("freed", stat.freed), std::pair("peak", stat.peak)})
            figures[fmt::format("{}.all.{}", name, kind).c_str()] = bytes;
        return figures;
      },
      "device"_a = nb::none(), "The figures of a device, under keys such as `allocated_bytes.all.peak`.");
}

void bind_settings(nb::module_& module) {
  module.def(
      "set_printoptions",
      [](Maybe<Dim> precision, Maybe<Number> threshold, Maybe<Dim> edgeitems, Maybe<Dim> linewidth,
         Maybe<std::string_view> profile, Maybe<bool> sci_mode) {
        set_printoptions({precision, threshold, edgeitems, linewidth, profile, sci_mode});
      },
      "precision"_a = nb::none(), "threshold"_a = nb::none(), "edgeitems"_a = nb::none(), "linewidth"_a = nb::none(),
      "profile"_a = nb::none(), "sci_mode"_a = nb::none(),
      R"(Changes how tensors are printed, for all threads.

One of more than `threshold` elements is shown by `edgeitems` at each end. A `profile` of "default", "short" or "full" sets the first four. Without `sci_mode`, each tensor's values decide its notation.)");
  module.def("set_anomaly_enabled", &autograd::set_detect_anomaly, "enabled"_a, "check_nan"_a = true,
             "Sets the mode of `autograd.detect_anomaly`, for all threads.");
  module.def("is_anomaly_enabled", &autograd::is_anomaly_enabled, "Whether `autograd.detect_anomaly` is on.");
  module.def("is_anomaly_check_nan_enabled", &autograd::is_anomaly_check_nan_enabled,
             "Whether `autograd.detect_anomaly`, if it is on, looks for NaN.");
}

void bind_results(nb::module_& module) {
  nb::class_<Cost>(module, "Cost", "What one event has cost, or all those of one key.")
      .def_ro("key", &Cost::key)
      .def_ro("count", &Cost::count)
      .def_ro("cpu_time_total", &Cost::cpu_time_total)
      .def_ro("self_cpu_time_total", &Cost::self_cpu_time_total)
      .def_ro("device_time_total", &Cost::device_time_total)
      .def_ro("self_device_time_total", &Cost::self_device_time_total)
      .def_ro("cpu_memory_usage", &Cost::cpu_memory_usage)
      .def_ro("self_cpu_memory_usage", &Cost::self_cpu_memory_usage)
      .def_ro("device_memory_usage", &Cost::device_memory_usage)
      .def_ro("self_device_memory_usage", &Cost::self_device_memory_usage)
      .def("shapes", [](const Cost& cost) { return list_of(cost.input_shapes); })
      .def("callers", [](const Cost& cost) { return list_of(cost.stack); });
  nb::class_<Event, Cost>(module, "Event", "One call, or one stretch under a label.")
      .def_ro("is_user_annotation", &Event::is_user_annotation)
      .def_ro("thread", &Event::thread)
      .def_ro("parent", &Event::parent)
      .def_ro("start", &Event::start)
      .def_ro("end", &Event::end);
  nb::class_<Trace>(module, "Trace", "All that a profile has recorded.")
      .def("events", [](const Trace& trace) { return list_of(trace.events); })
      .def("json", &profiler::chrome_trace)
      .def("export", &profiler::export_chrome_trace, nb::call_guard<MayReleaseGil>());
  module.def("key_averages", [](const nb::list& events, bool by_shape, Dim callers) {
    return list_of(profiler::key_averages(vector_of<Event>(events), {by_shape, callers}));
  });
  module.def("total_average", [](const nb::list& rows) { return profiler::total_average(vector_of<Cost>(rows)); });
  module.def("table", [](const nb::list& rows, std::string_view sort_by, Dim limit, Dim source, Dim name, Dim shapes,
                         std::string_view header, bool only_top, std::string_view unit) {
    return profiler::table(vector_of<Cost>(rows), {sort_by, limit, source, name, shapes, header, only_top, unit});
  });
}

/// These keep the GIL, which so guards a Profile from other threads.
void bind_recording(nb::module_& module) {
  module.def("scheduled_action", [](Dim step, Dim wait, Dim warmup, Dim active, Dim repeat, Dim skip, bool skips_wait) {
    return static_cast<int>(profiler::schedule({wait, warmup, active, repeat, skip, skips_wait})(step));
  });
  nb::class_<profiler::RecordFunction>(module, "Label", "Names a stretch of a profile while it lives.")
      .def(nb::init<std::string_view>());
  nb::class_<Profile>(module, "Profile", "Records from when it is made.")
      .def(
          "__init__",
          [](Profile* self, bool times_devices, Maybe<nb::callable> schedule, const nb::callable& on_ready, bool shapes,
             bool memory, bool stacks, bool accumulates) {
            profiler::ProfileOptions options{
                {profiler::ProfilerActivity::CPU}, {}, {}, shapes, memory, stacks, accumulates};
            if (times_devices) options.activities.push_back(profiler::ProfilerActivity::CUDA);
            if (schedule)
              options.schedule = [rule = *schedule](std::int64_t step) {
                return static_cast<ProfilerAction>(nb::cast<int>(call_python(rule, nb::make_tuple(step))));
              };
            options.on_trace_ready = [on_ready](Profile&) { call_python(on_ready, nb::tuple()); };
            new (self) Profile(std::move(options));
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("start", &Profile::start)
      .def("stop", &Profile::stop)
      .def("step", &Profile::step)
      .def("step_num", &Profile::step_num)
      .def("action", [](const Profile& profile) { return static_cast<int>(profile.current_action()); })
      .def("trace", &Profile::trace, nb::rv_policy::copy);
}

void bind_testing(nb::module_& module) {
  module.def(
      "mismatch",
      [](In actual, In expected, Maybe<Number> rtol, Maybe<Number> atol, bool equal_nan, bool device, bool dtype,
         bool stride) {
        return testing::mismatch(actual, expected, {rtol, atol, equal_nan, device, dtype, stride});
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
      nb::call_guard<MayReleaseGil>());
  module.def(
      "tolerances",
      [](DType actual, DType expected, Maybe<Number> rtol, Maybe<Number> atol) {
        const testing::Tolerances chosen = testing::tolerances_for(actual, expected, {rtol, atol});
        return std::pair(chosen.rtol, chosen.atol);
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  module.def(
      "make_tensor",
      [](const Shape& shape, DType dtype, Device device, Maybe<Scalar> low, Maybe<Scalar> high, bool requires_grad,
         bool noncontiguous, bool exclude_zero, const MemoryFormatObject* format) {
        return testing::make_tensor(
            shape, {dtype, device, low, high, requires_grad, noncontiguous, exclude_zero, format_of(format)});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
      nb::arg().none(), nb::call_guard<MayReleaseGil>());
}

}  // namespace

void bind_diagnostics(Operations& operations) {
  use_python_call_sites();
  bind_memory(operations.module());
  bind_settings(operations.module());
  Operations hidden = operations.submodule("diagnostics", "plait._core.diagnostics");
  bind_results(hidden.module());
  bind_recording(hidden.module());
  bind_testing(hidden.module());
}

}  // namespace plait::python
