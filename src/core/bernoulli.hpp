#pragma once

#include <array>

namespace plait {

/// B(2), B(4) and so on: the coefficients of Stirling's series and of its derivatives.
inline constexpr std::array kBernoulliNumbers{1. / 6,       -1. / 30, 1. / 42,      -1. / 30,     5. / 66,
                                              -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798, -174611. / 330};

}  // namespace plait
