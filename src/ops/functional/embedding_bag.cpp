#include <plait/nn/embedding_bag.hpp>

#include "primitives/selection/lookup.hpp"
#include "primitives/selection/pick.hpp"
#include "primitives/sequences/routing.hpp"

namespace plait::nn::functional {
namespace {

constexpr const char* kBag = "embedding_bag";

void check_bag_options(In input, In weight, const EmbeddingBagOptions& options) {
  check_rank(kBag, "the weight", weight, 2);
  check_floating(kBag, weight.dtype());
  if (options.mode != "sum" && options.mode != "mean" && options.mode != "max")
    fail<ValueError>(R"({}: mode must be "sum", "mean" or "max", not "{}")", kBag, options.mode);
  if (options.mode == "max" && options.scale_grad_by_freq)
    fail<ValueError>(R"({}: the mode "max" cannot scale_grad_by_freq)", kBag);
  if (input.ndim() != (options.offsets.defined() ? 1 : 2))
    fail<ValueError>("{}: the input must be a vector with offsets or a matrix without, and has shape {}", kBag,
                     input.shape());
  if (const auto padding = options.padding_idx; padding && (*padding < -weight.size(0) || *padding >= weight.size(0)))
    fail<IndexError>("{}: padding_idx {} is out of range for {} rows", kBag, *padding, weight.size(0));
  In factors = options.per_sample_weights;
  if (!factors.defined()) return;
  if (options.mode != "sum") fail<ValueError>(R"({}: per_sample_weights need the mode "sum")", kBag);
  if (factors.shape() != input.shape())
    fail<ShapeError>("{}: per_sample_weights {} must have the input's shape {}", kBag, factors.shape(), input.shape());
  check_alike(kBag, weight, factors);
}

/// The bag of each of `count` indices: how many of the later offsets it has reached.
Tensor bags_from(In offsets, int64_t count) {
  const int64_t starts = offsets.size(0);
  if (starts == 0) return offsets.new_zeros({count});
  const Tensor first = offsets.narrow(0, 0, 1), later = offsets.narrow(0, 1, starts - 1);
  check_each(kBag, first, first == 0, "the first offset must be 0");
  check_each(kBag, later, (later >= offsets.narrow(0, 0, starts - 1)) & (later <= count),
             "offsets must not fall, nor pass the end of the input");
  return arrivals(later, count + 1).flatten().narrow(0, 0, count).cumsum(0);
}

}  // namespace

Tensor embedding_bag(In input, In weight, const EmbeddingBagOptions& options) {
  check_bag_options(input, weight, options);
  const Tensor from = as_indices(kBag, weight, input).flatten();
  // What belongs to no bag goes to a spare one, after the others.
  Tensor to;
  int64_t bags = input.size(0);
  if (options.offsets.defined()) {
    check_rank(kBag, "offsets", options.offsets, 1);
    bags = options.offsets.size(0) - (options.include_last_offset ? 1 : 0);
    if (bags < 0) fail<ShapeError>("{}: include_last_offset needs at least one offset", kBag);
    to = bags_from(as_indices(kBag, weight, options.offsets), from.size(0));
  } else {
    to = coordinates(input.shape(), 0, weight.device()).flatten();
  }
  if (const auto padding = options.padding_idx)
    to = where(from == (*padding < 0 ? *padding + weight.size(0) : *padding), bags, to);
  if (options.max_norm) limit_norms(weight, from, *options.max_norm, options.norm_type);

  In factors = options.per_sample_weights;
  Tensor y = options.mode == "max" ? routed_maxima(weight, from, to, bags + 1)
                                   : routed_sums(weight, from, to, factors.defined() ? factors.flatten() : factors,
                                                 bags + 1, options.scale_grad_by_freq);
  if (options.mode == "mean") y = y / clamp(arrivals(to, bags + 1), 1);
  return standalone(y.to(weight.dtype()).narrow(0, 0, bags));
}

}  // namespace plait::nn::functional
