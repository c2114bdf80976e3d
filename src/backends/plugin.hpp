#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/backend.hpp"

namespace plait {

struct MemoryMeter;

/// Raise this with any change to this file or to src/ir.
inline constexpr int kPluginVersion = 7;

struct FoundDevice {
  /// As opposed to a processor behind the same interface.
  bool is_gpu = true;
  /// Empty if it can be used. One that cannot keeps its number, by which other libraries know the rest.
  std::string why_unusable = {};
};

/// What the shared library of a GPU backend exports, as `extern "C" const Plugin plait_plugin`.
struct Plugin {
  int version;
  /// If there is none, throws a DeviceError that says what to install. `package_folders` hold Python's packages, some
  /// of which supply a vendor's libraries.
  std::vector<FoundDevice> (*find_devices)(std::span<const std::string> package_folders);
  /// Called once for each device that is used. The backend is never destroyed.
  Backend* (*open)(int index);
  /// Of a backend that `open` gave.
  MemoryMeter& (*meter_of)(Backend& backend);
};

}  // namespace plait
