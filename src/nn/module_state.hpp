#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <unordered_map>

#include "core/names.hpp"
#include "nn/module_copies.hpp"

namespace plait::detail {

/// A registered tensor. Users assign to `tensor` through a reference, so a replacement is noticed only when it is used.
class Slot {
 public:
  /// One that is `computed` from the module's parametrisations is neither listed nor saved.
  enum class Role : std::uint8_t { parameter, buffer, transient_buffer, computed };

  Slot(std::string name, Role role) : name(std::move(name)), role(role) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() { note({}); }

  [[nodiscard]] bool is_parameter() const { return role == Role::parameter; }
  /// Takes `tensor` as meant, whether or not it requires a gradient.
  void accept() const { note(is_parameter() ? tensor : Tensor()); }
  /// Whether this is a parameter whose tensor was replaced by one that will not train, and that nobody froze.
  [[nodiscard]] bool is_frozen_unawares() const;
  /// Throws AutogradError if it is.
  void check(const std::string& path) const;

  alignas(kAnchorAlignment) Tensor tensor;
  const std::string name;
  Role role;
  /// Whether its layer can do with a quantised tensor.
  bool takes_quantized = false;
  /// While it has one, whether a floating tensor in its place would require a gradient.
  bool trains = false;
  /// The calls of `functional_call` that have replaced `tensor` for now.
  int substitutions = 0;

 private:
  void note(Tensor meant) const;

  mutable Tensor accepted_;
  /// Its address, which can be read without the lock.
  mutable std::atomic<const void*> accepted_identity_ = nullptr;
};

/// The child that holds them.
inline constexpr const char* kParametrizations = "parametrizations";

/// What the copies of a module share.
struct __attribute__((visibility("hidden"))) ModuleState {
  struct Named {
    std::string name;
    std::unique_ptr<Child> child;
    [[nodiscard]] ModuleState& state() const { return of(*child->kept); }
  };
  /// By the order of registering.
  using Hooks = std::map<std::int64_t, std::shared_ptr<Closure>>;

  static const std::shared_ptr<ModuleState>& shared(const nn::Module& module) { return module.state_; }
  static ModuleState& of(const nn::Module& module) { return *module.state_; }

  void check_new(const char* operation, const std::string& name) const;
  Tensor& add_tensor(const std::string& name, Slot::Role role, const Tensor& tensor);
  void add_child(const std::string& name, std::unique_ptr<Child> child, bool is_item);
  /// There must be one of that name.
  void remove_child(const std::string& name);
  /// Bounds the depth of every walk that recurses, `forward` and destruction included.
  void sink_to(int levels);
  void check_parameters();
  void compute_tensors();

  /// This and all that are under it, each once.
  [[nodiscard]] std::vector<ModuleState*> tree();
  /// Calls `f(path, slot)` for each defined tensor here and below, under each of its names, in PyTorch's order.
  void for_each_tensor(const std::function<void(const std::string&, const Slot&)>& f,
                       const std::string& prefix = {}) const;
  /// What `state_dict` has.
  [[nodiscard]] TensorDict stored() const;

  /// A list, because references to the tensors are handed out.
  std::list<Slot> slots;
  std::vector<Named> children;
  /// The places in `children` of a container's items.
  std::vector<std::size_t> items;
  /// Of tensors and children, each with its place in `items` or -1.
  std::unordered_map<std::string, std::int64_t> names;
  bool training = true;
  /// The most modules that have been above this. Atomic, since threads may put one module into models of their own.
  std::atomic<int> depth = 0;

  bool has_computed = false;
  /// Set while `operator()` runs `forward`, which then need not compute them again.
  bool are_computed_for_call = false;
  std::int64_t hooks_registered = 0;
  /// Of a Lambda.
  std::shared_ptr<Closure> function;

  [[nodiscard]] Hooks& hooks_of(HookKind kind) { return hooks[static_cast<std::size_t>(kind)]; }
  std::array<Hooks, 4> hooks;

  ModuleCopies copies;
};

/// The state for `copy`, which is being made from `source`: another if this thread is cloning, and else the same.
std::shared_ptr<ModuleState> state_for_copy(const nn::Module& source, nn::Module* copy);

}  // namespace plait::detail
