#pragma once

// What a composition may ask about a device, to choose between two ways to the same result.

#include "primitives/common.hpp"

namespace plait {

/// Whether a value can be read without stalling a queue of work.
inline bool is_free_to_read(Device device) { return device.is_cpu(); }

/// Whether many small steps take no longer than one large one, which would need more memory.
inline bool has_cheap_steps(Device device) { return device.is_cpu(); }

/// Whether gathering or scattering some elements can beat a plain pass over all of them.
inline bool has_quick_picks(Device device) { return device.is_cpu(); }

/// Whether `exp2` of a whole number is known to be exact.
inline bool has_exact_powers_of_two(Device device) { return device.is_cpu(); }

/// For an operand, such as an index, that may also be on the CPU.
inline void check_same_device_or_cpu(const char* operation, In x, In other) {
  if (!other.device().is_cpu()) check_same_device(operation, x, other);
}

}  // namespace plait
