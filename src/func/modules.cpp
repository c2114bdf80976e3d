#include <algorithm>
#include <bit>
#include <set>

#include <plait/func/modules.hpp>

#include "nn/captures.hpp"
#include "nn/module_state.hpp"
#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait::detail {
namespace {

using Copier = std::function<std::shared_ptr<void>()>;

/// What becomes of one of a module's tensors.
struct Replacement {
  std::string name;
  Tensor tensor;
  /// Whether its names are given different tensors, or only some of them one.
  bool is_untied = false;
};
using Replacements = std::unordered_map<const void*, Replacement>;

/// Finds the members and captures that are handles to replaced tensors. C++ cannot list them, so as in `clone` they are
/// found by their values, and a copy of their owner tells by the counts of references that those are all there are.
class Handles {
 public:
  explicit Handles(const Replacements& replacements) : replacements_(replacements) {}

  void add_module(const nn::Module* module, const Extent& extent, const Copier& copy) {
    auto* bytes = reinterpret_cast<std::byte*>(const_cast<nn::Module*>(module));
    if (!extent.is_handle) add({bytes - extent.offset, extent.size}, copy);
  }

  void add_parts(const ModuleState& state) {
    for (const ModuleState::Named& each : state.children)
      add_module(each.child->current, each.child->extent(), [&] { return std::shared_ptr(each.child->copy()); });
    const auto add_closure = [&](Closure& closure) {
      add(Captures::bytes_of(closure), [&] { return closure.copy(); });
    };
    for (const ModuleState::Hooks& hooks : state.hooks)
      for (const auto& [key, hook] : hooks) add_closure(*hook);
    if (state.function) add_closure(*state.function);
  }

  const std::set<Tensor*>& found() const { return found_; }

 private:
  void add(std::span<std::byte> bytes, const Copier& copy) {
    if (bytes.empty()) return;
    std::unordered_map<const void*, int64_t> gained;
    for (const auto& [identity, replacement] : replacements_) gained[identity] = -int64_t{handle_count(identity)};
    const std::shared_ptr<void> twin = copy();
    for (auto& [identity, count] : gained) count += handle_count(identity);
    std::erase_if(gained, [](const auto& each) { return each.second == 0; });
    for (std::size_t place = 0; !gained.empty() && place + sizeof(Address) <= bytes.size(); place += sizeof(Address)) {
      const auto held = gained.find(std::bit_cast<const void*>(load_word(&bytes[place])));
      if (held == gained.end()) continue;
      --held->second;
      found_.insert(std::launder(reinterpret_cast<Tensor*>(&bytes[place])));
    }
    for (const auto& [identity, unexplained] : gained)
      if (const Replacement& replacement = replacements_.at(identity); unexplained != 0 || replacement.is_untied)
        fail<ValueError>(
            R"(functional_call: the module would go on using its own "{}", through a handle {}; keep it in a )"
            "`Tensor&` member",
            replacement.name, unexplained != 0 ? "in a container or a std::function" : "that tied names share");
  }

  const Replacements& replacements_;
  std::set<Tensor*> found_;
};

using NamedSlots = std::vector<std::pair<std::string, Slot*>>;

/// Undefined ones too, since a tensor may be given for a bias that a layer lacks.
void list_slots(ModuleState& state, const std::string& prefix, NamedSlots& slots) {
  for (Slot& slot : state.slots)
    if (slot.role != Slot::Role::computed) slots.emplace_back(prefix + slot.name, &slot);
  for (const ModuleState::Named& child : state.children) list_slots(child.state(), prefix + child.name + '.', slots);
}

TensorDict stacked(const std::vector<TensorDict>& states) {
  TensorDict result;
  for (const auto& [name, first] : states[0]) {
    std::vector<Tensor> tensors;
    for (const TensorDict& state : states) {
      if (state.size() != states[0].size() || !state.contains(name))
        fail<ValueError>("stack_module_state: the modules have different parameters or buffers");
      if (state[name].requires_grad() != first.requires_grad())
        fail<ValueError>(R"(stack_module_state: "{}" requires a gradient in only some of the modules)", name);
      tensors.push_back(state[name].detach());
    }
    result.set(name, stack(tensors).requires_grad_(first.requires_grad()));
  }
  return result;
}

}  // namespace

