#include "optim/scheduler_kinds.hpp"

#include "core/excerpt.hpp"
#include "core/fail.hpp"
#include "optim/schedules.hpp"

namespace plait::optim {
namespace {

/// A plain function in C++, which may be any schedule that has a class in Python.
constexpr std::string_view kUnnamedKind = "LRScheduler";

/// Without a kind, only the names of the arguments can tell.
void check_by_arguments(const std::string& kind, const std::set<std::string>& attributes, const SavedScheduler& saved) {
  // Only Python keeps this count, and it always saved the arguments.
  if (saved.names.contains("_step_count"))
    for (const char* name : arguments_of(kind))
      if (!saved.names.contains(name))
        fail<ValueError>("{}: the state lacks '{}'; is it another scheduler's?", kind, name);
  // A class of the user's own may have any attributes, and in C++ they cannot be listed.
  if (!standard_kinds().contains(kind)) return;
  for (const auto& [other, standard] : standard_kinds())
    for (const char* name : standard.arguments)
      if (saved.names.contains(name) && !attributes.contains(name))
        fail<ValueError>("{}: the state has '{}'; is it another scheduler's?", kind, name);
}

}  // namespace

std::span<const char* const> arguments_of(std::string_view kind) {
  const auto found = standard_kinds().find(kind);
  if (found == standard_kinds().end()) return {};
  return found->second.arguments;
}

void check_scheduler_kind(const std::string& kind, const std::set<std::string>& attributes,
                          const SavedScheduler& saved) {
  if (!saved.kind) return check_by_arguments(kind, attributes, saved);
  const bool are_own = !standard_kinds().contains(kind) && !standard_kinds().contains(*saved.kind);
  if (kind == *saved.kind || (are_own && (kind == kUnnamedKind || *saved.kind == kUnnamedKind))) return;
  fail<ValueError>(
      "{}: the state is that of another kind of scheduler, {}; if the class was renamed, remove '_kind' from it", kind,
      excerpt(*saved.kind));
}

}  // namespace plait::optim
