// A clone starts as an ordinary copy, which gets the plain members right, of states that are the clone's own. Its
// references, pointers and handles still lead to the source. C++ cannot list those, so they are found by their values.

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_set>

#include <plait/quantization.hpp>

#include "nn/captures.hpp"
#include "nn/module_state.hpp"
#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait::detail {
namespace {

constinit thread_local Cloning::Work* cloning = nullptr;

void check_whole_class(const nn::Module& module, const std::type_info& wanted) {
  if (typeid(module) != wanted)
    fail<TypeError>("clone: the module is a {0}, not a {1}; call nn::clone on the {0}", class_name(typeid(module)),
                    class_name(wanted));
}

}  // namespace

struct __attribute__((visibility("hidden"))) Cloning::Work {
  /// Bytes of the source, and where the clone has theirs.
  struct Counterpart {
    Address from;
    Address to;
    std::size_t size;
    [[nodiscard]] bool covers(Address word) const { return word - from < size; }
  };

  struct Pair {
    ModuleState* source;
    std::shared_ptr<ModuleState> clone;
    /// Each object of the source that was copied, with that copy, in order.
    std::vector<std::pair<const nn::Module*, nn::Module*>> objects;

    [[nodiscard]] nn::Module* first_copy_of(const nn::Module* object) const {
      for (const auto& [from, to] : objects)
        if (from == object) return to;
      return nullptr;
    }
  };
  struct Twin {
    Tensor tensor;
    /// Of the source's tensor, before anything was copied.
    std::uint32_t references;
    std::string name;
    std::set<std::byte*> handles;
  };

  /// Parents come before their children. A list, because it grows while it is walked.
  std::list<Pair> pairs;
  std::unordered_map<const ModuleState*, Pair*> pair_of;
  std::unordered_map<const void*, Twin> twins;
  /// The slots and the kept children, by where they start.
  std::map<Address, Counterpart> anchors;
  /// The starts of the anchors that the clone is known to reach.
  std::unordered_set<Address> reached;
  /// The clone's objects and closures, by where they start, each with the bytes that it was copied from.
  std::map<std::byte*, std::span<const std::byte>> regions;
  /// Off for closures, which go on sharing a module that is no part of the source.
  bool clones_strangers = true;
  bool has_user_code = false;
  Extent root;

  void add_region(const nn::Module* from, nn::Module* to, const Extent& extent) {
    regions[reinterpret_cast<std::byte*>(to) - extent.offset] = {
        reinterpret_cast<const std::byte*>(from) - extent.offset, extent.size};
  }
  void add_tree(ModuleState& top);
  void clone_tensors(const std::vector<const Slot*>& slots);
  void copy_children(Pair& pair);
  void choose_objects(Pair& pair);
  void copy_closures();
  void scan(std::byte* bytes, std::span<const std::byte> source);
  void redirect_handles();
  void check_reached(const Pair& pair) const;
};

void Cloning::Work::clone_tensors(const std::vector<const Slot*>& slots) {
  std::unordered_map<const void*, std::vector<const Slot*>> by_storage;
  for (const Slot* slot : slots) {
    if (slot->is_parameter() && !slot->tensor.is_leaf())
      fail<AutogradError>(R"(clone: the parameter "{}" must be a leaf, and {} made it)", slot->name,
                          slot->tensor.grad_fn().name());
    check_no_tangent("clone", slot->tensor);
    if (twins.try_emplace(identity_of(slot->tensor)).second)
      by_storage[storage_identity_of(slot->tensor)].push_back(slot);
  }
  for (const auto& [storage, sharers] : by_storage) {
    Tensor whole;
    if (sharers.size() > 1 && !is_quantized(sharers[0]->tensor)) {
      const Storage shared = sharers[0]->tensor.storage().view(uint8);
      whole = Tensor(shared, {shared.size()}, {1}).clone();
    }
    for (const Slot* slot : sharers) {
      In x = slot->tensor;
      const Tensor twin = whole.defined() ? Tensor(whole.storage().view(x.dtype()), x.shape(), x.strides(), x.offset())
                                          : x.detach().clone();
      plait::eval(twin);
      twin.requires_grad_(x.is_leaf() && x.requires_grad());
      twins[identity_of(x)] = {twin, handle_count(identity_of(x)), slot->name, {}};
    }
  }
}

