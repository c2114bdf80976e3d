#pragma once

// Windows that taper a signal, in the default dtype unless told. A `periodic` one, which suits a spectrum, is the
// symmetric one of one more point without its last. A window of one point is 1.

#include <plait/ops/basic/creation.hpp>

namespace plait {

/// The triangular window.
[[nodiscard]] PLAIT_API Tensor bartlett_window(std::int64_t window_length, Flag periodic = true,
                                               const TensorOptions& options = {});
/// `0.5 - 0.5 cos(t)`, over one turn of `t`.
[[nodiscard]] PLAIT_API Tensor hann_window(std::int64_t window_length, Flag periodic = true,
                                           const TensorOptions& options = {});
/// `alpha - beta cos(t)`, over one turn of `t`.
[[nodiscard]] PLAIT_API Tensor hamming_window(std::int64_t window_length, Flag periodic = true, double alpha = 0.54,
                                              double beta = 0.46, const TensorOptions& options = {});
/// `0.42 - 0.5 cos(t) + 0.08 cos(2t)`, over one turn of `t`.
[[nodiscard]] PLAIT_API Tensor blackman_window(std::int64_t window_length, Flag periodic = true,
                                               const TensorOptions& options = {});
/// `i0(beta sqrt(1 - t²)) / i0(beta)`, for `t` from -1 to 1.
[[nodiscard]] PLAIT_API Tensor kaiser_window(std::int64_t window_length, Flag periodic = true, double beta = 12.0,
                                             const TensorOptions& options = {});

}  // namespace plait
