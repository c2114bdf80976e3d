#pragma once

#include <plait/device.hpp>

#include "kernel/backend.hpp"

namespace plait {

/// Loads the device's backend on first use. Throws DeviceError if there is no such device.
Backend& backend_of(Device device);

/// Gives back memory that came from the device's backend, unless that was in the parent of this process.
void release_on(Device device, void* memory, std::size_t bytes) noexcept;

/// As `backend_of`, for work on about `elements` elements, which is announced if it may take long.
Backend& backend_for(Device device, double elements);

}  // namespace plait
