#pragma once

// Recording operations, running the backward pass, and writing an operation with a gradient of its own.

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <plait/tensor.hpp>

namespace plait {

/// Whether operations on this thread are recorded for gradients; true at the start.
[[nodiscard]] PLAIT_API bool is_grad_enabled() noexcept;
/// Turns recording on or off on this thread.
PLAIT_API void set_grad_enabled(bool enabled) noexcept;

/// Turns recording on or off on this thread while it lives.
class GradMode {
 public:
  [[nodiscard]] explicit GradMode(bool enabled) noexcept : before_(is_grad_enabled()) { set_grad_enabled(enabled); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode() { set_grad_enabled(before_); }

 private:
  bool before_;
};

/// Turns recording off on this thread while it lives.
struct NoGrad : GradMode {
  [[nodiscard]] NoGrad() noexcept : GradMode(false) {}
};

/// Turns recording on again on this thread while it lives.
struct EnableGrad : GradMode {
  [[nodiscard]] EnableGrad() noexcept : GradMode(true) {}
};

/// The same as NoGrad: plait has no bookkeeping that a stricter mode could spare.
using InferenceMode = NoGrad;

namespace detail {
struct ScriptedFunction;
}

namespace autograd {

/// The recorded operation that made a tensor; false for a leaf.
class PLAIT_API GradFn {
 public:
  GradFn() = default;
  explicit operator bool() const noexcept { return node_ != nullptr; }
  /// The operation's name, as in `mul`; empty for a leaf.
  [[nodiscard]] std::string name() const;
  /// What made each input.
  [[nodiscard]] std::vector<GradFn> next_functions() const;
  /// Whether both are the same recorded operation.
  friend bool operator==(const GradFn& a, const GradFn& b) noexcept { return a.node_ == b.node_; }

 private:
  friend class plait::Tensor;
  explicit GradFn(Node* node);
  std::shared_ptr<Node> node_;
};

/// What `register_hook` returns. Dropping it leaves the hook in place.
class HookHandle {
 public:
  /// Takes the hook away, if it is still there.
  void remove() const {
    if (const auto hook = hook_.lock()) *hook = nullptr;
  }

 private:
  friend class plait::Tensor;
  std::weak_ptr<std::function<Tensor(const Tensor&)>> hook_;
};

struct GradOptions {
  /// Where each output's gradient starts; ones if missing or undefined.
  std::vector<Tensor> grad_outputs = {};
  /// Keeps the saved values, for another pass; follows `create_graph` unless told.
  std::optional<bool> retain_graph = {};
  /// Records the pass itself, so that the gradients can be differentiated.
  bool create_graph = false;
  /// Gives an undefined tensor, instead of an AutogradError, for an input that no output depends on.
  bool allow_unused = false;
  /// Gives zeros for such an input.
  bool materialize_grads = false;
};

/// The gradient of the sum of `outputs` for each of `inputs`. No `grad()` is changed.
[[nodiscard]] PLAIT_API std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                                 const GradOptions& options = {});

struct PassOptions {
  /// Where each output's gradient starts; ones if missing or undefined.
  std::vector<Tensor> grad_tensors = {};
  std::optional<bool> retain_graph = {};
  bool create_graph = false;
  /// If there are any, only their `grad()` is added to.
  std::vector<Tensor> inputs = {};
};

/// `Tensor::backward` from several outputs, in one pass.
PLAIT_API void backward(const std::vector<Tensor>& outputs, const PassOptions& options = {});

/// What a Function's `forward` leaves for its `backward`.
class PLAIT_API Context {
 public:
  /// Tensors are saved here, so that overwriting one is noticed and an output does not keep itself alive.
  void save_for_backward(std::vector<Tensor> tensors) { tensors_ = std::move(tensors); }
  /// The tensors that `forward` saved, in their order.
  [[nodiscard]] const std::vector<Tensor>& saved_tensors() const noexcept { return tensors_; }
  /// Whether the gradient of `forward`'s argument number `argument` is wanted.
  [[nodiscard]] bool needs_input_grad(std::size_t argument) const { return needed_.at(argument); }
  /// Names the arguments that `forward` has written to. It must return each, and they take the function as their
  /// history.
  void mark_dirty(std::vector<Tensor> arguments) { dirty_ = std::move(arguments); }
  /// Says that no gradient flows through these outputs.
  void mark_non_differentiable(std::vector<Tensor> outputs) { constants_ = std::move(outputs); }
  /// With false, `backward` is given an undefined tensor instead of zeros for an output that received no gradient.
  void set_materialize_grads(bool value) { materializes_ = value; }

  /// Anything that is not a tensor.
  std::map<std::string, std::any> saved_data;

 private:
  template <class>
  friend struct Function;
  friend struct detail::ScriptedFunction;
  using Rule = std::vector<Tensor> (*)(Context&, const std::vector<Tensor>&);
  static std::vector<Tensor> call(const char* name, const std::vector<Tensor>& arguments,
                                  const std::function<std::vector<Tensor>(Context&)>& forward, Rule backward);

  std::vector<Tensor> tensors_;
  std::vector<Tensor> dirty_;
  std::vector<Tensor> constants_;
  std::vector<bool> needed_;
  bool materializes_ = true;
};

/// The base of an operation with a gradient of its own. `Derived` has two static functions:
///
/// - `forward(Context&, arguments...)` returns a Tensor or a `std::vector` of them, and is not recorded.
/// - `backward(Context&, const std::vector<Tensor>& gradients)` is given one gradient for each output, and returns one
///   for each argument: undefined where there is none.
template <class Derived>
struct Function {
  /// What `grad_fn()` and errors call the operation. `Derived` may declare its own.
  static constexpr const char* name = "Function";

  /// Calls `Derived::forward`, and records `Derived::backward` as its gradient.
  template <class... Arguments>
  static auto apply(const Arguments&... arguments) {
    using Result = decltype(Derived::forward(std::declval<Context&>(), arguments...));
    const auto forward = [&](Context& context) { return std::vector<Tensor>{Derived::forward(context, arguments...)}; };
    std::vector<Tensor> outputs = Context::call(Derived::name, {if_tensor(arguments)...}, forward, &Derived::backward);
    if constexpr (std::is_base_of_v<Tensor, Result>) {
      return Tensor(std::move(outputs[0]));
    } else {
      return outputs;
    }
  }

 private:
  template <class T>
  static Tensor if_tensor(const T& argument) {
    static_assert(!std::is_same_v<T, std::vector<Tensor>>, "plait: pass each tensor as an argument of its own");
    if constexpr (std::is_base_of_v<Tensor, T>) {
      return argument;
    } else {
      return {};
    }
  }
};

}  // namespace autograd
}  // namespace plait
