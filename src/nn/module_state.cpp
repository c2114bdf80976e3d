#include "nn/module_state.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/limits.hpp"
#include "nn/captures.hpp"
#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait::detail {
namespace {

/// The tensors that some module has accepted as a parameter, so that a frozen one can be tied. Needs the lock.
std::unordered_multiset<const void*>& known_parameters() {
  static auto* const all = new std::unordered_multiset<const void*>;
  return *all;
}

}  // namespace

void Slot::note(Tensor meant) const {
  const auto lock = lock_modules();
  if (meant.defined()) known_parameters().insert(identity_of(meant));
  if (accepted_.defined()) known_parameters().erase(known_parameters().find(identity_of(accepted_)));
  std::swap(accepted_, meant);
  accepted_identity_ = identity_of(accepted_);
}

bool Slot::is_frozen_unawares() const {
  if (!is_parameter() || substitutions > 0 || identity_of(tensor) == accepted_identity_) return false;
  if (tensor.defined() && !tensor.requires_grad()) {
    const auto lock = lock_modules();
    const bool was_frozen = accepted_.defined() && !accepted_.requires_grad();
    if (!was_frozen && !known_parameters().contains(identity_of(tensor))) return true;
  }
  accept();
  return false;
}

void Slot::check(const std::string& path) const {
  if (is_frozen_unawares())
    fail<AutogradError>(
        R"(the parameter "{}" was assigned a tensor that requires no gradient, and would not be trained: call )"
        "requires_grad_() on that tensor, set the values with nn::init or load_state_dict instead, or freeze the layer "
        "with its own requires_grad_(false)",
        path);
}

void ModuleState::check_parameters() {
  if (has_computed && !are_computed_for_call) compute_tensors();
  if (!is_grad_enabled()) return;
  for (const Slot& slot : slots) slot.check(slot.name);
}

void ModuleState::check_new(const char* operation, const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos)
    fail<ValueError>(R"({}: the name "{}" is empty or has a dot)", operation, name);
  if (names.contains(name)) fail<ValueError>(R"({}: the name "{}" is already used)", operation, name);
}

Tensor& ModuleState::add_tensor(const std::string& name, Slot::Role role, In tensor) {
  std::list<Slot> added;
  added.emplace_back(name, role).tensor = tensor;
  added.back().accept();
  names.emplace(name, -1);
  slots.splice(slots.end(), added);
  return slots.back().tensor;
}

void ModuleState::add_child(const std::string& name, std::unique_ptr<Child> child, bool is_item) {
  const std::size_t count = items.size();
  const auto noted = names.emplace(name, is_item ? std::ssize(items) : -1).first;
  try {
    if (is_item) items.push_back(children.size());
    children.push_back({name, std::move(child)});
  } catch (...) {
    items.resize(count);
    names.erase(noted);
    throw;
  }
}

void ModuleState::remove_child(const std::string& name) {
  const std::size_t place = std::ranges::find(children, name, &Named::name) - children.begin();
  const int64_t item = names.at(name);
  const Named removed = std::move(children[place]);
  children.erase(children.begin() + place);
  names.erase(removed.name);
  std::erase(items, place);
  for (std::size_t& each : items) each -= each > place ? 1 : 0;
  for (auto& [other, each] : names) each -= item >= 0 && each > item ? 1 : 0;
}

void ModuleState::sink_to(int levels) {
  if (levels <= depth) return;
  if (levels > kDeepestNesting)
    fail<ValueError>("register_module: modules would be nested more than {} deep", kDeepestNesting);
  for (const Named& child : children) child.state().sink_to(levels + 1);
  depth = levels;
}

std::vector<ModuleState*> ModuleState::tree() {
  std::vector<ModuleState*> found{this};
  std::unordered_set<const ModuleState*> seen{this};
  for (std::size_t next = 0; next < found.size(); ++next)
    for (const Named& child : found[next]->children)
      if (seen.insert(&child.state()).second) found.push_back(&child.state());
  return found;
}

void ModuleState::for_each_tensor(const std::function<void(const std::string&, const Slot&)>& f,
                                  const std::string& prefix) const {
  for (const bool parameters : {true, false})
    for (const Slot& slot : slots)
      if (slot.is_parameter() == parameters && slot.tensor.defined() && slot.role != Slot::Role::computed)
        f(prefix + slot.name, slot);
  for (const Named& child : children) child.state().for_each_tensor(f, prefix + child.name + '.');
}

TensorDict ModuleState::stored() const {
  TensorDict found;
  for_each_tensor([&](const std::string& path, const Slot& slot) {
    if (slot.role != Slot::Role::transient_buffer) found.set(path, slot.tensor);
  });
  return found;
}

}  // namespace plait::detail
