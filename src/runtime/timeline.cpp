#include "runtime/timeline.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "core/fail.hpp"
#include "runtime/memory_meter.hpp"
#include "runtime/observers.hpp"

namespace plait::timeline {
namespace {

using Place = std::optional<std::size_t>;

/// Until the recording stops, only the `self_` figures of its event are kept.
struct Entry {
  profiler::Event event;
  Kind kind = Kind::operation;
  std::shared_ptr<const CallSite> site;
  /// Of a pass.
  std::vector<profiler::FusedPass::Share> shares;
  /// The clock's time for the events within it.
  double nested_time = 0;
  bool is_open = true;
  bool is_idle = false;
};

struct Recording {
  Place place_of(EventId id) const { return id >> 32 == number ? Place(id & UINT32_MAX) : std::nullopt; }
  EventId id_of(Place place) const { return place ? EventId{number} << 32 | *place : 0; }

  /// That of the calling thread, from 1.
  std::int64_t thread() {
    const auto [found, is_new] = threads.try_emplace(std::this_thread::get_id(), std::ssize(threads) + 1);
    if (threads.size() > open.size()) open.resize(threads.size());
    return found->second;
  }

  /// A pass counts only if it is asked for.
  Place innermost(bool or_pass = false) const noexcept {
    const auto found = threads.find(std::this_thread::get_id());
    if (found == threads.end() || found->second > std::ssize(open)) return {};
    const std::vector<std::size_t>& places = open[found->second - 1];
    const auto last = std::find_if(places.rbegin(), places.rend(),
                                   [&](std::size_t place) { return or_pass || entries[place].kind != Kind::pass; });
    return last != places.rend() ? Place(*last) : std::nullopt;
  }

  EventId begin(Entry entry) {
    entry.event.thread = thread();
    entry.event.parent = innermost(true);
    std::vector<std::size_t>& places = open[entry.event.thread - 1];
    places.reserve(places.size() + 1);
    profiler::Event& event = entries.emplace_back(std::move(entry)).event;
    places.push_back(entries.size() - 1);
    event.start = now() - origin;
    return id_of(places.back());
  }

  void end(std::size_t place, double time) noexcept {
    Entry& entry = entries[place];
    profiler::Event& event = entry.event;
    entry.is_open = false;
    event.end = std::max(time - origin, event.start);
    std::vector<std::size_t>& places = open[event.thread - 1];
    // A generator or a coroutine may leave a label while a later one is open.
    const auto next = places.erase(std::ranges::find(places, place));
    if (next != places.end()) entries[*next].event.parent = event.parent;
    if (event.parent) entries[*event.parent].nested_time += event.end - event.start;
  }

