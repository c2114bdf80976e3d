#include "autograd/node.hpp"

#include <algorithm>
#include <mutex>

#include <plait/autograd.hpp>

#include "autograd/anomaly.hpp"
#include "autograd/packing.hpp"
#include "autograd/record.hpp"
#include "autograd/watch.hpp"
#include "core/fail.hpp"
#include "runtime/in_turn.hpp"

namespace plait::autograd {

bool Node::add_input(const Operand& operand) {
  Input& input = inputs_.emplace_back();
  const Tensor* x = operand.tensor();
  if (x == nullptr || !x->defined()) return false;
  if (const Ref<Tangent>& tangents = current(*x).tangents; tangents && first_visible(tangents)) [[unlikely]] {
    input.tangents = tangents;
    has_tangents_ = true;
  }
  if (detail::modes.grad) input.edge = edge_of(*x);
  if (!input.edge) return static_cast<bool>(input.tangents);
  has_history_ = true;
  const BatchedArray& array = example_of(*x);
  input.batch = array.batch;
  input.shape = array.shape();
  input.dtype = array.dtype();
  input.device = array.device();
  if (input.edge.node) order_ = std::max(order_, input.edge.node->order_);
  return true;
}

void Node::save(const Operand& value, std::span<const Tensor> outputs) {
  Saved& saved = saved_.emplace_back();
  const Tensor* x = value.tensor();
  if (x == nullptr) {
    saved.kind = Saved::Kind::number;
    saved.number = value.number();
    return;
  }
  if (!x->defined()) return;
  saved.array = example_of(*x);
  saved.version = saved.array.buffer->version.load(std::memory_order_relaxed);
  const auto output = std::find_if(outputs.begin(), outputs.end(), [&](const Tensor& y) { return y.is_same(*x); });
  if (output != outputs.end() && x->is_floating_point()) {
    saved.kind = Saved::Kind::output;
    saved.edge.output = output - outputs.begin();
  } else {
    saved.kind = Saved::Kind::input;
    saved.edge = edge_of(*x);
    saved.tangents = impl_of(*x).tangents;
  }
  if (Packer::current == nullptr || !detail::modes.grad || saved.array.batch || saved.array.numel() == 0) return;
  saved.packed = Packer::current->pack(*x, name_);
  if (saved.packed) saved.array.buffer = {};
}

Watcher*& current_tag() noexcept {
  PLAIT_QUICK_THREAD_LOCAL thread_local Watcher* tag = nullptr;
  return tag;
}

void Node::set_outputs(std::span<const Tensor> outputs, const TangentRule& rule) {
  // A clock for each thread needs no atomics, and still runs the backward pass in the reverse of program order.
  PLAIT_QUICK_THREAD_LOCAL thread_local std::uint64_t clock = 0;
  order_ = clock = std::max(clock, order_) + 1;
  if (Watcher* tag = current_tag()) [[unlikely]]
    tag_ = tag->shared_from_this();
  output_count_ = outputs.size();
  if (is_observed()) [[unlikely]]
    call_ = recording_call(*this, outputs);
  for (std::uint32_t i = 0; i < output_count_; ++i)
    if (has_history_ && outputs[i].defined() && is_floating_point(example_of(outputs[i]).dtype()))
      impl_of(outputs[i]).set_history(Ref(this), i);
  if (has_tangents_) [[unlikely]]
    push_tangents(outputs, rule);
}

void fail_overwritten(const char* operation, const Tensor& value) {
  fail<AutogradError>(
      "backward: a {} tensor of shape {} that {} saved for its gradient has been overwritten; write to a clone() "
      "instead",
      value.dtype(), value.shape(), operation);
}

Tensor Node::saved(std::size_t i, const Tensor& gradient) {
  std::unique_lock lock(saved_mutex_);
  const Saved& saved = saved_[i];
  switch (saved.kind) {
    case Saved::Kind::undefined: return {};
    case Saved::Kind::number: return wrap(fusion::full({}, saved.number, compute_type(gradient.dtype()), Device()));
    case Saved::Kind::freed:
      fail<AutogradError>(
          "backward: the values that {} saved were freed by an earlier pass; give that pass retain_graph = true",
          name_);
    default: break;
  }
  if (saved.packed) [[unlikely]] {
    const Saved copy = saved;
    lock.unlock();  // unpacking runs a user's code
    return unpacked(copy);
  }
  const Array& now = saved.edge.leaf.defined() ? example_of(saved.edge.leaf) : saved.array;
  if (!now.lies_on(saved.array) || now.buffer->version.load(std::memory_order_relaxed) != saved.version)
    fail_overwritten(name_, wrap_batched(BatchedArray(saved.array)));
  if (saved.edge.leaf.defined()) return saved.edge.leaf;
  return with_history(wrap_batched(BatchedArray(saved.array)), saved);
}

Tensor Node::unpacked(const Saved& saved) {
  Tensor value = saved.packed->unpack().detach();
  const Tensor& leaf = saved.edge.leaf;
  if (!leaf.defined()) return with_history(std::move(value), saved);
  if (const Array& now = example_of(leaf); now.lies_on(example_of(value))) {
    if (now.buffer->version.load(std::memory_order_relaxed) != saved.version) fail_overwritten(name_, leaf);
    return leaf;
  }
  record_elementwise("unpack", value, wrt(leaf, pass_through));
  return value;
}

inline Tensor Node::with_history(Tensor value, const Saved& saved) {
  impl_of(value).tangents = saved.tangents;
  if (is_grad_enabled() && has_history_) {
    Ref<Node> node = saved.kind == Saved::Kind::output ? Ref(this) : saved.edge.node;
    if (node) impl_of(value).set_history(std::move(node), saved.edge.output);
  }
  return value;
}

bool Node::saves_batch() const {
  return std::ranges::any_of(saved_, [](const Saved& saved) { return static_cast<bool>(saved.array.batch); });
}

void Node::free_saved() {
  if (saved_.empty()) return;
  const std::lock_guard lock(saved_mutex_);
  for (Saved& saved : saved_) {
    if (saved.kind != Saved::Kind::input && saved.kind != Saved::Kind::output) continue;
    saved.kind = Saved::Kind::freed;
    saved.array.buffer = {};
    saved.tangents = {};
    saved.edge = {};
    saved.packed = {};
  }
}

void Node::forget_unpacked() {
  const std::lock_guard lock(saved_mutex_);
  for (const Saved& saved : saved_)
    if (saved.packed) saved.packed->forget();
}

bool Node::replace_saved_output(const Buffer& old, const BatchedArray& copy, std::uint64_t version) {
  bool is_saved = false;
  for (Saved& saved : saved_) {
    if (saved.kind != Saved::Kind::output || saved.array.buffer.get() != &old) continue;
    saved.array = copy;
    saved.version = version;
    is_saved = true;
  }
  return is_saved;
}

Listeners& Node::listeners(std::uint32_t output) {
  if (!listeners_) listeners_ = std::make_unique<Listeners[]>(output_count_);
  return listeners_[output];
}

void Node::release() noexcept {
  if (is_shared() && references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  destroy_in_turn(this, [](void* node) { delete static_cast<Node*>(node); });
}

}  // namespace plait::autograd
