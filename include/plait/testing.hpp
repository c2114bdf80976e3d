#pragma once

// For writing tests. <plait/plait.hpp> leaves this out, since GoogleTest has a namespace `testing` too.

#include <optional>
#include <string>
#include <vector>

#include <plait/errors.hpp>
#include <plait/tensor_dict.hpp>

namespace plait::testing {

/// What `assert_close` throws.
struct PLAIT_API AssertionError : Error {
  using Error::Error;
};

/// A relative and an absolute tolerance.
struct Tolerances {
  double rtol = 0;
  double atol = 0;
};

/// PyTorch's: a few units of rounding for a floating dtype of 16 bits or more, and none for any other.
[[nodiscard]] PLAIT_API Tolerances default_tolerances(DType dtype) noexcept;

struct AssertCloseOptions {
  /// Give both or neither. By default each is the larger of the two dtypes' `default_tolerances`.
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  bool equal_nan = false;
  /// Whether these must be the same too.
  bool check_device = true;
  bool check_dtype = true;
  bool check_stride = false;
  /// Replaces the message.
  std::optional<std::string> msg = {};
};

/// Throws AssertionError, which says how many elements differ and where the worst are, unless the shapes are equal and
/// `isclose` holds everywhere. Lists must have one length, and dictionaries the same names.
PLAIT_API void assert_close(const Tensor& actual, const Tensor& expected, const AssertCloseOptions& options = {});
PLAIT_API void assert_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                            const AssertCloseOptions& options = {});
PLAIT_API void assert_close(const TensorDict& actual, const TensorDict& expected,
                            const AssertCloseOptions& options = {});

struct MakeTensorOptions {
  DType dtype = float32;
  std::optional<Device> device = {};
  /// The values lie in [low, high), as far as the dtype reaches: by default from -9 to 9, both included for integers.
  std::optional<Scalar> low = {};
  std::optional<Scalar> high = {};
  bool requires_grad = false;
  /// Leaves a gap after each element.
  bool noncontiguous = false;
  /// Replaces 0 by 1, or by the smallest normal number.
  bool exclude_zero = false;
  std::optional<MemoryFormat> memory_format = {};
};

/// A tensor of uniform random values.
[[nodiscard]] PLAIT_API Tensor make_tensor(const Shape& shape, const MakeTensorOptions& options = {});

}  // namespace plait::testing
