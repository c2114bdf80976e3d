#pragma once

// Each of these is `formula` of its other arguments. For an elementwise formula of many steps that is much quicker on
// small tensors, whose steps are then recorded once and replayed. The steps may depend on dtypes and settings alone.

#include <array>

#include <plait/tensor.hpp>

namespace plait {

using Settings = std::array<double, 2>;

Tensor replayed(Tensor (*formula)(const Tensor&), const Tensor& x);
Tensor replayed(Tensor (*formula)(const Tensor&, const Tensor&), const Tensor& a, const Tensor& b);
Tensor replayed(Tensor (*formula)(const Tensor&, Settings), const Tensor& x, Settings settings);

}  // namespace plait
