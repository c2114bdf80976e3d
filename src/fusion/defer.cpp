// Adding a node to the graph of pending work, within the bounds on what it may cost.

#include "fusion/graph.hpp"
#include "fusion/long_chain.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "runtime/observers.hpp"
#include "runtime/timeline.hpp"

namespace plait::fusion {
namespace {

// A node past one of these bounds is evaluated as soon as it is made. A longer chain would save little, since memory
// traffic is by then a small part of its time.
constexpr int64_t kMostSteps = 120;
constexpr int64_t kMostStepsOfLongChain = 200;
constexpr int64_t kMostInputs = 16;
// It may keep alive the larger of these: a few times its own size, or an amount too small to matter.
constexpr int64_t kKeptBytesPerElement = 48;
constexpr int64_t kKeptBytes = int64_t{16} << 20;

bool is_within(int64_t most_steps, const Cost& cost, int64_t count) {
  return cost.steps <= most_steps && cost.inputs <= kMostInputs &&
         (cost.bytes <= kKeptBytes || cost.bytes / kKeptBytesPerElement <= count);
}

bool has_same_images(const Shape& a, const Shape& b) {
  return std::min(a.size(), b.size()) >= 3 && a[0] == b[0] && a[1] == b[1];
}

}  // namespace

bool is_within_bounds(const Cost& cost, int64_t count) { return is_within(kMostSteps, cost, count); }

std::unique_ptr<Pending> new_work(const Formula& formula, const Shape& shape) {
  std::unique_ptr<Pending> work(new Pending);
  work->formula = formula;
  work->shape = shape;
  if (is_observed()) work->event = timeline::current();
  return work;
}

Array defer(std::unique_ptr<Pending> work, Device device) {
  const int64_t count = numel(work->shape);
  Array result{Buffer::unfilled(work->formula.result, count, device), work->layout()};
  const auto is_too_costly = [&](const Cost& cost) {
    return !is_within(LongChain::depth() > 0 ? kMostStepsOfLongChain : kMostSteps, cost, count);
  };

  std::unique_lock lock(graph().mutex);
  bool run_at_once = false;
  Cost cost = own_cost(*work);
  for (const Input& input : work->inputs) {
    const Buffer* operand = input.array.buffer.get();
    if (operand == nullptr) continue;
    run_at_once |= operand->exports > 0;
    work->flat &= work->producer ? work->strides.empty() : is_flat(input.array.layout, count);
    if (!operand->is_pending()) continue;
    const Pending& below = work_of(*operand);
    if (work->producer) {
      work->feeders = below.feeders + 1;
      if (work->feeders >= kMostFeeders) work->feeds_as = 0;
      continue;
    }
    work->feeds_as |= below.feeds_as;
    work->feeders = std::max(work->feeders, below.feeders);
    work->flat &= below.flat;
    work->has_product |= below.has_product;
    work->prefers_channels_last |= below.prefers_channels_last && has_same_images(below.shape, work->shape);
    cost = {cost.steps + below.cost.steps, cost.inputs + below.cost.inputs, cost.bytes + below.cost.bytes};
  }
  attach(*result.buffer, std::move(work));
  // The quick sum counts shared operands each time they are used.
  if (is_too_costly(cost)) cost = exact_cost(nodes_under(*result.buffer));
  work_of(*result.buffer).cost = cost;
  lock.unlock();

  if (run_at_once || is_too_costly(cost)) evaluate_in_any_order(*result.buffer);
  prepare_to_grow(device, kNodeBytes, result.buffer.get());
  return result;
}

}  // namespace plait::fusion
