#include <algorithm>

#include "core/fail.hpp"
#include "io/flat_states.hpp"
#include "optim/schedules.hpp"

namespace plait::optim {
namespace {

std::string prefix_of_part(std::size_t place) { return io::name_of_part("_schedulers", place) + '.'; }

TensorDict state_of_part(const TensorDict& saved, std::size_t place) {
  const std::string prefix = prefix_of_part(place);
  TensorDict state;
  for (const auto& [name, tensor] : saved)
    if (name.starts_with(prefix)) state.set(name.substr(prefix.size()), tensor);
  return state;
}

LRScheduler& first_of(std::string_view kind, const CompositeScheduler::Parts& parts) {
  if (parts.empty()) fail<ValueError>("{}: there are no schedulers", kind);
  return parts[0];
}

}  // namespace

CompositeScheduler::CompositeScheduler(std::string_view kind, Parts parts)
    : LRScheduler(first_of(kind, parts).optimizer_, kind, {}), parts_(std::move(parts)) {
  for (const LRScheduler& part : parts_) {
    if (&part.optimizer_ != &optimizer_) fail<ValueError>("{}: the schedulers must all have one optimiser", kind);
    if (part.standard_kind_ == "ReduceLROnPlateau")
      fail<ValueError>("{}: it has no metric for a ReduceLROnPlateau", kind);
  }
}

TensorDict CompositeScheduler::state_dict() const {
  TensorDict saved = LRScheduler::state_dict();
  for (std::size_t i = 0; i < parts_.size(); ++i)
    for (const auto& [name, tensor] : parts_[i].get().state_dict()) saved.set(prefix_of_part(i) + name, tensor);
  return saved;
}

void CompositeScheduler::load_state_dict(const TensorDict& saved) {
  if (!state_of_part(saved, parts_.size()).empty())
    fail<ValueError>("load_state_dict: the state has more than the {} schedulers of this {}", parts_.size(), kind());
  const auto load = [&](const TensorDict& state) {
    LRScheduler::load_state_dict(state);
    for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i].get().load_state_dict(state_of_part(state, i));
  };
  const TensorDict before = state_dict();
  try {
    load(saved);
  } catch (...) {
    load(before);
    throw;
  }
}

SequentialLR::SequentialLR(Optimizer& optimizer, Parts schedulers, std::vector<std::int64_t> milestones)
    : CompositeScheduler("SequentialLR", std::move(schedulers)), milestones_(std::move(milestones)) {
  if (&optimizer != &optimizer_) fail<ValueError>("SequentialLR: the schedulers are another optimiser's");
  if (milestones_.size() + 1 != parts_.size() || !std::ranges::is_sorted(milestones_))
    fail<ValueError>("SequentialLR: {} schedulers need {} milestones, in order", parts_.size(), parts_.size() - 1);
  for (const LRScheduler& part : parts_)
    if (dynamic_cast<const CompositeScheduler*>(&part) != nullptr)
      fail<ValueError>("SequentialLR: it cannot start a {} again; list that one's schedulers", part.kind());
  // Each changed the rates as it was made.
  for (std::size_t g = 0; g < base_lrs_.size(); ++g) optimizer_.lr(g) = base_lrs_[g];
  LRScheduler& first = parts_[std::ranges::upper_bound(milestones_, 0) - milestones_.begin()];
  first.last_epoch_ = -1;
  first.advance(true);
  note_rates();
}

void SequentialLR::step() {
  const auto passed = std::ranges::upper_bound(milestones_, last_epoch_ + 1) - milestones_.begin();
  if (passed > 0 && milestones_[passed - 1] == last_epoch_ + 1) {
    restart(parts_[passed]);
  } else {
    parts_[passed].get().step();
  }
  advance(false);
}

// As in PyTorch, a schedule that is a function of the initial rate starts from that, and any other from the present
// one.
void SequentialLR::restart(LRScheduler& part) {
  const auto found = standard_kinds().find(part.standard_kind_);
  const bool starts_afresh =
      found != standard_kinds().end() && (found->second.closed_form || found->first == "MultiStepLR");
  if (starts_afresh)
    for (std::size_t g = 0; g < part.base_lrs_.size(); ++g) optimizer_.lr(g) = part.base_lrs_[g];
  part.last_epoch_ = -1;
  part.advance(starts_afresh);
}

ChainedScheduler::ChainedScheduler(Parts schedulers) : CompositeScheduler("ChainedScheduler", std::move(schedulers)) {}

void ChainedScheduler::step() {
  for (LRScheduler& part : parts_) part.step();
  CompositeScheduler::step();
}

}  // namespace plait::optim
