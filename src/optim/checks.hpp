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

/// The options that Adam shares with its variants.
void validate_adam_family(const char* owner, const auto& options) {
  require_not_negative(owner, "lr", options.lr);
  for (const double beta : {options.betas.first, options.betas.second})
    require(owner, "each of betas", beta, beta >= 0 && beta < 1, "at least 0 and below 1");
  require_not_negative(owner, "eps", options.eps);
  require_not_negative(owner, "weight_decay", options.weight_decay);
}

/// Throws ValueError unless `value` is `first` or `second`.
inline void require_either(const char* owner, const char* name, std::string_view value, std::string_view first,
                           std::string_view second) {
  if (value != first && value != second)
    fail<ValueError>("{}: {} must be '{}' or '{}', not '{}'", owner, name, first, second, value);
}

}  // namespace plait::optim
