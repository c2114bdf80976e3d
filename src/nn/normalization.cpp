#include <algorithm>

#include "primitives/kernels/norm.hpp"
#include "primitives/slabs.hpp"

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
  /// The same, as a kernel sees it.
  ir::NormSets norm;
  /// Whether the result lies as the input does, and not in row-major order. Only the composition does that.
  bool keeps_order = false;

  /// The weight and bias, if defined, broadcast to `x`. Its statistics go to `measured`, unless that is null.
  Tensor operator()(In x, In weight, In bias, Statistics* measured = nullptr) const {
    const bool records = is_recorded(x, weight, bias);
    Statistics statistics;
    Tensor y = unrecorded([&] {
      if (!keeps_order && !spares_copy(x)) {
        Tensor found = by_kernel(x, weight, bias, records || measured != nullptr ? &statistics : nullptr);
        if (found.defined()) return found;
      }
      statistics = measure(x);
      const Tensor result = affine(deviations(x, statistics.mean) * statistics.factor, weight, bias).to(x.dtype());
      return keeps_order ? result : result.contiguous();
    });
    if (measured != nullptr) *measured = statistics;
    if (!records) return y;
    const Tensor& parameter = weight.defined() ? weight : bias;
    const auto rule = [self = *this,
                       shape = parameter.defined() ? parameter.shape() : Shape()](autograd::Backward& given) {
      const Tensor& g = given.gradients[0];
      // A gradient that lies otherwise than the input is worth one copy of that.
      const bool is_quicker =
          self.keeps_order ? g.is_contiguous() : !self.spares_copy(given.saved[0]) && !self.spares_copy(g);
      std::vector<Tensor> results;
      if (is_quicker && !is_grad_enabled()) results = self.kernel_gradients(given, shape);
      if (results.empty()) results = self.gradients(given, shape);
      return results;
    };
    record_many(name, {&y, 1}, std::array{x, weight, bias}, std::array{x, weight, statistics.mean, statistics.factor},
                rule);
    return y;
  }

  static Tensor affine(In x, In weight, In bias) {
    const Tensor scaled = weight.defined() ? x * weight : x;
    return bias.defined() ? scaled + bias : scaled;
  }

 private:
  /// A batch norm's composition has few passes, and reads its operands as they lie.
  bool spares_copy(In x) const { return norm.groups == 0 && is_costly_to_copy(x); }

  /// Undefined if the backend declines.
  Tensor by_kernel(In x, In weight, In bias, Statistics* statistics) const {
    Shape kept = x.shape();
    for (const int64_t d : dims) kept[d] = 1;
    auto results = kernels::normalize(norm, array_of(x), array_or_null(weight), array_or_null(bias),
                                      statistics != nullptr ? &kept : nullptr);
    if (!results) return {};
    auto& [out, mean, variance, factor] = *results;
    if (statistics != nullptr)
      *statistics = {wrap(std::move(mean)), wrap(std::move(variance)), wrap(std::move(factor))};
    return wrap(std::move(out));
  }

  std::vector<Tensor> kernel_gradients(const autograd::Backward& given, const Shape& parameters) const {
    const std::vector<Tensor>& saved = given.saved;
    const auto by_set = [&](In statistic) { return has_short_runs() ? statistic.narrow(2, 0, 1) : statistic; };
    auto arrays =
        kernels::norm_gradients(norm, array_of(saved[0]), array_or_null(saved[1]), array_or_null(by_set(saved[2])),
                                array_of(by_set(saved[3])), array_of(given.gradients[0]), parameters, given.wanted);
    if (!arrays) return {};
    std::vector<Tensor> results(arrays->size());
    for (std::size_t i = 0; i < results.size(); ++i)
      if (given.wanted[i]) results[i] = wrap(std::move((*arrays)[i]));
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
    return by_channel(total_of(terms, dims) / std::max<int64_t>(count, 1), x);
  }

  // Where the few channels of a group lie last, short runs are avoided: places are summed first, and each statistic is
  // repeated for its channels.
  bool has_short_runs() const { return keeps_order && norm.groups > 0; }
  Tensor total_of(In terms, const Dims& over) const {
    return has_short_runs() && over.size() > 1 ? terms.sum(3, true).sum(2, true) : terms.sum(over, true);
  }
  Tensor by_channel(In statistic, In x) const {
    return has_short_runs() ? statistic.expand({x.size(0), x.size(1), x.size(2), 1}).contiguous() : statistic;
  }

  /// Measured from the first element, so that constant data has no deviations, however large it is.
  Tensor mean_of(In x) const {
    if (x.numel() == 0) return average(widened(x), x);
    Tensor first = x.detach();
    for (const int64_t d : dims) first = first.narrow(d, 0, 1);
    first = by_channel(first, x);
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
    const auto g = [&] { return widened(given.gradients[0]); };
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
    const Tensor total = shared.empty() || !norm.centres ? Tensor() : total_of(g(), shared);
    const auto plain = [&] { return total.defined() ? total : g(); };
    const Tensor summed = shared.empty() ? Tensor() : total_of(g() * deviations(x, mean), shared);
    const auto aligned = [&] { return shared.empty() ? g() * deviations(x, mean) : summed; };

    std::vector<Tensor> results{Tensor(), given.wanted[1] ? aligned() * factor : Tensor(), plain()};
    if (given.wanted[0]) {
      const Tensor along = average(weighted(aligned()), x) * factor * factor;
      const Tensor level = norm.centres ? average(weighted(plain()), x) : Tensor();
      results[0] = (deviations(weighted(g()), level) - deviations(x, mean) * along) * factor;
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

/// `(x - mean) * factor + bias`, which saves `x` itself and not a wider value. The bias may be undefined.
Tensor rescaled(In x, In mean, In factor, In bias) {
  Tensor y = unrecorded([&] { return Standardizer::affine(widened(x) - mean, factor, bias).to(x.dtype()); });
  if (!is_recorded(x, mean, factor, bias)) return y;
  const auto for_input = [](In g, In factor) { return widened(g) * factor; };
  const auto for_mean = [](In g, In factor) { return widened(g) * -factor; };
  const auto for_factor = [](In g, In x, In mean) { return widened(g) * (widened(x) - mean); };
  // A copy of the mean, since a step of training may change it before the gradient is taken.
  record("batch_norm", y, wrt(x, for_input, factor), wrt(mean, for_mean, factor),
         wrt(factor, for_factor, x, mean.clone()), wrt(bias, widened));
  return y;
}

void blend_into(In running, In latest, double momentum) {
  const NoGrad guard;
  running.copy_(widened(running) * (1 - momentum) + latest.flatten() * momentum);
}

/// `formula(inputs)` as `dtype`, where they broadcast to `shape` and it sums along `dims`. Its own gradients would
/// store float32 values, so those of half precision are taken in slabs.
template <class F>
Tensor with_narrow_history(const char* name, std::span<const Tensor> inputs, DType dtype, const Shape& shape,
                           DimSet dims, const F& formula) {
  const double bytes = is_half(dtype) ? 3 * sizeof(float) * static_cast<double>(numel(shape)) : 0;
  if (bytes <= Slabs::kMostWhole || !inputs[0].device().is_cpu()) return formula(inputs).to(dtype);
  Tensor y = unrecorded([&] { return formula(inputs).to(dtype); });
  record_in_slabs(name, y, {shape, dims_besides(shape, dims), bytes, Device()}, inputs,
                  [formula](const Slab&, std::span<const Tensor> parts) { return formula(parts); });
  return y;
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
  if (is_autocasting()) return autocast(kSingleOnGpu, layer_norm, x, normalized_shape, options);
  const Standardizer standardize = over_last("layer_norm", x, normalized_shape, options.eps, true);
  check_affine("layer_norm", x, options.weight, options.bias, normalized_shape);
  return standardize(x, options.weight, options.bias);
}

Tensor rms_norm(In x, const Shape& normalized_shape, const RmsNormOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, rms_norm, x, normalized_shape, options);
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
  if (is_autocasting()) return autocast(kSingleOnGpu, group_norm, x, num_groups, options);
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
  const Standardizer standardize{
      "group_norm", {2, 3}, {x.size(0), channels, places, num_groups, true, options.eps}, has_channels_last(x)};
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
    return Blueprint{x.shape(), x.dtype(), x.device(), has_channels_last(x)}.adopt(
        rescaled(x, running_mean.view(column), factor, bias));
  }

  Standardizer standardize{
      "batch_norm", 0, {x.size(0), x.size(1), place_count(x), 0, true, options.eps}, has_channels_last(x)};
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
  if (is_autocasting()) return autocast(kSingleOnGpu, normalize, x, options);
  check_floating("normalize", x.dtype());
  const DimSet dims = wrap_dims("normalize", options.dim, x.ndim());
  const auto formula = [options](std::span<const Tensor> given) {
    const Tensor wide = widened(given[0]);
    return wide / clamp(norm(wide, options.p, options.dim, true), options.eps);
  };
  return with_narrow_history("normalize", {&x, 1}, x.dtype(), x.shape(), options.dim.empty() ? ~DimSet{0} : dims,
                             formula);
}

