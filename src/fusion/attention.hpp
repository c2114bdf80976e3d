#pragma once

// The CPU's attention kernel. Each function gives nothing if it meets a NaN or an infinity.

#include <array>
#include <optional>

#include "fusion/fusion.hpp"

namespace plait::fusion {

/// Arrays of one floating dtype on the CPU, none of them empty.
struct Attention {
  /// Their leading dimensions broadcast to `batch`, except that the key's and the value's last may divide its last.
  const Array &query, &key, &value;
  /// bool, float32, of that dtype, or null.
  const Array* mask;
  const Shape& batch;
  double scale;
  bool is_causal;
};

struct Attended {
  Array out;
  /// What the gradients need besides `out`, if it was asked for.
  Array normalizers;
};

std::optional<Attended> attend(const Attention& attention, bool keeps_normalizers);

/// The gradients of the query, the key and the value, in their compute type, and not yet summed over the heads that
/// share one.
std::optional<std::array<Array, 3>> attention_gradients(const Attention& attention, const Attended& attended,
                                                        const Array& gradient);

}  // namespace plait::fusion
