#pragma once

// Telling one kind of scheduler's state from another's, for the C++ classes and the Python ones. A kind is the name of
// the class that gives the schedule.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace plait::optim {

/// The numbers that a standard scheduler saves, by their names in PyTorch. Any other kind has none.
std::span<const char* const> arguments_of(std::string_view kind);

struct SavedScheduler {
  /// Absent in a state from PyTorch, or of version 1.
  std::optional<std::string> kind;
  std::set<std::string> names;
};

/// Throws ValueError if `saved` is not of `kind`, whose scheduler has `attributes`.
void check_scheduler_kind(const std::string& kind, const std::set<std::string>& attributes,
                          const SavedScheduler& saved);

}  // namespace plait::optim
