#pragma once

// Multi-head self-attention twice: with named axes, and on plain tensors.

#include <cmath>
#include <plait/named.hpp>

namespace attention {

using plait::Named;
using plait::Tensor;

PLAIT_AXIS(Batch);
PLAIT_AXIS(Query);
PLAIT_AXIS(Key);
PLAIT_AXIS(Embed);
PLAIT_AXIS(Head);
PLAIT_AXIS(Width);

using Tokens = Named<float, Batch, Query, Embed>;

struct NamedWeights {
  Named<float, Embed, Head, Width> query, key, value;
  Named<float, Head, Width, Embed> output;
};

inline Tokens attend(const Tokens& x, const NamedWeights& w) {
  // The same tokens under a second name, so that each can meet every other.
  const auto seen = transmute<Batch, Key, Embed>(x, Key(x.extent(Query)));
  const auto q = contract<Embed>(x, w.query);
  const auto k = contract<Embed>(seen, w.key);
  const auto v = contract<Embed>(seen, w.value);
  const auto scores = contract<Width>(q, k) / std::sqrt(static_cast<float>(q.extent(Width)));
  const auto mixed = contract<Key>(softmax<Key>(scores), v);
  return contract<Head, Width>(mixed, w.output);
}

/// Shaped as `NamedWeights`.
struct Weights {
  Tensor query, key, value, output;
};

inline Tensor attend(const Tensor& x, const Weights& w) {
  const std::int64_t heads = w.query.size(1);
  const std::int64_t width = w.query.size(2);
  const auto project = [&](const Tensor& tokens, const Tensor& weight) {
    return matmul(tokens, weight.flatten(1)).unflatten(2, {heads, width}).transpose(1, 2);
  };
  const Tensor q = project(x, w.query);
  const Tensor k = project(x, w.key);
  const Tensor v = project(x, w.value);
  const Tensor scores = matmul(q, k.mT()) / std::sqrt(static_cast<float>(width));
  const Tensor mixed = matmul(softmax(scores, -1), v);
  return matmul(mixed.transpose(1, 2).flatten(2), w.output.flatten(0, 1));
}

/// The same storage, and gradients reach `w`.
inline NamedWeights with_names(const Weights& w) {
  using In = Named<float, Embed, Head, Width>;
  return {In(w.query), In(w.key), In(w.value), Named<float, Head, Width, Embed>(w.output)};
}

}  // namespace attention
