#include "nn/module_copies.hpp"

#include <algorithm>

#include "nn/captures.hpp"

namespace plait::detail {

std::vector<ModuleCopies::Copy>::iterator ModuleCopies::find(const nn::Module* object) {
  return std::find_if(copies_.rbegin(), copies_.rend(), [&](const Copy& copy) { return copy.object == object; })
             .base() -
         1;
}

template <class Wanted>
const ModuleCopies::Copy* ModuleCopies::newest(const Wanted& wanted) const {
  for (auto copy = copies_.rbegin(); copy != copies_.rend(); ++copy) {
    const nn::Module& object = *copy->object;
    if (wanted(*copy) && type_ != nullptr && typeid(object) == *type_) return &*copy;
  }
  return nullptr;
}

void ModuleCopies::retarget(nn::Module* object) noexcept {
  if (object != nullptr && target_ != nullptr && object != target_)
    Captures::relocate(address_of(target_) - extent.offset, address_of(object) - extent.offset, extent.size);
  target_ = object;
}

void ModuleCopies::add(nn::Module* object, const nn::Module* source) {
  copies_.push_back({object, source != nullptr ? find(source)->child : nullptr, false});
  if (copies_.size() == 1) leader_ = target_ = object;
  if (source != nullptr && source == leader_) type_ = &typeid(*source);
}

void ModuleCopies::remove(nn::Module* object) noexcept {
  const auto place = find(object);
  Child* const child = place->child;
  copies_.erase(place);
  if (child != nullptr && object == child->kept) {
    for (Copy& copy : copies_)
      if (copy.child == child) copy.child = nullptr;
  } else if (child != nullptr && object == child->current) {
    const Copy* next = newest([&](const Copy& copy) { return copy.child == child; });
    child->current = next != nullptr ? next->object : child->kept;
  }

  if (object == leader_) {
    const Copy* next = newest([](const Copy& copy) { return !copy.is_aside; });
    if (next == nullptr) next = newest([](const Copy&) { return true; });
    leader_ = next != nullptr ? next->object : nullptr;
    if (next != nullptr && next->child != nullptr) next->child->current = leader_;
    retarget(leader_);
  } else if (object == target_) {
    retarget(leader_);
  }
}

void ModuleCopies::measure(const Extent& whole) {
  if (type_ != nullptr && *type_ != *whole.type) return;
  extent = whole;
  // Any copy of a handle is as good as another.
  if (whole.is_handle) leader_ = target_ = nullptr;
}

void ModuleCopies::keep(Child& child, const nn::Module& source, bool replaces_source) {
  measure(child.extent());
  const bool takes_over = replaces_source && &source == leader_;
  *find(child.kept) = {child.kept, &child, !takes_over};
  if (takes_over) retarget(child.kept);
}

void ModuleCopies::lead(nn::Module* object, const ModuleCopies& other) {
  extent = other.extent;
  type_ = &typeid(*object);
  leader_ = target_ = extent.is_handle ? nullptr : object;
}

void ModuleCopies::stand_in(Child& child, nn::Module* object) {
  find(child.kept)->child = find(object)->child = &child;
  child.current = object;
}

}  // namespace plait::detail
