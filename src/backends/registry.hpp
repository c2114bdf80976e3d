#pragma once

#include <plait/device.hpp>

#include "kernel/backend.hpp"

namespace plait {

/// Loads the device's backend on first use. Throws DeviceError if there is no such device.
Backend& backend_of(Device device);

/// As `backend_of`, for work on about `elements` elements, which is announced if it may take long.
Backend& backend_for(Device device, double elements);

}  // namespace plait
