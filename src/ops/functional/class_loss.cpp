// The losses that choose among classes.

#include <algorithm>

#include <plait/nn/loss.hpp>

#include "ops/functional/loss_reduction.hpp"
#include "primitives/layers/softmax.hpp"
#include "primitives/selection/lookup.hpp"
#include "primitives/support/slabs.hpp"

namespace plait::nn::functional {
namespace {

/// The loss of each row of classes. Its operands have one rank, and classes along `dim`; `weight` may be undefined.
struct RowLosses {
  const char* name;
  int64_t dim;
  /// The share of each target that is spread over all classes.
  double smoothing;
  int64_t ignore_index;

  Tensor log_probabilities_of(In logits) const {
    return softmax_along(widened(logits), dim, {.is_log = true, .allows_empty_rows = true});
  }

  Tensor of_classes(In log_probabilities, In target, In weight) const {
    const Tensor counts = counted(target);
    const Tensor classes = where(counts, target.to(int64), 0);
    Tensor losses = -widened(look_up_classes(name, log_probabilities, dim, classes));
    if (weight.defined()) losses = share_of(losses, weights_of(target, weight));
    if (smoothing > 0) {
      const double share = smoothing / static_cast<double>(log_probabilities.size(dim));
      const Tensor all = weight.defined() ? share_of(log_probabilities, weight * counts) : log_probabilities;
      const Tensor spread = all.sum(dim, true) * -share;
      // A share of zero would make NaN of an infinite loss. A GPU reports a bad class only if the lookup is used.
      losses = smoothing < 1 ? losses * (1 - smoothing) + spread : where(losses != 0, spread, spread);
    }
    return where(counts, losses, 0);
  }

  Tensor of_probabilities(In log_probabilities, In target, In weight) const {
    Tensor shares = target.to(log_probabilities.dtype());
    if (smoothing > 0) shares = shares * (1 - smoothing) + smoothing / static_cast<double>(target.size(dim));
    return -share_of(log_probabilities, weight.defined() ? shares * weight : shares).sum(dim, true);
  }

  Tensor counted(In target) const { return target.to(int64) != ignore_index; }

  /// What each row counts for in a mean.
  Tensor weights_of(In target, In weight) const {
    Tensor counts = counted(target);
    if (!weight.defined()) return counts;
    const Tensor classes = where(counts, target.to(int64), 0).flatten();
    // In a mean, the weight's gradient is the small difference of two long sums through this lookup.
    const Tensor table = is_recorded(weight) ? weight.to(widest_float(weight.device())) : weight;
    return where(counts, table.flatten().index_select(0, classes).view(target.shape()).to(weight.dtype()), 0);
  }
};

/// What the losses over classes share: their checks, the class weights and the reduction. It works in float32 or wider.
class ClassLoss {
 public:
  ClassLoss(const char* name, In input, In target, In weight, std::string_view reduction)
      : name_(name), reduction_(name, reduction), dtype_(input.dtype()), dim_(input.ndim() == 1 ? 0 : 1) {
    check_floating(name, dtype_);
    if (input.ndim() == 0) fail<DimensionError>("{}: the input needs a dimension of classes", name);
    check_same_device(name, input, target);
    if (!weight.defined()) return;
    check_same_device(name, input, weight);
    if (weight.shape() != Shape{input.size(dim_)})
      fail<ShapeError>("{}: needs a weight for each of {} classes, not shape {}", name, input.size(dim_),
                       weight.shape());
    Shape column{weight.numel()};
    column.resize(input.ndim() - dim_, 1);
    weight_ = weight.to(working_type(dtype_)).view(column);
  }

  /// With a class for each target. `input` holds logits, or else log-probabilities.
  Tensor of_classes(In input, bool holds_logits, In target, int64_t ignore_index, double smoothing) const {
    if (!is_integer(target.dtype()))
      fail<TypeError>("{}: the target must hold class numbers, not {}", name_, target.dtype());
    Shape expected = input.shape();
    expected.erase_at(dim_);
    if (target.shape() != expected)
      fail<ShapeError>("{}: an input of shape {} needs a target of shape {}, not {}", name_, input.shape(), expected,
                       target.shape());
    const RowLosses rows{name_, dim_, smoothing, ignore_index};
    if (smoothing == 0 && slabs_of(input, holds_logits).is_single()) {
      if (holds_logits) return of_classes(rows.log_probabilities_of(input), false, target, ignore_index, 0);
      if (const auto terms = try_class_terms(input, target, weight_, ignore_index))
        return reduction_((*terms)[0], dtype_, (*terms)[1]);
    }
    const std::array inputs{input, target.unsqueeze(dim_), weight_};
    const Tensor losses = by_rows(inputs, holds_logits, dtype_, [rows, holds_logits](std::span<const Tensor> x) {
      return rows.of_classes(holds_logits ? rows.log_probabilities_of(x[0]) : x[0], x[1], x[2]);
    });
    if (!reduction_.is_mean()) return losses.to(dtype_);
    const auto weights = [rows](const Slab&, std::span<const Tensor> x) { return rows.weights_of(x[0], x[1]).sum(); };
    const Tensor total = weight_.defined()
                             ? in_slabs(name_, slabs_of(input, false), {{}, weight_.dtype(), input.device()},
                                        std::span(inputs).subspan(1), weights)
                             : rows.counted(target).sum();
    return (losses / total).to(dtype_);
  }

