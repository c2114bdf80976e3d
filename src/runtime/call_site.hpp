#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

namespace plait {

/// Where a program stood when it called an operation. Taking one is quick, and it is put into words only if needed.
class CallSite {
 public:
  virtual ~CallSite() = default;

  /// A line for each caller, innermost first.
  virtual std::vector<std::string> frames() const = 0;
  /// What follows "called" in a message: the place, and then lines for all the callers.
  virtual std::string describe() const = 0;
  /// Adds `note` to an exception of the caller's own language, if that has a way.
  virtual void annotate(const std::exception& /*error*/, const std::string& /*note*/) const {}
};

/// That of the calling thread; null if it cannot be had just now.
std::shared_ptr<const CallSite> current_call_site();

/// For an interpreter, whose stack tells more than the machine's.
void set_call_site_source(std::shared_ptr<const CallSite> (*source)()) noexcept;

}  // namespace plait
