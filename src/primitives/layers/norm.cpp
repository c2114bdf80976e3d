#include "primitives/layers/norm.hpp"

#include "autograd/accumulate.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// What a norm and its gradient share.
struct NormSteps : NormSettings {
  /// The mean, the variance and `1 / sqrt(variance + eps)`. Without centring, the mean is undefined or zero.
  std::array<Tensor, 3> measure(In x) const {
    const Tensor mean = sets.centres ? mean_of(x) : Tensor();
    const Tensor variance = average(square(deviations(x, mean)), x);
    return {mean, variance, rsqrt(variance + sets.eps)};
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
  bool has_short_runs() const { return keeps_order && sets.groups > 0; }
  Tensor total_of(In terms, const Dims& over) const {
    return has_short_runs() && over.size() > 1 ? terms.sum(-1, true).sum(-2, true) : terms.sum(over, true);
  }
  Tensor by_channel(In statistic, In x) const {
    return has_short_runs() ? statistic.expand(ending_in(x.shape(), {1})).contiguous() : statistic;
  }

  /// Measured from the first element, so that constant data has no deviations, however large it is.
  Tensor mean_of(In x) const {
    if (x.numel() == 0) return average(widened(x), x);
    Tensor first = x.detach();
    for (const int64_t d : dims) first = first.narrow(d, 0, 1);
    first = by_channel(first, x);
    return first + average(widened(x) - first, x);
  }

  /// A batch norm's twin has few passes and reads its operands as they lie. That beats copying them for the kernel,
  /// which the examples of a `vmap` would always need, to become channels.
  bool is_batch_norm() const { return sets.groups == 0; }
  bool spares_copy(In x) const { return is_batch_norm() && is_costly_to_copy(x); }

  /// With the examples as more samples.
  NormSteps of_all(const Batcher& batch) const {
    NormSteps all = *this;
    all.sets.samples *= batch.size();
    return all;
  }
};

/// Those that are `wanted` of the gradients of `x`, the weight and the bias. The last two may still have to be summed
/// to the shape `parameters`.
struct NormGradient {
  using Results = std::array<Tensor, 3>;

  const NormSteps& norm;
  const Shape& parameters;
  std::array<bool, 3> wanted;

  std::optional<Results> kernel(In g, In x, In weight, In mean, In factor) const {
    // A gradient that lies otherwise than the input is worth one copy of that.
    if (norm.keeps_order ? !g.is_contiguous() : norm.spares_copy(x) || norm.spares_copy(g)) return {};
    const auto by_set = [&](In statistic) { return norm.has_short_runs() ? statistic.narrow(-2, 0, 1) : statistic; };
    const ir::Result sums{parameters, compute_type(x.dtype())};
    auto found = kernels::ask(ir::NormGradient{norm.sets, wanted},
                              {&array_of(x), array_or_null(weight), array_or_null(by_set(mean)),
                               &array_of(by_set(factor)), &array_of(g)})
                     .results<3>({{{x.shape(), x.dtype()}, sums, sums}});
    return wrap_found(std::move(found));
  }

  Results twin(In gradient, In x, In weight, In saved_mean, In saved_factor) const {
    // The saved statistics have no derivatives, and a second one needs them.
    const auto statistics = is_recorded(x) ? norm.measure(x) : Results{saved_mean, {}, saved_factor};
    const Tensor &mean = statistics[0], &factor = statistics[2];
    const auto g = [&] { return widened(gradient); };
    const auto weighted = [&](In values) { return scale_and_shift(values, weight, {}); };
    const auto deviations = NormSteps::deviations;

    // Every sum below runs over the dimensions along which the parameters do not vary, so that part is done once.
    Dims shared;
    for (const int64_t d : norm.dims)
      if (-d > std::ssize(parameters) || parameters.end()[d] == 1) shared.push_back(d);
    const Tensor total = shared.empty() || !norm.sets.centres ? Tensor() : norm.total_of(g(), shared);
    const auto plain = [&] { return total.defined() ? total : g(); };
    const Tensor summed = shared.empty() ? Tensor() : norm.total_of(g() * deviations(x, mean), shared);
    const auto aligned = [&] { return shared.empty() ? g() * deviations(x, mean) : summed; };

    Results results{Tensor(), wanted[1] ? aligned() * factor : Tensor(), wanted[2] ? plain() : Tensor()};
    if (wanted[0]) {
      const Tensor along = norm.average(weighted(aligned()), x) * factor * factor;
      const Tensor level = norm.sets.centres ? norm.average(weighted(plain()), x) : Tensor();
      results[0] = (deviations(weighted(g()), level) - deviations(x, mean) * along) * factor;
    }
    return results;
  }

