#include "fusion/pass.hpp"

#include <algorithm>

#include "fusion/direct.hpp"
#include "fusion/emit.hpp"
#include "fusion/emit_nodes.hpp"
#include "fusion/pinned.hpp"
#include "fusion/timed_pass.hpp"
#include "runtime/long_work.hpp"

namespace plait::fusion {
namespace {

/// Pending work that reads `buffer` and is not among `except`, or null.
Ref<Buffer> find_reader(const Buffer& buffer, const Nodes& except) {
  for (const Input* input = buffer.readers; input != nullptr; input = input->next) {
    Buffer* reader = input->reader;
    if (std::find(except.begin(), except.end(), reader) != except.end()) continue;
    // A value that only feeds one other need not be stored: evaluating that one disposes of both.
    while (reader->references() == 1 && reader->readers != nullptr) reader = reader->readers.load()->reader;
    if (reader->try_retain()) return Ref<Buffer>::adopt(reader);
  }
  return {};
}

bool reads(const Pending& work, Pass::Targets targets) {
  for (const Array* target : targets)
    for (const Input& input : work.inputs)
      if (input.array.buffer == target->buffer) return true;
  return false;
}

bool stores_source(Pass::Purpose purpose) {
  return purpose == Pass::Purpose::store || purpose == Pass::Purpose::try_to_store;
}

/// Whether `node` converts a filled array to a wider dtype, which is quicker to do again than to read.
bool only_widens(const Buffer& node) {
  const Pending& work = work_of(node);
  if (work.formula.op != Op::cast) return false;
  const Array& source = work.inputs[0].array;
  return !source.buffer->is_pending() && element_size(source.dtype()) < element_size(node.dtype());
}

/// Fills `node` without a Pass, if it is one short loop over filled arrays. Leaves `lock` held only if it does not.
bool evaluate_directly(Buffer& node, std::unique_lock<std::mutex>& lock) {
  Pending& work = work_of(node);
  if (!node.device().is_cpu() || numel(work.shape) >= kDirectElements || work.busy_in == graph().era ||
      work.formula.op == Op::position || work.producer)
    return false;
  InlineVector<Argument, 3> arguments;
  for (const Input& input : work.inputs) {
    if (input.array.buffer && input.array.buffer->is_pending()) return false;
    arguments.push_back({input.array.buffer ? &input.array : nullptr, input.number});
  }
  const Array result{Ref(&node), work.layout()};
  work.busy_in = graph().era;
  lock.unlock();
  const auto end_pass = [&] {
    lock.lock();
    work.busy_in = 0;
    graph().pass_ended.notify_all();
  };
  bool is_done = false;
  try {
    Buffer* const nodes[] = {&node};
    const TimedPass timed(nodes, nodes);
    if (node.memory() == nullptr) give_memory(node);
    is_done = run_directly(work.formula, arguments, result);
  } catch (...) {
    end_pass();
    throw;
  }
  end_pass();
  if (!is_done) return false;
  ++statistics().programs;
  statistics().operations += work.formula.op == Op::constant ? 0 : 1;
  const std::unique_ptr<Pending> retired = retire(node);
  lock.unlock();
  return true;
}

void fill_pending(Buffer& buffer, Pass::Purpose purpose) {
  if (buffer.is_encoded())
    fail<TypeError>(
        "a quantised tensor can only be the weight of linear or embedding, and never changes; for any other use of its "
        "elements, call dequantize()");
  std::unique_lock lock(graph().mutex);
  if (!buffer.is_pending()) return;
  const InFloatMode as_when_made(work_of(buffer).float_mode);
  if (evaluate_directly(buffer, lock)) return;
  const Layout layout = work_of(buffer).layout();
  lock.unlock();
  Pass({Ref(&buffer), layout}, layout.shape, purpose).run();
}

}  // namespace

Pass::Pass(const Array& source, const Shape& shape, Purpose purpose, Targets targets) : device_(source.device()) {
  program.shape = shape;
  const auto is_read = [](const Array* target) { return target->buffer->readers != nullptr; };
  while (source.buffer->is_pending() || std::any_of(targets.begin(), targets.end(), is_read)) {
    detail::announce_long_work();  // another thread may be computing what this pass needs
    lock_ = std::unique_lock(graph().mutex);
    const auto [first, takes_any_order] = plan(source, purpose, targets);
    if (!first && !nodes_.empty()) {
      overwrites_ = device_.is_cpu() && !targets.empty() && !stored_.empty();
      emit();
      return;
    }
    lock_.unlock();
    if (!first) break;
    if (purpose != Purpose::try_to_store) {
      takes_any_order ? evaluate_in_any_order(*first) : evaluate(*first);
    } else if (first == source.buffer || !evaluate_unless_busy(*first)) {
      break;
    }
  }
  nodes_.clear();
  stored_.clear();
  if (!stores_source(purpose)) value = program.load(source.access(shape));
}

Pass::Obstacle Pass::plan(const Array& source, Purpose purpose, Targets targets) {
  Buffer& root = *source.buffer;
  const auto is_busy = [](const Buffer* node) { return work_of(*node).busy_in == graph().era; };
  bool is_free = false;
  graph().pass_ended.wait(lock_, [&] {
    if (!targets.empty() && graph().waiting_forks > 0) return false;
    nodes_ = root.is_pending() ? nodes_under(root) : Nodes();
    is_free = std::none_of(nodes_.begin(), nodes_.end(), is_busy);
    return is_free || purpose == Purpose::try_to_store;
  });
  if (!is_free) return {source.buffer};

  if (!nodes_.empty() && !can_inline(source, program.shape)) return {source.buffer};
  for (const Array* target : targets)
    if (Ref<Buffer> reader = find_reader(*target->buffer, nodes_)) return {reader};
  if (nodes_.empty()) return {};
  if (Obstacle obstacle = plan_product(purpose); obstacle.node) return obstacle;

  choose_stored(purpose, targets);
  // Nodes are bounded when they are made, but each one stored since may have become an input of its own.
  const Cost cost = exact_cost(nodes_);
  if (cost.steps < Program::kMostSteps && cost.inputs <= Program::kMostInputs && stored_.size() < Program::kMostOutputs)
    return {};
  return {Ref(nodes_[(nodes_.size() - 1) / 2])};
}

Pass::Obstacle Pass::plan_product(Purpose purpose) {
  product_.reset();
  const auto [product, rival] = product_under(nodes_);
  if (rival != nullptr) return {Ref(rival), true};
  if (product == nullptr) return {};
  if (!stores_source(purpose)) {
    // An activation that is reduced, as in squeeze-and-excitation, is usually needed again.
    const bool keeps_source = purpose == Purpose::read && work_of(*nodes_.back()).prefers_channels_last;
    return {Ref(keeps_source ? nodes_.back() : product), true};
  }
  if (Buffer* input = product_.emplace(*product).take_feeders()) return {Ref(input)};
  if (product_->has_feeders()) nodes_ = nodes_under(*nodes_.back());  // their walks have renumbered any shared node
  return {};
}

// A node outlives the pass unless all its references come from nodes that are stored or die. One that does is stored
// if this is its second computation, or if it reads what is about to be overwritten. A product is never computed twice.
void Pass::choose_stored(Purpose purpose, Targets targets) {
  stored_.clear();
  InlineVector<std::uint32_t, 32> dropped;
  dropped.resize(nodes_.size(), 0);
  dropped.back() = purpose == Purpose::consume ? 1 : 0;
  const Pending& goal = work_of(*nodes_.back());
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    Buffer* node = nodes_[i];
    const Pending& work = work_of(*node);
    const bool outlives = node->references() > dropped[i];
    const bool is_goal = stores_source(purpose) && node == nodes_.back();
    const bool is_cheap = only_widens(*node) || (work.is_private_copy && lies_as(goal, work.inputs[0].array));
    if (is_goal || (outlives && (work.producer || (work.computed && !is_cheap) || reads(work, targets)))) {
      stored_.push_back(node);
    } else if (outlives) {
      continue;
    }
    for (const Input& input : work.inputs)
      if (!work.producer && input.array.buffer && input.array.buffer->is_pending())
        ++dropped[work_of(*input.array.buffer).place];
  }
}

