// Distributions of counts and of choices.

#include <bit>

#include "distributions/family.hpp"

namespace plait::distributions {
namespace {

/// `count * log_chance`, but 0 for an impossible outcome that did not occur.
Tensor log_power(In count, In log_chance) { return count * where((count == 0) & isinf(log_chance), 0, log_chance); }

Tensor log_of_trials(In logits, In successes, In failures) {
  return log_power(successes, logsigmoid(logits)) + log_power(failures, logsigmoid(-logits));
}

Tensor log_factorial(In n) { return lgamma(n + 1); }
Tensor variance_of_one_trial(Of d) {
  const Tensor p = d.probs();
  return p * (1 - p);
}
Tensor entropy_of_one_trial(Of d) {
  const Tensor p = d.probs();
  return -log_of_trials(d.logits(), p, 1 - p);
}

constexpr Family kBernoulli{
    .name = "Bernoulli",
    .rules = {kProbs, kLogits},
    .support = constraints::boolean,
    .sample = [](Of d, const Shape& shape) { return bernoulli(d.probs().expand(shape)); },
    .log_prob = [](Of d, In x) { return log_of_trials(d.logits(), x, 1 - x); },
    .mean = [](Of d) { return d.probs(); },
    .mode =
        [](Of d) {
          const Tensor p = d.probs();
          return where(p == 0.5, kNaN, (p > 0.5).to(p.dtype()));
        },
    .variance = variance_of_one_trial,
    .entropy = entropy_of_one_trial,
    .outcomes = [](Of d) { return counting(2, d.any()); },
};

/// The logarithms of large factorials nearly cancel, so they are taken in the widest dtype.
Tensor binomial_log_prob(In trials, In logits, In successes) {
  const Tensor n = in_widest(trials), k = in_widest(successes);
  const Tensor ways = log_factorial(n) - log_factorial(k) - log_factorial(n - k);
  return (ways + log_of_trials(in_widest(logits), k, n - k)).to(result_type({logits, successes}));
}

/// 0 to `most` along a new dimension before those of `like`.
Tensor counts_before(int64_t most, In like) {
  return counting(most + 1, like).reshape(joined({most + 1}, std::vector<int64_t>(like.ndim(), 1)));
}

int64_t common_trials(Of d) {
  if (d.total_count.numel() == 0) return 0;
  const Tensor most = amax(all_examples(d.total_count.detach()));
  if (!holds_everywhere(d.total_count == most))
    fail<NotImplementedError>("Binomial: entropy and enumerate_support need one total_count for the whole batch");
  const auto trials = most.item<double>();
  if (!(trials >= 0 && trials < 0x1p53)) fail<ValueError>("Binomial: cannot enumerate {} trials", trials);
  return static_cast<int64_t>(trials);
}

Tensor entropy_along(In probs, In log_probs, int64_t dim) {
  return -sum(probs * clamp(log_probs, finfo(log_probs.dtype()).min), dim);
}

constexpr Family kBinomial{
    .name = "Binomial",
    .rules = {{{"total_count", &Parameters::total_count, constraints::nonnegative_integer}, kProbs, kLogits}},
    .support_of = [](Of d) { return constraints::integer_interval(0, d.total_count); },
    .sample = [](Of d, const Shape& shape) { return binomial(d.total_count.expand(shape), d.probs().expand(shape)); },
    .log_prob = [](Of d, In k) { return binomial_log_prob(d.total_count, d.logits(), k); },
    .mean = [](Of d) { return d.total_count * d.probs(); },
    .mode = [](Of d) { return minimum(floor((d.total_count + 1) * d.probs()), d.total_count); },
    .variance = [](Of d) { return d.total_count * variance_of_one_trial(d); },
    .entropy =
        [](Of d) {
          const Tensor each = binomial_log_prob(d.total_count, d.logits(), counts_before(common_trials(d), d.any()));
          return entropy_along(exp(each), each, 0);
        },
    .outcomes = [](Of d) { return counting(common_trials(d) + 1, d.any()); },
};

constexpr Family kNegativeBinomial{
    .name = "NegativeBinomial",
    .rules = {{{"total_count", &Parameters::total_count, constraints::nonnegative},
               {"probs", &Parameters::given_probs, [] { return constraints::half_open_interval(0.0, 1.0); }},
               kLogits}},
    .support = constraints::nonnegative_integer,
    .sample =
        [](Of d, const Shape& shape) {
          const Tensor is_over = d.total_count == 0;
          const Tensor rate = standard_gamma(where(is_over, 1, d.total_count).expand(shape)) * exp(d.logits());
          return poisson(where(is_over, 0, rate));
        },
    .log_prob =
        [](Of d, In successes) {
          const Tensor logits = d.logits(), n = in_widest(d.total_count), k = in_widest(successes);
          const Tensor safe = where(n + k == 0, 1, n), ways = lgamma(safe + k) - lgamma(safe) - log_factorial(k);
          return (ways + log_of_trials(in_widest(logits), k, n)).to(result_type({logits, successes}));
        },
    .mean = [](Of d) { return d.total_count * exp(d.logits()); },
    .mode = [](Of d) { return clamp(floor((d.total_count - 1) * exp(d.logits())), 0); },
    .variance = [](Of d) { return d.total_count * exp(d.logits()) / sigmoid(-d.logits()); },
};

constexpr Family kGeometric{
    .name = "Geometric",
    .rules = {kProbs, kLogits},
    .check =
        [](Of d) {
          if (!d.is_from_logits) check_within("Geometric", "probs", d.probs(), constraints::positive());
        },
    .support = constraints::nonnegative_integer,
    .sample = [](Of d, const Shape& shape) { return floor(d.exponential_draws(shape) / -log1p(-d.probs())); },
    .log_prob =
        [](Of d, In k) {
          if (d.is_from_logits) return log_of_trials(d.logits(), k.new_ones({}), k);
          const Tensor p = d.probs();
          return k * log1p(-where((p == 1) & (k == 0), 0, p)) + log(p);
        },
    .mean = [](Of d) { return 1 / d.probs() - 1; },
    .mode = [](Of d) { return d.filled(0); },
    .variance = [](Of d) { return (1 / d.probs() - 1) / d.probs(); },
    .entropy = [](Of d) { return entropy_of_one_trial(d) / d.probs(); },
};

constexpr Family kPoisson{
    .name = "Poisson",
    .rules = {{{"rate", &Parameters::rate, constraints::nonnegative}}},
    .support = constraints::nonnegative_integer,
    .sample = [](Of d, const Shape& shape) { return poisson(d.rate.expand(shape)); },
    .log_prob = [](Of d, In k) { return xlogy(k, d.rate) - d.rate - log_factorial(k); },
    .mean = [](Of d) { return d.rate; },
    .mode = [](Of d) { return floor(d.rate); },
    .variance = [](Of d) { return d.rate; },
};

int64_t class_count(Of d) { return d.any().size(-1); }

/// `shape` ends in that of the batch.
Tensor draw_classes(Of d, const Shape& shape) {
  const int64_t rows = numel(d.batch_shape), total = numel(shape);
  if (total == 0) return zeros(shape, {int64, d.any().device()});
  return multinomial(d.probs().reshape({rows, class_count(d)}), total / rows, true).t().reshape(shape);
}

Tensor log_prob_of_class(Of d, In value) {
  const Tensor logits = d.logits();
  const Shape shape = broadcast_shapes("Categorical", value.shape(), without_last("Categorical", logits.shape(), 1));
  const Tensor places = spread(value.to(int64), shape).unsqueeze(-1);
  return gather(spread(logits, places.shape()), -1, places).squeeze(-1);
}

Tensor class_entropy(Of d) { return entropy_along(d.probs(), d.logits(), -1); }

constexpr Family kCategorical{
    .name = "Categorical",
    .rules = {kClassProbs, kClassLogits},
    .parameter_dims = 1,
    .arrange = [](Parameters& d) { d.event_shape = Shape(); },
    .support_of = [](Of d) { return constraints::integer_interval(0, class_count(d) - 1); },
    .sample = draw_classes,
    .log_prob = log_prob_of_class,
    .mean = [](Of d) { return d.filled(kNaN); },
    .mode = [](Of d) { return argmax(d.probs(), -1); },
    .variance = [](Of d) { return d.filled(kNaN); },
    .entropy = class_entropy,
    .outcomes =
        [](Of d) {
          return arange(class_count(d), {int64, d.any().device()});
        },
};

Tensor as_one_hot(Of d, In places) {
  return (places.unsqueeze(-1) == counting(class_count(d), places)).to(d.any().dtype());
}

Tensor draw_one_hot(Of d, const Shape& shape) {
  return as_one_hot(d, draw_classes(d, without_last("sample", shape, 1)));
}

constexpr Family kOneHotCategorical{
    .name = "OneHotCategorical",
    .rules = {kClassProbs, kClassLogits},
    .parameter_dims = 1,
    .support = constraints::one_hot,
    .sample = draw_one_hot,
    .log_prob = [](Of d, In x) { return log_prob_of_class(d, argmax(x, -1)); },
    .mean = [](Of d) { return d.probs(); },
    .mode = [](Of d) { return as_one_hot(d, argmax(d.probs(), -1)); },
    .variance = variance_of_one_trial,
    .entropy = class_entropy,
    .outcomes = [](Of d) { return eye(class_count(d), d.options()); },
};

constexpr Family kStraightThrough = [] {
  Family family = kOneHotCategorical;
  family.name = "OneHotCategoricalStraightThrough";
  family.rsample = [](Of d, const Shape& shape) {
    const Tensor probs = d.probs();
    return draw_one_hot(d, shape) + (probs - probs.detach());
  };
  return family;
}();

/// Halves the classes again and again, with a binomial draw for each half, so the trials take no time or memory.
Tensor draw_counts(Of d, const Shape& shape) {
  const int64_t classes = class_count(d), padded = std::bit_ceil(static_cast<std::uint64_t>(classes));
  const Tensor probs = in_widest(d.probs());
  std::vector<Tensor> pairs;
  for (Tensor level = cat({probs, probs.new_zeros(ending_in(probs.shape(), {padded - classes}))}, -1);
       level.size(-1) > 1; level = sum(pairs.back(), -1))
    pairs.push_back(level.unflatten(-1, {level.size(-1) / 2, 2}));
  Tensor counts = probs.new_full(ending_in(shape, {1}), d.count);
  for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair) {
    const Tensor both = sum(*pair, -1), first = binomial(counts, where(both == 0, 0, pair->select(-1, 0) / both));
    counts = stack({first, counts - first}, -1).flatten(-2);
  }
  return counts.narrow(-1, 0, classes).to(d.any().dtype()).contiguous();
}

Tensor multinomial_entropy(Of d) {
  const Tensor probs = in_widest(d.probs()), counts = counts_before(d.count, probs);
  const Tensor trials = probs.new_full({}, d.count);
  const Tensor chance = exp(binomial_log_prob(trials, probs_to_logits(probs, true), counts));
  const Tensor of_draws = trials * entropy_along(probs, log(clamp(probs, finfo(probs.dtype()).tiny)), -1);
  return (of_draws - log_factorial(trials) + sum(chance * log_factorial(counts), {0, -1})).to(d.any().dtype());
}

constexpr Family kMultinomial{
    .name = "Multinomial",
    .rules = {{{"total_count", nullptr, nullptr, false}, kClassProbs, kClassLogits}},
    .parameter_dims = 1,
    .arrange =
        [](Parameters& d) {
          if (d.count < 0 || d.count > 1LL << 53)
            fail<ValueError>("Multinomial: total_count must be within [0, 2^53], not {}", d.count);
        },
    .support_of = [](Of d) { return constraints::multinomial(d.count); },
    .sample = draw_counts,
    .log_prob = [](Of d,
                   In k) { return log_factorial(sum(k, -1)) + sum(log_power(k, d.logits()) - log_factorial(k), -1); },
    .mean = [](Of d) { return d.count * d.probs(); },
    .variance = [](Of d) { return d.count * variance_of_one_trial(d); },
    .entropy = multinomial_entropy,
};

constexpr Family kDiscreteFamilies[] = {kCategorical,       kBernoulli,       kBinomial,
                                        kNegativeBinomial,  kGeometric,       kPoisson,
                                        kOneHotCategorical, kStraightThrough, kMultinomial};

}  // namespace

std::span<const Family> discrete_families() { return kDiscreteFamilies; }

}  // namespace plait::distributions
