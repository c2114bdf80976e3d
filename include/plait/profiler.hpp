#pragma once

// Measuring where time and memory go. See docs/debugging.md.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/device.hpp>
#include <plait/shape.hpp>

namespace plait::profiler {

/// What one event has cost, or all those of one key. Times are in microseconds. The figures named `self_` leave out
/// the events within it.
struct Cost {
  std::string key;
  std::int64_t count = 1;
  /// Deferred work counts for the operation that asked for it, and not for the one that set it off.
  double cpu_time_total = 0;
  double self_cpu_time_total = 0;
  /// What was spent waiting for a GPU to finish the work, with `ProfilerActivity::CUDA`.
  double device_time_total = 0;
  double self_device_time_total = 0;
  /// The bytes of tensors that were allocated less those that were freed, with `profile_memory`.
  std::int64_t cpu_memory_usage = 0;
  std::int64_t self_cpu_memory_usage = 0;
  std::int64_t device_memory_usage = 0;
  std::int64_t self_device_memory_usage = 0;
  /// Of the arguments that are tensors, with `record_shapes`.
  std::vector<Shape> input_shapes = {};
  /// The callers, innermost first, with `with_stack`.
  std::vector<std::string> stack = {};
  /// Whether it lies within no other event. For a sum, whether any of its events does so.
  bool is_top_level = false;
};

/// One call of an operation or of its gradient, or one stretch under a label.
struct Event : Cost {
  /// Whether it is a RecordFunction's.
  bool is_user_annotation = false;
  /// The thread that started the profile is number 1.
  std::int64_t thread = 0;
  /// The place in the list of the event that this lies within.
  std::optional<std::size_t> parent = {};
  /// By the clock, since the profile was made.
  double start = 0;
  double end = 0;
};

/// One loop over memory that did the deferred work of some events.
struct FusedPass {
  /// The place of an event in the list, and the fraction of the pass's time that it was charged.
  struct Share {
    std::size_t event;
    double fraction;
  };

