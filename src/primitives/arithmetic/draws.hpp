#pragma once

#include "ir/descriptors/draws.hpp"
#include "primitives/common.hpp"

namespace plait {

using ir::Law;

/// What `ir::Draws` describes, for valid parameters. It has no history.
Tensor draw_by_keys(ir::Law law, In keys, In first, In second);

/// What `ir::LogGammaSlope` describes, with derivatives of its own.
Tensor log_gamma_slope(In concentration, In log_draw);

}  // namespace plait
