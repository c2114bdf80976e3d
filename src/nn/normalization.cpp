#include <algorithm>

#include "fusion/normalize.hpp"
#include "ops/common.hpp"

namespace plait::nn::functional {
namespace {

/// Layer, group, batch and RMS normalisation, which differ in the dimensions that they take statistics over.
struct Standardizer {
  /// In the working type, with the dimensions kept.
  struct Statistics {
    /// Undefined or zero without centring.
    Tensor mean;
    Tensor variance;
    Tensor factor;
  };

  const char* name;
  Dims dims;
  /// The same, as the CPU's kernel sees it.
  fusion::Norm norm;

  /// The weight and bias, if defined, broadcast to `x`. Its statistics go to `measured`, unless that is null.
  Tensor operator()(In x, In weight, In bias, Statistics* measured = nullptr) const {
    const bool records = is_recorded(x, weight, bias);
    const bool takes_kernel = fusion::suits_norm_kernel(norm, array_of(x));
    Statistics statistics;
    Tensor y = unrecorded([&] {
      if (takes_kernel) return by_kernel(x, weight, bias, records || measured != nullptr ? &statistics : nullptr);
      statistics = measure(x);
      return affine(deviations(x, statistics.mean) * statistics.factor, weight, bias).to(x.dtype()).contiguous();
    });
    if (measured != nullptr) *measured = statistics;
    if (!records) return y;
    const Tensor& parameter = weight.defined() ? weight : bias;
    record_many(name, {&y, 1}, std::array{x, weight, bias}, std::array{x, weight, statistics.mean, statistics.factor},
                [self = *this, takes_kernel,
                 shape = parameter.defined() ? parameter.shape() : Shape()](autograd::Backward& given) {
                  return takes_kernel && !is_grad_enabled() ? self.kernel_gradients(given, shape)
                                                            : self.gradients(given, shape);
                });
    return y;
  }

  static Tensor affine(In x, In weight, In bias) {
    const Tensor scaled = weight.defined() ? x * weight : x;
    return bias.defined() ? scaled + bias : scaled;
  }

 private:
  Tensor by_kernel(In x, In weight, In bias, Statistics* statistics) const {
    Shape kept = x.shape();
    for (const int64_t d : dims) kept[d] = 1;
    fusion::Normalized result = fusion::normalize(norm, array_of(x), array_or_null(weight), array_or_null(bias),
                                                  statistics != nullptr ? &kept : nullptr);
    if (statistics != nullptr)
      *statistics = {wrap(std::move(result.mean)), wrap(std::move(result.variance)), wrap(std::move(result.factor))};
    return wrap(std::move(result.out));
  }

  std::vector<Tensor> kernel_gradients(const autograd::Backward& given, const Shape& parameters) const {
    const std::vector<Tensor>& saved = given.saved;
    std::array arrays =
        fusion::norm_gradients(norm, array_of(saved[0]), array_or_null(saved[1]), array_of(saved[2]),
                               array_of(saved[3]), array_of(given.gradients[0]), parameters, given.wanted);
    std::vector<Tensor> results(arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i)
      if (given.wanted[i]) results[i] = wrap(std::move(arrays[i]));
    return results;
  }

  Statistics measure(In x) const {
    const Tensor mean = norm.centres ? mean_of(x) : Tensor();
    const Tensor variance = average(square(deviations(x, mean)), x);
    return {mean, variance, rsqrt(variance + norm.eps)};
  }

  // Each use builds this anew, because a pending value that two passes share would be stored.
  static Tensor deviations(In x, In mean) { return mean.defined() ? widened(x) - mean : widened(x); }

  /// The sum of `terms` over the number of elements of `x` that share a statistic.
  Tensor average(In terms, In x) const {
    int64_t count = 1;
    for (const int64_t d : dims) count *= x.size(d);
    return terms.sum(dims, true) / std::max<int64_t>(count, 1);
  }

  /// Measured from the first element, so that constant data has no deviations, however large it is.
  Tensor mean_of(In x) const {
    if (x.numel() == 0) return average(widened(x), x);
    Tensor first = x.detach();
    for (const int64_t d : dims) first = first.narrow(d, 0, 1);
    return first + average(widened(x) - first, x);
  }

  /// Those of `dims` along which `parameters` of this shape do not vary.
  Dims shared_dims(In x, const Shape& parameters) const {
    Dims shared;
    const int64_t lead = x.ndim() - std::ssize(parameters);
    for (const int64_t d : dims)
      if (d < lead || parameters[d - lead] == 1) shared.push_back(d);
    return shared;
  }

