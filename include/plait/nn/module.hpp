#pragma once

// A model is a struct whose members are registered as they are initialised; docs/modules.md has an example.

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <plait/detail/module_parts.hpp>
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
  /// The module's tensors take over the storages of the state's, with their dtypes and devices, and copy nothing.
  bool assign = false;
};

/// The names that `load_state_dict` looked for and did not find, and those that it had no place for.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// An argument whose class is `Base`, or is derived from it.
template <class Given, class Base>
concept GivenAs = std::derived_from<std::remove_cvref_t<Given>, Base>;

/// A deep copy of a module of any class. It has its own parameters, buffers, children, mode and hooks, keeps the ties
/// among them, and has no gradients. Its members, hooks and Lambdas refer to the copy. Throws TypeError if `M` is only
/// a base of the module's class, and ValueError if the copy would still use a part of the original.
template <std::derived_from<Module> M>
[[nodiscard]] M clone(const M& module) requires requires {
  module.clone();
}
{
  detail::Cloning cloning(module, detail::extent_of(module));
  M copy(module);
  cloning.finish(copy);
  return copy;
}

/// What `Module::clone` returns, for a variable of the module's class to be initialised from.
class PLAIT_API PendingClone {
 public:
  template <std::derived_from<Module> M>
  operator M() && {
    check(typeid(M));
    return nn::clone(static_cast<const M&>(source_));
  }

 private:
  friend class Module;
  explicit PendingClone(const Module& source) : source_(source) {}
  void check(const std::type_info& wanted) const;

  const Module& source_;
};

// Marks one of the library's own classes, and gives it a `clone` that returns that class.
#define PLAIT_HANDLE(Name)           \
  using Handle = Name;               \
  template <class Self = Handle>     \
  [[nodiscard]] Self clone() const { \
    return nn::clone<Self>(*this);   \
  }                                  \
  static_assert(true)

/// Parameters, buffers and other modules, by name. Like a Tensor it is a handle: copies share all of those and the
/// training mode, and `const` protects the handle alone. Any number of threads may use one while none changes or clones
/// it.
class PLAIT_API Module {
 public:
  Module();
  Module(const Module& other);
  /// Deleted, because the module that this is registered with would keep the old one.
  Module& operator=(const Module&) = delete;

  virtual ~Module();

  // Registering. A name has no dot, and is used once. An undefined tensor holds a place and is otherwise skipped. Keep
  // the reference in a member: assigning to that then replaces the tensor, as in `head.weight = embedding.weight`.

