#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <utility>

#include <plait/nn/module.hpp>

namespace plait::detail {

/// Children of class `M`, or of classes derived from it, which a container counts.
template <class M, class Base>
class Items : public Base {
 public:
  /// The number of modules.
  [[nodiscard]] std::int64_t size() const { return self().item_count(); }

 protected:
  template <class Given>
  auto& add_item(const std::string& name, Given&& module) const {
    return self().add(name, std::forward<Given>(module), true);
  }
  [[nodiscard]] M& item_at(std::int64_t place) const { return static_cast<M&>(self().item(place)); }
  [[nodiscard]] M* item_named(const std::string& name) const { return static_cast<M*>(self().find_item(name)); }

 private:
  [[nodiscard]] const nn::Module& self() const { return *this; }
};

/// Items that are named by their places.
template <class M, class Base>
class Numbered : public Items<M, Base> {
 public:
  class iterator {
   public:
    using value_type = M;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    iterator(const Numbered* list, std::int64_t place) : list_(list), place_(place) {}
    M& operator*() const { return (*list_)[place_]; }
    iterator& operator++() { return *this = iterator(list_, place_ + 1); }
    iterator operator++(int) { return iterator(list_, place_++); }
    friend bool operator==(iterator a, iterator b) { return a.place_ == b.place_; }

   private:
    const Numbered* list_ = nullptr;
    std::int64_t place_ = 0;
  };

  /// Registers `module` at the end, as `register_module` does, and returns the copy that is kept.
  template <nn::GivenAs<M> Given>
  std::remove_cvref_t<Given>& append(Given&& module) const {
    return this->add_item(std::to_string(this->size()), std::forward<Given>(module));
  }

  /// The module at `place`; a negative one counts from the end. Throws IndexError if it is out of range.
  M& operator[](std::int64_t place) const { return this->item_at(place); }
  /// The modules in order.
  [[nodiscard]] iterator begin() const { return iterator(this, 0); }
  [[nodiscard]] iterator end() const { return iterator(this, this->size()); }
};

}  // namespace plait::detail

namespace plait::nn {

/// A Layer that is a list of layers, applied in turn, as in `Sequential(Linear(4, 8), ReLU())`.
class Sequential : public detail::Numbered<Layer, Layer> {
 public:
  PLAIT_HANDLE(Sequential);
  template <GivenAs<Layer>... Layers>
  explicit Sequential(Layers&&... layers) requires(sizeof...(Layers) != 1 ||
                                                   !(std::same_as<std::remove_cvref_t<Layers>, Sequential> && ...)) {
    (append(std::forward<Layers>(layers)), ...);
  }

  [[nodiscard]] Tensor forward(const Tensor& x) const override {
    Tensor y = x;
    for (const Layer& layer : *this) y = layer(y);
    return y;
  }
};

/// A Module that is a list of modules of class `M`, or of classes derived from it.
template <std::derived_from<Module> M = Layer>
class ModuleList : public detail::Numbered<M, Module> {
 public:
  PLAIT_HANDLE(ModuleList);
};

/// Modules of class `M`, or of classes derived from it, by name.
template <std::derived_from<Module> M = Layer>
class ModuleDict : public detail::Items<M, Module> {
 public:
  PLAIT_HANDLE(ModuleDict);

  /// Registers `module` under `name`, as `register_module` does, and returns the copy that is kept.
  template <GivenAs<M> Given>
  std::remove_cvref_t<Given>& insert(const std::string& name, Given&& module) const {
    return this->add_item(name, std::forward<Given>(module));
  }

  /// Whether there is such a name.
  [[nodiscard]] bool contains(const std::string& name) const { return this->item_named(name) != nullptr; }
  /// The module of `name`. Throws ValueError if there is no such name.
  M& operator[](const std::string& name) const {
    if (!contains(name)) throw ValueError("there is no module named \"" + name + '"');
    return *this->item_named(name);
  }
};

}  // namespace plait::nn
