#pragma once

// Averaging a model's weights over training.

#include <plait/optim/lr_scheduler.hpp>

namespace plait::optim {

struct SWALROptions {
  std::int64_t anneal_epochs = 10;
  /// "cos" or "linear".
  std::string anneal_strategy = "cos";
};

/// Takes the rate to `swa_lr` in `anneal_epochs`, and keeps it there.
class PLAIT_API SWALR : public LRScheduler {
 public:
  SWALR(Optimizer& optimizer, double swa_lr, const SWALROptions& options = {});
};

namespace swa_utils {

/// PyTorch's place for this name.
using optim::SWALR;  // NOLINT(misc-unused-using-decls)

/// Takes `current` into `averaged`, which is so far the mean of `count` such lists, as in
/// `update_mean(copy.parameters(), model.parameters(), count++)`. Throws ShapeError unless the lists match.
PLAIT_API void update_mean(const std::vector<Tensor>& averaged, const std::vector<Tensor>& current, std::int64_t count);
/// The same for an exponential moving average, which keeps `decay` of itself.
PLAIT_API void update_ema(const std::vector<Tensor>& averaged, const std::vector<Tensor>& current,
                          double decay = 0.999);

}  // namespace swa_utils
}  // namespace plait::optim
