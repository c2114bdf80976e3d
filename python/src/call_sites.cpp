#include "call_sites.hpp"

#include <unordered_set>

#include "casters.hpp"
#include "gil.hpp"
#include "runtime/call_site.hpp"
#include "runtime/observers.hpp"
#include "runtime/timeline.hpp"

namespace plait::python {
namespace {

class PausedCollector {
 public:
  PausedCollector() = default;
  PausedCollector(const PausedCollector&) = delete;
  PausedCollector& operator=(const PausedCollector&) = delete;
  ~PausedCollector() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

/// The library may free a site on any thread and under its locks, so that holds no Python object.
class PythonSite final : public CallSite {
 public:
  PythonSite() {
    // Frame objects are made on demand, which must not set off a collection and its finalisers here.
    const PausedCollector paused;
    const nb::error_scope earlier_error;
    nb::object frame = nb::steal(reinterpret_cast<PyObject*>(PyThreadState_GetFrame(PyThreadState_Get())));
    while (frame.is_valid() && callers_.size() < kMostCallers) {
      auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
      const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
      const auto* fields = reinterpret_cast<const PyCodeObject*>(code.ptr());
      callers_.push_back({kept_text(fields->co_filename), kept_text(fields->co_name), PyFrame_GetLineNumber(raw)});
      frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
    }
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

struct KeptSite {
  const void* guard;
  std::shared_ptr<const CallSite> site;
  KeptSite* outer;
};

constinit thread_local KeptSite* kept_site = nullptr;

}  // namespace

void use_python_call_sites() {
  // Waiting for the GIL could deadlock, since the caller may hold a lock.
  set_call_site_source([]() -> std::shared_ptr<const CallSite> {
    if (nb::is_alive() && PyGILState_Check() != 0) return std::make_shared<PythonSite>();
    return kept_site != nullptr ? kept_site->site : nullptr;
  });
}

void keep_call_site(const void* guard) noexcept try {
  if (is_observed_by(Observer::anomalies) || timeline::settings().stacks)
    kept_site = new KeptSite{guard, std::make_shared<PythonSite>(), kept_site};
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the place is then unknown
}

void drop_call_site(const void* guard) noexcept {
  if (kept_site != nullptr && kept_site->guard == guard) delete std::exchange(kept_site, kept_site->outer);
}

}  // namespace plait::python