void Pass::emit() {
  const Steps steps = emit_nodes(nodes_, program);
  value = steps.back();
  for (const Buffer* node : stored_)
    program.outputs.push_back({result_access(work_of(*node), program.shape), steps[work_of(*node).place]});
  if (product_) product_->note_input(program, steps);
}

void Pass::run() {
  if (nodes_.empty()) {
    if (!program.steps.empty()) launch(device_, program);
    return;
  }
  if (product_) product_->add_feeders_to(nodes_);
  for (const Buffer* node : nodes_) work_of(*node).busy_in = graph().era;
  graph().overwriting_passes += overwrites_ ? 1 : 0;
  lock_.unlock();
  try {
    const TimedPass timed(nodes_, stored_, program.steps.size() - value - 1 + 2 * program.reductions.size(),
                          program.outputs.size() - stored_.size());
    for (std::size_t i = 0; i < stored_.size(); ++i) {
      // Memory from a failed attempt is kept for the next.
      if (stored_[i]->memory() == nullptr) give_memory(*stored_[i]);
      program.outputs[i].target.memory = stored_[i]->memory();
    }
    product_ ? product_->run(program, stored_) : launch(device_, program);
  } catch (...) {
    finish(false);
    throw;
  }
  finish(true);
}

void Pass::finish(bool succeeded) noexcept {
  InlineVector<std::unique_ptr<Pending>, Program::kMostOutputs> retired;
  lock_.lock();
  graph().overwriting_passes -= overwrites_ ? 1 : 0;
  for (const Buffer* node : nodes_) {
    work_of(*node).busy_in = 0;
    work_of(*node).computed |= succeeded;
  }
  if (succeeded)
    for (Buffer* node : stored_) retired.push_back(retire(*node));
  lock_.unlock();
  graph().pass_ended.notify_all();
}

void evaluate_pending(Buffer& buffer) { fill_pending(buffer, Pass::Purpose::store); }

bool evaluate_unless_busy(Buffer& buffer) {
  fill_pending(buffer, Pass::Purpose::try_to_store);
  return !buffer.is_pending();
}

void settle_readers(Buffer& buffer) {
  while (true) {
    std::unique_lock lock(graph().mutex);
    const Ref<Buffer> reader = find_reader(buffer, {});
    lock.unlock();
    if (!reader) return;
    evaluate(*reader);
  }
}

void begin_export(Buffer& buffer) {
  evaluate(buffer);
  ++buffer.exports;
  buffer.packed.drop();
  try {
    settle_readers(buffer);
  } catch (...) {
    --buffer.exports;
    throw;
  }
}

}  // namespace plait::fusion
