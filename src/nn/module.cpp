#include <algorithm>
#include <ostream>
#include <unordered_set>

#include <fmt/format.h>

#include <plait/nn/module.hpp>

#include "differentiation/backward_hooks.hpp"
#include "nn/captures.hpp"
#include "nn/module_state.hpp"
#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait::nn {
namespace {

using detail::class_name;
using detail::HookKind;
using detail::lock_modules;
using detail::ModuleState;
using detail::Slot;

TensorDict distinct_tensors(const ModuleState& state, bool parameters) {
  TensorDict found;
  std::unordered_set<const void*> seen;
  state.for_each_tensor([&](const std::string& path, const Slot& slot) {
    if (slot.is_parameter() != parameters) return;
    slot.check(path);
    if (seen.insert(identity_of(slot.tensor)).second) found.set(path, slot.tensor);
  });
  return found;
}

std::vector<Tensor> values_of(const TensorDict& tensors) {
  std::vector<Tensor> values;
  for (const auto& [name, tensor] : tensors) values.push_back(tensor);
  return values;
}

void convert_tensors(const ModuleState& state, const std::function<Tensor(In)>& f) {
  const NoGrad guard;
  state.for_each_tensor([&](const std::string&, const Slot& slot) {
    const Tensor converted = f(slot.tensor);
    if (converted.is_same(slot.tensor)) return;
    const Tensor gradient = slot.tensor.grad().defined() ? f(slot.tensor.grad()) : Tensor();
    plait::eval(converted);  // lets go of the old elements
    slot.tensor.set_data(converted);
    slot.tensor.set_grad(gradient);
  });
}

/// `value`, as each hook in turn replaces it. They are copied, because one may remove itself.
Tensor through_hooks(const ModuleState::Hooks& hooks, Tensor value, In other = {}) {
  for (const auto& [key, hook] : ModuleState::Hooks(hooks))
    if (Tensor replacement = (*hook)(value, other); replacement.defined()) value = std::move(replacement);
  return value;
}

std::optional<autograd::BackwardHooks> backward_hooks_of(ModuleState& state) {
  using List = autograd::BackwardHooks::List;
  const auto &before = state.hooks_of(HookKind::backward_pre), &after = state.hooks_of(HookKind::backward);
  if (before.empty() && after.empty()) return {};
  return autograd::BackwardHooks(
      [before](const List& output) { return List{through_hooks(before, output[0])}; },
      [after](const List& input, const List& output) { return List{through_hooks(after, input[0], output[0])}; });
}

Tensor after_hooks(ModuleState& state, In input, Tensor output) {
  // The hooks are copied, because one may remove itself.
  for (const auto& [key, hook] : ModuleState::Hooks(state.hooks_of(HookKind::forward)))
    if (Tensor replacement = (*hook)(input, output); replacement.defined()) output = std::move(replacement);
  return output;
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

Module::Module() : state_(std::make_shared<ModuleState>()) { state_->copies.add(this, nullptr); }

Module::Module(const Module& other) : state_(detail::state_for_copy(other, this)) {
  const auto lock = lock_modules();
  state_->copies.add(this, state_ == other.state_ ? &other : nullptr);
}

Module::~Module() {
  const auto lock = lock_modules();
  state_->copies.remove(this);
}

Tensor& Module::register_parameter(const std::string& name, In tensor, ParameterOptions options) const {
  state_->check_new("register_parameter", name);
  if (tensor.defined() && !tensor.is_leaf())
    fail<AutogradError>(R"(register_parameter: "{}" must be a leaf, and {} made it; use detach())", name,
                        tensor.grad_fn().name());
  if (tensor.defined()) tensor.requires_grad_(options.requires_grad);
  return state_->add_tensor(name, Slot::Role::parameter, tensor);
}

Tensor& Module::register_buffer(const std::string& name, In tensor, BufferOptions options) const {
  state_->check_new("register_buffer", name);
  // A handle of its own, so that `to` leaves the caller's tensor alone.
  const Tensor own = tensor.defined() ? tensor.detach() : tensor;
  return state_->add_tensor(name, options.persistent ? Slot::Role::buffer : Slot::Role::transient_buffer, own);
}

Module& Module::add_child(const std::string& name, std::unique_ptr<detail::Child> child, const Module& source,
                          bool replaces_source, bool is_item) const {
  state_->check_new("register_module", name);
  const std::type_info& passed = *child->extent().type;
  if (typeid(source) != passed)
    fail<TypeError>(R"(register_module: "{}" is a {}, but was passed as a {})", name, class_name(typeid(source)),
                    class_name(passed));
  detail::Child& added = *child;
  ModuleState& below = *added.kept->state_;
  if (std::ranges::count(below.tree(), state_.get()) > 0)
    fail<ValueError>(R"(register_module: "{}" holds the module that it is added to)", name);
  below.sink_to(state_->depth + 1);
  state_->add_child(name, std::move(child), is_item);
  const auto lock = lock_modules();
  below.copies.keep(added, source, replaces_source);
  return *added.kept;
}

int64_t Module::item_count() const { return std::ssize(state_->items); }

Module& Module::item(int64_t place) const {
  const int64_t count = item_count();
  if (place < -count || place >= count) fail<IndexError>("module {} is out of range for {}", place, count);
  return *state_->children[state_->items[place < 0 ? place + count : place]].child->current;
}

Module* Module::find_item(const std::string& name) const {
  const auto found = state_->names.find(name);
  return found == state_->names.end() || found->second < 0 ? nullptr : &item(found->second);
}

void Module::check_parameters() const { state_->check_parameters(); }

TensorDict Module::named_parameters() const { return distinct_tensors(*state_, true); }
TensorDict Module::named_buffers() const { return distinct_tensors(*state_, false); }
std::vector<Tensor> Module::parameters() const { return values_of(named_parameters()); }
std::vector<Tensor> Module::buffers() const { return values_of(named_buffers()); }

Module::Named Module::named_children() const {
  Named children;
  std::unordered_set<const ModuleState*> seen;
  for (const ModuleState::Named& each : state_->children)
    if (seen.insert(&each.state()).second) children.emplace_back(each.name, each.child->current);
  return children;
}

Module::Named Module::named_modules() const {
  Named found;
  std::unordered_set<const ModuleState*> seen;
  for (Named waiting{{"", this}}; !waiting.empty();) {
    const auto [path, module] = waiting.back();
    waiting.pop_back();
    if (!seen.insert(module->state_.get()).second) continue;
    found.emplace_back(path, module);
    const auto& children = module->state_->children;
    for (auto each = children.rbegin(); each != children.rend(); ++each)
      waiting.emplace_back(path.empty() ? each->name : path + '.' + each->name, each->child->current);
  }
  return found;
}

TensorDict Module::state_dict() const {
  TensorDict state;
  for (const auto& [name, tensor] : state_->stored()) state.set(name, tensor.detach());
  return state;
}

bool Module::is_training() const { return state_->training; }

void Module::train(Flag training) const {
  for (ModuleState* state : state_->tree()) state->training = training;
}

void Module::to(Device device) const {
  convert_tensors(*state_, [&](In x) { return x.to(device); });
}

void Module::to(DType dtype) const {
  check_floating("Module::to", dtype);
  convert_tensors(*state_, [&](In x) { return x.is_floating_point() ? x.to(dtype) : x; });
}

void Module::to(MemoryFormat format) const {
  convert_tensors(*state_, [&](In x) { return x.ndim() == 4 || x.ndim() == 5 ? x.to(format) : x; });
}

void Module::to_empty(Device device) const {
  convert_tensors(*state_, [&](In x) { return empty_like(x, {.device = device}); });
}

void Module::apply(const std::function<void(const Module&)>& f) const {
  for (const auto& [name, child] : named_children()) child->apply(f);
  f(*this);
}

void Module::requires_grad_(Flag requires_grad) const {
  state_->for_each_tensor([&](const std::string&, const Slot& slot) {
    if (!slot.is_parameter()) return;
    slot.tensor.requires_grad_(requires_grad);
    slot.accept();
  });
  for (ModuleState* state : state_->tree())
    for (Slot& slot : state->slots) slot.trains = requires_grad;
}

void Module::zero_grad() const {
  for (In parameter : parameters()) parameter.zero_grad();
}

Tensor Layer::operator()(In x) const {
  ModuleState& state = ModuleState::of(*this);
  // A large model's modules are out of cache at each call, so the usual one reads as little as it can.
  if (state.hooks_registered == 0 && !state.has_computed) {
    state.check_parameters();
    const Tensor input = x;  // NOLINT(performance-unnecessary-copy-initialization): `forward` may assign to `x`
    Tensor output = forward(input);
    if (state.hooks_registered == 0) return output;
    return after_hooks(state, input, std::move(output));
  }
  Tensor input = through_hooks(state.hooks_of(HookKind::forward_pre), x);
  const std::optional<autograd::BackwardHooks> backward = backward_hooks_of(state);
  if (backward) input = backward->watch_inputs({input})[0];
  state.check_parameters();
  std::optional<Scoped<bool>> computed;
  if (state.has_computed) computed.emplace(state.are_computed_for_call, true);
  Tensor output = forward(input);
  computed.reset();
  output = after_hooks(state, input, std::move(output));
  return backward ? backward->watch_outputs({output})[0] : output;
}

HookHandle Layer::add_hook(std::shared_ptr<detail::Closure> hook, HookKind kind) const {
  if (!hook) fail<ValueError>("registering a hook: the function is empty");
  const std::shared_ptr<ModuleState>& state = ModuleState::shared(*this);
  const int64_t key = state->hooks_registered++;
  HookHandle handle;
  handle.remove_ = [weak = std::weak_ptr(state), kind, key] {
    if (const auto owner = weak.lock()) owner->hooks_of(kind).erase(key);
  };
  state->hooks_of(kind)[key] = std::move(hook);
  return handle;
}

std::string to_string(const Module& module) {
  std::string text;
  print(text, module, 0);
  return text;
}

std::ostream& operator<<(std::ostream& out, const Module& module) { return out << to_string(module); }

}  // namespace plait::nn
