#pragma once

#include <vector>

#include <plait/nn/module.hpp>

namespace plait::detail {

/// The objects that are copies of one module, each with plain members of its own. Closures and the parent use the one
/// that was constructed, and once that has gone the newest: a member that was initialised from `register_module`, a
/// function's result, or an element of a vector that has grown. Every method needs `lock_modules()`.
class ModuleCopies {
 public:
  /// `source` is null for one that is not a copy of another of these.
  void add(nn::Module* object, const nn::Module* source);
  void remove(nn::Module* object) noexcept;

  /// Notes that a parent keeps `child`, a copy of `source`.
  void keep(Child& child, const nn::Module& source, bool replaces_source);
  /// Notes the extent of one of the objects, unless that is a slice.
  void measure(const Extent& whole);
  /// Makes `object` what the closures of a clone of `other` use.
  void lead(nn::Module* object, const ModuleCopies& other);
  /// Makes `object` what the parent of `child` uses.
  void stand_in(Child& child, nn::Module* object);

  /// The object that closures point into.
  [[nodiscard]] const nn::Module* target() const { return target_; }
  /// Its size is known only once the module has been registered or cloned; until then this covers a bare `this`.
  Extent extent{nullptr, 0, sizeof(nn::Module), false};
  [[nodiscard]] bool knows_size_of(const nn::Module& object) const {
    return extent.type != nullptr && *extent.type == typeid(object);
  }

 private:
  struct Copy {
    nn::Module* object;
    /// The kept module that this is, or descends from.
    Child* child;
    /// Registered from a source that stays in use, and so the last choice to succeed that.
    bool is_aside;
  };

  std::vector<Copy>::iterator find(const nn::Module* object);
  template <class Wanted>
  const Copy* newest(const Wanted& wanted) const;
  void retarget(nn::Module* object) noexcept;

  /// Oldest first.
  std::vector<Copy> copies_;
  nn::Module* leader_ = nullptr;
  /// The leader, unless that was given up to a parent and has not gone yet.
  nn::Module* target_ = nullptr;
  /// The leader's class. A sliced copy never succeeds it.
  const std::type_info* type_ = nullptr;
};

}  // namespace plait::detail
