#pragma once

// How the profiler and anomaly mode see operations. Python observes each of its calls as a whole, and the backward pass
// each gradient. Outside those, a primitive observes itself:
//
//   if (awaits_observation()) [[unlikely]]
//     return observed("matmul", {&a, &b}, [&] { return multiply(a, b); });

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "array/array.hpp"
#include "runtime/observers.hpp"

namespace plait::fusion {

struct Call;

/// One operation, from its start to its end on one thread. It holds no array unless it looks for NaN, so a profile
/// changes nothing about what is fused or stored.
class Observation {
 public:
  /// Any may be null.
  using Inputs = std::span<const Array* const>;
  /// Whether this is all that the program called, or may be one part of that.
  enum class Extent : std::uint8_t { part, whole };

  /// A gradient has the call of its operation as its `cause`.
  Observation(std::string_view name, Inputs inputs, Extent extent = Extent::part,
              std::shared_ptr<const Call> cause = {});
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;
  ~Observation();

  /// To be called if it has succeeded. An output may lack a buffer. What it wrote to its inputs is found anyway.
  void finish(std::span<const Array> outputs = {});
  /// Leaves it out of a profile, unless it turns out to have cost something.
  void mark_idle() { is_idle_ = true; }

  /// Null outside anomaly mode.
  const std::shared_ptr<Call>& call() const { return call_; }
  /// That of the calling thread, or null.
  static Observation* innermost() noexcept;
  /// Has anomaly mode give up its references to the storage of `x`, for an operation that needs that to itself.
  static void let_go_of(const Array& x);

 private:
  class NanWatch;

  Observation* outer_;
  std::uint64_t event_ = 0;
  bool is_idle_ = false;
  Device device_;
  std::shared_ptr<Call> call_;
  std::unique_ptr<NanWatch> watch_;
};

/// If a profile times GPUs, waits for `device` and charges that to the thread's innermost event. Unlike `synchronize`,
/// it leaves an error to be reported when it would have been.
void charge_wait_for(Device device);

/// Whether a primitive that starts now has to observe itself.
[[gnu::always_inline]] inline bool awaits_observation() { return is_observed() && Observation::innermost() == nullptr; }

/// Returns `compute()`: an Array, nothing, or whether it has done anything.
template <class F>
[[gnu::cold, gnu::noinline]] auto observed(std::string_view name, std::initializer_list<const Array*> inputs,
                                           const F& compute) {
  Observation observation(name, inputs);
  if constexpr (std::is_void_v<decltype(compute())>) {
    compute();
    observation.finish();
  } else {
    auto result = compute();
    if constexpr (std::is_same_v<decltype(result), bool>) {
      result ? observation.finish() : observation.mark_idle();
    } else {
      observation.finish({&result, 1});
    }
    return result;
  }
}

}  // namespace plait::fusion
