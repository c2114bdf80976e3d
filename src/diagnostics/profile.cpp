// When a profile records.

#include <algorithm>
#include <utility>

#include <plait/profiler.hpp>

#include "core/fail.hpp"
#include "fusion/pinned.hpp"
#include "runtime/observers.hpp"
#include "runtime/timeline.hpp"

namespace plait::profiler {
namespace {

bool records(ProfilerAction action) {
  return action == ProfilerAction::RECORD || action == ProfilerAction::RECORD_AND_SAVE;
}

/// A cycle would otherwise be charged for the work that came before it, and not for all of its own.
void catch_up() {
  for (const DeviceType type : {DeviceType::cpu, DeviceType::cuda, DeviceType::opencl}) fusion::compute_held(type);
}

void append(Trace& trace, Trace later) {
  const std::size_t shift = trace.events.size();
  for (Event& event : later.events) {
    if (event.parent) *event.parent += shift;
    trace.events.push_back(std::move(event));
  }
  for (FusedPass& pass : later.passes) {
    for (FusedPass::Share& share : pass.shares) share.event += shift;
    trace.passes.push_back(std::move(pass));
  }
  trace.memory.insert(trace.memory.end(), later.memory.begin(), later.memory.end());
}

}  // namespace

Schedule schedule(const ScheduleOptions& options) {
  // So that their sums cannot overflow.
  constexpr std::int64_t kMostSteps = std::int64_t{1} << 60;
  const auto [least, most] = std::minmax({options.wait, options.warmup, options.active, options.skip_first});
  if (least < 0 || most > kMostSteps || options.active == 0 || options.repeat < 0)
    fail<ValueError>(
        "schedule: counts must be from 0 to 2^60, and active at least 1; got wait={}, warmup={}, active={}, repeat={} "
        "and skip_first={}",
        options.wait, options.warmup, options.active, options.repeat, options.skip_first);
  return [options](std::int64_t step) {
    if (step < 0 || step > kMostSteps) fail<ValueError>("schedule: a step must be from 0 to 2^60, not {}", step);
    if (step < options.skip_first) return ProfilerAction::NONE;
    step += (options.skip_first_wait ? options.wait : 0) - options.skip_first;
    const std::int64_t length = options.wait + options.warmup + options.active;
    const std::int64_t place = step % length;
    if (place < options.wait || (options.repeat > 0 && step / length >= options.repeat)) return ProfilerAction::NONE;
    if (place < options.wait + options.warmup) return ProfilerAction::WARMUP;
    return place == length - 1 ? ProfilerAction::RECORD_AND_SAVE : ProfilerAction::RECORD;
  };
}

RecordFunction::RecordFunction(std::string_view name) {
  if (!is_observed_by(Observer::profiler)) return;
  event_ =
      timeline::begin(timeline::Kind::label, name, {}, timeline::settings().stacks ? current_call_site() : nullptr);
}

RecordFunction::~RecordFunction() { timeline::end(event_); }

Profile::Profile(ProfileOptions options) : options_(std::move(options)), origin_(timeline::now()) {
  if (options_.activities.empty()) fail<ValueError>("profile: activities must not be empty");
  start();
}

Profile::~Profile() {
  step_label_.reset();
  timeline::drop(recording_);
}

void Profile::start() {
  if (is_started_) return;
  if (options_.schedule) action_ = options_.schedule(step_num_);
  begin_step();
  is_started_ = true;
}

void Profile::stop() {
  is_started_ = false;
  step_label_.reset();
  end_cycle();
}

void Profile::step() {
  const ProfilerAction next = options_.schedule ? options_.schedule(step_num_ + 1) : action_;
  step_label_.reset();
  ++step_num_;
  if (std::exchange(action_, next) == ProfilerAction::RECORD_AND_SAVE || !records(next)) end_cycle();
  if (is_started_) begin_step();
}

const Trace& Profile::trace() const {
  if (recording_ != 0 && !has_ended_cycle_)
    fail<ValueError>("profile: it is still recording; read its results once it has stopped");
  return trace_;
}

void Profile::begin_step() {
  if (!records(action_)) return;
  if (recording_ == 0) {
    catch_up();
    const bool times_devices = std::ranges::count(options_.activities, ProfilerActivity::CUDA) > 0;
    recording_ =
        timeline::start({options_.record_shapes, options_.profile_memory, options_.with_stack, times_devices}, origin_);
  }
  if (options_.schedule) step_label_.emplace(fmt::format("ProfilerStep#{}", step_num_));
}

void Profile::end_cycle() {
  if (recording_ == 0) return;
  catch_up();
  Trace cycle = timeline::stop(std::exchange(recording_, 0));
  if (!options_.acc_events) trace_ = {};
  append(trace_, std::move(cycle));
  has_ended_cycle_ = true;
  if (options_.on_trace_ready) options_.on_trace_ready(*this);
}

}  // namespace plait::profiler
