#pragma once

#include <functional>

#include <plait/tensor.hpp>

namespace plait::optim {

/// The loss at a point on a line.
struct Probe {
  /// How far along the line it is.
  double t = 0;
  double loss = 0;
  /// The loss's derivative by `t`.
  double slope = 0;
  Tensor gradient;
};

/// A point that meets the strong Wolfe conditions, by bracketing and zooming (Nocedal and Wright, algorithms 3.5 and
/// 3.6). It probes `first`, and then at most `most_probes` others. It gives the best so far if those run out, or if the
/// bracket gets narrower than `least_width`.
Probe strong_wolfe(const std::function<Probe(double t)>& probe, const Probe& start, double first,
                   std::int64_t most_probes, double least_width);

}  // namespace plait::optim
