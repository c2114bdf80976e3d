#pragma once

#include <optional>

#include "array/array.hpp"
#include "ir/resampling.hpp"

namespace plait::kernels {

bool takes_resize(const Array& x, std::span<const Resampling> places, bool has_channels_last);
std::optional<Array> resize(const Array& x, std::span<const Resampling> places, bool is_adjoint,
                            bool has_channels_last);

}  // namespace plait::kernels
