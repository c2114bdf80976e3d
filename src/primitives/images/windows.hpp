#pragma once

// What convolution and pooling share. Images are `[..., rows, columns]`, and their windows are
// `[..., kernel rows, kernel columns, output rows, output columns]`.

#include "ir/window.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {

// These two are parts of twins. Recording must be off, and their operand is not batched.

/// The windows of `images`, with `fill` for padding. It may be a view, in which elements repeat.
Tensor windows_of(In images, const Window& window, Scalar fill = 0);
/// Images in which each place is the sum of the taps that lie on it. This is the adjoint of `windows_of`.
Tensor overlap_add(Tensor windows, const Window& window);

/// `shape` with its last two sizes replaced by those of the window's input, output or windows.
Shape input_shape(const Shape& shape, const Window& window);
Shape output_shape(const Shape& shape, const Window& window);
Shape windows_shape(const Shape& shape, const Window& window);

/// A slab of the inputs, a slab of the outputs, and the window that leads from the one to the other.
struct Region {
  Slab inputs, outputs;
  Window window;
};
/// With the inputs that these outputs read.
Region region_of_outputs(const Slab& outputs, const Window& window);
/// With the outputs that read these inputs.
Region region_of_inputs(const Slab& inputs, const Window& window);

}  // namespace plait
