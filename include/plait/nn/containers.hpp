#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <plait/nn/module.hpp>

namespace plait::detail {

/// Modules of class `M`, or of classes derived from it, which are named by their places.
template <class M, class Base>
class Numbered : public Base {
 public:
  class iterator {
   public:
    using value_type = M;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    explicit iterator(M* const* place) : place_(place) {}
    M& operator*() const { return **place_; }
    iterator& operator++() { return *this = iterator(place_ + 1); }
    iterator operator++(int) { return iterator(place_++); }
    friend bool operator==(iterator, iterator) = default;

   private:
    M* const* place_ = nullptr;
  };

  /// Registers `module` at the end, and returns the copy that is kept.
  template <std::derived_from<M> Item>
  Item& append(const Item& module) const {
    Item& added = this->register_module(std::to_string(size()), module);
    items_->push_back(&added);
    return added;
  }

  /// The number of modules.
  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(items_->size()); }
  /// The module at `place`; a negative one counts from the end. Throws IndexError if it is out of range.
  M& operator[](std::int64_t place) const {
    if (place < -size() || place >= size())
      throw IndexError("module " + std::to_string(place) + " is out of range for " + std::to_string(size()));
    return *(*items_)[place < 0 ? place + size() : place];
  }
  /// The modules in order.
  [[nodiscard]] iterator begin() const { return iterator(items_->data()); }
  [[nodiscard]] iterator end() const { return iterator(items_->data() + items_->size()); }

 private:
  std::shared_ptr<std::vector<M*>> items_ = std::make_shared<std::vector<M*>>();
};

}  // namespace plait::detail

namespace plait::nn {

/// A Layer that is a list of layers, applied in turn, as in `Sequential(Linear(4, 8), ReLU())`.
class Sequential : public detail::Numbered<Layer, Layer> {
 public:
  template <std::derived_from<Layer>... Layers>
  explicit Sequential(const Layers&... layers) {
    (append(layers), ...);
  }

  [[nodiscard]] Tensor forward(const Tensor& x) const override {
    Tensor y = x;
    for (const Layer& layer : *this) y = layer(y);
    return y;
  }
};

/// A Module that is a list of modules of class `M`, or of classes derived from it.
template <std::derived_from<Module> M = Layer>
class ModuleList : public detail::Numbered<M, Module> {};

/// Modules of class `M`, or of classes derived from it, by name.
template <std::derived_from<Module> M = Layer>
class ModuleDict : public Module {
 public:
  /// Registers `module` under `name`, and returns the copy that is kept.
  template <std::derived_from<M> Item>
  Item& insert(const std::string& name, const Item& module) const {
    Item& added = register_module(name, module);
    items_->emplace(name, &added);
    return added;
  }

  /// The number of modules.
  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(items_->size()); }
  /// Whether there is such a name.
  [[nodiscard]] bool contains(const std::string& name) const { return items_->contains(name); }
  /// The module of `name`. Throws ValueError if there is no such name.
  M& operator[](const std::string& name) const {
    if (!contains(name)) throw ValueError("there is no module named \"" + name + '"');
    return *items_->at(name);
  }

 private:
  std::shared_ptr<std::map<std::string, M*>> items_ = std::make_shared<std::map<std::string, M*>>();
};

}  // namespace plait::nn
