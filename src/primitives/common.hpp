#pragma once

// What every file of primitives or operations needs.

#include <array>
#include <limits>

#include <plait/autograd.hpp>
#include <plait/factories.hpp>
#include <plait/indexing.hpp>
#include <plait/operators.hpp>
#include <plait/runtime.hpp>

#include "core/fail.hpp"
#include "primitives/arithmetic/elementwise.hpp"
#include "primitives/batching.hpp"
#include "primitives/precision.hpp"
#include "primitives/storage/copy.hpp"
#include "primitives/storage/creation.hpp"
#include "primitives/support/arguments.hpp"
#include "primitives/support/shapes.hpp"

namespace plait {

using autograd::is_recorded;
using autograd::pass_through;
using autograd::record;
using autograd::record_elementwise;
using autograd::record_many;
using autograd::row_major_copy;
using autograd::TangentRule;
using autograd::tangents;
using autograd::wrt;
using autograd::zero_gradient;

/// Keeps gradient rules to a line.
using In = const Tensor&;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The shape, strides and offset of `x`.
inline const Layout& layout_of(In x) { return example_of(x).layout; }

inline const Array* array_or_null(In x) { return x.defined() ? &array_of(x) : nullptr; }

inline bool is_one(Scalar factor) { return factor.to<double>() == 1; }

}  // namespace plait
