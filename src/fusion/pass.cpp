#include "fusion/pass.hpp"

#include <algorithm>

#include "fusion/direct.hpp"
#include "fusion/emit.hpp"
#include "fusion/pinned.hpp"
#include "fusion/timed_pass.hpp"
#include "runtime/long_work.hpp"

namespace plait::fusion {
namespace {

/// The strides with which a pass over `shape` reads `layout`, an operand of a node of `node_shape`.
Shape strides_in_pass(const Layout& layout, const Shape& node_shape, const Shape& shape) {
  if (node_shape == shape) return layout.broadcast_strides(shape);
  if (layout.numel() > 1 && is_flat(layout, numel(shape))) return dense_strides(shape);
  Shape strides;
  strides.resize(shape.size(), 0);
  if (layout.numel() == 1) return strides;
  // The two shapes differ only in dimensions of size 1.
  const Shape own = layout.broadcast_strides(node_shape);
  for (std::size_t d = 0, from = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    while (node_shape[from] == 1) ++from;
    strides[d] = own[from++];
  }
  return strides;
}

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

/// Whether two results of as many elements have one dtype, and lie in the same order.
bool lie_alike(const Pending& a, DType dtype, const Shape& shape, const Shape& strides) {
  if (a.formula.result != dtype || a.strides.empty() != strides.empty()) return false;
  return strides.empty() || used_strides(a.shape, a.strides) == used_strides(shape, strides);
}
bool lie_alike(const Pending& a, const Pending& b) { return lie_alike(a, b.formula.result, b.shape, b.strides); }
bool lie_alike(const Pending& a, const Array& b) { return lie_alike(a, b.dtype(), b.shape(), b.layout.strides); }

/// The strides with which a pass over `shape` reaches the result of `work`.
Shape result_strides(const Pending& work, const Shape& shape) {
  return work.strides.empty() ? dense_strides(shape) : strides_in_pass(work.layout(), work.shape, shape);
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
      emit_nodes();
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
  if (Obstacle obstacle = choose_product(purpose); obstacle.node) return obstacle;

  choose_stored(purpose, targets);
  // Nodes are bounded when they are made, but each one stored since may have become an input of its own.
  const Cost cost = exact_cost(nodes_);
  if (cost.steps < Program::kMostSteps && cost.inputs <= Program::kMostInputs && stored_.size() < Program::kMostOutputs)
    return {};
  return {Ref(nodes_[(nodes_.size() - 1) / 2])};
}

Pass::Obstacle Pass::choose_product(Purpose purpose) {
  // For each node, the product that is under it. Where two meet, the first is finished with its own epilogue.
  Nodes products;
  for (Buffer* node : nodes_) {
    const Pending& work = work_of(*node);
    Buffer *product = work.producer ? node : nullptr, *way_to_it = nullptr;
    for (const Input& input : work.inputs) {
      Buffer* operand = input.array.buffer.get();
      Buffer* other = operand != nullptr && operand->is_pending() ? products[work_of(*operand).place] : nullptr;
      if (other == nullptr || other == product) continue;
      if (product != nullptr) return {Ref(way_to_it), true};
      product = other;
      way_to_it = operand;
    }
    products.push_back(product);
  }
  product_ = products.back();
  if (product_ == nullptr || stores_source(purpose)) return {};
  // An activation that is reduced, as in squeeze-and-excitation, is usually needed again.
  const bool keeps_source = purpose == Purpose::read && work_of(*nodes_.back()).prefers_channels_last;
  return {Ref(keeps_source ? nodes_.back() : product_), true};
}

// A node outlives the pass unless all its references come from nodes that are stored or die. One that does is stored
// if this is its second computation, or if it reads what is about to be overwritten. A product is never computed twice,
// and is also stored if its sums have nowhere else to go.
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
    const bool is_cheap = only_widens(*node) || (work.is_private_copy && lie_alike(goal, work.inputs[0].array));
    if (is_goal || (node == product_ && (outlives || !lie_alike(goal, work))) ||
        (outlives && ((work.computed && !is_cheap) || reads(work, targets)))) {
      stored_.push_back(node);
    } else if (outlives) {
      continue;
    }
    for (const Input& input : work.inputs)
      if (input.array.buffer && input.array.buffer->is_pending()) ++dropped[work_of(*input.array.buffer).place];
  }
}

void Pass::emit_nodes() {
  InlineVector<std::uint8_t, 32> steps;
  for (const Buffer* node : nodes_) {
    const Pending& work = work_of(*node);
    const auto access = [&](const Layout& layout, void* memory, DType dtype) {
      return Access{memory, dtype, layout.offset, strides_in_pass(layout, work.shape, program.shape)};
    };
    if (work.producer) {
      product_input_ = program.inputs.size();
      steps.push_back(program.load({nullptr, node->dtype(), 0, result_strides(work, program.shape)}));
      continue;
    }
    if (work.formula.op == Op::position) {
      steps.push_back(program.position(access(work.inputs[0].array.layout, nullptr, int64)));
      continue;
    }
    std::array<std::uint8_t, 3> arguments{};
    for (std::size_t i = 0; i < work.inputs.size(); ++i) {
      const Array& input = work.inputs[i].array;
      const Buffer* buffer = input.buffer.get();
      if (buffer == nullptr) {
        arguments[i] = emit_number(program, work.formula, i, work.inputs[i].number);
        continue;
      }
      const std::uint8_t step = buffer->is_pending()
                                    ? steps[work_of(*buffer).place]
                                    : emit_load(program, access(input.layout, buffer->memory(), input.dtype()));
      arguments[i] = emit_argument(program, work.formula, i, step);
    }
    steps.push_back(emit_formula(program, work.formula, arguments));
  }
  value = steps.back();
  for (const Buffer* node : stored_) {
    const Pending& work = work_of(*node);
    program.outputs.push_back({{nullptr, node->dtype(), 0, result_strides(work, program.shape)}, steps[work.place]});
  }
}

// The sums go to the product's own storage if that is among those stored, and else to the goal's.
void Pass::run_product() {
  const Pending& work = work_of(*product_);
  const bool is_stored = std::ranges::find(stored_, product_) != stored_.end();
  void* const sums = program.inputs[product_input_].memory = (is_stored ? product_ : stored_[0])->memory();
  if (is_stored) program.outputs.erase_at(std::ranges::find(stored_, product_) - stored_.begin());
  InlineVector<const Array*, 3> inputs;
  for (const Input& input : work.inputs) inputs.push_back(&input.array);
  ir::Epilogue epilogue{program, product_input_};
  ++statistics().products;
  statistics().operations += program.steps.size() - program.inputs.size() - program.constants.size();
  backend_for(device_, work.producer->elements);
  work.producer->run(inputs, sums, program.outputs.empty() ? nullptr : &epilogue);
}

void Pass::run() {
  if (nodes_.empty()) {
    if (!program.steps.empty()) launch(device_, program);
    return;
  }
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
    product_ != nullptr ? run_product() : launch(device_, program);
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
