#pragma once

// Precision policies. An operation that has one starts with a line such as
//
//   if (is_autocasting()) return autocast(kLower, matmul, a, b);
//
// Any other operation must keep its parts from following theirs, with `unrecorded` or `NoAutocast`, unless it gives
// them nothing that they would convert: `sum(widened(x))` is safe, and a product is not.

#include <type_traits>

#include <plait/tensor.hpp>

#include "autograd/modes.hpp"

namespace plait {

/// What autocast converts an operation's floating tensors to, other than those of float64.
enum class Precision : std::uint8_t {
  unchanged,
  /// `get_autocast_dtype`.
  lower,
  /// float32. An operation with a `dtype` option still obeys that, since widening first changes no value.
  single,
  /// float32 if their dtypes differ.
  common,
};

/// The policies are PyTorch's, which differ between its CPU and CUDA.
struct PrecisionPolicy {
  Precision cpu = Precision::unchanged;
  Precision gpu = Precision::unchanged;
};

inline constexpr PrecisionPolicy kLower{Precision::lower, Precision::lower};
inline constexpr PrecisionPolicy kLowerOnGpu{.gpu = Precision::lower};
inline constexpr PrecisionPolicy kSingle{Precision::single, Precision::single};
inline constexpr PrecisionPolicy kSingleOnCpu{.cpu = Precision::single};
inline constexpr PrecisionPolicy kSingleOnGpu{.gpu = Precision::single};
inline constexpr PrecisionPolicy kCommonOnGpu{.gpu = Precision::common};

/// Converts the arguments of one call, each by the settings that its own device had when this was made.
class Autocaster {
 public:
  /// Only `Precision::common` needs the `arguments`.
  template <class... Arguments>
  explicit Autocaster(PrecisionPolicy policy, const Arguments&... arguments) : policy_(policy) {
    (note(arguments), ...);
  }

  DType dtype_for(const Tensor& x) const;

  /// `x` may be undefined.
  Tensor operator()(const Tensor& x) const;

  auto operator()(const Operand& x) const {
    struct Held {
      operator Operand() const { return tensor.defined() ? Operand(tensor) : Operand(number); }
      Tensor tensor;
      Scalar number;
    };
    return Held{x.tensor() != nullptr ? (*this)(*x.tensor()) : Tensor(), x.number()};
  }

  /// Any other argument. If it is a struct of options, its tensors are converted.
  template <class T>
  T operator()(T x) const {
    if constexpr (requires { x.weight; }) x.weight = (*this)(x.weight);
    if constexpr (requires { x.bias; }) x.bias = (*this)(x.bias);
    if constexpr (requires { x.pos_weight; }) x.pos_weight = (*this)(x.pos_weight);
    if constexpr (requires { x.attn_mask; }) x.attn_mask = (*this)(x.attn_mask);
    return x;
  }

 private:
  Precision precision_for(const Tensor& x) const;
  void note(const Tensor& x);
  void note(const Operand& x);
  template <class T>
  void note(const T&) {}

  PrecisionPolicy policy_;
  std::uint8_t device_types_ = detail::modes.autocast;
  std::optional<DType> common_;
};

/// Calls `operation` again, on converted arguments and with autocast off. Being cold, it marks its branch as unlikely.
template <class... Parameters>
[[gnu::noinline, gnu::cold]] Tensor autocast(PrecisionPolicy policy, Tensor (*operation)(Parameters...),
                                             std::type_identity_t<Parameters>... arguments) {
  const Autocaster convert(policy, arguments...);
  const NoAutocast no_autocast;
  return operation(convert(arguments)...);
}

}  // namespace plait
