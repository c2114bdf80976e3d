#pragma once

// A long composition pays for each of its steps on a small array. Replaying it pays once: its first call records the
// steps, by deferring them on stand-ins, and later calls run their loops over a few buffers on the stack.

#include <functional>
#include <optional>

#include "fusion/fusion.hpp"
#include "runtime/float_mode.hpp"

namespace plait::fusion {

/// All that decides the steps of a composition.
struct ReplayKey {
  void (*function)();
  /// The bits of the numbers that it is given.
  std::array<std::uint64_t, 2> settings;
  std::array<DType, 2> dtypes;
  FloatMode float_mode = FloatMode::current();

  friend bool operator==(const ReplayKey&, const ReplayKey&) = default;
};

/// What `compose` gives for the one or two `inputs`, with the same bits. Nothing unless those are small, row-major, of
/// one shape and on the CPU, and the composition is elementwise and reads no value.
std::optional<Array> replay(const ReplayKey& key, std::span<const Array* const> inputs,
                            const std::function<Array(std::span<const Array>)>& compose);

}  // namespace plait::fusion