Tensor cosine_similarity(In a, In b, const CosineSimilarityOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cosine_similarity, a, b, options);
  constexpr const char* kOperation = "cosine_similarity";
  const DType dtype = result_type({a, b});
  check_floating(kOperation, dtype);
  check_same_device(kOperation, a, b);
  if (!(options.eps >= 0)) fail<ValueError>("{}: eps must not be negative, but is {}", kOperation, options.eps);
  const Shape shape = broadcast_shapes(kOperation, a.shape(), b.shape());
  const auto dim = static_cast<int64_t>(wrap_dim(kOperation, options.dim, shape.size()));
  const DType working = working_type(dtype);
  const auto similarities = [=, eps = options.eps](std::span<const Tensor> parts) {
    // An operand is repeated along `dim` alone, since that is all that its lengths depend on.
    const auto unit = [&](In x) {
      Shape own = numel(shape) == 0 ? shape : x.shape();
      while (own.size() < shape.size()) own.insert_at(0, 1);
      if (!shape.empty()) own[dim] = shape[dim];
      return directions(x.to(working).expand(own), dim, eps);
    };
    return (unit(parts[0]) * unit(parts[1])).sum(dim, true);
  };
  return standalone(
      with_narrow_history(kOperation, std::array{a, b}, dtype, shape, dim_bit(dim), similarities).squeeze(dim));
}

}  // namespace plait::nn::functional
