#pragma once

// Gradients through views and in-place writes. A recorded write to a view rewrites the history of its base, and every
// view of that base rebuilds its own when it is next used.

#include "autograd/record.hpp"

namespace plait::autograd {

/// A tensor with `layout` on the storage of `x`, for which the caller records a gradient.
Tensor make_view(const Tensor& x, Layout&& layout);

/// The gradient of a tensor laid out as `base`, given that of its view laid out as `view`.
Tensor gradient_through_view(const Tensor& gradient, const Layout& base, const Layout& view);

/// Whether a write of `sources` to `target` is to be recorded. Throws AutogradError if it cannot be.
bool check_write(const char* operation, const Tensor& target, bool sources_require_grad);

/// Records that `target` now holds `value`, which has its shape and dtype and was made by a recorded operation.
void record_write(const Tensor& target, const Tensor& value);

}  // namespace plait::autograd
