#pragma once

#include <string>

#include "kernel/backend.hpp"

namespace plait {

/// Raise this with any change to this file or to src/kernel.
inline constexpr int kPluginVersion = 1;

/// What the shared library of a GPU backend exports, as `extern "C" const Plugin plait_plugin`.
struct Plugin {
  int version;
  /// How many devices there are; if none, `why_none` says what to install.
  int (*device_count)(std::string& why_none);
  /// Whether device `index` is a GPU, as opposed to a processor behind the same interface.
  bool (*is_gpu)(int index);
  /// Called once for each device that is used. The backend is never destroyed.
  Backend* (*open)(int index);
};

}  // namespace plait
