#pragma once

// The recording that a profile makes. Any thread may call these at any time; with no recording they do nothing.

#include <cstdint>
#include <memory>
#include <span>

#include <plait/profiler.hpp>

#include "runtime/call_site.hpp"

namespace plait::timeline {

/// Names an event of one recording, and nothing in a later one. 0 is none.
using EventId = std::uint64_t;

struct Settings {
  bool shapes = false;
  bool memory = false;
  bool stacks = false;
  bool waits_for_devices = false;
};

/// In microseconds.
double now() noexcept;

/// Returns the number of the new recording, whose times count from `origin`. Throws ValueError if there is one already.
std::uint32_t start(const Settings& settings, double origin);
/// Ends the events that are still open. Empty in a forked child, which does not record.
profiler::Trace stop(std::uint32_t recording);
/// Stops it, and keeps nothing.
void drop(std::uint32_t recording) noexcept;
Settings settings() noexcept;

enum class Kind : std::uint8_t { operation, label, pass };

/// Opens an event within the thread's innermost.
EventId begin(Kind kind, std::string_view name, std::vector<Shape> shapes = {},
              std::shared_ptr<const CallSite> site = {});
/// An event that `is_idle` is left out of the trace, unless another ran within it or it was charged for a pass.
void end(EventId event, bool is_idle = false) noexcept;
/// The thread's innermost open event.
EventId current() noexcept;

/// The work that an event has put into a pass, in any unit.
struct Work {
  EventId event;
  double amount;
};
/// Opens a pass, whose time is shared among the events that put `work` into it. Work of no event of this recording, and
/// `own` work, count for the thread's innermost.
EventId begin_pass(std::span<const Work> work, double own);

/// Charges a wait for a GPU to the thread's innermost event.
void note_device_time(double waited) noexcept;
/// Charges memory to `owner`, or if that is none to the thread's innermost event.
void note_memory(Device device, std::int64_t bytes, EventId owner = 0) noexcept;

}  // namespace plait::timeline
