#pragma once

#include <plait/plait.hpp>

#include "autograd/tensor_impl.hpp"
#include "backends/cpu/inference/kernels.hpp"
#include "fusion/fusion.hpp"

namespace plait::test {

/// Large enough to be deferred and split among threads, and odd, so that loops end on a partial vector.
inline constexpr std::int64_t kLarge = 300'007;

/// Sets deferral and the thread count while it lives.
class Settings {
 public:
  explicit Settings(bool fuses, int threads = get_num_threads()) {
    fusion::set_enabled(fuses);
    set_num_threads(threads);
  }
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;
  ~Settings() {
    fusion::set_enabled(fused_);
    set_num_threads(threads_);
  }

 private:
  bool fused_ = fusion::is_enabled();
  int threads_ = get_num_threads();
};

inline bool is_pending(const Tensor& x) { return array_of(x).buffer->is_pending(); }

inline bool has_pixel_kernels() { return cpu::inference::kernels() != nullptr; }

/// What `work` asks of the backend.
template <class F>
fusion::Statistics count(const F& work) {
  const fusion::Statistics before = fusion::statistics();
  work();
  const fusion::Statistics after = fusion::statistics();
  return {after.programs - before.programs, after.operations - before.operations, after.products - before.products,
          after.downloads - before.downloads};
}

/// `f(0)`, `f(1)`, ... as float32.
template <class F>
std::vector<float> table(std::int64_t size, const F& f) {
  std::vector<float> values(size);
  for (std::int64_t i = 0; i < size; ++i) values[i] = static_cast<float>(f(i));
  return values;
}

/// A small whole number, so that sums and products of a few are exact.
inline float whole(std::int64_t i) { return static_cast<float>(i * 7 % 41 - 20); }

/// A filled tensor of `whole(i)`.
inline Tensor wholes(std::int64_t size = kLarge) { return tensor(table(size, whole)); }

/// Whether element `i` of `x` is `f(i)`.
template <class F>
bool holds(const Tensor& x, const F& f) {
  return x.to_vector<float>() == table(x.numel(), f);
}

}  // namespace plait::test
