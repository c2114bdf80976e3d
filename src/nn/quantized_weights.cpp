#include "nn/quantized_weights.hpp"

#include <algorithm>

#include <plait/nn/quantize.hpp>

#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait::detail {

void allow_quantized(const nn::Module& module, In weight) {
  for (Slot& slot : ModuleState::of(module).slots) slot.takes_quantized |= &slot.tensor == &weight;
}

QuantizableWeights::QuantizableWeights(ModuleState& model) {
  for (ModuleState* state : model.tree())
    for (Slot& slot : state->slots)
      if (slot.tensor.defined() && slot.role != Slot::Role::computed)
        holders_[identity_of(slot.tensor)].push_back(&slot);
  std::erase_if(holders_, [](const auto& item) {
    return !std::ranges::all_of(item.second, &Slot::takes_quantized) || !item.second[0]->tensor.is_leaf();
  });
}

bool QuantizableWeights::has(In weight) const { return holders_.contains(identity_of(weight)); }

void QuantizableWeights::replace(In weight, In data) const {
  const std::vector<Slot*>& holders = holders_.at(identity_of(weight));
  const bool trains = is_quantized(weight) ? holders[0]->trains : weight.requires_grad();
  weight.requires_grad_(false).zero_grad();
  weight.set_data(data);
  weight.requires_grad_(trains && !is_quantized(data));
  for (Slot* slot : holders) {
    slot->trains = trains;
    slot->role = is_quantized(data) ? Slot::Role::buffer : Slot::Role::parameter;
    slot->accept();
  }
}

void quantize_module(const nn::Module& model, int64_t bits) {
  static_cast<void>(quantize(empty({0}, {float32, Device()}), bits));  // checks `bits`, even if there is no weight
  const QuantizableWeights weights(ModuleState::of(model));
  std::vector<std::pair<Tensor, Tensor>> changes;
  for (const auto& [name, weight] : model.named_parameters()) {
    if (!weights.has(weight) || is_quantized(weight)) continue;
    try {
      changes.emplace_back(weight, quantize(weight, bits));
    } catch (const ValueError& error) {
      fail<ValueError>("{}: {}", name, error.what());
    }
  }
  for (const auto& [weight, data] : changes) weights.replace(weight, data);
}

}  // namespace plait::detail
