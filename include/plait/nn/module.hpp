#pragma once

// A model is a struct whose members are registered as they are initialised; docs/modules.md has an example.

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include <plait/tensor_dict.hpp>

namespace plait::nn {

struct ParameterOptions {
  bool requires_grad = true;
};

struct BufferOptions {
  /// Whether `state_dict` has it.
  bool persistent = true;
};

struct LoadStateOptions {
  /// Whether a missing or unexpected name is an error.
  bool strict = true;
};

/// The names that `load_state_dict` looked for and did not find, and those that it had no place for.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// Parameters, buffers and other modules, by name. Like a Tensor it is a handle: copies share all of those and the
/// training mode, and `const` protects the handle alone. Any number of threads may use one while none changes it.
class PLAIT_API Module {
 public:
  Module();
  Module(const Module&) = default;
  /// Deleted, because the module that this is registered with would keep the old one.
  Module& operator=(const Module&) = delete;

  virtual ~Module() = default;

  // Registering. A name has no dot, and is used once. An undefined tensor holds a place and is otherwise skipped. Keep
  // the reference in a member: assigning to that then replaces the tensor, as in `head.weight = embedding.weight`.

  /// Adds a tensor that is trained. Throws AutogradError unless it is a leaf.
  Tensor& register_parameter(const std::string& name, const Tensor& tensor, ParameterOptions options = {}) const;
  /// Adds a tensor that moves and is saved with the module, and is not trained.
  Tensor& register_buffer(const std::string& name, const Tensor& tensor, BufferOptions options = {}) const;
  /// Adds a child. Throws TypeError if `M` is only a base of its class, and ValueError if it holds this module.
  template <std::derived_from<Module> M>
  M& register_module(const std::string& name, const M& module) const {
    return static_cast<M&>(add_child(name, std::make_shared<M>(module), typeid(module)));
  }

  // Listing. Names are paths, as in `blocks.0.weight`. A tensor or module that is registered twice is listed once.

  /// The parameters, or the buffers, of this module and all that are under it.
  [[nodiscard]] TensorDict named_parameters() const;
  [[nodiscard]] TensorDict named_buffers() const;
  [[nodiscard]] std::vector<Tensor> parameters() const;
  [[nodiscard]] std::vector<Tensor> buffers() const;
  /// Modules with their names.
  using Named = std::vector<std::pair<std::string, const Module*>>;
  /// The modules that are registered with this one itself.
  [[nodiscard]] Named named_children() const;
  /// This module, with an empty name, and all that are under it.
  [[nodiscard]] Named named_modules() const;

  /// The parameters and persistent buffers under each of their names, detached but not copied.
  [[nodiscard]] TensorDict state_dict() const;
  /// Copies values in, converting their dtype and device. It first checks them all, and if any is misshapen, or when
  /// strict is missing or unexpected, lists those in a ValueError and changes nothing. A tied tensor needs only one of
  /// its names, and a batch norm's count of batches may be left out.
  IncompatibleKeys load_state_dict(const TensorDict& state, LoadStateOptions options = {}) const;

  /// Whether the module is in training mode, as it is at the start.
  [[nodiscard]] bool is_training() const;
  /// Sets the mode of this module and all that are under it.
  void train(Flag training = true) const;
  /// `train(false)`. It does not turn the recording of gradients off.
  void eval() const { train(false); }

  /// Converts each parameter, gradient and buffer in place, so an optimiser keeps working. Only floating tensors change
  /// dtype.
  void to(Device device) const;
  void to(DType dtype) const;

  /// Calls `f` with each module under this one, children first, and then with this one.
  void apply(const std::function<void(const Module&)>& f) const;
  /// Unfreezes every parameter, or with `false` freezes it.
  void requires_grad_(Flag requires_grad = true) const;
  /// Drops every parameter's gradient.
  void zero_grad() const;

  /// What printing shows in the brackets after the class's name.
  [[nodiscard]] virtual std::string extra_repr() const { return {}; }

 private:
  friend class Layer;
  struct State;

  Module& add_child(const std::string& name, std::shared_ptr<Module> child, const std::type_info& given) const;

  std::shared_ptr<State> state_;
};

/// What registering a hook returns. Dropping it leaves the hook in place.
class HookHandle {
 public:
  /// Takes the hook away, if it is still there.
  void remove() const {
    if (remove_) remove_();
  }

 private:
  friend class Layer;
  std::function<void()> remove_;
};

/// A module from one tensor to one, which can be hooked and can stand in a Sequential.
class PLAIT_API Layer : public Module {
 public:
  /// What the layer computes. Calling this directly skips the hooks.
  [[nodiscard]] virtual Tensor forward(const Tensor& x) const = 0;
  /// `forward`, with the hooks.
  Tensor operator()(const Tensor& x) const;

  /// Calls `hook` before `forward`; what it returns, unless undefined, replaces the input.
  HookHandle register_forward_pre_hook(std::function<Tensor(const Tensor& input)> hook) const;
  /// Calls `hook` after `forward`; what it returns, unless undefined, replaces the output.
  HookHandle register_forward_hook(std::function<Tensor(const Tensor& input, const Tensor& output)> hook) const;
};

/// The tree of modules, one to a line.
[[nodiscard]] PLAIT_API std::string to_string(const Module& module);
PLAIT_API std::ostream& operator<<(std::ostream& out, const Module& module);

}  // namespace plait::nn
