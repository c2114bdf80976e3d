#pragma once

// The rules of `<plait/ops/basic/order.hpp>` hold here too.

#include <plait/ops/basic/order.hpp>

namespace plait {

/// Each place along `dim` less the one before it, `n` times over; for bools, whether they differ. Unless `n` is 0,
/// `prepend` and `append` are first joined to `input`; a number fills one place.
[[nodiscard]] PLAIT_API Tensor diff(const Tensor& input, std::int64_t n = 1, Dim dim = -1,
                                    const std::optional<Operand>& prepend = {},
                                    const std::optional<Operand>& append = {});

}  // namespace plait