  /// With a probability for each class. The result has `dtype`.
  Tensor of_probabilities(In logits, In target, DType dtype, double smoothing) const {
    if (target.shape() != logits.shape())
      fail<ShapeError>("{}: a target of probabilities must have the input's shape {}, not {}", name_, logits.shape(),
                       target.shape());
    const RowLosses rows{name_, dim_, smoothing, 0};
    const Tensor losses = by_rows(std::array{logits, target, weight_}, true, dtype, [rows](std::span<const Tensor> x) {
      return rows.of_probabilities(rows.log_probabilities_of(x[0]), x[1], x[2]);
    });
    // As in PyTorch, the mean over no classes is one of nothing.
    const int64_t count = logits.numel() == 0 ? 0 : logits.numel() / logits.size(dim_);
    return (reduction_.is_mean() ? losses / count : losses).to(dtype);
  }

 private:
  /// Temporaries are a few numbers for each row, and the float32 log-probabilities of half-precision logits.
  Slabs slabs_of(In input, bool holds_logits) const {
    constexpr double kBytesForRow = 12;
    const double of_rows = kBytesForRow * static_cast<double>(input.numel()) / std::max<double>(input.size(dim_), 1);
    const bool matter = of_rows > 2 * Slabs::kMostWhole || (holds_logits && is_half(dtype_));
    return {input.shape(), dims_besides(input.shape(), dim_bit(dim_)),
            matter ? 2 * of_rows + working_bytes(input, 3) : 0, input.device()};
  }

  /// `losses(inputs)` in `dtype` or the working type, or unless the reduction keeps them their sum.
  template <class Losses>
  Tensor by_rows(std::span<const Tensor> inputs, bool holds_logits, DType dtype, const Losses& losses) const {
    const Tensor& input = inputs[0];
    const bool sums = !reduction_.keeps_terms();
    const auto formula = [losses, sums](const Slab&, std::span<const Tensor> x) {
      return sums ? losses(x).sum() : losses(x);
    };
    Shape shape = sums ? Shape() : input.shape();
    if (!sums) shape[dim_] = 1;
    const Slabs slabs = slabs_of(input, holds_logits);
    const Tensor y =
        slabs.is_single()
            ? formula({}, inputs)
            : in_slabs(name_, slabs, {shape, sums ? working_type(dtype_) : dtype, input.device()}, inputs, formula);
    return sums ? y : standalone(y.squeeze(dim_));
  }

  const char* name_;
  LossReduction reduction_;
  DType dtype_;
  int64_t dim_;
  Tensor weight_;
};

}  // namespace

Tensor nll_loss(In log_probabilities, In target, const NllLossOptions& options) {
  if (is_autocasting()) return autocast(kSingle, nll_loss, log_probabilities, target, options);
  const ClassLoss loss("nll_loss", log_probabilities, target, options.weight, options.reduction);
  return loss.of_classes(log_probabilities, false, target, options.ignore_index, 0);
}

Tensor cross_entropy(In logits, In target, const CrossEntropyOptions& options) {
  if (is_autocasting()) return autocast(kSingle, cross_entropy, logits, target, options);
  const ClassLoss loss("cross_entropy", logits, target, options.weight, options.reduction);
  const double smoothing = options.label_smoothing;
  check_probability("cross_entropy", "label_smoothing", smoothing);
  if (!target.is_floating_point()) return loss.of_classes(logits, true, target, options.ignore_index, smoothing);
  const DType dtype = promote_types(logits.dtype(), target.dtype());
  return loss.of_probabilities(
      logits, target, options.weight.defined() ? promote_types(dtype, options.weight.dtype()) : dtype, smoothing);
}

}  // namespace plait::nn::functional
