#include <plait/nn/ctc.hpp>

#include "ops/functional/lengths.hpp"
#include "ops/functional/loss_reduction.hpp"
#include "primitives/selection/pick.hpp"
#include "primitives/sequences/alignment.hpp"

namespace plait::nn::functional {
namespace {

constexpr const char* kCtc = "ctc_loss";

std::vector<int64_t> one_length_each(const char* what, In lengths, int64_t batch, int64_t most) {
  if (lengths.numel() != batch)
    fail<ShapeError>("{}: {} has shape {}, but there are {} sequences", kCtc, what, lengths.shape(), batch);
  return read_lengths(kCtc, what, lengths, 0, most);
}

/// The class of each state, as `[batch, states]`. Those past the end of a target are blanks.
Tensor labels_of_states(In targets, const std::vector<int64_t>& lengths, int64_t blank) {
  const int64_t batch = std::ssize(lengths), width = 2 * std::ranges::max(lengths) + 1;
  std::vector<int64_t> places(batch * width, targets.numel());
  int64_t first = 0;
  for (int64_t b = 0; b < batch; ++b) {
    for (int64_t i = 0; i < lengths[b]; ++i) places[b * width + 2 * i + 1] = first + i;
    first += targets.ndim() == 2 ? targets.size(1) : lengths[b];
  }
  if (first != targets.numel())
    fail<ShapeError>("{}: target_lengths add up to {}, but the targets have shape {}", kCtc, first, targets.shape());
  const Tensor classes = cat({targets.flatten(), targets.new_full({1}, blank)});
  return classes.index_select(0, tensor(places, {.device = targets.device()})).view({batch, width});
}

}  // namespace

Tensor ctc_loss(In log_probs, In targets, In input_lengths, In target_lengths, const CtcLossOptions& options) {
  const LossReduction reduction(kCtc, options.reduction);
  check_floating(kCtc, log_probs.dtype());
  const bool has_batch = log_probs.ndim() == 3;
  if ((!has_batch && log_probs.ndim() != 2) || targets.ndim() < 1 || targets.ndim() > 2)
    fail<DimensionError>("{}: log_probs {} and targets {} are not [steps, batch, classes] and [batch, longest]", kCtc,
                         log_probs.shape(), targets.shape());
  if (log_probs.numel() == 0) fail<ShapeError>("{}: log_probs of shape {} is empty", kCtc, log_probs.shape());
  const Tensor all = has_batch ? log_probs : log_probs.unsqueeze(1);
  const int64_t batch = all.size(1);
  if (targets.ndim() == 2 && targets.size(0) != batch)
    fail<ShapeError>("{}: the targets have shape {}, but there are {} sequences", kCtc, targets.shape(), batch);
  if (options.blank < 0 || options.blank >= all.size(2))
    fail<ValueError>("{}: a blank of {} is out of range for {} classes", kCtc, options.blank, all.size(2));

  TrellisSizes sizes{one_length_each("input_lengths", input_lengths, batch, all.size(0)),
                     one_length_each("target_lengths", target_lengths, batch, targets.size(-1))};
  // As in PyTorch, targets may be floating.
  const Tensor labels = labels_of_states(targets.detach().to(all.device(), int64), sizes.states, options.blank);
  for (int64_t& count : sizes.states) count = 2 * count + 1;
  const Tensor scores = take(all, along(kCtc, {all.size(0), batch, labels.size(1)}, 2, labels.unsqueeze(0)));

  Tensor losses = -log_of_alignments(sizes, widened(scores), labels);
  if (options.zero_infinity) losses = where(losses == kInfinity, 0, losses);
  if (reduction.is_mean()) losses = losses / clamp(target_lengths.to(losses).reshape({batch}), 1);
  if (!has_batch) losses = standalone(losses.squeeze(0));
  return reduction(losses, Autocaster(kSingle).dtype_for(log_probs));
}

}  // namespace plait::nn::functional
