#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <plait/tensor.hpp>

namespace plait {

/// Tensors by name, in the order in which the names were added: `for (const auto& [name, tensor] : dict)`.
class PLAIT_API TensorDict {
 public:
  using value_type = std::pair<std::string, Tensor>;
  using const_iterator = std::vector<value_type>::const_iterator;

  TensorDict() = default;
  /// Throws ValueError if a name is repeated.
  TensorDict(std::initializer_list<value_type> items);

  /// Adds `name` at the end, or gives it another tensor where it stands.
  void set(std::string name, Tensor tensor);
  /// Removes `name`, and returns whether it was there.
  bool erase(std::string_view name);

  /// The tensor of `name`. Throws ValueError if there is no such name.
  [[nodiscard]] Tensor at(std::string_view name) const;
  [[nodiscard]] Tensor operator[](std::string_view name) const { return at(name); }
  /// Whether there is such a name.
  [[nodiscard]] bool contains(std::string_view name) const { return places_.contains(name); }

  /// The pairs of a name and a tensor, as a read-only range.
  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }
  [[nodiscard]] bool empty() const noexcept { return items_.empty(); }
  [[nodiscard]] const_iterator begin() const noexcept { return items_.begin(); }
  [[nodiscard]] const_iterator end() const noexcept { return items_.end(); }

 private:
  std::vector<value_type> items_;
  std::map<std::string, std::size_t, std::less<>> places_;
};

}  // namespace plait
