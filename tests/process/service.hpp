#pragma once

// A model with the requests that a server would give it, and the means to run them on many threads.

#include <functional>
#include <memory>
#include <vector>

#include <plait/nn/module.hpp>

#include "support/sanitizer.hpp"

namespace plait::test {

inline constexpr int kClients = 8;

/// Convolutions, three kinds of norm, attention and fused chains, from images `[batch, 3, 16, 16]` to `[batch, 10]`.
class Service {
 public:
  /// Works out each request's answer on one thread, and checks it against the same model in float64.
  Service();

  /// Whether request `number`, whose batch size varies with it, gets that answer to the bit.
  [[nodiscard]] bool answers(int number) const;

 private:
  std::shared_ptr<nn::Layer> model_;
  std::vector<Tensor> requests_;
  std::vector<std::vector<float>> answers_;
};

/// Calls `work(thread, round)` on each of `threads` threads, for rounds from 0 until `seconds` have passed, and returns
/// the number of calls. Half of the threads end after every few rounds, and new ones take their places.
long repeat_on_threads(int threads, double seconds, const std::function<void(int thread, int round)>& work);

/// Has `kClients` threads call the service for `seconds`. Expects the right answers, and memory that does not grow.
void expect_flat_memory_while_serving(const Service& service, double seconds);

}  // namespace plait::test
