#pragma once

#include <span>

#include "fusion/graph.hpp"

namespace plait::fusion {

/// While it lives, a profile shares out the time among the operations that made the `nodes` of a pass. Those must be
/// busy, and the graph's lock free.
class TimedPass {
 public:
  /// `own_steps` and `own_outputs` are what the pass does besides computing the nodes and storing some.
  TimedPass(std::span<Buffer* const> nodes, std::span<Buffer* const> stored, std::size_t own_steps = 0,
            std::size_t own_outputs = 0);
  TimedPass(const TimedPass&) = delete;
  TimedPass& operator=(const TimedPass&) = delete;
  ~TimedPass();

 private:
  Device device_;
  std::uint64_t event_ = 0;
};

}  // namespace plait::fusion