  std::uint32_t number;
  Settings settings;
  double origin;
  /// A parent comes before its children.
  std::deque<Entry> entries = {};
  std::vector<profiler::MemoryChange> memory = {};
  std::unordered_map<std::thread::id, std::int64_t> threads = {};
  /// For each thread, innermost last.
  std::vector<std::vector<std::size_t>> open = {};
};

// Nothing that takes another of plait's locks is done under this one.
constinit std::mutex recording_mutex;
constinit Recording* active_recording = nullptr;
constinit std::uint32_t recordings_made = 0;

std::unique_ptr<Recording> take_recording() noexcept {
  set_observed_by(Observer::profiler, false);
  if (active_recording != nullptr && active_recording->settings.memory) end_counting_small_storages();
  return std::unique_ptr<Recording>(std::exchange(active_recording, nullptr));
}

// Another thread may have been changing the recording, so a child leaves it untouched.
[[maybe_unused]] const int stops_recording_in_a_child = pthread_atfork(nullptr, nullptr, [] {
  new (&recording_mutex) std::mutex;
  [[maybe_unused]] const Recording* abandoned = take_recording().release();
});

/// Returns `f(recording)`, or if there is none a value-initialised result.
template <class F>
auto with_recording(const F& f) {
  using Result = std::invoke_result_t<F, Recording&>;
  if (!is_observed_by(Observer::profiler)) return Result();
  const std::lock_guard lock(recording_mutex);
  return active_recording != nullptr ? f(*active_recording) : Result();
}

/// Null unless that one is going on.
std::unique_ptr<Recording> take_recording(std::uint32_t number) noexcept {
  return with_recording([&](const Recording& active) { return active.number == number ? take_recording() : nullptr; });
}

/// Gives each event the time that it spent outside others, and its shares of the passes.
void charge_times(std::deque<Entry>& entries) {
  for (Entry& entry : entries) {
    profiler::Event& event = entry.event;
    event.self_cpu_time_total =
        std::max(event.end - event.start - entry.nested_time - event.self_device_time_total, 0.0);
    // An event's work is deferred, so its passes come after it.
    for (const auto& [place, fraction] : entry.shares) {
      entries[place].event.self_cpu_time_total += fraction * event.self_cpu_time_total;
      entries[place].event.self_device_time_total += fraction * event.self_device_time_total;
      entries[place].is_idle = false;
    }
  }
}

/// Fills in the totals, and makes each parent an event that stays in the trace.
void add_up(std::deque<Entry>& entries) {
  for (std::size_t place = entries.size(); place-- > 0;) {
    Entry& entry = entries[place];
    profiler::Event& event = entry.event;
    if (entry.kind == Kind::pass) continue;
    while (event.parent && entries[*event.parent].kind == Kind::pass)
      event.parent = entries[*event.parent].event.parent;
    event.cpu_time_total += event.self_cpu_time_total;
    event.device_time_total += event.self_device_time_total;
    event.cpu_memory_usage += event.self_cpu_memory_usage;
    event.device_memory_usage += event.self_device_memory_usage;
    entry.is_idle &= event.cpu_memory_usage == 0 && event.device_memory_usage == 0;
    if (!event.parent) continue;
    Entry& parent = entries[*event.parent];
    if (entry.is_idle) {
      parent.event.self_cpu_time_total += event.cpu_time_total;
      parent.event.self_device_time_total += event.device_time_total;
      continue;
    }
    parent.is_idle = false;
    parent.event.cpu_time_total += event.cpu_time_total;
    parent.event.device_time_total += event.device_time_total;
    parent.event.cpu_memory_usage += event.cpu_memory_usage;
    parent.event.device_memory_usage += event.device_memory_usage;
  }
}

profiler::Trace trace_of(Recording& recording) {
  charge_times(recording.entries);
  add_up(recording.entries);
  profiler::Trace trace{{}, {}, std::move(recording.memory)};
  std::vector<std::size_t> new_places;
  for (Entry& entry : recording.entries) {
    profiler::Event& event = entry.event;
    new_places.push_back(trace.events.size());
    if (entry.kind == Kind::pass) {
      for (auto& share : entry.shares) share.event = new_places[share.event];
      trace.passes.push_back({event.thread, event.start, event.end, std::move(entry.shares)});
    } else if (!entry.is_idle) {
      if (event.parent) event.parent = new_places[*event.parent];
      event.is_top_level = !event.parent;
      if (entry.site) event.stack = entry.site->frames();
      trace.events.push_back(std::move(event));
    }
  }
  return trace;
}

}  // namespace

double now() noexcept {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::uint32_t start(const Settings& settings, double origin) {
  const std::lock_guard lock(recording_mutex);
  if (active_recording != nullptr) fail<ValueError>("profile: another profile is recording; stop that one first");
  auto recording = std::make_unique<Recording>(Recording{++recordings_made, settings, origin});
  recording->thread();
  active_recording = recording.release();
  if (settings.memory) begin_counting_small_storages();
  set_observed_by(Observer::profiler, true);
  return active_recording->number;
}

profiler::Trace stop(std::uint32_t number) {
  const std::unique_ptr<Recording> recording = take_recording(number);
  if (!recording) return {};
  const double time = now();
  for (const std::vector<std::size_t>& places : recording->open)
    while (!places.empty()) recording->end(places.back(), time);
  return trace_of(*recording);
}

void drop(std::uint32_t number) noexcept { take_recording(number); }

Settings settings() noexcept {
  return with_recording([](const Recording& recording) { return recording.settings; });
}

EventId begin(Kind kind, std::string_view name, std::vector<Shape> shapes, std::shared_ptr<const CallSite> site) {
  return with_recording([&](Recording& recording) {
    Entry entry;
    entry.kind = kind;
    entry.site = std::move(site);
    entry.event.key = name;
    entry.event.input_shapes = std::move(shapes);
    entry.event.is_user_annotation = kind == Kind::label;
    return recording.begin(std::move(entry));
  });
}

void end(EventId event, bool is_idle) noexcept {
  if (event == 0) return;
  const double time = now();
  with_recording([&](Recording& recording) {
    const Place place = recording.place_of(event);
    if (!place || !recording.entries[*place].is_open) return;
    recording.entries[*place].is_idle = is_idle;
    recording.end(*place, time);
  });
}

EventId current() noexcept {
  return with_recording([](const Recording& recording) { return recording.id_of(recording.innermost()); });
}

EventId begin_pass(std::span<const Work> work, double own) {
  return with_recording([&](Recording& recording) {
    Entry entry;
    entry.kind = Kind::pass;
    const Place trigger = recording.innermost();
    double total = 0;
    const auto add = [&](Place place, double amount) {
      if (amount <= 0) return;
      total += amount;
      if (!place) place = trigger;
      if (!place) return;
      auto share = std::ranges::find(entry.shares, *place, &profiler::FusedPass::Share::event);
      if (share == entry.shares.end()) share = entry.shares.insert(share, {*place, 0});
      share->fraction += amount;
    };
    for (const auto& [event, amount] : work) add(recording.place_of(event), amount);
    add(trigger, own);
    for (auto& share : entry.shares) share.fraction /= total;
    return recording.begin(std::move(entry));
  });
}

void note_device_time(double waited) noexcept {
  with_recording([&](Recording& recording) {
    if (const Place place = recording.innermost(true)) recording.entries[*place].event.self_device_time_total += waited;
  });
}

void note_memory(Device device, std::int64_t bytes, EventId owner) noexcept try {
  with_recording([&](Recording& recording) {
    if (!recording.settings.memory || bytes == 0 || device.is_meta()) return;
    Place place = recording.place_of(owner);
    if (!place) place = recording.innermost();
    if (place) {
      profiler::Event& event = recording.entries[*place].event;
      (device.is_cpu() ? event.self_cpu_memory_usage : event.self_device_memory_usage) += bytes;
    }
    recording.memory.push_back({now() - recording.origin, device, bytes});
  });
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): freeing memory must not fail for want of a sample
}

}  // namespace plait::timeline
