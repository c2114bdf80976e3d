#pragma once

// Where a NaN or an infinity spreads depends on products that a kernel skips. So these kernels may return false if they
// meet one.

#include "ir/kernel.hpp"

namespace plait::ir {

struct Scoring {
  /// What the operands' leading dimensions broadcast to, except that the key's and the value's last may divide its
  /// last.
  Shape batch;
  double scale;
  bool is_causal;
};

/// Of operands with one floating dtype, or a float32 query and the others in half precision, and an optional mask that
/// is bool, float32 or of the query's dtype. The first result is `[batch..., queries, value width]`. If it
/// `keeps_normalizers`, the second is `[batch..., queries, 2]` in the compute type: a peak and a share, which make
/// `exp(score - peak) * share` the weight of each key.
struct Attention {
  Scoring scoring;
  bool keeps_normalizers;
  Operand query = {}, key = {}, value = {}, mask = {};

  static constexpr const char* kName = "attention";
  static constexpr std::array kInputs{&Attention::query, &Attention::key, &Attention::value, &Attention::mask};
};

/// The gradients of the query, the key and the value, in the compute type, with a matrix for each index of the batch.
/// The kernel may sum those of heads that share a key and a value, and shorten the last dimension of the batch to
/// match.
struct AttentionGradient {
  Scoring scoring;
  Operand query = {}, key = {}, value = {}, mask = {}, out = {}, normalizers = {}, gradient = {};

  static constexpr const char* kName = "attention_gradient";
  static constexpr std::array kInputs{
      &AttentionGradient::query, &AttentionGradient::key,         &AttentionGradient::value,   &AttentionGradient::mask,
      &AttentionGradient::out,   &AttentionGradient::normalizers, &AttentionGradient::gradient};
};

}  // namespace plait::ir
