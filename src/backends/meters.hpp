#pragma once

#include "runtime/memory_meter.hpp"

namespace plait {

/// Throws DeviceError if there is no such device.
MemoryMeter& meter_of(Device device);

}  // namespace plait
