#include <plait/ops/elementwise.hpp>
#include <plait/optim/swa_utils.hpp>

#include "optim/checks.hpp"
#include "optim/scheduled_group.hpp"
#include "optim/schedules.hpp"
#include "primitives/common.hpp"

namespace plait::optim {
namespace {

void blend_into(const char* operation, const std::vector<Tensor>& averaged, const std::vector<Tensor>& current,
                double weight) {
  if (!std::ranges::equal(averaged, current, [](In a, In b) { return a.shape() == b.shape(); }))
    fail<ShapeError>("{}: the averages and the current tensors differ in number or in shape", operation);
  const NoGrad unrecorded;
  for (std::size_t i = 0; i < averaged.size(); ++i) {
    In average = averaged[i];
    const DType working = average.is_floating_point() ? working_type(average.dtype()) : float32;
    const Tensor latest = current[i].to(average.device());
    average.copy_(weight == 1 ? latest : lerp(average.to(working), latest.to(working), weight));
  }
}

}  // namespace

SWALR::SWALR(Optimizer& optimizer, double swa_lr, const SWALROptions& options)
    : LRScheduler(optimizer, "SWALR", {options.anneal_epochs},
                  [&optimizer, swa_lr, strategy = options.anneal_strategy](const Progress& at, bool is_initial,
                                                                           Numbers epochs) {
                    const ScheduledGroup group("SWALR", optimizer, at.group);
                    if (is_initial) group.set("swa_lr", swa_lr);
                    return optim::swa_lr(at.epoch, at.lr, group.get("swa_lr"), epochs[0].to<double>(), strategy);
                  }) {}

void swa_utils::update_mean(const std::vector<Tensor>& averaged, const std::vector<Tensor>& current, int64_t count) {
  require_not_negative("update_mean", "count", static_cast<double>(count));
  blend_into("update_mean", averaged, current, 1 / (static_cast<double>(count) + 1));
}

void swa_utils::update_ema(const std::vector<Tensor>& averaged, const std::vector<Tensor>& current, double decay) {
  require("update_ema", "decay", decay, decay >= 0 && decay <= 1, "from 0 to 1");
  blend_into("update_ema", averaged, current, 1 - decay);
}

}  // namespace plait::optim
