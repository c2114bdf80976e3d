#pragma once

#include <string>
#include <vector>

#include <plait/device.hpp>

#include "ir/backend.hpp"

namespace plait {

/// Loads the device's backend on first use. Throws DeviceError if there is no such device.
Backend& backend_of(Device device);

/// Makes `backend` serve the device, and returns the one that did. It must pass memory on to that one, and last until
/// it is replaced in turn. No other thread may be using the device. The small path on the CPU goes through no backend.
Backend& replace_backend(Device device, Backend& backend);

/// Gives back memory that came from the device's backend, unless that was in the parent of this process.
void release_on(Device device, void* memory, std::size_t bytes) noexcept;

/// Likewise for `Backend::end_sharing`. If `waits`, other libraries' work on the device ends first.
void end_sharing_on(Device device, void* memory, bool waits) noexcept;

/// Tells the GPU backends where Python's packages lie. Call it before any thread looks for devices.
void set_package_folders(std::vector<std::string> folders);

/// As `backend_of`, for work on about `elements` elements, which is announced if it may take long.
Backend& backend_for(Device device, double elements);

}  // namespace plait
