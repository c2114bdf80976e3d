#pragma once

#include <atomic>
#include <memory>

#include <plait/tensor.hpp>

#include "autograd/modes.hpp"
#include "autograd/node.hpp"
#include "fusion/fusion.hpp"
#include "runtime/blocks.hpp"
#include "runtime/spin_lock.hpp"

namespace plait {
namespace autograd {

/// What a transform's stand-in stands for; see StandIns.
struct Original {
  Tensor tensor;
  std::function<Tensor(const Tensor&)> from_stand_in;
};

}  // namespace autograd

namespace detail {

/// What a Tensor refers to: an Array, its gradient record and its tangents.
struct TensorImpl {
  /// What few tensors have.
  struct Extras : InBlock {
    /// Shared so that a node can fill it in without keeping this tensor alive.
    std::shared_ptr<Tensor> grad = std::make_shared<Tensor>();
    bool retains_grad = false;
    /// Of a leaf; any other tensor's are on its node.
    autograd::Listeners listeners;
    /// Called with a leaf once a pass has added to its gradient.
    std::vector<std::shared_ptr<std::function<void(const Tensor&)>>> accumulation_hooks;
    /// The Buffer that this tensor lives in, once `set_data` has given it another.
    Ref<Buffer> host;
    /// What Python keeps of this tensor while no object stands for it.
    std::shared_ptr<void> python_state;
    std::unique_ptr<autograd::Original> original;
  };

  explicit TensorImpl(Array&& array) noexcept : array(std::move(array)) {}
  TensorImpl(Buffer* buffer, DType dtype) noexcept : array(Ref(buffer), dtype) {}

  Extras& extras() {
    if (!extras_if_any) extras_if_any = std::make_unique<Extras>();
    return *extras_if_any;
  }

  const autograd::Original* original() const { return extras_if_any ? extras_if_any->original.get() : nullptr; }

  void set_history(Ref<autograd::Node> node, std::uint32_t node_output);
  /// Its two halves, of which the first may run out of memory and changes nothing here. That returns a new cell for a
  /// retained gradient, so that the old node no longer adds to it.
  std::shared_ptr<Tensor> retain_at(autograd::Node& node, std::uint32_t node_output) const;
  void set_history(Ref<autograd::Node> node, std::uint32_t node_output, std::shared_ptr<Tensor> retained) noexcept;

  std::atomic<std::uint32_t> references = 1;
  /// Whether this lives in the guest room of its own Buffer.
  bool is_guest = false;
  bool requires_grad = false;
  /// A view made while recording was off takes no part in its base's history.
  bool is_untracked_view = false;
  /// Guards what threads that only read this tensor may still change: its gradient, and a view's stale history.
  SpinLock mutex;
  BatchedArray array;
  Ref<autograd::Tangent> tangents;
  Ref<autograd::Node> grad_fn;
  std::uint32_t output = 0;
  /// Of a floating view: the tensor at the root of its chain of views.
  Tensor base;
  /// Counts the recorded writes to a base; a view holds the count that its `grad_fn` accounts for.
  std::atomic<std::uint64_t> rewrites = 0;
  std::unique_ptr<Extras> extras_if_any;
  /// The Python object that stands for this tensor, while there is one.
  void* wrapper = nullptr;
};

struct Internals {
  static TensorImpl* impl(const Tensor& x) noexcept { return x.impl_; }
  /// Hands the reference to the caller.
  static TensorImpl* leak(Tensor& x) noexcept { return std::exchange(x.impl_, nullptr); }
  static Tensor adopt(TensorImpl* impl) noexcept {
    Tensor x;
    x.impl_ = impl;
    return x;
  }
};

[[noreturn]] void fail_undefined();
[[noreturn]] void fail_batched();

}  // namespace detail

[[gnu::always_inline]] inline detail::TensorImpl& impl_of(const Tensor& x) {
  if (!x.defined()) detail::fail_undefined();
  return *detail::Internals::impl(x);
}

/// For the shape, dtype, device and storage. Under `vmap` its elements are those of the first example alone.
inline const BatchedArray& example_of(const Tensor& x) { return impl_of(x).array; }

/// Throws ValueError if `x` is batched, so that no kernel can take one example for all.
inline const Array& array_of(const Tensor& x) {
  const BatchedArray& array = example_of(x);
  if (array.batch) detail::fail_batched();
  return array;
}

/// A tensor with no history.
inline Tensor wrap(Array&& array) {
  static_assert(sizeof(detail::TensorImpl) <= Buffer::kGuestBytes);
  void* room = array.buffer->claim_guest_room();
  auto* impl =
      new (room != nullptr ? room : allocate_block(sizeof(detail::TensorImpl))) detail::TensorImpl(std::move(array));
  impl->is_guest = room != nullptr;
  return detail::Internals::adopt(impl);
}

inline Tensor wrap_batched(BatchedArray&& array) {
  Tensor x = wrap(std::move(static_cast<Array&>(array)));
  detail::Internals::impl(x)->array.batch = std::move(array.batch);
  return x;
}

namespace autograd {

/// Rebuilds the history and the tangents of a view whose base has been written since.
void refresh_view(const Tensor& view);

/// The record of `x`, brought up to date.
[[gnu::always_inline]] inline detail::TensorImpl& current(const Tensor& x) {
  detail::TensorImpl& impl = impl_of(x);
  if (impl.base.defined() && impl.rewrites.load(std::memory_order_acquire) != impl_of(impl.base).rewrites)
    refresh_view(x);
  return impl;
}

[[gnu::always_inline]] inline Edge edge_of(const Tensor& x) {
  const detail::TensorImpl& impl = current(x);
  if (impl.grad_fn) return {impl.grad_fn, impl.output, {}};
  return {{}, 0, impl.requires_grad ? x : Tensor()};
}

}  // namespace autograd
}  // namespace plait
