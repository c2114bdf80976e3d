#include <algorithm>
#include <cmath>

#include <plait/nn/classifiers.hpp>
#include <plait/nn/loss.hpp>

#include "nn/module_state.hpp"
#include "nn/shared_pointwise.hpp"
#include "primitives/common.hpp"
#include "primitives/selection/pick.hpp"

namespace plait::nn {
namespace {

constexpr const char* kAdaptive = "AdaptiveLogSoftmaxWithLoss";

Tensor log_probability_of(In logits, In classes) {
  return logits.log_softmax(1).gather(1, classes.unsqueeze(1)).squeeze(1);
}

Tensor of_all_classes(const AdaptiveSoftmax& softmax, In input, In head_logits) {
  const Tensor of_head = head_logits.log_softmax(1);
  const int64_t common = softmax.ends[0];
  std::vector parts{of_head.narrow(1, 0, common)};
  for (int64_t cluster = 0; cluster + 1 < std::ssize(softmax.ends); ++cluster)
    parts.push_back(softmax.tail(cluster, input).log_softmax(1) + of_head.narrow(1, common + cluster, 1));
  return cat(parts, 1);
}

AdaptiveSoftmax softmax_of(const AdaptiveLogSoftmaxWithLoss& layer, const std::vector<int64_t>& ends) {
  return {ends, [&layer](In x) { return layer.head(x); },
          [&layer](int64_t cluster, In x) { return layer.tail[cluster](x); }};
}

int64_t head_size(const std::vector<int64_t>& ends) { return ends[0] + std::ssize(ends) - 1; }

Shape logits_shape(int64_t classes, Shape more) {
  more.insert_at(0, classes);
  return more;
}

}  // namespace

std::vector<int64_t> AdaptiveSoftmax::ends_of(const std::vector<int64_t>& cutoffs, int64_t classes) {
  std::vector<int64_t> ends = cutoffs;
  ends.push_back(classes);
  if (cutoffs.empty() || ends[0] < 1 || std::ranges::adjacent_find(ends, std::greater_equal()) != ends.end())
    fail<ValueError>("{}: needs rising cutoffs from at least 1 to below the {} classes, not {}", kAdaptive, classes,
                     Shape(cutoffs.begin(), cutoffs.end()));
  return ends;
}

int64_t AdaptiveSoftmax::width_of(int64_t cluster, int64_t features, double div_value) {
  const double divisor = std::pow(div_value, static_cast<double>(cluster + 1));
  const auto whole = static_cast<double>(features);
  // As Python's `//`, which does not round the quotient up to a whole number first.
  const double width = std::round((whole - std::fmod(whole, divisor)) / divisor);
  if (!(div_value > 0 && width < 0x1p62))
    fail<ValueError>("{}: cannot divide the features by a div_value of {}", kAdaptive, div_value);
  return static_cast<int64_t>(width);
}

OutputAndLoss AdaptiveSoftmax::of_targets(In input, In target) const {
  if (target.ndim() > 1 || input.ndim() != target.ndim() + 1 || (target.ndim() == 1 && input.size(0) != target.size(0)))
    fail<ShapeError>("{}: needs a class for each row of the input {}, not shape {}", kAdaptive, input.shape(),
                     target.shape());
  if (!is_integer(target.dtype()))
    fail<TypeError>("{}: the target must hold class numbers, not {}", kAdaptive, target.dtype());
  const Tensor x = input.ndim() == 1 ? input.unsqueeze(0) : input;
  const Tensor classes = target.to(int64).flatten();
  check_each(kAdaptive, classes, (classes >= 0) & (classes < ends.back()), "a target must be one of the classes");

  Tensor in_head = classes;
  for (int64_t cluster = 0; cluster + 1 < std::ssize(ends); ++cluster)
    in_head = where(classes >= ends[cluster], ends[0] + cluster, in_head);
  Tensor output = log_probability_of(head(x), in_head);
  for (int64_t cluster = 0; cluster + 1 < std::ssize(ends); ++cluster) {
    const Tensor rows = nonzero_places(in_head == ends[0] + cluster);
    if (rows.numel() == 0) continue;
    const Tensor logits = tail(cluster, x.index_select(0, rows));
    output = output.index_add(0, rows, log_probability_of(logits, classes.index_select(0, rows) - ends[cluster]));
  }
  return {target.ndim() == 0 ? output.squeeze(0) : output, -output.mean()};
}

Tensor AdaptiveSoftmax::log_prob(In input) const {
  check_rank(kAdaptive, "the input", input, 2);
  return of_all_classes(*this, input, head(input));
}

Tensor AdaptiveSoftmax::predict(In input) const {
  check_rank(kAdaptive, "the input", input, 2);
  const Tensor logits = head(input);
  Tensor best = logits.argmax(1);
  // No class is likelier than its cluster, so the tails matter only where a cluster wins.
  const Tensor rows = nonzero_places(best >= ends[0]);
  if (rows.numel() == 0) return best;
  return best.scatter(0, rows,
                      of_all_classes(*this, input.index_select(0, rows), logits.index_select(0, rows)).argmax(1));
}

AdaptiveLogSoftmaxWithLoss::AdaptiveLogSoftmaxWithLoss(int64_t in_features, int64_t n_classes,
                                                       const std::vector<int64_t>& cutoffs,
                                                       const AdaptiveLogSoftmaxOptions& options)
    : head(register_module("head", Linear(in_features, head_size(AdaptiveSoftmax::ends_of(cutoffs, n_classes)),
                                          {options.head_bias, options.dtype, options.device}))),
      tail(register_module("tail", ModuleList<Sequential>())),
      ends_(AdaptiveSoftmax::ends_of(cutoffs, n_classes)) {
  const LinearOptions unbiased{false, options.dtype, options.device};
  for (int64_t cluster = 0; cluster < std::ssize(cutoffs); ++cluster) {
    const int64_t width = AdaptiveSoftmax::width_of(cluster, in_features, options.div_value);
    tail.append(
        Sequential{Linear(in_features, width, unbiased), Linear(width, ends_[cluster + 1] - ends_[cluster], unbiased)});
  }
}

OutputAndLoss AdaptiveLogSoftmaxWithLoss::forward(In input, In target) const {
  return softmax_of(*this, ends_).of_targets(input, target);
}
Tensor AdaptiveLogSoftmaxWithLoss::log_prob(In input) const { return softmax_of(*this, ends_).log_prob(input); }
Tensor AdaptiveLogSoftmaxWithLoss::predict(In input) const { return softmax_of(*this, ends_).predict(input); }

LinearCrossEntropyLoss::LinearCrossEntropyLoss(int64_t in_features, int64_t num_classes,
                                               const LinearCrossEntropyLossOptions& options)
    : weight(register_buffer("weight", options.weight)),
      linear(register_module("linear", Linear(in_features, numel(logits_shape(num_classes, options.out_features)),
                                              {options.bias, options.dtype, options.device}))),
      logits_(logits_shape(num_classes, options.out_features)),
      reduction_(options.reduction),
      ignore_index_(options.ignore_index),
      label_smoothing_(options.label_smoothing),
      batch_chunk_size_(options.batch_chunk_size) {}

Tensor LinearCrossEntropyLoss::forward(In input, In target) const {
  detail::ModuleState::of(linear).check_parameters();
  const Tensor bias = linear.bias.defined() ? linear.bias.reshape(logits_) : Tensor();
  return functional::linear_cross_entropy(
      input, linear.weight.reshape(followed_by(logits_, {linear.weight.size(1)})), target,
      {bias, weight, reduction_, ignore_index_, label_smoothing_, batch_chunk_size_});
}

}  // namespace plait::nn