/// A handle, and what it is to be or was.
struct Substitution::Change {
  Tensor* place;
  Tensor other;
  /// Null for a plain member.
  Slot* slot;
};

Substitution::Substitution(const nn::Module& module, const Extent& extent, const Copier& copy,
                           const TensorDict& tensors, const func::FunctionalCallOptions& options) {
  if (typeid(module) != *extent.type)
    fail<TypeError>("functional_call: the module is a {}, but was passed as a {}", class_name(typeid(module)),
                    class_name(*extent.type));
  NamedSlots slots;
  list_slots(ModuleState::of(module), "", slots);

  Replacements replacements;
  for (const auto& [name, slot] : slots) {
    if (!tensors.contains(name) || !slot->tensor.defined()) continue;
    const auto [known, is_new] = replacements.try_emplace(identity_of(slot->tensor), Replacement{name, tensors[name]});
    if (options.tie_weights && !known->second.tensor.is_same(tensors[name]))
      fail<ValueError>(R"(functional_call: "{}" and "{}" are tied, but given different tensors; turn off tie_weights)",
                       known->second.name, name);
  }
  std::size_t used = 0;
  for (const auto& [name, slot] : slots) {
    const auto replaced = replacements.find(identity_of(slot->tensor));
    const bool is_given = tensors.contains(name), is_tied = replaced != replacements.end();
    used += is_given ? 1 : 0;
    const Tensor& kept = is_tied && options.tie_weights ? replaced->second.tensor : slot->tensor;
    const Tensor tensor = is_given ? tensors[name] : kept;
    if (is_tied && !tensor.is_same(replaced->second.tensor)) replaced->second.is_untied = true;
    if (is_given || (is_tied && options.tie_weights)) {
      changes_.push_back({&slot->tensor, tensor, slot});
    } else if (options.strict && tensor.defined()) {
      fail<ValueError>(R"(functional_call: no tensor is given for "{}")", name);
    }
  }
  if (options.strict && used != tensors.size())
    for (const auto& [name, tensor] : tensors)
      if (std::ranges::count(slots, name, &NamedSlots::value_type::first) == 0)
        fail<ValueError>(R"(functional_call: the module has no "{}")", name);

  Handles handles(replacements);
  handles.add_module(&module, extent, copy);
  for (const ModuleState* state : ModuleState::of(module).tree()) handles.add_parts(*state);
  for (Tensor* handle : handles.found()) changes_.push_back({handle, replacements.at(identity_of(*handle)).tensor, {}});

  for (Change& change : changes_) {
    std::swap(*change.place, change.other);
    if (change.slot != nullptr) ++change.slot->substitutions;
  }
}

Substitution::~Substitution() {
  // In reverse, since a module that is registered twice has been changed twice.
  for (auto change = changes_.rbegin(); change != changes_.rend(); ++change) {
    std::swap(*change->place, change->other);
    if (change->slot != nullptr) --change->slot->substitutions;
  }
}

func::StackedState stack_states(const std::vector<const nn::Module*>& modules) {
  if (modules.empty()) fail<ValueError>("stack_module_state: needs at least one module");
  std::vector<TensorDict> parameters, buffers;
  for (const nn::Module* module : modules) {
    if (module->is_training() != modules[0]->is_training())
      fail<ValueError>("stack_module_state: some of the modules are in training mode and others are not");
    parameters.push_back(module->named_parameters());
    buffers.push_back(module->named_buffers());
  }
  return {stacked(parameters), stacked(buffers)};
}

}  // namespace plait::detail