  /// The kernel would sum the parameters' gradients over the examples, so it gives only that of `x`.
  Results batched(const Batcher& batch, In g, In x, In weight, In mean, In factor) const {
    const bool splits = wanted[0] && !norm.is_batch_norm();
    const NormGradient rest{norm, parameters, {wanted[0] && !splits, wanted[1], wanted[2]}};
    Results results = rest.wanted == std::array<bool, 3>{} ? Results() : rest.twin(g, x, weight, mean, factor);
    for (const int i : {1, 2})
      if (wanted[i]) results[i] = autograd::summed_to(results[i], parameters);
    for (Tensor& result : results) result = batch.leading(result);
    if (splits)
      results[0] = compute(NormGradient{norm.of_all(batch), parameters, {true, false, false}}, batch.leading(g),
                           batch.leading(x), weight, batch.leading(mean), batch.leading(factor))[0];
    return results;
  }
};

/// Gives the result, and if it `keeps_statistics` what `measure` does. All examples share the weight and the bias.
struct Norm {
  using Results = std::array<Tensor, 4>;

  NormSteps norm;
  bool keeps_statistics;

  std::optional<Results> kernel(In x, In weight, In bias) const {
    if (norm.keeps_order || norm.spares_copy(x)) return {};
    const Array& input = array_of(x);
    ir::Result kept{input.shape(), compute_type(input.dtype())};
    for (const int64_t d : norm.dims) kept.shape.end()[d] = 1;
    auto call =
        kernels::ask(ir::Norm{norm.sets, keeps_statistics}, {&input, array_or_null(weight), array_or_null(bias)});
    return wrap_found(call.results<4>({{{input.shape(), input.dtype()}, kept, kept, kept}}));
  }

  Results twin(In x, In weight, In bias) const {
    const auto [mean, variance, factor] = norm.measure(x);
    const Tensor y = scale_and_shift(NormSteps::deviations(x, mean) * factor, weight, bias).to(x.dtype());
    return {norm.keeps_order ? y : y.contiguous(), mean, variance, factor};
  }

  Results batched(const Batcher& batch, In x, In weight, In bias) const {
    if (!norm.is_batch_norm())
      return compute(Norm{norm.of_all(batch), keeps_statistics}, batch.leading(x), weight, bias);
    Results results = twin(x, weight, bias);
    for (Tensor& result : results) result = batch.leading(result);
    return results;
  }

  void derive(const Results& results, In x, In weight, In bias) const {
    const Tensor &mean = results[1], &factor = results[3], &parameter = weight.defined() ? weight : bias;
    const auto gradients = [norm = norm, shape = parameter.defined() ? parameter.shape() : Shape()](auto& given) {
      const std::vector<Tensor>& saved = given.saved;
      auto found = plait::apply(NormGradient{norm, shape, {given.wanted[0], given.wanted[1], given.wanted[2]}},
                                given.gradients[0], saved[0], saved[1], saved[2], saved[3]);
      return std::vector(std::move_iterator(found.begin()), std::move_iterator(found.end()));
    };
    // Before the weight, the Jacobian is symmetric.
    const auto by_input = [&](In t) {
      const auto found =
          plait::apply(NormGradient{norm, {}, {true, false, false}}, widened(t), widened(x), Tensor(), mean, factor);
      return scale_and_shift(found[0], weight, {});
    };
    const auto by_weight = [&](In t) { return standardize(norm, widened(x), t, {}); };
    record_many(norm.name, {results.data(), 1}, std::array{x, weight, bias}, std::array{x, weight, mean, factor},
                gradients, TangentRule::of(tangents(by_input, by_weight, pass_through)));
  }
};

}  // namespace

Tensor standardize(const NormSettings& norm, In x, In weight, In bias, Moments* measured) {
  // A kernel takes one weight and one bias.
  if (is_batched(weight, bias))
    return scale_and_shift(standardize(norm, widened(x), {}, {}, measured), weight, bias).to(x.dtype());
  auto results = plait::apply(Norm{{norm}, measured != nullptr || is_recorded(x, weight, bias)}, x, weight, bias);
  if (measured != nullptr) *measured = {results[1], results[2]};
  return std::move(results[0]);
}

}  // namespace plait
