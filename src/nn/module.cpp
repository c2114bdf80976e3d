#include <cxxabi.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <ostream>
#include <unordered_set>

#include <fmt/format.h>

#include <plait/nn/module.hpp>

#include "core/limits.hpp"
#include "nn/shared.hpp"
#include "ops/common.hpp"

namespace plait::nn {

struct __attribute__((visibility("hidden"))) Module::State {
  enum class Role : std::uint8_t { parameter, buffer, transient_buffer };
  struct Entry {
    std::string name;
    Role role;
    Tensor tensor;
  };

  /// A list, because references to the tensors are handed out.
  std::list<Entry> tensors;
  std::vector<std::pair<std::string, std::shared_ptr<Module>>> children;
  /// Of both, so that a long list is not searched for each new one.
  std::unordered_set<std::string> names;
  bool training = true;
  /// The most modules that have been above this. Atomic, since threads may put one module into models of their own.
  std::atomic<int> depth = 0;

  // By the order of registering.
  std::map<int64_t, std::function<Tensor(In)>> pre_hooks;
  std::map<int64_t, std::function<Tensor(In, In)>> hooks;
  int64_t hooks_registered = 0;

  void check_new(const char* operation, const std::string& name) const {
    if (name.empty() || name.find('.') != std::string::npos)
      fail<ValueError>(R"({}: the name "{}" is empty or has a dot)", operation, name);
    if (names.contains(name)) fail<ValueError>(R"({}: the name "{}" is already used)", operation, name);
  }

  /// Appends `member` to `members` and notes its name, or does neither.
  template <class Members>
  auto& add(Members& members, const std::string& name, typename Members::value_type member) {
    const auto noted = names.insert(name).first;
    try {
      return members.emplace_back(std::move(member));
    } catch (...) {
      names.erase(noted);
      throw;
    }
  }

  /// Bounds the depth of every walk that recurses, `forward` and destruction included.
  void sink_to(int levels) {
    if (levels <= depth) return;
    if (levels > kDeepestNesting)
      fail<ValueError>("register_module: modules would be nested more than {} deep", kDeepestNesting);
    for (const auto& [name, child] : children) child->state_->sink_to(levels + 1);
    depth = levels;
  }

  /// Calls `f(path, entry)` for each defined tensor here and below, under each of its names, in PyTorch's order.
  template <class F>
  void for_each_tensor(const F& f, const std::string& prefix = {}) const {
    for (const bool parameters : {true, false})
      for (const Entry& entry : tensors)
        if ((entry.role == Role::parameter) == parameters && entry.tensor.defined()) f(prefix + entry.name, entry);
    for (const auto& [name, child] : children) child->state_->for_each_tensor(f, prefix + name + '.');
  }

  TensorDict distinct(bool parameters) const {
    TensorDict found;
    std::unordered_set<const void*> seen;
    for_each_tensor([&](const std::string& path, const Entry& entry) {
      if ((entry.role == Role::parameter) == parameters && seen.insert(&impl_of(entry.tensor)).second)
        found.set(path, entry.tensor);
    });
    return found;
  }

  TensorDict stored() const {
    TensorDict found;
    for_each_tensor([&](const std::string& path, const Entry& entry) {
      if (entry.role != Role::transient_buffer) found.set(path, entry.tensor);
    });
    return found;
  }

  void convert(const std::function<Tensor(In)>& f) const {
    const NoGrad guard;
    for_each_tensor([&](const std::string&, const Entry& entry) {
      const Tensor converted = f(entry.tensor);
      if (converted.is_same(entry.tensor)) return;
      const Tensor gradient = entry.tensor.grad().defined() ? f(entry.tensor.grad()) : Tensor();
      plait::eval(converted);  // lets go of the old elements
      entry.tensor.set_data(converted);
      entry.tensor.set_grad(gradient);
    });
  }

