#pragma once

#include <cmath>

#include "core/fail.hpp"

namespace plait::optim {

/// Throws ValueError unless the hyperparameter `name` is finite and `holds`, which `rule` puts into words.
inline void require(const char* owner, const char* name, double value, bool holds, const char* rule) {
  if (!holds || !std::isfinite(value)) fail<ValueError>("{}: {} must be {}, not {}", owner, name, rule, value);
}

inline void require_not_negative(const char* owner, const char* name, double value) {
  require(owner, name, value, value >= 0, "finite and at least 0");
}

}  // namespace plait::optim
