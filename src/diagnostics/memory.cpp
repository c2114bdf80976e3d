#include <plait/memory.hpp>

#include "backends/meters.hpp"
#include "core/fail.hpp"
#include "diagnostics/units.hpp"
#include "fusion/pinned.hpp"

namespace plait {
namespace {

/// The meter as eager code would have left it.
MemoryMeter& settled_meter(Device device) {
  MemoryMeter& meter = meter_of(device);
  static constinit std::atomic<bool> counts_small_storages = false;
  if (device.is_cpu() && !counts_small_storages.exchange(true)) begin_counting_small_storages();
  fusion::compute_held(device.type());
  return meter;
}

}  // namespace

MemoryStats memory_stats(Device device) {
  const MemoryMeter& meter = settled_meter(device);
  return {meter.allocated.read(), meter.reserved.read()};
}

std::int64_t memory_allocated(Device device) { return memory_stats(device).allocated_bytes.current; }
std::int64_t max_memory_allocated(Device device) { return memory_stats(device).allocated_bytes.peak; }
std::int64_t memory_reserved(Device device) { return memory_stats(device).reserved_bytes.current; }
std::int64_t max_memory_reserved(Device device) { return memory_stats(device).reserved_bytes.peak; }

std::string memory_summary(Device device) {
  using diagnostics::format_bytes;
  const auto line = [](const std::string& name, const std::array<std::string, 4>& cells) {
    return fmt::format("{:<10}{:>14}{:>14}{:>14}{:>14}\n", name, cells[0], cells[1], cells[2], cells[3]);
  };
  const auto row = [&](const std::string& name, const MemoryStat& stat) {
    return line(name, {format_bytes(stat.current), format_bytes(stat.peak), format_bytes(stat.allocated),
                       format_bytes(stat.freed)});
  };
  const MemoryStats stats = memory_stats(device);
  return line(to_string(device), {"Current", "Peak", "Total taken", "Total freed"}) +
         row("Allocated", stats.allocated_bytes) + row("Reserved", stats.reserved_bytes);
}

void reset_peak_memory_stats(Device device) {
  MemoryMeter& meter = settled_meter(device);
  meter.allocated.reset_peak();
  meter.reserved.reset_peak();
}

void reset_accumulated_memory_stats(Device device) {
  MemoryMeter& meter = settled_meter(device);
  meter.allocated.reset_sums();
  meter.reserved.reset_sums();
}

}  // namespace plait