  std::vector<Tensor> gradients(const autograd::Backward& given, const Shape& parameters) const {
    const Tensor g = widened(given.gradients[0]);
    const Tensor& x = given.saved[0];
    const Tensor& weight = given.saved[1];
    const Dims shared = shared_dims(x, parameters);
    Tensor mean = given.saved[2];
    Tensor factor = given.saved[3];
    if (is_recorded(x)) {
      // The saved statistics have no history, and a second derivative needs it.
      const Statistics statistics = measure(x);
      mean = statistics.mean;
      factor = statistics.factor;
    }
    const auto weighted = [&](In values) { return affine(values, weight, {}); };

    // Every sum below runs over the shared dimensions, so that part is done once.
    const Tensor plain = shared.empty() || !norm.centres ? g : g.sum(shared, true);
    const Tensor summed = shared.empty() ? Tensor() : (g * deviations(x, mean)).sum(shared, true);
    const auto aligned = [&] { return shared.empty() ? g * deviations(x, mean) : summed; };

    std::vector<Tensor> results{Tensor(), given.wanted[1] ? aligned() * factor : Tensor(), plain};
    if (given.wanted[0]) {
      const Tensor along = average(weighted(aligned()), x) * factor * factor;
      const Tensor level = norm.centres ? average(weighted(plain), x) : Tensor();
      results[0] = (deviations(weighted(g), level) - deviations(x, mean) * along) * factor;
    }
    return results;
  }
};

/// Checks a tensor that may be undefined.
void check_parameter(const char* name, const char* what, In parameter, In x, const Shape& shape) {
  if (!parameter.defined()) return;
  check_same_device(name, x, parameter);
  if (parameter.dtype() != working_type(x.dtype())) check_same_dtype(name, x, parameter);
  if (parameter.shape() != shape)
    fail<ShapeError>("{}: for an input of shape {}, {} must have shape {}, not {}", name, x.shape(), what, shape,
                     parameter.shape());
}

void check_affine(const char* name, In x, In weight, In bias, const Shape& shape) {
  check_floating(name, x.dtype());
  check_parameter(name, "weight", weight, x, shape);
  check_parameter(name, "bias", bias, x, shape);
}

/// Over the last dimensions, which have these `sizes`.
Standardizer over_last(const char* name, In x, const Shape& sizes, double eps, bool centres) {
  if (sizes.empty()) fail<ShapeError>("{}: normalized_shape needs at least one size", name);
  const int64_t first = x.ndim() - std::ssize(sizes);
  if (first < 0 || !std::equal(sizes.begin(), sizes.end(), x.shape().begin() + first))
    fail<ShapeError>("{}: the input's shape {} does not end in normalized_shape {}", name, x.shape(), sizes);
  Dims dims;
  for (int64_t d = first; d < x.ndim(); ++d) dims.push_back(d);
  const int64_t samples = numel(Shape(x.shape().begin(), x.shape().begin() + first));
  return {name, dims, {samples, numel(sizes), 1, 1, centres, eps}};
}

int64_t channel_count(const char* name, In x) {
  if (x.ndim() < 2) fail<DimensionError>("{}: the input must be [batch, channels, ...], not {}", name, x.shape());
  return x.size(1);
}

int64_t place_count(In x) { return numel(Shape(x.shape().begin() + 2, x.shape().end())); }

/// A view of a tensor that may be undefined.
Tensor viewed(In x, const Shape& shape) { return x.defined() ? x.view(shape) : x; }

void check_batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  const Shape channels{channel_count("batch_norm", x)};
  check_affine("batch_norm", x, options.weight, options.bias, channels);
  check_parameter("batch_norm", "running_mean", running_mean, x, channels);
  check_parameter("batch_norm", "running_var", running_var, x, channels);
  if (running_mean.defined() != running_var.defined())
    fail<ValueError>("batch_norm: give both running_mean and running_var, or neither");
  if (!options.training && !running_mean.defined())
    fail<ValueError>("batch_norm: needs running_mean and running_var unless it is training");
  if (options.training && x.numel() > 0 && x.numel() == x.size(1))
    fail<ValueError>("batch_norm: training needs more than 1 value per channel, but the input has shape {}", x.shape());
  if (!(options.training ? options.eps > 0 : options.eps >= 0))
    fail<ValueError>("batch_norm: eps must be {}, not {}", options.training ? "positive" : "at least 0", options.eps);
}

void blend_into(In running, In latest, double momentum) {
  const NoGrad guard;
  running.copy_(widened(running) * (1 - momentum) + latest.flatten() * momentum);
}

/// The vectors along `dim` at length 1. As in PyTorch, a length that is raised to `eps` keeps its gradient.
Tensor directions(In x, int64_t dim, double eps) {
  const Tensor length = norm(x, 2, dim, true);
  const Tensor divisor = clamp(length.detach(), eps);
  record("cosine_similarity", divisor, wrt(length, pass_through));
  return x / divisor;
}

}  // namespace

