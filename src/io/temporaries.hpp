#pragma once

// The files that saves write before they rename them, and the removal of those whose savers were killed.

#include <sys/types.h>

#include <optional>
#include <string>

#include "io/descriptor.hpp"

namespace plait::io {

inline constexpr const char* kCannotCreate = "cannot create a file in its folder";

/// A new file that is removed unless it is renamed. Whenever it has a name it is locked, and that name tells which
/// system's lock this is, so that other savers can tell when its own has died.
class Temporary {
 public:
  /// `folder` must stay open.
  Temporary(int folder, mode_t mode);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  int descriptor() const { return file_->get(); }
  void rename_to(const char* name);

 private:
  bool try_unnamed(mode_t mode);
  bool try_named(mode_t mode);
  std::string new_name() const;

  int folder_;
  /// Whether the file system grants locks.
  bool locks_ = true;
  std::optional<Descriptor> file_;
  std::string name_;
};

/// Removes the temporaries of dead savers from `folder`. The time of `fresh` is that of the file system's own clock.
void remove_abandoned(int folder, const Temporary& fresh);

}  // namespace plait::io
