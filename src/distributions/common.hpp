#pragma once

// What the files of this folder, and the Python module, share.

#include <numbers>

#include <plait/distributions.hpp>
#include <plait/nn/activation.hpp>
#include <plait/ops/creation.hpp>
#include <plait/ops/elementwise.hpp>
#include <plait/ops/gamma.hpp>
#include <plait/ops/math.hpp>
#include <plait/ops/product.hpp>
#include <plait/ops/random.hpp>
#include <plait/ops/reduction.hpp>
#include <plait/ops/structured.hpp>

#include "ops/pointwise/composed.hpp"

namespace plait::distributions {

using nn::functional::logsigmoid;
using std::numbers::egamma, std::numbers::ln2, std::numbers::pi, std::numbers::sqrt2;

inline constexpr double kLogPi = 1.1447298858494002;
inline constexpr double kLogRootTwoPi = (ln2 + kLogPi) / 2;

[[noreturn]] void fail_no_formula(std::string_view owner, const char* what);
[[noreturn]] void fail_no_factorisation(const char* what);

Shape joined(const Shape& first, const Shape& second);
/// Each throws ShapeError if `shape` has fewer than `count` dimensions.
Shape without_last(std::string_view owner, const Shape& shape, std::int64_t count);
Shape only_last(std::string_view owner, const Shape& shape, std::int64_t count);
/// Throws ValueError if a count of dimensions is negative or more than a tensor can have.
void check_dim_count(const char* owner, const char* what, std::int64_t count);

/// 0, 1, ... as a vector with the dtype and device of `like`.
Tensor counting(std::int64_t count, In like);
/// `x`, broadcast with `shape`.
Tensor spread(In x, const Shape& shape);
/// Whether all of the last `count` dimensions hold.
Tensor all_rightmost(In mask, std::int64_t count);
Tensor log_beta(In a, In b);
Value times(const Value& a, const Value& b);

/// `lengths`, or ones if there are none. Throws ValueError unless there is one for each of some parts.
Shape lengths_of_parts(const char* owner, std::size_t parts, const Shape& lengths);
/// `base` itself for a `count` of 0.
Constraint with_more_event_dims(const Constraint& base, std::int64_t count);

/// Throws ValueError unless all of `value` satisfies `constraint`.
void check_within(std::string_view owner, std::string_view what, In value, const Constraint& constraint);
/// Throws ShapeError unless `value` holds events that broadcast with the batch.
void check_sample_shape(std::string_view owner, const Shape& batch_shape, const Shape& event_shape, In value);

}  // namespace plait::distributions