void Cloning::Work::add_tree(ModuleState& top) {
  std::vector<Pair*> added;
  std::vector<const Slot*> defined;
  std::unordered_set<const Slot*> frozen_unawares;
  for (ModuleState* source : top.tree()) {
    if (pair_of.contains(source)) continue;
    added.push_back(pair_of[source] = &pairs.emplace_back(Pair{source, std::make_shared<ModuleState>(), {}}));
    for (const Slot& slot : source->slots) {
      if (slot.tensor.defined()) defined.push_back(&slot);
      if (slot.is_frozen_unawares()) frozen_unawares.insert(&slot);
    }
  }
  clone_tensors(defined);
  for (Pair* pair : added) {
    const ModuleState& source = *pair->source;
    ModuleState& clone = *pair->clone;
    clone.items = source.items;
    clone.names = source.names;
    clone.has_computed = source.has_computed;
    clone.training = source.training;
    clone.depth = std::max(0, source.depth - top.depth);
    clone.hooks_registered = source.hooks_registered;
    for (const Slot& slot : source.slots) {
      Slot& twin = clone.slots.emplace_back(slot.name, slot.role);
      twin.takes_quantized = slot.takes_quantized;
      twin.trains = slot.trains;
      if (slot.tensor.defined()) twin.tensor = twins.at(identity_of(slot.tensor)).tensor;
      if (!frozen_unawares.contains(&slot)) twin.accept();
      anchors[address_of(&slot.tensor)] = {address_of(&slot.tensor), address_of(&twin.tensor), sizeof(Tensor)};
    }
  }
}

void Cloning::Work::copy_children(Pair& pair) {
  for (const ModuleState::Named& each : pair.source->children) {
    const Pair& below = *pair_of.at(&each.state());
    nn::Module* const member = below.first_copy_of(each.child->current);
    const bool is_reached = !below.objects.empty();
    Child& child = *pair.clone->children.emplace_back(ModuleState::Named{each.name, each.child->copy()}).child;
    const Extent extent = child.extent();
    const Address from = address_of(each.child->kept) - extent.offset;
    anchors[from] = {from, address_of(child.kept) - extent.offset, extent.size};
    add_region(each.child->current, child.kept, extent);
    has_user_code |= !extent.is_handle;
    if (is_reached) reached.insert(from);
    const auto lock = lock_modules();
    const bool stands_in = member != nullptr && each.child->current != each.child->kept;
    below.clone->copies.stand_in(child, stands_in ? member : child.kept);
  }
}

void Cloning::Work::choose_objects(Pair& pair) {
  const auto lock = lock_modules();
  const ModuleCopies& copies = pair.source->copies;
  nn::Module* const target = pair.first_copy_of(copies.target());
  pair.clone->copies.lead(target != nullptr ? target : pair.objects.front().second, copies);
  for (const auto& [from, to] : pair.objects)
    if (copies.knows_size_of(*to)) add_region(from, to, copies.extent);
}

void Cloning::Work::copy_closures() {
  std::vector<Counterpart> targets;
  for (const Pair& pair : pairs) {
    const auto lock = lock_modules();
    const ModuleCopies& from = pair.source->copies;
    const ModuleCopies& to = pair.clone->copies;
    if (from.target() == nullptr || to.target() == nullptr) continue;
    targets.push_back({address_of(from.target()) - from.extent.offset, address_of(to.target()) - from.extent.offset,
                       from.extent.size});
  }
  const auto counterpart = [&](Address word) {
    for (const Counterpart& target : targets)
      if (target.covers(word)) return word - target.from + target.to;
    return word;
  };
  const auto copy = [&](const std::shared_ptr<Closure>& source) {
    std::shared_ptr<Closure> closure = source->copy();
    Captures::redirect(*closure, counterpart);
    if (const auto bytes = Captures::bytes_of(*closure); !bytes.empty()) {
      regions[bytes.data()] = Captures::bytes_of(*source);
      has_user_code = true;
    }
    return closure;
  };
  clones_strangers = false;
  for (const Pair& pair : pairs) {
    pair.clone->hooks = pair.source->hooks;
    for (ModuleState::Hooks& hooks : pair.clone->hooks)
      for (auto& [key, hook] : hooks) hook = copy(hook);
    if (pair.source->function) pair.clone->function = copy(pair.source->function);
  }
}