  /// As those of an Event.
  std::int64_t thread = 0;
  double start = 0;
  double end = 0;
  std::vector<Share> shares = {};
};

/// A tensor's memory being allocated, or if `bytes` is negative freed.
struct MemoryChange {
  double time;
  Device device;
  std::int64_t bytes;
};

/// All that a profile has recorded, each list in the order of the clock.
struct Trace {
  std::vector<Event> events;
  std::vector<FusedPass> passes;
  std::vector<MemoryChange> memory;
};

struct GroupOptions {
  bool group_by_input_shape = false;
  /// Tells events apart by this many of their callers too.
  std::int64_t group_by_stack_n = 0;
};

/// The sum of the events of each key, in the order in which the keys first came. Steps share the key `ProfilerStep*`.
[[nodiscard]] PLAIT_API std::vector<Cost> key_averages(const std::vector<Event>& events,
                                                       const GroupOptions& options = {});

/// The sum of all, with the key `Total`.
[[nodiscard]] PLAIT_API Cost total_average(const std::vector<Cost>& rows);

struct TableOptions {
  /// The name of a figure of Cost, or `cpu_time` or `device_time` for the mean. The largest comes first. `cuda` may
  /// stand for `device`.
  std::string_view sort_by = {};
  /// Negative for all.
  std::int64_t row_limit = 100;
  std::int64_t max_src_column_width = 75;
  std::int64_t max_name_column_width = 55;
  std::int64_t max_shapes_column_width = 80;
  /// A line to put above it.
  std::string_view header = {};
  bool top_level_events_only = false;
  /// `"s"`, `"ms"` or `"us"`. By default each time has the one that suits it.
  std::string_view time_unit = {};
};

/// A table with a line for each of `rows`, and the columns in which there is anything.
[[nodiscard]] PLAIT_API std::string table(const std::vector<Cost>& rows, const TableOptions& options = {});

/// The JSON that Perfetto and `chrome://tracing` show.
[[nodiscard]] PLAIT_API std::string chrome_trace(const Trace& trace);
/// Writes that to a file. Throws FileError if it cannot.
PLAIT_API void export_chrome_trace(const Trace& trace, const std::filesystem::path& path);

/// What to time. `CUDA` stands for any GPU, and makes each operation wait for its work there.
enum class ProfilerActivity : std::uint8_t { CPU, CUDA };

/// What a profile does during one step. A cycle ends with `RECORD_AND_SAVE`.
enum class ProfilerAction : std::uint8_t { NONE, WARMUP, RECORD, RECORD_AND_SAVE };

/// The action for each step, from 0.
using Schedule = std::function<ProfilerAction(std::int64_t step)>;

struct ScheduleOptions {
  /// A cycle has this many steps of `NONE`, then of `WARMUP`, then of recording.
  std::int64_t wait = 0;
  std::int64_t warmup = 0;
  std::int64_t active = 1;
  /// The number of cycles, or 0 for no end.
  std::int64_t repeat = 0;
  /// Steps before the first cycle.
  std::int64_t skip_first = 0;
  /// Whether the first cycle goes without its `wait`.
  bool skip_first_wait = false;
};

/// A schedule of equal cycles. Throws ValueError if a count is negative, or `active` is 0.
[[nodiscard]] PLAIT_API Schedule schedule(const ScheduleOptions& options);

class Profile;

struct ProfileOptions {
  std::vector<ProfilerActivity> activities = {ProfilerActivity::CPU, ProfilerActivity::CUDA};
  /// Without one, all is recorded as one cycle.
  Schedule schedule = {};
  /// Called after each cycle.
  std::function<void(Profile&)> on_trace_ready = {};
  bool record_shapes = false;
  bool profile_memory = false;
  bool with_stack = false;
  /// Adds each cycle to the earlier ones, which it would otherwise replace.
  bool acc_events = false;
};

/// Gives a name to what this thread does while it lives, if a profile is recording.
class PLAIT_API RecordFunction {
 public:
  [[nodiscard]] explicit RecordFunction(std::string_view name);
  RecordFunction(const RecordFunction&) = delete;
  RecordFunction& operator=(const RecordFunction&) = delete;
  ~RecordFunction();

 private:
  std::uint64_t event_ = 0;
};

/// Records the operations of all threads, from when it is made. It changes no result, and nothing about what is fused,
/// but computes the deferred results that the program holds as a cycle begins and ends. Only one can record at a time:
/// another throws ValueError.
class PLAIT_API Profile {
 public:
  [[nodiscard]] explicit Profile(ProfileOptions options = {});
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  /// Drops a cycle that `stop` has not ended.
  ~Profile();

  /// Ends the cycle, if there is one, and records no more.
  void stop();
  /// Goes on after `stop`.
  void start();
  /// Goes to the next step of the schedule.
  void step();
  /// How often `step` has been called.
  [[nodiscard]] std::int64_t step_num() const noexcept { return step_num_; }
  /// What the schedule gives for this step.
  [[nodiscard]] ProfilerAction current_action() const noexcept { return action_; }

  /// Of the last cycle that has ended. These throw ValueError during the first.
  [[nodiscard]] const Trace& trace() const;
  [[nodiscard]] const std::vector<Event>& events() const { return trace().events; }
  [[nodiscard]] std::vector<Cost> key_averages(const GroupOptions& options = {}) const {
    return profiler::key_averages(events(), options);
  }
  void export_chrome_trace(const std::filesystem::path& path) const { profiler::export_chrome_trace(trace(), path); }

 private:
  void begin_step();
  void end_cycle();

  ProfileOptions options_;
  double origin_;
  std::int64_t step_num_ = 0;
  ProfilerAction action_ = ProfilerAction::RECORD;
  bool is_started_ = false;
  bool has_ended_cycle_ = false;
  /// The number of the recording that is going on, or 0.
  std::uint32_t recording_ = 0;
  std::optional<RecordFunction> step_label_;
  Trace trace_;
};

}  // namespace plait::profiler
