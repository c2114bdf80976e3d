#pragma once

#include <plait/testing.hpp>

namespace plait::testing {

/// What `assert_close` would say of the two, whatever `options.msg` is. Empty if they are close.
std::string mismatch(const Tensor& actual, const Tensor& expected, const AssertCloseOptions& options);

/// Those that `options` gives for these dtypes. Throws ValueError if it has only one, or a negative one.
Tolerances tolerances_for(DType actual, DType expected, const AssertCloseOptions& options);

}  // namespace plait::testing
