#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <plait/tensor.hpp>

#include "autograd/tangent.hpp"
#include "core/ref.hpp"
#include "fusion/fusion.hpp"
#include "runtime/blocks.hpp"
#include "runtime/spin_lock.hpp"

namespace plait::fusion {
struct Call;
}

namespace plait::autograd {

/// Where a tensor's gradient goes: to an output of a recorded operation, to a leaf, or nowhere.
struct Edge {
  Ref<Node> node;
  std::uint32_t output = 0;
  Tensor leaf;

  explicit operator bool() const { return node || leaf.defined(); }
};

using Hook = std::function<Tensor(const Tensor&)>;

/// Those who want to see one gradient.
struct Listeners {
  std::vector<std::shared_ptr<Hook>> hooks;
  /// The `grad()` of a tensor that retains it.
  std::weak_ptr<Tensor> retained;
  /// Passes on several threads may add to `retained`.
  mutable SpinLock retained_mutex;
};

using Gradients = InlineVector<Tensor, 3>;

/// How an operation's tangents follow from those of its inputs. With nothing set, its gradient rule is transposed,
/// which is right for any operation and costs about as much as two gradients.
struct TangentRule {
  /// Each element of the one output depends on just the element of each input that is broadcast to it.
  bool is_elementwise = false;
  /// Is given a tangent for each input, undefined for zero, and sets that of each output. It is called while the
  /// operation is recorded, and never later. A result may have a smaller shape that broadcasts, or another dtype.
  void (*compute)(const void* context, std::span<const Tensor> given, std::span<Tensor> results) = nullptr;
  const void* context = nullptr;

  /// Refers to `f`, which takes the last two arguments of `compute`.
  template <class F>
  static TangentRule of(const F& f) {
    return {false,
            [](const void* f, std::span<const Tensor> given, std::span<Tensor> results) {
              (*static_cast<const F*>(f))(given, results);
            },
            &f};
  }
};

class Packed;
class Watcher;

/// Marks the operations that this thread records, so that the Watcher can know them again, and lives as long as they
/// do. Null is no mark.
Watcher*& current_tag() noexcept;

/// A recorded operation.
class Node : public InBlock {
 public:
  /// An operand. The backward pass brings its gradient to this shape, dtype and device.
  struct Input {
    Input() noexcept {}

    Edge edge;
    Shape shape;
    DType dtype = float32;
    Device device;
    Ref<Batch> batch;
    /// Until those of the outputs have been computed.
    Ref<Tangent> tangents;
  };

  explicit Node(const char* name) : name_(name) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// Given the gradient of each output (undefined for zero, but never all of them), sets that of each input that is
  /// `wanted`. One left undefined is zero.
  virtual void backward(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results) = 0;

  /// Whether the output is just some elements of the only input. If so, `add_gradient` adds what `backward` would give
  /// to the row-major `total`, in place, and touches no others.
  virtual bool adds_to_part() const { return false; }
  virtual void add_gradient(const Tensor& /*gradient*/, const Tensor& /*total*/) {}

  // Recording: first the inputs and saved values, then the outputs.

  /// Returns whether a gradient goes to it, or a tangent comes from it.
  bool add_input(const Operand& operand);
  /// Keeps `value` for `backward`. It may be one of the `outputs`.
  void save(const Operand& value, std::span<const Tensor> outputs);
  /// Gives the floating ones among `outputs` their tangents, and if a gradient goes to an input makes this their
  /// history.
  void set_outputs(std::span<const Tensor> outputs, const TangentRule& rule = {});
  bool has_history() const { return has_history_; }

  /// Saved value number `i`; a number comes back as a 0-d tensor fit to go with `gradient`. Throws AutogradError if it
  /// has been freed or overwritten.
  Tensor saved(std::size_t i, const Tensor& gradient);
  std::size_t saved_count() const { return saved_.size(); }
  bool saves_batch() const;
  void free_saved();
  /// For a pass that keeps the graph: lets go of the values that were unpacked for it.
  void forget_unpacked();
  /// Where an output on `old` is saved, keeps `copy` instead, as it will be at that `version` of its storage. Returns
  /// whether there was any. No other thread may have this node yet.
  bool replace_saved_output(const Buffer& old, const BatchedArray& copy, std::uint64_t version);

  const char* name() const { return name_; }
  std::span<const Input> inputs() const { return inputs_; }
  std::uint32_t output_count() const { return output_count_; }
  /// Greater than that of every node behind this one.
  std::uint64_t order() const { return order_; }

  /// Its thread's `current_tag()` when it was recorded.
  Watcher* tag() const { return tag_.get(); }
  /// The call that recorded it. Null outside anomaly mode.
  const std::shared_ptr<const fusion::Call>& call() const { return call_; }

  Listeners& listeners(std::uint32_t output);
  /// Null if there are none.
  const Listeners* find_listeners(std::uint32_t output) const { return listeners_ ? &listeners_[output] : nullptr; }

  bool is_shared() const { return references_.load(std::memory_order_acquire) > 1; }
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  [[gnu::noinline]] void release() noexcept;

 private:
  // Not a Tensor: a later in-place write could point that at this node, and the two would keep each other alive.
  struct Saved {
    enum class Kind : std::uint8_t { undefined, number, input, output, freed };

    Saved() noexcept {}

    Kind kind = Kind::undefined;
    Scalar number;
    BatchedArray array;
    Ref<Tangent> tangents;
    std::uint64_t version = 0;
    Edge edge;
    /// Takes the place of `array`.
    std::shared_ptr<Packed> packed;
  };

  Tensor with_history(Tensor value, const Saved& saved);
  Tensor unpacked(const Saved& saved);
  void push_tangents(std::span<const Tensor> outputs, const TangentRule& rule);

  std::atomic<std::uint32_t> references_ = 1;
  std::uint32_t output_count_ = 0;
  /// Passes on several threads may read and free `saved_`.
  SpinLock saved_mutex_;
  bool has_history_ = false;
  bool has_tangents_ = false;
  const char* name_;
  std::uint64_t order_ = 0;
  InlineVector<Input, 2> inputs_;
  InlineVector<Saved, 2> saved_;
  std::unique_ptr<Listeners[]> listeners_;
  std::shared_ptr<Watcher> tag_;
  std::shared_ptr<const fusion::Call> call_;
};

}  // namespace plait::autograd
