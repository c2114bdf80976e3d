#pragma once

#include <plait/device.hpp>

#include "kernel/backend.hpp"

namespace plait {

/// Loads the device's backend on first use. Throws DeviceError if there is no such device.
Backend& backend_of(Device device);

}  // namespace plait
