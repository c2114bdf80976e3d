#include "fusion/normalize.hpp"

#include "fusion/announce.hpp"
#include "fusion/dense.hpp"

namespace plait::fusion {
namespace {

/// Room for the result of a kernel that is about to run.
Array start_result(const Shape& shape, DType dtype) {
  announce_kernel(static_cast<double>(numel(shape)));
  return empty_array(shape, dtype, Device());
}

/// Up to this many elements, the composition's many calls cost more than any shape costs a kernel.
constexpr int64_t kAlwaysQuicker = 512;

/// The kernels work along rows and share out whole ones. The composition is quicker on many that are shorter than
/// `least_length`, and on a single long one. Each thread widens whole rows of half precision, so long ones take memory.
bool suits_rows(const Array& x, int64_t rows, int64_t least_length) {
  constexpr int64_t kLeastShared = 2, kMostUnshared = 1 << 16, kLongestWidened = 1 << 19;
  const int64_t count = x.numel();
  if (!x.device().is_cpu() || compute_type(x.dtype()) != float32 || count == 0) return false;
  if (is_half(x.dtype()) && count / rows > kLongestWidened) return false;
  return count <= kAlwaysQuicker || (count / rows >= least_length && (rows >= kLeastShared || count <= kMostUnshared));
}

cpu::Softmax softmax_of(const Array& x, bool is_log, bool allows_empty_rows = false) {
  return {x.numel() / x.shape().back(), x.shape().back(), is_log, allows_empty_rows};
}

}  // namespace

bool suits_norm_kernel(const Norm& norm, const Array& x) {
  // The kernel would walk down each column, where the composition adds whole rows.
  if (norm.groups == 0 && norm.places == 1 && x.numel() > kAlwaysQuicker) return false;
  return suits_rows(x, norm.statistics(), norm.centres ? 12 : 32);
}

Normalized normalize(const Norm& norm, const Array& x, const Array* weight, const Array* bias,
                     const Shape* statistics) {
  const Array input = filled_contiguous(x);
  const Dense<float> weights(weight), biases(bias);
  const auto room = [&] { return statistics != nullptr ? empty_array(*statistics, float32, Device()) : Array(); };
  Normalized result{start_result(x.shape(), x.dtype()), room(), room(), room()};
  const cpu::NormStatistics kept{floats_of(result.mean), floats_of(result.variance), floats_of(result.factor)};
  cpu::normalize(norm, x.dtype(), input.address(), weights.data(), biases.data(), result.out.address(),
                 statistics != nullptr ? &kept : nullptr);
  return result;
}

std::array<Array, 3> norm_gradients(const Norm& norm, const Array& x, const Array* weight, const Array& mean,
                                    const Array& factor, const Array& gradient, const Shape& parameters,
                                    std::span<const bool> wanted) {
  const Dense<void> input(&x), given(&gradient);
  const Dense<float> weights(weight), means(&mean), factors(&factor);
  Shape parts = parameters;
  if (norm.parts() > 1) parts.insert_at(0, norm.parts());
  std::array<Array, 3> results;
  for (std::size_t i = 0; i < results.size(); ++i)
    if (wanted[i])
      results[i] = i == 0 ? empty_array(x.shape(), x.dtype(), Device()) : empty_array(parts, float32, Device());
  announce_kernel(static_cast<double>(x.numel()));
  cpu::normalize_backward(norm, x.dtype(), input.data(), weights.data(), means.data(), factors.data(), given.data(),
                          {wanted[0] ? results[0].address() : nullptr, floats_of(results[1]), floats_of(results[2])});
  return results;
}

bool suits_softmax_kernel(const Array& x) {
  return x.rank() > 0 && x.numel() > 0 && suits_rows(x, x.numel() / x.shape().back(), 8);
}

Array softmax(const Array& x, bool is_log, bool allows_empty_rows) {
  const Dense<void> input(&x);
  Array result = start_result(x.shape(), x.dtype());
  cpu::softmax(softmax_of(x, is_log, allows_empty_rows), x.dtype(), input.data(), result.address());
  return result;
}

Array softmax_gradient(const Array& y, const Array& gradient, bool is_log) {
  const Dense<void> weights(&y), given(&gradient);
  Array result = start_result(y.shape(), y.dtype());
  cpu::softmax_backward(softmax_of(y, is_log), y.dtype(), weights.data(), given.data(), result.address());
  return result;
}

}  // namespace plait::fusion
