#pragma once

#include <optional>

#include "array/array.hpp"
#include "ir/descriptors/attention.hpp"

namespace plait::kernels {

struct Attending {
  const Array &query, &key, &value;
  /// May be null.
  const Array* mask;
};

// Each also gives nothing if the kernel meets a NaN or an infinity.

/// The result, and its normalizers if they are kept.
std::optional<std::array<Array, 2>> attend(const ir::Scoring& scoring, const Attending& x, bool keeps_normalizers);
/// Those of the query, the key and the value, in their compute type, and perhaps not yet summed over the heads that
/// share one.
std::optional<std::array<Array, 3>> attention_gradients(const ir::Scoring& scoring, const Attending& x,
                                                        const Array& out, const Array& normalizers,
                                                        const Array& gradient);

}  // namespace plait::kernels
