#include <plait/tensor_dict.hpp>

#include "core/excerpt.hpp"
#include "core/fail.hpp"

namespace plait {

TensorDict::TensorDict(std::initializer_list<value_type> items) {
  for (const auto& [name, tensor] : items) {
    if (contains(name)) fail<ValueError>("TensorDict: the name '{}' appears twice", excerpt(name));
    set(name, tensor);
  }
}

void TensorDict::set(std::string name, Tensor tensor) {
  const auto [place, is_new] = places_.try_emplace(name, items_.size());
  if (!is_new) {
    items_[place->second].second = std::move(tensor);
    return;
  }
  try {
    items_.emplace_back(std::move(name), std::move(tensor));
  } catch (...) {
    places_.erase(place);
    throw;
  }
}

bool TensorDict::erase(std::string_view name) {
  const auto found = places_.find(name);
  if (found == places_.end()) return false;
  const std::size_t gone = found->second;
  places_.erase(found);
  items_.erase(items_.begin() + static_cast<std::ptrdiff_t>(gone));
  for (auto& [other, place] : places_) place -= place > gone;
  return true;
}

Tensor TensorDict::at(std::string_view name) const {
  if (const auto found = places_.find(name); found != places_.end()) return items_[found->second].second;
  constexpr std::size_t kMostListed = 8;
  std::string names;
  for (std::size_t i = 0; i < std::min(size(), kMostListed); ++i)
    names += fmt::format("{}'{}'", i == 0 ? "" : ", ", excerpt(items_[i].first));
  fail<ValueError>("TensorDict: no tensor is named '{}'; the names are [{}{}]", excerpt(name), names,
                   size() > kMostListed ? ", ..." : "");
}

}  // namespace plait
