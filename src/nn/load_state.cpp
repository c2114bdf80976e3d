#include <unordered_set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <plait/quantization.hpp>

#include "nn/quantized_weights.hpp"
#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait::nn {

IncompatibleKeys Module::load_state_dict(const TensorDict& state, LoadStateOptions options) const {
  const TensorDict targets = state_->stored();
  IncompatibleKeys keys;
  std::vector<std::string> faults;
  std::unordered_set<const void*> given;
  for (const auto& [name, source] : state) {
    if (!targets.contains(name)) {
      keys.unexpected_keys.push_back(name);
      continue;
    }
    const Tensor target = targets[name];
    given.insert(identity_of(target));
    if (source.shape() != target.shape())
      faults.push_back(fmt::format("{} has shape {} in the state and {} in the module", name,
                                   plait::to_string(source.shape()), plait::to_string(target.shape())));
    if (!options.assign && target.is_meta() != source.is_meta())
      faults.push_back(fmt::format("{} is on the meta device in the {}, so it must be assigned", name,
                                   target.is_meta() ? "module" : "state"));
    if (options.assign && target.requires_grad() && !source.is_floating_point())
      faults.push_back(
          fmt::format("{} requires a gradient, and is {} in the state", name, plait::to_string(source.dtype())));
  }
  // Published weights often lack both a tied tensor's second name and this counter, and PyTorch excuses the latter.
  for (const auto& [name, target] : targets)
    if (!given.contains(identity_of(target)) && !('.' + name).ends_with(".num_batches_tracked"))
      keys.missing_keys.push_back(name);

  for (const auto& [what, names] : {std::pair{"missing", &keys.missing_keys}, {"unexpected", &keys.unexpected_keys}})
    if (options.strict && !names->empty()) faults.push_back(fmt::format("{}: {}", what, fmt::join(*names, ", ")));
  if (!faults.empty())
    fail<ValueError>("load_state_dict: the state does not fit the module\n  {}",
                     fmt::format("{}", fmt::join(faults, "\n  ")));

  const NoGrad guard;
  const detail::QuantizableWeights weights(*state_);
  for (const auto& [name, source] : state) {
    if (!targets.contains(name)) continue;
    const Tensor target = targets[name];
    if ((is_quantized(source) || is_quantized(target)) && weights.has(target)) {
      weights.replace(target, options.assign ? source : source.to(target.device(), target.dtype()).clone());
      continue;
    }
    // Any other layer gets the decoded values, unless it holds a quantised tensor of its own.
    const Tensor values = is_quantized(source) && !is_quantized(target) ? dequantize(source) : source;
    if (options.assign || is_quantized(target)) {
      target.set_data(options.assign ? values : values.to(target.device(), target.dtype()).clone());
      target.zero_grad();
    } else {
      target.copy_(values);
    }
  }
  return keys;
}

}  // namespace plait::nn