  /// Adds a tensor that is trained. Throws AutogradError unless it is a leaf. If it is later replaced by one that
  /// requires no gradient and is no module's parameter, listing the parameters or calling the layer throws that too.
  Tensor& register_parameter(const std::string& name, const Tensor& tensor, ParameterOptions options = {}) const;
  /// Adds a tensor that moves and is saved with the module, and is not trained.
  Tensor& register_buffer(const std::string& name, const Tensor& tensor, BufferOptions options = {}) const;
  /// Adds a copy of `module` as a child, and returns that. Throws TypeError if it is passed as a base of its class, and
  /// ValueError if it holds this module. A variable of a class of your own must be const or passed with `std::move`.
  template <GivenAs<Module> Given>
  std::remove_cvref_t<Given>& register_module(const std::string& name, Given&& module) const {
    return add(name, std::forward<Given>(module), false);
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
  /// its names, and a batch norm's count of batches may be left out. A tensor on the meta device needs `assign`.
  /// The weight of a layer that `nn::quantize` would quantise is quantised afterwards just if the state's is.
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
  /// Lays out the parameters, gradients and buffers that have 4 or 5 dimensions, as `Tensor::to` does.
  void to(MemoryFormat memory_format) const;
  /// Gives each tensor memory on `device`, and copies nothing into it.
  void to_empty(Device device) const;

  /// Calls `f` with each module under this one, children first, and then with this one.
  void apply(const std::function<void(const Module&)>& f) const;
  /// Unfreezes every parameter, or with `false` freezes it.
  void requires_grad_(Flag requires_grad = true) const;
  /// Drops every parameter's gradient.
  void zero_grad() const;

  /// `nn::clone`, as in `Model twin = model.clone();`. The library's own classes return the copy itself, so `auto` does
  /// for them.
  [[nodiscard]] PendingClone clone() const { return PendingClone(*this); }

  /// What printing shows in the brackets after the class's name.
  [[nodiscard]] virtual std::string extra_repr() const { return {}; }

 protected:
  /// Throws AutogradError if gradients are being recorded, and a parameter was replaced by a tensor that will get none.
  /// Computes the tensors that are parametrised.
  void check_parameters() const;

 private:
  friend struct detail::ModuleState;
  template <class, class>
  friend class detail::Items;

  /// An item is a child that a container counts.
  template <class Given, class M = std::remove_cvref_t<Given>>
  M& add(const std::string& name, Given&& module, bool is_item) const {
    static_assert(detail::Registrable<Given>,
                  "registering copies a module, so setting a member of this variable afterwards would have no effect: "
                  "pass std::move(module) and use the reference that is returned, or pass std::as_const(module)");
    return static_cast<M&>(add_child(name, std::make_unique<detail::ChildOf<M>>(module), module,
                                     !std::is_lvalue_reference_v<Given>, is_item));
  }
  Module& add_child(const std::string& name, std::unique_ptr<detail::Child> child, const Module& source,
                    bool replaces_source, bool is_item) const;
  [[nodiscard]] std::int64_t item_count() const;
  [[nodiscard]] Module& item(std::int64_t place) const;
  [[nodiscard]] Module* find_item(const std::string& name) const;

  std::shared_ptr<detail::ModuleState> state_;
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
class PLAIT_API Layer : public Module {  // NOLINT(bugprone-exception-escape): a move copies, and so allocates
 public:
  /// What the layer computes. Calling this directly skips the hooks.
  [[nodiscard]] virtual Tensor forward(const Tensor& x) const = 0;
  /// `forward`, with the hooks.
  Tensor operator()(const Tensor& x) const;

  /// Calls `hook(input)` before `forward`; what it returns, unless undefined, replaces the input.
  template <std::invocable<const Tensor&> Hook>
  HookHandle register_forward_pre_hook(Hook hook) const {
    return add_hook(detail::closure_of<1>(std::move(hook)), detail::HookKind::forward_pre);
  }
  /// Calls `hook(input, output)` after `forward`; what it returns, unless undefined, replaces the output.
  template <std::invocable<const Tensor&, const Tensor&> Hook>
  HookHandle register_forward_hook(Hook hook) const {
    return add_hook(detail::closure_of<2>(std::move(hook)), detail::HookKind::forward);
  }
  /// Calls `hook(grad_output)` when a backward pass comes to a call's result; what it returns, unless undefined,
  /// replaces that gradient.
  template <std::invocable<const Tensor&> Hook>
  HookHandle register_full_backward_pre_hook(Hook hook) const {
    return add_hook(detail::closure_of<1>(std::move(hook)), detail::HookKind::backward_pre);
  }
  /// Calls `hook(grad_input, grad_output)` when the pass has gone through the call; what it returns, unless undefined,
  /// replaces `grad_input`. That is undefined if the input requires no gradient.
  template <std::invocable<const Tensor&, const Tensor&> Hook>
  HookHandle register_full_backward_hook(Hook hook) const {
    return add_hook(detail::closure_of<2>(std::move(hook)), detail::HookKind::backward);
  }

 private:
  HookHandle add_hook(std::shared_ptr<detail::Closure> hook, detail::HookKind kind) const;
};

/// The tree of modules, one to a line.
[[nodiscard]] PLAIT_API std::string to_string(const Module& module);
PLAIT_API std::ostream& operator<<(std::ostream& out, const Module& module);

}  // namespace plait::nn
