// The losses that choose among classes.

#include "nn/loss_reduction.hpp"
#include "ops/pick.hpp"

namespace plait::nn::functional {
namespace {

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
    weight_ = weight.to(working_type(dtype_));
  }

  int64_t dim() const { return dim_; }

  /// With a class for each target, and the share `smoothing` of it spread over all classes.
  Tensor of_classes(In log_probabilities, In target, int64_t ignore_index, double smoothing) const {
    if (!is_integer(target.dtype()))
      fail<TypeError>("{}: the target must hold class numbers, not {}", name_, target.dtype());
    Shape expected = log_probabilities.shape();
    expected.erase_at(dim_);
    if (target.shape() != expected)
      fail<ShapeError>("{}: an input of shape {} needs a target of shape {}, not {}", name_, log_probabilities.shape(),
                       expected, target.shape());
    const Tensor counts = target.to(int64) != ignore_index;
    const Tensor classes = where(counts, target.to(int64), 0);
    Tensor losses = -pick(log_probabilities, classes);
    Tensor weights = counts;
    if (weight_.defined()) {
      weights = where(counts, weight_.index_select(0, classes.flatten()).view(expected), 0);
      losses = losses * weights;
    }
    if (smoothing > 0) {
      const double share = smoothing / static_cast<double>(log_probabilities.size(dim_));
      losses = losses * (1 - smoothing) - weighted(log_probabilities).sum(dim_) * share;
    }
    return reduction_(where(counts, losses, 0), dtype_, weights);
  }

  /// With a probability for each class.
  Tensor of_probabilities(In log_probabilities, In target, double smoothing) const {
    if (target.shape() != log_probabilities.shape())
      fail<ShapeError>("{}: a target of probabilities must have the input's shape {}, not {}", name_,
                       log_probabilities.shape(), target.shape());
    Tensor shares = target.to(working_type(dtype_));
    if (smoothing > 0) shares = shares * (1 - smoothing) + smoothing / static_cast<double>(target.size(dim_));
    // As in PyTorch, the mean over no classes is one of nothing.
    const Tensor weights = target.size(dim_) == 0 ? shares : Tensor();
    return reduction_(-(weighted(log_probabilities) * shares).sum(dim_), dtype_, weights);
  }

 private:
  /// Each target's own class. The gradient is a formula instead of a scatter, so that it fuses with what follows.
  Tensor pick(In values, In classes) const {
    const Tensor index = classes.unsqueeze(dim_);
    Tensor picked = unrecorded([&] { return take(values, along(name_, index.shape(), dim_, index)).squeeze(dim_); });
    const auto rule = [dim = dim_, shape = values.shape()](In g, In classes) {
      return where(coordinates(shape, dim, g.device()) == classes.unsqueeze(dim), g.unsqueeze(dim), 0);
    };
    record(name_, picked, wrt(values, rule, classes));
    return picked;
  }

  Tensor weighted(In values) const {
    if (!weight_.defined()) return values;
    Shape column{weight_.numel()};
    column.resize(values.ndim() - dim_, 1);
    return values * weight_.view(column);
  }

  const char* name_;
  LossReduction reduction_;
  DType dtype_;
  int64_t dim_;
  Tensor weight_;
};

}  // namespace

Tensor nll_loss(In log_probabilities, In target, const NllLossOptions& options) {
  const ClassLoss loss("nll_loss", log_probabilities, target, options.weight, options.reduction);
  return loss.of_classes(widened(log_probabilities), target, options.ignore_index, 0);
}

Tensor cross_entropy(In logits, In target, const CrossEntropyOptions& options) {
  const ClassLoss loss("cross_entropy", logits, target, options.weight, options.reduction);
  const double smoothing = options.label_smoothing;
  check_probability("cross_entropy", "label_smoothing", smoothing);
  const Tensor log_probabilities = log_softmax(widened(logits), loss.dim());
  return target.is_floating_point() ? loss.of_probabilities(log_probabilities, target, smoothing)
                                    : loss.of_classes(log_probabilities, target, options.ignore_index, smoothing);
}

}  // namespace plait::nn::functional
