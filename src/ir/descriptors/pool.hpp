#pragma once

// Pooling of images `[..., rows, columns]`. Maxima have the dtype of the images, and the rest their compute type. The
// kernel may put the channels of a result last if those of its input lie so.

#include "ir/kernel.hpp"
#include "ir/window.hpp"

namespace plait::ir {

/// If it `finds_taps`, a second result holds the int32 number of the tap with the last NaN or else the first of ties,
/// or -1 for padding alone.
struct WindowMaxima {
  Window window;
  bool finds_taps;
  Operand x = {};

  static constexpr const char* kName = "window_maxima";
  static constexpr std::array kInputs{&WindowMaxima::x};
};

/// Adds each of `y` to the place of its window's tap. `taps` has any integer dtype.
struct WindowMaximaGradient {
  Window window;
  Operand y = {}, taps = {};

  static constexpr const char* kName = "window_maxima_gradient";
  static constexpr std::array kInputs{&WindowMaximaGradient::y, &WindowMaximaGradient::taps};
};

/// The sum of each window or, if it `is_adjoint`, that map's gradient.
struct WindowSums {
  Window window;
  bool is_adjoint;
  Operand x = {};

  static constexpr const char* kName = "window_sums";
  static constexpr std::array kInputs{&WindowSums::x};
};

/// Likewise for boxes. A backend that takes some images takes any of their planes, in the compute type too.
struct BoxSums {
  const Boxes* boxes;
  bool is_adjoint;
  Operand x = {};

  static constexpr const char* kName = "box_sums";
  static constexpr std::array kInputs{&BoxSums::x};
};

/// For `x[planes, depth, rows, columns]`, the int64 place in its plane of the last NaN or else the first maximum of
/// each box. The others are int64 `[planes, count, 2]`: the first place and the end of each range, none of them empty.
struct BoxArgmax {
  Operand x = {}, depths = {}, rows = {}, columns = {};

  static constexpr const char* kName = "box_argmax";
  static constexpr std::array kInputs{&BoxArgmax::x, &BoxArgmax::depths, &BoxArgmax::rows, &BoxArgmax::columns};
};

}  // namespace plait::ir
