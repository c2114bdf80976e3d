#include "fusion/timed_pass.hpp"

#include <algorithm>
#include <vector>

#include "fusion/observation.hpp"
#include "runtime/observers.hpp"
#include "runtime/timeline.hpp"

namespace plait::fusion {
namespace {

// The steps of one loop cannot be timed apart, so each is given a rough cost for an element, with an addition as 1.
constexpr double kReadOrWrite = 3;

double cost_of(Op op) {
  switch (op) {
    case Op::div:
    case Op::sqrt: return 3;
    case Op::fmod:
    case Op::pow:
    case Op::atan2:
    case Op::lgamma:
    case Op::philox: return 20;
    default: return op >= Op::exp && op <= Op::erfc ? 8 : 1;
  }
}

double cost_of(const Pending& work) {
  if (work.producer) return work.producer->elements / static_cast<double>(numel(work.shape));
  double cost = cost_of(work.formula.op);
  for (const Input& input : work.inputs)
    if (input.array.buffer && !input.array.buffer->is_pending())
      cost += kReadOrWrite * static_cast<double>(input.array.numel()) / static_cast<double>(numel(work.shape));
  return cost;
}

}  // namespace

TimedPass::TimedPass(std::span<Buffer* const> nodes, std::span<Buffer* const> stored, std::size_t own_steps,
                     std::size_t own_outputs)
    : device_(nodes[0]->device()) {
  if (!is_observed_by(Observer::profiler)) return;
  charge_wait_for(device_);
  std::vector<timeline::Work> work;
  for (const Buffer* node : nodes) {
    const bool is_stored = std::ranges::find(stored, node) != stored.end();
    work.push_back({work_of(*node).event, cost_of(work_of(*node)) + (is_stored ? kReadOrWrite : 0)});
  }
  event_ = timeline::begin_pass(work, static_cast<double>(own_steps) + kReadOrWrite * static_cast<double>(own_outputs));
}

TimedPass::~TimedPass() {
  if (event_ == 0) return;
  charge_wait_for(device_);
  timeline::end(event_);
}

}  // namespace plait::fusion
