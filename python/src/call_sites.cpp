// Python's stack as the place of a call.

#include <unordered_set>

#include "gil.hpp"
#include "observing.hpp"
#include "runtime/call_site.hpp"

namespace plait::python {
namespace {

/// The library may free a site on any thread and under its locks, so that holds no Python object.
class PythonSite final : public CallSite {
 public:
  PythonSite() {
    // Frame objects are made on demand, which must not set off a collection and its finalisers here.
    const bool was_collecting = PyGC_Disable() != 0;
    const nb::error_scope earlier_error;
    nb::object frame = nb::steal(reinterpret_cast<PyObject*>(PyThreadState_GetFrame(PyThreadState_Get())));
    while (frame.is_valid() && callers_.size() < kMostCallers) {
      auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
      const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
      const auto* fields = reinterpret_cast<const PyCodeObject*>(code.ptr());
      callers_.push_back({kept_text(fields->co_filename), kept_text(fields->co_name), PyFrame_GetLineNumber(raw)});
      frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
    }
    if (was_collecting) PyGC_Enable();
  }

  std::vector<std::string> frames() const override {
    std::vector<std::string> lines;
    lines.reserve(callers_.size());
    for (const auto& [file, function, line] : callers_)
      lines.push_back(fmt::format("{}({}): {}", file, line, function));
    return lines;
  }

  std::string describe() const override {
    const HoldGil gil;
    nb::list callers;
    for (const auto& [file, function, line] : callers_) callers.append(nb::make_tuple(file, line, function));
    const nb::object words = nb::module_::import_("plait.autograd.anomaly_mode").attr("_describe_callers");
    return nb::cast<std::string>(call_python(words, nb::make_tuple(callers)));
  }

  void annotate(const std::exception& error, const std::string& note) const override {
    const auto* raised = dynamic_cast<const nb::python_error*>(&error);
    if (raised == nullptr) return;
    const HoldGil gil;
    raised->value().attr("add_note")(note);
  }

 private:
  static constexpr std::size_t kMostCallers = 128;

  struct Caller {
    const char* file;
    const char* function;
    int line;
  };

  /// A program has few names, so each is kept once and for good. The GIL guards them.
  static const char* kept_text(PyObject* name) {
    static auto* const kept = new std::unordered_set<std::string>;
    const char* text = PyUnicode_AsUTF8(name);
    if (text == nullptr) PyErr_Clear();
    return text != nullptr ? kept->emplace(text).first->c_str() : "?";
  }

  std::vector<Caller> callers_;
};

}  // namespace

void use_python_call_sites() {
  // Waiting for the GIL could deadlock, since the caller may hold a lock.
  set_call_site_source([]() -> std::shared_ptr<const CallSite> {
    return nb::is_alive() && PyGILState_Check() != 0 ? std::make_shared<PythonSite>() : nullptr;
  });
}

}  // namespace plait::python