void Cloning::Work::scan(std::byte* bytes, std::span<const std::byte> source) {
  for (std::size_t place = 0; place + sizeof(Address) <= source.size(); place += sizeof(Address)) {
    const Address word = load_word(&bytes[place]);
    if (word != load_word(&source[place])) continue;
    if (const auto twin = twins.find(std::bit_cast<const void*>(word)); twin != twins.end())
      twin->second.handles.insert(&bytes[place]);
    const auto after = anchors.upper_bound(word);
    if (after == anchors.begin()) continue;
    const Counterpart& anchor = std::prev(after)->second;
    if (!anchor.covers(word)) continue;
    store_word(&bytes[place], word - anchor.from + anchor.to);
    reached.insert(anchor.from);
  }
}

void Cloning::Work::redirect_handles() {
  for (auto& [identity, twin] : twins) {
    // The count tells that each of those words is a handle, and that there is no other.
    const std::size_t gained = handle_count(identity) - twin.references;
    if (gained == 0) twin.handles.clear();
    if (gained != twin.handles.size())
      fail<ValueError>(R"(clone: the copy would share "{}" with the original, through a handle in a container or a )"
                       "std::function; keep it in a `Tensor&` member, and layers in a ModuleList",
                       twin.name);
    for (std::byte* handle : twin.handles) *std::launder(reinterpret_cast<Tensor*>(handle)) = twin.tensor;
  }
}

void Cloning::Work::check_reached(const Pair& pair) const {
  const nn::Module& first = *pair.objects.front().second;
  const auto refuse = [&](const std::string& name) {
    fail<ValueError>(
        R"(clone: no member of {} holds its "{}", so the copy could go on using the original's; keep what )"
        "registering returns in a member, and layers in a ModuleList",
        class_name(typeid(first)), name);
  };
  for (const auto& [from, to] : pair.objects) {
    const auto is_within = [&, object = address_of(to)](const auto& region) {
      return object - address_of(region.first) < region.second.size();
    };
    if (std::none_of(std::make_reverse_iterator(regions.upper_bound(reinterpret_cast<std::byte*>(to))), regions.rend(),
                     is_within))
      fail<ValueError>("clone: a {} is held outside the module without being registered; put it in a ModuleList",
                       class_name(typeid(first)));
  }
  if (pair.source->copies.extent.is_handle) return;
  for (const Slot& slot : pair.source->slots)
    if (slot.tensor.defined() && !reached.contains(address_of(&slot.tensor)) &&
        twins.at(identity_of(slot.tensor)).handles.empty())
      refuse(slot.name);
  for (const ModuleState::Named& each : pair.source->children)
    if (pair.source->names.at(each.name) < 0 && !(pair.source->has_computed && each.name == kParametrizations) &&
        !reached.contains(address_of(each.child->kept) - each.child->extent().offset))
      refuse(each.name);
}

std::shared_ptr<ModuleState> state_for_copy(const nn::Module& source, nn::Module* copy) {
  ModuleState& state = ModuleState::of(source);
  if (cloning != nullptr && cloning->clones_strangers && !cloning->pair_of.contains(&state)) cloning->add_tree(state);
  if (cloning == nullptr || !cloning->pair_of.contains(&state)) return ModuleState::shared(source);
  Cloning::Work::Pair& pair = *cloning->pair_of.at(&state);
  if (cloning->clones_strangers) pair.objects.emplace_back(&source, copy);
  return pair.clone;
}

Cloning::Cloning(const nn::Module& source, const Extent& extent) : work_(std::make_unique<Work>()) {
  check_whole_class(source, *extent.type);
  if (cloning != nullptr) fail<ValueError>("clone: a module's copy constructor may not call clone");
  work_->root = extent;
  work_->has_user_code = !extent.is_handle;
  work_->add_tree(ModuleState::of(source));
  const auto lock = lock_modules();
  ModuleState::of(source).copies.measure(extent);
  cloning = work_.get();
}

Cloning::~Cloning() { cloning = nullptr; }

void Cloning::finish(nn::Module& copy) {
  Work& work = *work_;
  if (work.pairs.front().objects.empty())
    fail<TypeError>("clone: the copy constructor of {} does not copy its base", class_name(*work.root.type));
  work.add_region(work.pairs.front().objects.front().first, &copy, work.root);
  for (Work::Pair& pair : work.pairs) work.copy_children(pair);
  for (Work::Pair& pair : work.pairs) work.choose_objects(pair);
  work.copy_closures();
  cloning = nullptr;
  for (const auto& [start, source] : work.regions) work.scan(start, source);
  if (!work.has_user_code) return;
  work.redirect_handles();
  for (const Work::Pair& pair : work.pairs) work.check_reached(pair);
}

}  // namespace plait::detail

void plait::nn::PendingClone::check(const std::type_info& wanted) const { detail::check_whole_class(source_, wanted); }