  template <class Hooks>
  static std::function<void()> add_hook(const std::shared_ptr<State>& self, Hooks State::*member,
                                        typename Hooks::mapped_type hook) {
    if (!hook) fail<ValueError>("register_forward_hook: the function is empty");
    const int64_t key = self->hooks_registered++;
    (*self.*member)[key] = std::move(hook);
    return [weak = std::weak_ptr(self), member, key] {
      if (const auto state = weak.lock()) (*state.*member).erase(key);
    };
  }
};

namespace {

std::vector<Tensor> values_of(const TensorDict& tensors) {
  std::vector<Tensor> values;
  for (const auto& [name, tensor] : tensors) values.push_back(tensor);
  return values;
}

std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : type.name();
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

void print(std::string& out, const Module& module, std::size_t indent) {
  out += class_name(typeid(module)) + '(' + module.extra_repr();
  const Module::Named children = module.named_children();
  for (const auto& [name, child] : children) {
    out += fmt::format("\n{:{}}({}): ", "", indent + 2, name);
    print(out, *child, indent + 2);
  }
  out += children.empty() ? ")" : '\n' + std::string(indent, ' ') + ')';
}

}  // namespace

Module::Module() : state_(std::make_shared<State>()) {}

Tensor& Module::register_parameter(const std::string& name, In tensor, ParameterOptions options) const {
  state_->check_new("register_parameter", name);
  if (tensor.defined() && !tensor.is_leaf())
    fail<AutogradError>(R"(register_parameter: "{}" must be a leaf, and {} made it; use detach())", name,
                        tensor.grad_fn().name());
  if (tensor.defined()) tensor.requires_grad_(options.requires_grad);
  return state_->add(state_->tensors, name, {name, State::Role::parameter, tensor}).tensor;
}

Tensor& Module::register_buffer(const std::string& name, In tensor, BufferOptions options) const {
  state_->check_new("register_buffer", name);
  // A handle of its own, so that `to` leaves the caller's tensor alone.
  const Tensor own = tensor.defined() ? tensor.detach() : tensor;
  const auto role = options.persistent ? State::Role::buffer : State::Role::transient_buffer;
  return state_->add(state_->tensors, name, {name, role, own}).tensor;
}

Module& Module::add_child(const std::string& name, std::shared_ptr<Module> child, const std::type_info& given) const {
  state_->check_new("register_module", name);
  const Module& copy = *child;
  if (typeid(copy) != given)
    fail<TypeError>(R"(register_module: "{}" is a {}, but was passed as a {})", name, class_name(given),
                    class_name(typeid(copy)));
  for (const auto& [path, below] : copy.named_modules())
    if (below->state_ == state_)
      fail<ValueError>(R"(register_module: "{}" holds the module that it is added to)", name);
  copy.state_->sink_to(state_->depth + 1);
  return *state_->add(state_->children, name, {name, std::move(child)}).second;
}

TensorDict Module::named_parameters() const { return state_->distinct(true); }
TensorDict Module::named_buffers() const { return state_->distinct(false); }
std::vector<Tensor> Module::parameters() const { return values_of(named_parameters()); }
std::vector<Tensor> Module::buffers() const { return values_of(named_buffers()); }

Module::Named Module::named_children() const {
  Named children;
  std::unordered_set<const State*> seen;
  for (const auto& [name, child] : state_->children)
    if (seen.insert(child->state_.get()).second) children.emplace_back(name, child.get());
  return children;
}

Module::Named Module::named_modules() const {
  Named found;
  std::unordered_set<const State*> seen;
  for (Named waiting{{"", this}}; !waiting.empty();) {
    const auto [path, module] = waiting.back();
    waiting.pop_back();
    if (!seen.insert(module->state_.get()).second) continue;
    found.emplace_back(path, module);
    const auto& children = module->state_->children;
    for (auto child = children.rbegin(); child != children.rend(); ++child)
      waiting.emplace_back(path.empty() ? child->first : path + '.' + child->first, child->second.get());
  }
  return found;
}

TensorDict Module::state_dict() const {
  TensorDict state;
  for (const auto& [name, tensor] : state_->stored()) state.set(name, tensor.detach());
  return state;
}

IncompatibleKeys Module::load_state_dict(const TensorDict& state, LoadStateOptions options) const {
  return load_state(state_->stored(), state, options);
}

bool Module::is_training() const { return state_->training; }

void Module::train(Flag training) const {
  for (const auto& [path, module] : named_modules()) module->state_->training = training;
}

void Module::to(Device device) const {
  state_->convert([&](In x) { return x.to(device); });
}

void Module::to(DType dtype) const {
  check_floating("Module::to", dtype);
  state_->convert([&](In x) { return x.is_floating_point() ? x.to(dtype) : x; });
}

void Module::apply(const std::function<void(const Module&)>& f) const {
  for (const auto& [name, child] : named_children()) child->apply(f);
  f(*this);
}

void Module::requires_grad_(Flag requires_grad) const {
  for (In parameter : parameters()) parameter.requires_grad_(requires_grad);
}

void Module::zero_grad() const {
  for (In parameter : parameters()) parameter.zero_grad();
}

Tensor Layer::operator()(In x) const {
  const auto replace = [](Tensor& value, Tensor by) {
    if (by.defined()) value = std::move(by);
  };
  // The hooks are copied, because one may remove itself.
  Tensor input = x;
  for (const auto& [key, hook] : std::map(state_->pre_hooks)) replace(input, hook(input));
  Tensor output = forward(input);
  for (const auto& [key, hook] : std::map(state_->hooks)) replace(output, hook(input, output));
  return output;
}

HookHandle Layer::register_forward_pre_hook(std::function<Tensor(In)> hook) const {
  HookHandle handle;
  handle.remove_ = State::add_hook(state_, &State::pre_hooks, std::move(hook));
  return handle;
}

HookHandle Layer::register_forward_hook(std::function<Tensor(In, In)> hook) const {
  HookHandle handle;
  handle.remove_ = State::add_hook(state_, &State::hooks, std::move(hook));
  return handle;
}

std::string to_string(const Module& module) {
  std::string text;
  print(text, module, 0);
  return text;
}

std::ostream& operator<<(std::ostream& out, const Module& module) { return out << to_string(module); }

}  // namespace plait::nn
