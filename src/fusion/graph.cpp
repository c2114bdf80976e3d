#include "fusion/graph.hpp"

#include <pthread.h>

#include <algorithm>

namespace plait::fusion {
namespace {

bool same_but_for_ones(const Shape& a, const Shape& b) {
  const auto squeezed = [](Shape shape) {
    shape.resize(std::remove(shape.begin(), shape.end(), 1) - shape.begin());
    return shape;
  };
  return a == b || squeezed(a) == squeezed(b);
}

bool is_filled_array(const Input& input) { return input.array.buffer && !input.array.buffer->is_pending(); }

void lock_for_fork() {
  std::unique_lock lock(graph().mutex);
  ++graph().waiting_forks;
  graph().pass_ended.wait(lock, [] { return graph().overwriting_passes == 0; });
  --graph().waiting_forks;
  lock.release();
}

void unlock_in_parent() {
  graph().mutex.unlock();
  graph().pass_ended.notify_all();
}

void unlock_in_child() {
  ++graph().era;
  graph().waiting_forks = 0;
  new (&graph().pass_ended) std::condition_variable;  // forgets the parent's waiters
  graph().mutex.unlock();
}

[[maybe_unused]] const int guards_the_graph = pthread_atfork(lock_for_fork, unlock_in_parent, unlock_in_child);

}  // namespace

Graph& graph() {
  // Never destroyed, so that tensors with static lifetime can be freed at exit.
  static Graph* const instance = new Graph;
  return *instance;
}

void attach(Buffer& node, std::unique_ptr<Pending> work, Pending* older) {
  for (Input& input : work->inputs) {
    if (!input.array.buffer) continue;
    input.reader = &node;
    input.next = input.array.buffer->readers.load(std::memory_order_relaxed);
    if (input.next != nullptr) input.next->previous = &input;
    input.array.buffer->readers.store(&input, std::memory_order_release);
  }
  Backlog& backlog = backlog_of(node.device().type());
  work->node = &node;
  work->older = older != nullptr ? older : backlog.newest;
  work->newer = std::exchange(work->older != nullptr ? work->older->newer : backlog.oldest, work.get());
  (work->newer != nullptr ? work->newer->older : backlog.newest) = work.get();
  backlog.count.store(backlog.count + 1, std::memory_order_relaxed);
  node.pending.store(work.release(), std::memory_order_release);
}

void assign(Buffer& node, Pending& work) {
  work.node = &node;
  for (Input& input : work.inputs) input.reader = &node;
  node.pending.store(&work, std::memory_order_release);
}

void exchange_work(Buffer& a, Buffer& b) {
  Pending& work_of_a = work_of(a);
  assign(a, work_of(b));
  assign(b, work_of_a);
  a.readers = b.readers.exchange(a.readers);
  for (Buffer* node : {&a, &b})
    for (Input* input = node->readers; input != nullptr; input = input->next) input->array.buffer = Ref(node);
}

std::unique_ptr<Pending> retire(Buffer& node) {
  std::unique_ptr<Pending> work(&work_of(node));
  for (Input& input : work->inputs) {
    if (!input.array.buffer) continue;
    if (input.next != nullptr) input.next->previous = input.previous;
    if (input.previous != nullptr) {
      input.previous->next = input.next;
    } else {
      input.array.buffer->readers.store(input.next, std::memory_order_release);
    }
  }
  Backlog& backlog = backlog_of(node.device().type());
  (work->older != nullptr ? work->older->newer : backlog.oldest) = work->newer;
  (work->newer != nullptr ? work->newer->older : backlog.newest) = work->older;
  backlog.count.store(backlog.count - 1, std::memory_order_relaxed);
  node.pending.store(nullptr, std::memory_order_release);
  return work;
}

Nodes nodes_under(Buffer& root) {
  const std::uint64_t walk = ++graph().walks;
  const auto is_new = [&](const Input& input) {
    return input.array.buffer && input.array.buffer->is_pending() && work_of(*input.array.buffer).walk != walk;
  };
  Nodes order;
  Nodes path{&root};
  while (!path.empty()) {
    Pending& work = work_of(*path.back());
    work.walk = walk;
    const Input* next = std::find_if(work.inputs.begin(), work.inputs.end(), is_new);
    if (next != work.inputs.end() && !work.producer) {
      path.push_back(next->array.buffer.get());
    } else {
      work.place = order.size();
      order.push_back(path.back());
      path.pop_back();
    }
  }
  return order;
}

Cost own_cost(const Pending& work) {
  const Formula& formula = work.formula;
  if (work.producer) {
    Cost cost{.steps = 1, .inputs = 1};
    for (const Input& input : work.inputs) cost.bytes += input.array.buffer->bytes();
    return cost;
  }
  Cost cost{.steps = formula.operands == formula.result ? 1 : 2, .inputs = formula.op == Op::position ? 1 : 0};
  for (const Input& input : work.inputs) {
    if (!input.array.buffer) ++cost.steps;
    if (input.array.buffer && input.array.dtype() != formula.operands) ++cost.steps;
    if (is_filled_array(input)) {
      ++cost.steps;
      ++cost.inputs;
      cost.bytes += input.array.buffer->bytes();
    }
  }
  return cost;
}

Cost exact_cost(const Nodes& nodes) {
  Cost cost;
  InlineVector<const Array*, 32> seen;
  for (const Buffer* node : nodes) {
    const Pending& work = work_of(*node);
    const Cost own = own_cost(work);
    cost = {cost.steps + own.steps, cost.inputs + own.inputs, cost.bytes + own.bytes};
    if (work.producer) continue;
    for (const Input& input : work.inputs) {
      if (!is_filled_array(input)) continue;
      const Array& array = input.array;
      const auto same_buffer = [&](const Array* other) { return other->buffer == array.buffer; };
      const auto same_array = [&](const Array* other) { return other->lies_on(array); };
      if (std::any_of(seen.begin(), seen.end(), same_buffer)) cost.bytes -= array.buffer->bytes();
      if (std::any_of(seen.begin(), seen.end(), same_array)) {
        --cost.steps;
        --cost.inputs;
      } else {
        seen.push_back(&array);
      }
    }
  }
  return cost;
}

Shape used_strides(const Shape& shape, const Shape& strides) {
  Shape used;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (shape[d] != 1) used.push_back(strides[d]);
  return used;
}

bool can_inline(const Array& x, const Shape& shape) {
  const Pending& work = work_of(*x.buffer);
  if (x.buffer->is_encoded() || x.reinterprets() || work.float_mode != FloatMode::current()) return false;
  if (!work.strides.empty())
    return same_but_for_ones(x.shape(), work.shape) && same_but_for_ones(work.shape, shape) &&
           used_strides(x.shape(), x.layout.strides) == used_strides(work.shape, work.strides);
  return x.is_whole() && x.numel() == numel(shape) && (work.flat || same_but_for_ones(work.shape, shape));
}

}  // namespace plait::fusion

// It is in no Backlog and no pass can take it in, so nothing ever reads from it.
plait::fusion::Pending& plait::detail::Buffer::endless_work() {
  static fusion::Pending* const work = [] {
    auto* const made = new fusion::Pending;
    made->formula = {Op::load, float32, float32};
    return made;
  }();
  return *work;
}

[[gnu::noinline]] void plait::detail::Buffer::destroy_pending() noexcept {
  using namespace fusion;
  // Room for every operand of the longest pending expression, since freeing must not allocate.
  InlineVector<Buffer*, 256> dead{this};
  while (!dead.empty()) {
    Buffer* buffer = dead.back();
    dead.pop_back();
    if (buffer->is_pending()) {
      std::unique_lock lock(graph().mutex);
      const std::unique_ptr<Pending> work = retire(*buffer);
      lock.unlock();
      for (Input& input : work->inputs)
        if (Buffer* operand = input.array.buffer.leak(); operand != nullptr && operand->drop_reference())
          dead.push_back(operand);
    }
    buffer->free();
  }
}
