// The losses that ask for a margin. They work in float32 or wider.

#include <algorithm>

#include <plait/nn/activation.hpp>
#include <plait/nn/margin_loss.hpp>

#include "ops/functional/loss_reduction.hpp"
#include "primitives/apply.hpp"
#include "primitives/arithmetic/plain.hpp"
#include "primitives/selection/lookup.hpp"

namespace plait::nn::functional {
namespace {

/// Unlike `relu`, it has a gradient at 0.
Tensor hinge(In x) { return clamp(x, 0); }

void check_triple(const char* name, In a, In b, In c) {
  if (a.ndim() != b.ndim() || a.ndim() != c.ndim())
    fail<DimensionError>("{}: shapes {}, {} and {} must have one rank", name, a.shape(), b.shape(), c.shape());
}

/// The scores of classes as a matrix in the working type, after checking them and their integer `target`.
Tensor score_rows(const char* name, In input, In target) {
  check_floating(name, input.dtype());
  check_same_device(name, input, target);
  if (!is_integer(target.dtype()))
    fail<TypeError>("{}: the target must hold class numbers, not {}", name, target.dtype());
  if (input.ndim() > 2 || (input.ndim() > 0 && input.size(-1) == 0))
    fail<ShapeError>("{}: the input must be [classes] or [batch, classes], with a class, not {}", name, input.shape());
  return widened(input.ndim() == 2 ? input : input.reshape({1, input.numel()}));
}

/// The loss of each row of `x`, which has one int64 `target`.
Tensor class_margins(const char* name, In x, In target, const MultiMarginOptions& options) {
  if (auto found = try_margin_losses({false, options.margin, options.p == 2}, x, target, options.weight))
    return std::move(*found);
  const Tensor chosen = target.reshape({x.size(0), 1});
  const Tensor shortfall = options.margin - look_up_classes(name, x, 1, chosen) + x;
  const Tensor terms = where((shortfall > 0) & (coordinates(x.shape(), 1, x.device()) != chosen), shortfall, 0);
  const Tensor losses = (options.p == 1 ? terms : square(terms)).sum(1) / x.size(1);
  return options.weight.defined() ? losses * options.weight.to(x.dtype()).index_select(0, chosen.flatten()) : losses;
}

/// The same for a row of `lists` for each.
Tensor list_margins(const char* name, In x, In lists) {
  if (auto found = try_margin_losses({true}, x, lists)) return std::move(*found);
  const int64_t classes = x.size(1);
  check_each(name, lists, (lists >= -1) & (lists < classes), "a target must be a class or -1");
  const Tensor is_in_list = (lists < 0).cumsum(1) == 0;
  // Lists are usually short, and the work is their length times the classes.
  const int64_t longest = is_batched(lists) || lists.is_meta() ? classes : is_in_list.any(0).sum().item<int64_t>();
  const Tensor counts = is_in_list.narrow(1, 0, longest);
  const Tensor listed = where(counts, lists.narrow(1, 0, longest), 0);
  const Tensor is_other = zeros_like(lists).scatter_add(1, listed, counts.to(int64)) == 0;
  const Tensor shortfall = (1 - x.gather(1, listed)).unsqueeze(2) + x.unsqueeze(1);
  const Tensor terms = where((shortfall > 0) & counts.unsqueeze(2) & is_other.unsqueeze(1), shortfall, 0);
  return terms.sum({1, 2}) / classes;
}

Tensor triplet_losses(const char* name, In anchor, In positive, In negative, const TripletDistanceOptions& options) {
  if (!(options.margin > 0)) fail<ValueError>("{}: margin must be positive, but is {}", name, options.margin);
  check_triple(name, anchor, positive, negative);
  const auto& distance = options.distance_function;
  const Tensor near = distance(anchor, positive);
  Tensor far = distance(anchor, negative);
  if (options.swap) far = minimum(far, distance(positive, negative));
  return hinge(options.margin + near - far);
}

}  // namespace

Tensor soft_margin_loss(In input, In target, const ReductionOption& options) {
  if (is_autocasting()) return autocast(kSingle, soft_margin_loss, input, target, options);
  constexpr const char* kOperation = "soft_margin_loss";
  const LossReduction reduce(kOperation, options.reduction);
  check_floating(kOperation, input.dtype());
  if (!broadcasts_to(target.shape(), input.shape()))
    fail<ShapeError>("{}: a target of shape {} does not broadcast to the input's {}", kOperation, target.shape(),
                     input.shape());
  const Tensor x = widened(input);
  return reduce(-logsigmoid(x * target.to(x.dtype())), input.dtype());
}

Tensor hinge_embedding_loss(In input, In target, const HingeEmbeddingOptions& options) {
  if (is_autocasting()) return autocast(kSingle, hinge_embedding_loss, input, target, options);
  const LossReduction reduce("hinge_embedding_loss", options.reduction);
  broadcast_shapes("hinge_embedding_loss", input.shape(), target.shape());
  check_floating("hinge_embedding_loss", input.dtype());
  const Tensor x = widened(input);
  return reduce(where(target != 1, hinge(options.margin - x), 0) + where(target != -1, x, 0), input.dtype());
}

Tensor margin_ranking_loss(In a, In b, In target, const MarginOptions& options) {
  if (is_autocasting()) return autocast(kSingle, margin_ranking_loss, a, b, target, options);
  constexpr const char* kOperation = "margin_ranking_loss";
  const LossReduction reduce(kOperation, options.reduction);
  check_triple(kOperation, a, b, target);
  broadcast_shapes(kOperation, broadcast_shapes(kOperation, a.shape(), b.shape()), target.shape());
  const DType dtype = real_type(result_type({a, b, target}));
  const DType working = working_type(dtype);
  return reduce(hinge(options.margin - target.to(working) * (a.to(working) - b.to(working))), dtype);
}

Tensor cosine_embedding_loss(In a, In b, In target, const MarginOptions& options) {
  if (is_autocasting()) return autocast(kSingle, cosine_embedding_loss, a, b, target, options);
  constexpr const char* kOperation = "cosine_embedding_loss";
  constexpr double kLeastSquare = 1e-12F;  // PyTorch's, which is a float
  const LossReduction reduce(kOperation, options.reduction);
  if (target.ndim() > 1 || a.ndim() != target.ndim() + 1 || b.ndim() != a.ndim())
    fail<DimensionError>("{}: needs two matrices and a vector, or two vectors and a 0-d target, not {}, {} and {}",
                         kOperation, a.shape(), b.shape(), target.shape());
  broadcast_shapes(kOperation, broadcast_shapes(kOperation, a.shape(), b.shape()), target.unsqueeze(-1).shape());
  const DType dtype = real_type(result_type({a, b}));
  const Tensor u = a.to(working_type(dtype)), v = b.to(u.dtype());
  const auto length = [](In x) { return sqrt(square(x).sum(-1) + kLeastSquare); };
  const Tensor cosine = (u * v).sum(-1) / (length(u) * length(v));
  return reduce(where(target == 1, 1 - cosine, where(target == -1, hinge(cosine - options.margin), 0)), dtype);
}

Tensor multi_margin_loss(In input, In target, const MultiMarginOptions& options) {
  if (is_autocasting()) return autocast(kSingle, multi_margin_loss, input, target, options);
  constexpr const char* kOperation = "multi_margin_loss";
  const LossReduction reduce(kOperation, options.reduction);
  if (options.p != 1 && options.p != 2) fail<ValueError>("{}: p must be 1 or 2, not {}", kOperation, options.p);
  const Tensor x = score_rows(kOperation, input, target);
  const int64_t rows = x.size(0), classes = x.size(1);
  if (target.ndim() > 1 || target.numel() != rows)
    fail<ShapeError>("{}: needs a class for each of {} rows, not shape {}", kOperation, rows, target.shape());
  const Tensor& weight = options.weight;
  if (weight.defined()) {
    check_same_device(kOperation, input, weight);
    if (weight.shape() != Shape{classes})
      fail<ShapeError>("{}: needs a weight for each of {} classes, not shape {}", kOperation, classes, weight.shape());
  }
  const Tensor losses = class_margins(kOperation, x, target.to(int64), options);
  return reduce(target.ndim() == 0 ? losses.sum() : losses, input.dtype());
}

Tensor multilabel_margin_loss(In input, In target, const ReductionOption& options) {
  if (is_autocasting()) return autocast(kSingle, multilabel_margin_loss, input, target, options);
  constexpr const char* kOperation = "multilabel_margin_loss";
  const LossReduction reduce(kOperation, options.reduction);
  const Tensor x = score_rows(kOperation, input, target);
  const int64_t classes = x.size(1);
  if (input.ndim() == 2 ? target.shape() != input.shape() : target.ndim() > 1 || target.numel() != classes)
    fail<ShapeError>("{}: the target must have the input's shape {}, not {}", kOperation, input.shape(),
                     target.shape());
  const Tensor losses = list_margins(kOperation, x, target.to(int64).reshape(x.shape()));
  return reduce(input.ndim() < 2 ? losses.sum() : losses, input.dtype());
}

Tensor triplet_margin_loss(In anchor, In positive, In negative, const TripletMarginOptions& options) {
  if (is_autocasting()) return autocast(kSingle, triplet_margin_loss, anchor, positive, negative, options);
  constexpr const char* kOperation = "triplet_margin_loss";
  const LossReduction reduce(kOperation, options.reduction);
  const DType dtype = real_type(result_type({anchor, positive, negative}));
  const auto distance = [&, working = working_type(dtype)](In a, In b) {
    return pairwise_distance(a.to(working), b.to(working), {options.p, options.eps});
  };
  return reduce(triplet_losses(kOperation, anchor, positive, negative, {distance, options.margin, options.swap}),
                dtype);
}

Tensor triplet_margin_with_distance_loss(In anchor, In positive, In negative, const TripletDistanceOptions& options) {
  constexpr const char* kOperation = "triplet_margin_with_distance_loss";
  const LossReduction reduce(kOperation, options.reduction);
  TripletDistanceOptions whole = options;
  if (!whole.distance_function) whole.distance_function = [](In a, In b) { return pairwise_distance(a, b); };
  const Tensor losses = triplet_losses(kOperation, anchor, positive, negative, whole);
  return reduce(widened(losses), losses.dtype());
}

}  // namespace plait::nn::functional
