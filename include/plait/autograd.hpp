#pragma once

// Recording operations, running the backward pass, and writing an operation with a gradient of its own.

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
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

namespace detail {
/// Hides the tangents of `level` and above from this thread, and returns the limit that there was.
PLAIT_API std::uint64_t limit_tangents(std::uint64_t level) noexcept;
}  // namespace detail

/// As NoGrad, and stops the tangents of forward mode too.
class InferenceMode : public NoGrad {
 public:
  [[nodiscard]] InferenceMode() noexcept : limit_(detail::limit_tangents(0)) {}
  ~InferenceMode() { detail::limit_tangents(limit_); }

 private:
  std::uint64_t limit_;
};

namespace detail {
struct ListFunction;
struct ScriptedFunction;
}  // namespace detail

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
    if (const auto hook = accumulation_hook_.lock()) *hook = nullptr;
  }

 private:
  friend class plait::Tensor;
  std::weak_ptr<std::function<Tensor(const Tensor&)>> hook_;
  std::weak_ptr<std::function<void(const Tensor&)>> accumulation_hook_;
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
  /// Dimension 0 of `grad_outputs`, and then of the gradients, is a batch. One pass serves for all of it.
  bool is_grads_batched = false;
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

/// A dimension for each of some tensors, or `std::nullopt` for one that all examples share.
using MappedDims = std::vector<std::optional<std::int64_t>>;

/// The call of `vmap` that a Function's rule is to handle.
struct VmapInfo {
  std::int64_t batch_size;
  /// `"error"`, `"same"` or `"different"`.
  std::string_view randomness;
};

/// What a Function's `vmap` returns.
struct VmapResult {
  std::vector<Tensor> outputs;
  /// Where each output has its examples, or one place for all.
  MappedDims out_dims = {0};
};

}  // namespace autograd

namespace detail {

using VmapRule = std::function<autograd::VmapResult(const autograd::VmapInfo&, const autograd::MappedDims&,
                                                    const std::vector<Tensor>&)>;
/// The outputs for one example, by `rule` for the innermost `vmap` that batches an argument. Empty if none does.
PLAIT_API std::optional<std::vector<Tensor>> call_vmap_rule(const char* name, const std::vector<Tensor>& arguments,
                                                            const VmapRule& rule);

}  // namespace detail

namespace autograd {

/// What a Function's `forward` leaves for its `backward` and its `jvp`.
class PLAIT_API Context {
 public:
  /// Tensors are saved here, so that overwriting one is noticed and an output does not keep itself alive.
  void save_for_backward(std::vector<Tensor> tensors) { tensors_ = std::move(tensors); }
  /// What `saved_tensors` gives in `jvp`, if that is to differ.
  void save_for_forward(std::vector<Tensor> tensors) { for_jvp_ = std::move(tensors); }
  /// The tensors that `forward` saved, in their order.
  [[nodiscard]] const std::vector<Tensor>& saved_tensors() const noexcept { return tensors_; }
  /// Whether the gradient of `forward`'s argument number `argument` is wanted.
  [[nodiscard]] bool needs_input_grad(std::size_t argument) const { return needed_.at(argument); }
  /// Names the arguments that `forward` has written to. It must return each, and they take the function as their
  /// history.
  void mark_dirty(std::vector<Tensor> arguments) { dirty_ = std::move(arguments); }
  /// Says that no gradient flows through these outputs.
  void mark_non_differentiable(std::vector<Tensor> outputs) { constants_ = std::move(outputs); }
  /// With false, `backward` is given an undefined tensor instead of zeros for an output that received no gradient,
  /// and `jvp` for an argument that has no tangent.
  void set_materialize_grads(bool value) { materializes_ = value; }

  /// Anything that is not a tensor.
  std::map<std::string, std::any> saved_data;

 private:
  template <class>
  friend struct Function;
  friend struct detail::ListFunction;
  friend struct detail::ScriptedFunction;
  using Rule = std::vector<Tensor> (*)(Context&, const std::vector<Tensor>&);
  static std::vector<Tensor> call(const char* name, const std::vector<Tensor>& arguments,
                                  const std::function<std::vector<Tensor>(Context&)>& forward, Rule backward,
                                  const std::function<std::vector<Tensor>(Context&, const std::vector<Tensor>&)>& jvp);

  std::vector<Tensor> tensors_;
  std::vector<Tensor> for_jvp_;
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
///
/// It may have these too:
///
/// - `jvp(Context&, const std::vector<Tensor>& tangents)`, for forward mode, is given one tangent for each argument,
///   and returns one for each output.
/// - `setup_context(Context&, const std::vector<Tensor>& outputs, arguments...)` fills in the context, which `forward`
///   then does not take.
/// - `vmap(const VmapInfo&, const MappedDims& in_dims, arguments...)` returns a VmapResult with the outputs of a whole
///   batch, for a `forward` that reads elements and so cannot run under `vmap`. It needs `setup_context`.
template <class Derived>
struct Function {
  /// What `grad_fn()` and errors call the operation. `Derived` may declare its own.
  static constexpr const char* name = "Function";

  /// Calls `Derived::forward`, and records `Derived::backward` as its gradient.
  template <class... Arguments>
  static auto apply(const Arguments&... arguments) {
    using Result = decltype(plain_forward(std::declval<Context&>(), arguments...));
    const std::vector<Tensor> tensors{if_tensor(arguments)...};
    const auto forward = [&](Context& context) {
      std::optional<std::vector<Tensor>> outputs;
      if constexpr (requires { &Derived::vmap; }) {
        static_assert(has_setup_context(), "plait: a Function with vmap needs setup_context");
        const auto rule = [&](const VmapInfo& info, const MappedDims& in_dims, const std::vector<Tensor>& batches) {
          return call_vmap(info, in_dims, batches, std::index_sequence_for<Arguments...>(), arguments...);
        };
        outputs = detail::call_vmap_rule(Derived::name, tensors, rule);
      }
      if (!outputs) outputs = std::vector<Tensor>{plain_forward(context, arguments...)};
      if constexpr (has_setup_context()) Derived::setup_context(context, *outputs, arguments...);
      return std::move(*outputs);
    };
    Context::Rule jvp = nullptr;
    if constexpr (requires { &Derived::jvp; }) jvp = &Derived::jvp;
    std::vector<Tensor> outputs = Context::call(Derived::name, tensors, forward, &Derived::backward, jvp);
    if constexpr (std::is_base_of_v<Tensor, Result>) {
      return Tensor(std::move(outputs.at(0)));
    } else {
      return outputs;
    }
  }

 private:
  static constexpr bool has_setup_context() {
    return requires { &Derived::setup_context; };
  }

  template <class... Arguments>
  static auto plain_forward([[maybe_unused]] Context& context, const Arguments&... arguments) {
    if constexpr (has_setup_context()) {
      return Derived::forward(arguments...);
    } else {
      return Derived::forward(context, arguments...);
    }
  }

  template <std::size_t... I, class... Arguments>
  static VmapResult call_vmap(const VmapInfo& info, const MappedDims& in_dims, const std::vector<Tensor>& batches,
                              std::index_sequence<I...>, const Arguments&... arguments) {
    return Derived::vmap(info, in_dims, batch_if_tensor(arguments, batches[I])...);
  }

  template <class T>
  static const auto& batch_if_tensor(const T& argument, const Tensor& batch) {
    if constexpr (std::is_base_of_v<Tensor, T>) {
      return batch;
    } else {
      return argument;
    }
  }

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
