#pragma once

#include <type_traits>
#include <utility>

namespace plait {

/// Gives a variable another value for as long as it lives.
template <class T>
class Scoped {
 public:
  [[nodiscard]] Scoped(T& variable, std::type_identity_t<T> value) noexcept
      : before(std::exchange(variable, value)), variable_(variable) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = before; }

  const T before;

 private:
  T& variable_;
};

}  // namespace plait