Tensor layer_norm(In x, const Shape& normalized_shape, const NormOptions& options) {
  const Standardizer standardize = over_last("layer_norm", x, normalized_shape, options.eps, true);
  check_affine("layer_norm", x, options.weight, options.bias, normalized_shape);
  return standardize(x, options.weight, options.bias);
}

Tensor rms_norm(In x, const Shape& normalized_shape, const RmsNormOptions& options) {
  check_floating("rms_norm", x.dtype());
  const DType working = working_type(x.dtype());
  const Standardizer standardize =
      over_last("rms_norm", x, normalized_shape, options.eps.value_or(finfo(working).eps), false);
  // Unlike the other norms, PyTorch's takes a weight of any dtype.
  const Tensor weight = options.weight.defined() ? options.weight.to(working) : Tensor();
  check_parameter("rms_norm", "weight", weight, x, normalized_shape);
  return standardize(x, weight, {});
}

Tensor group_norm(In x, int64_t num_groups, const NormOptions& options) {
  const int64_t channels = channel_count("group_norm", x);
  check_affine("group_norm", x, options.weight, options.bias, {channels});
  if (num_groups < 1) fail<ValueError>("group_norm: num_groups must be positive, not {}", num_groups);
  if (channels % num_groups != 0)
    fail<ShapeError>("group_norm: the {} channels of shape {} do not divide into {} groups", channels, x.shape(),
                     num_groups);
  if (x.numel() == num_groups)
    fail<ValueError>("group_norm: needs more than 1 value per group, but shape {} has {} groups", x.shape(),
                     num_groups);
  const Shape grouped{num_groups, channels / num_groups, 1};
  const int64_t places = place_count(x);
  const Standardizer standardize{"group_norm", {2, 3}, {x.size(0), channels, places, num_groups, true, options.eps}};
  const Tensor y = standardize(x.reshape({x.size(0), grouped[0], grouped[1], places}), viewed(options.weight, grouped),
                               viewed(options.bias, grouped));
  return standalone(y.view(x.shape()));
}

Tensor batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  check_batch_norm(x, running_mean, running_var, options);
  Shape column{x.size(1)};
  column.resize(x.ndim() - 1, 1);
  const Tensor weight = viewed(options.weight, column);
  const Tensor bias = viewed(options.bias, column);
  if (!options.training) {
    const Tensor factor = Standardizer::affine(rsqrt(widened(running_var).view(column) + options.eps), weight, {});
    return Standardizer::affine(widened(x) - running_mean.view(column), factor, bias).to(x.dtype()).contiguous();
  }

  Standardizer standardize{"batch_norm", 0, {x.size(0), x.size(1), place_count(x), 0, true, options.eps}};
  for (int64_t d = 2; d < x.ndim(); ++d) standardize.dims.push_back(d);
  Standardizer::Statistics batch;
  Tensor y = standardize(x, weight, bias, &batch);
  if (running_mean.defined() && x.numel() > 0) {
    const double count = static_cast<double>(x.numel()) / static_cast<double>(x.size(1));
    blend_into(running_mean, batch.mean, options.momentum);
    blend_into(running_var, batch.variance * (count / (count - 1)), options.momentum);
  }
  return y;
}

Tensor normalize(In x, const NormalizeOptions& options) {
  check_floating("normalize", x.dtype());
  wrap_dims("normalize", options.dim, x.ndim());
  const Tensor wide = widened(x);
  return (wide / clamp(norm(wide, options.p, options.dim, true), options.eps)).to(x.dtype());
}

Tensor cosine_similarity(In a, In b, const CosineSimilarityOptions& options) {
  constexpr const char* kOperation = "cosine_similarity";
  const DType dtype = result_type({a, b});
  check_floating(kOperation, dtype);
  check_same_device(kOperation, a, b);
  if (!(options.eps >= 0)) fail<ValueError>("{}: eps must not be negative, but is {}", kOperation, options.eps);
  const Shape shape = broadcast_shapes(kOperation, a.shape(), b.shape());
  const auto dim = static_cast<int64_t>(wrap_dim(kOperation, options.dim, shape.size()));
  // An operand is repeated along `dim` alone, since that is all that its lengths depend on.
  const auto unit = [&](In x) {
    Shape own = numel(shape) == 0 ? shape : x.shape();
    while (own.size() < shape.size()) own.insert_at(0, 1);
    if (!shape.empty()) own[dim] = shape[dim];
    return directions(x.to(working_type(dtype)).expand(own), dim, options.eps);
  };
  return (unit(a) * unit(b)).sum(dim).to(dtype);
}

}  // namespace plait::nn::functional
