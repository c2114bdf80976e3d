#pragma once

#include <unordered_map>

#include "nn/module_state.hpp"

namespace plait::detail {

/// Marks the registered `weight` of `module` as one that only `linear` or `embedding` reads.
void allow_quantized(const nn::Module& module, const Tensor& weight);

/// The tensors of a model that may be quantised, because every layer that holds them allows it.
class QuantizableWeights {
 public:
  explicit QuantizableWeights(ModuleState& model);

  bool has(const Tensor& weight) const;
  /// Gives one of them other `data`. It is then a buffer if that is quantised, and otherwise a parameter.
  void replace(const Tensor& weight, const Tensor& data) const;

 private:
  std::unordered_map<const void*, std::vector<Slot*>> holders_;
};

}  // namespace plait::detail
