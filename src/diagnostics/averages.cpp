// Sums of events.

#include <algorithm>
#include <unordered_map>

#include <plait/profiler.hpp>

#include "core/fail.hpp"

namespace plait::profiler {
namespace {

void add_cost(Cost& sum, const Cost& cost) {
  sum.count += cost.count;
  sum.cpu_time_total += cost.cpu_time_total;
  sum.self_cpu_time_total += cost.self_cpu_time_total;
  sum.device_time_total += cost.device_time_total;
  sum.self_device_time_total += cost.self_device_time_total;
  sum.cpu_memory_usage += cost.cpu_memory_usage;
  sum.self_cpu_memory_usage += cost.self_cpu_memory_usage;
  sum.device_memory_usage += cost.device_memory_usage;
  sum.self_device_memory_usage += cost.self_device_memory_usage;
  sum.is_top_level |= cost.is_top_level;
}

/// The empty sum that `event` belongs to.
Cost group_of(const Event& event, const GroupOptions& options) {
  Cost group{.key = event.key.starts_with("ProfilerStep#") ? "ProfilerStep*" : event.key, .count = 0};
  if (options.group_by_input_shape) group.input_shapes = event.input_shapes;
  const std::int64_t callers = std::min<std::int64_t>(options.group_by_stack_n, std::ssize(event.stack));
  group.stack.assign(event.stack.begin(), event.stack.begin() + callers);
  return group;
}

}  // namespace

std::vector<Cost> key_averages(const std::vector<Event>& events, const GroupOptions& options) {
  if (options.group_by_stack_n < 0)
    fail<ValueError>("key_averages: group_by_stack_n must not be negative, but is {}", options.group_by_stack_n);
  std::vector<Cost> sums;
  std::unordered_map<std::string, std::size_t> places;
  for (const Event& event : events) {
    Cost group = group_of(event, options);
    // A label does not join an operation of the same name.
    std::string identity = (event.is_user_annotation ? '+' : '-') + group.key;
    for (const Shape& shape : group.input_shapes) identity += '\0' + to_string(shape);
    for (const std::string& caller : group.stack) identity += '\0' + caller;
    const auto [place, is_new] = places.try_emplace(std::move(identity), sums.size());
    if (is_new) sums.push_back(std::move(group));
    add_cost(sums[place->second], event);
  }
  return sums;
}

Cost total_average(const std::vector<Cost>& rows) {
  Cost total{.key = "Total", .count = 0};
  for (const Cost& row : rows) add_cost(total, row);
  return total;
}

}  // namespace plait::profiler
