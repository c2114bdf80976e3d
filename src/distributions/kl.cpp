// Kullback-Leibler divergences.

#include <map>
#include <mutex>

#include "distributions/compound_distributions.hpp"
#include "distributions/family.hpp"

namespace plait::distributions {
namespace {

// Between two of one family.

/// `ratio - 1 - log(ratio)`, which every scale contributes.
Tensor scale_gap(In ratio) { return ratio - 1 - log(ratio); }
Tensor infinite_where(In condition, In otherwise) { return where(condition, kInfinity, otherwise); }

/// What one outcome adds: nothing if `p` rules it out, and infinity if only `q` does.
Tensor outcome_term(In p, In log_p, In q, In log_q) {
  const Tensor is_regular = (p != 0) & (q != 0);
  return infinite_where((p != 0) & (q == 0), p * where(is_regular, log_p - log_q, 0));
}

Tensor kl_bernoulli(Of p, Of q) {
  const Tensor a = p.probs(), b = q.probs(), s = p.logits(), t = q.logits();
  // From logits, the chance of a failure does not round to 0.
  const auto of_failure = [](Of d) { return d.is_from_logits ? sigmoid(-d.logits()) : 1 - d.probs(); };
  return outcome_term(a, logsigmoid(s), b, logsigmoid(t)) +
         outcome_term(of_failure(p), logsigmoid(-s), of_failure(q), logsigmoid(-t));
}

Tensor kl_binomial(Of p, Of q) {
  if (!holds_everywhere(p.total_count >= q.total_count))
    fail<NotImplementedError>("kl_divergence: has no formula for a Binomial q with more trials than p");
  return infinite_where(p.total_count > q.total_count, p.total_count * kl_bernoulli(p, q));
}

Tensor kl_categorical(Of p, Of q) { return sum(outcome_term(p.probs(), p.logits(), q.probs(), q.logits()), -1); }

Tensor kl_of_concentrations(In a, In b) {
  const Tensor total = sum(a, -1, true);
  return sum(lgamma(b) - lgamma(a) + (a - b) * (digamma(a) - digamma(total)), -1) + lgamma(total.squeeze(-1)) -
         lgamma(sum(b, -1));
}

Tensor kl_beta(Of p, Of q) {
  return kl_of_concentrations(stack({p.concentration1, p.concentration0}, -1),
                              stack({q.concentration1, q.concentration0}, -1));
}

Tensor kl_gamma(Of p, Of q) {
  const Tensor &a = p.concentration, &b = q.concentration, ratio = q.rate / p.rate;
  return lgamma(b) - lgamma(a) + (a - b) * digamma(a) + a * (ratio - 1) - b * log(ratio);
}

Tensor kl_normal(Of p, Of q) { return (scale_gap(square(p.scale / q.scale)) + square((p.loc - q.loc) / q.scale)) / 2; }

Tensor kl_laplace(Of p, Of q) {
  const Tensor distance = abs(p.loc - q.loc), ratio = p.scale / q.scale;
  return distance / q.scale + ratio * exp(-distance / p.scale) - 1 - log(ratio);
}

Tensor kl_geometric(Of p, Of q) {
  return -family_named("Geometric").entropy(p) - log1p(-q.probs()) / p.probs() - q.logits();
}

Tensor kl_multivariate_normal(Of p, Of q) {
  if (p.event_shape != q.event_shape)
    fail<ShapeError>("kl_divergence: the events differ in shape: {} and {}", p.event_shape, q.event_shape);
  const auto whitened_size = [&](In rows) { return sum_rightmost(square(solve_rows(q.scale_tril, rows)), 2); };
  return (whitened_size(p.scale_tril.mT()) + whitened_size((p.loc - q.loc).unsqueeze(-2)) - p.loc.size(-1)) / 2 +
         log_det_of_triangle(q.scale_tril) - log_det_of_triangle(p.scale_tril);
}

struct OwnDivergence {
  std::string_view family;
  Tensor (*formula)(Of p, Of q);
};

constexpr OwnDivergence kOwnDivergences[] = {
    {"Normal", kl_normal},
    {"LogNormal", kl_normal},
    {"HalfNormal", [](Of p, Of q) { return scale_gap(square(p.scale / q.scale)) / 2; }},
    {"MultivariateNormal", kl_multivariate_normal},
    {"Categorical", kl_categorical},
    {"OneHotCategorical", kl_categorical},
    {"Bernoulli", kl_bernoulli},
    {"Binomial", kl_binomial},
    {"Geometric", kl_geometric},
    {"Poisson", [](Of p, Of q) { return xlogy(p.rate, p.rate) - xlogy(p.rate, q.rate) + (q.rate - p.rate); }},
    {"Beta", kl_beta},
    {"Dirichlet", [](Of p, Of q) { return kl_of_concentrations(p.concentration, q.concentration); }},
    {"Gamma", kl_gamma},
    {"InverseGamma", kl_gamma},
    {"Exponential", [](Of p, Of q) { return scale_gap(q.rate / p.rate); }},
    {"Laplace", kl_laplace},
    {"Cauchy",
     [](Of p, Of q) { return log1p((square(p.scale - q.scale) + square(p.loc - q.loc)) / (4 * p.scale * q.scale)); }},
    {"HalfCauchy", [](Of p, Of q) { return log1p(square(p.scale - q.scale) / (4 * p.scale * q.scale)); }},
};

// Between any two of the rest: the cross-entropy less the entropy. The log density of each `q` is linear in a few
// statistics, so the cross-entropy needs only their means under `p`.

Tensor mean_log_between(In low, In high) { return (xlogy(high, high) - xlogy(low, low)) / (high - low) - 1; }

/// The mean of `log(x)`.
Tensor mean_log(const Member& p) {
  Of d = p.parameters;
  if (p.name == "Beta") return digamma(d.concentration1) - digamma(d.concentration1 + d.concentration0);
  if (p.name == "Exponential") return -egamma - log(d.rate);
  if (p.name == "Pareto") return log(d.scale) + 1 / d.alpha;
  return mean_log_between(d.low, d.high);
}

/// The logarithm of the mean of `exp(-x / scale)`.
Tensor log_mean_decay(const Member& p, In scale) {
  Of d = p.parameters;
  if (p.name == "Exponential") return -log1p(1 / (d.rate * scale));
  if (p.name == "Gamma") return -d.concentration * log1p(1 / (d.rate * scale));
  if (p.name == "Normal") return square(d.scale / scale) / 2 - d.loc / scale;
  if (p.name == "Gumbel") return lgamma(1 + d.scale / scale) - d.loc / scale;
  const Tensor width = (d.high - d.low) / scale;
  return log(-expm1(-width) / width) - d.low / scale;
}

Tensor linear_cross_entropy(const Member& p, const Member& q) { return -q.log_prob(p.mean()); }

Tensor normal_cross_entropy(const Member& p, const Member& q) {
  return p.variance() / (2 * q.variance()) - q.log_prob(p.mean());
}

Tensor gamma_cross_entropy(const Member& p, const Member& q) {
  Of d = q.parameters;
  return d.rate * p.mean() - (d.concentration - 1) * mean_log(p) + lgamma(d.concentration) -
         d.concentration * log(d.rate);
}

Tensor gumbel_cross_entropy(const Member& p, const Member& q) {
  Of d = q.parameters;
  return log(d.scale) + (p.mean() - d.loc) / d.scale + exp(d.loc / d.scale + log_mean_decay(p, d.scale));
}

Tensor pareto_cross_entropy(const Member& p, const Member& q) {
  Of d = q.parameters;
  return (d.alpha + 1) * (mean_log(p) - log(d.scale)) - log(d.alpha / d.scale);
}

Tensor beta_cross_entropy(const Member& uniform, const Member& q) {
  const Tensor &a = q.parameters.concentration1, &b = q.parameters.concentration0;
  return log_beta(a, b) - (a - 1) * mean_log(uniform) -
         (b - 1) * mean_log_between(1 - uniform.parameters.high, 1 - uniform.parameters.low);
}

Tensor laplace_cross_entropy(const Member& normal, const Member& q) {
  Of d = normal.parameters;
  const Tensor z = (d.loc - q.parameters.loc) / (sqrt2 * d.scale);
  const Tensor mean_distance = sqrt2 * d.scale * (exp(-square(z)) * std::numbers::inv_sqrtpi + z * erf(z));
  return log(2 * q.parameters.scale) + mean_distance / q.parameters.scale;
}

Tensor poisson_cross_entropy(const Member& bernoulli, const Member& q) {
  return q.parameters.rate - xlogy(bernoulli.mean(), q.parameters.rate);
}

struct CrossDivergence {
  std::string_view q;
  /// Null where `p` always has mass that `q` lacks.
  Tensor (*cross_entropy)(const Member& p, const Member& q);
  std::array<const char*, 8> ps;
};

constexpr const char* kContinuous = "ContinuousBernoulli";
constexpr CrossDivergence kCrossDivergences[] = {
    {"Normal",
     normal_cross_entropy,
     {"Beta", kContinuous, "Exponential", "Gamma", "Gumbel", "Laplace", "Pareto", "Uniform"}},
    {"Exponential", linear_cross_entropy, {"Beta", kContinuous, "Gamma", "Pareto", "Uniform"}},
    {kContinuous, linear_cross_entropy, {"Beta", kContinuous, "Uniform"}},
    {"Gamma", gamma_cross_entropy, {"Beta", "Exponential", "Pareto", "Uniform"}},
    {"Gumbel", gumbel_cross_entropy, {"Exponential", "Gamma", "Gumbel", "Normal", "Uniform"}},
    {"Pareto", pareto_cross_entropy, {"Pareto", "Uniform"}},
    {"Beta", beta_cross_entropy, {"Uniform"}},
    {"Laplace", laplace_cross_entropy, {"Normal"}},
    {"Poisson", poisson_cross_entropy, {"Bernoulli"}},
    {"Uniform", [](const Member&, const Member& q) { return q.entropy(); }, {"Beta", kContinuous, "Uniform"}},
    {"Uniform", nullptr, {"Exponential", "Gamma", "Gumbel", "Laplace", "Normal", "Pareto"}},
    {"Beta", nullptr, {"Exponential", "Gamma", "Gumbel", "Laplace", "Normal", "Pareto"}},
    {kContinuous, nullptr, {"Exponential", "Gamma", "Gumbel", "Laplace", "Normal", "Pareto"}},
    {"Pareto", nullptr, {"Beta", kContinuous, "Exponential", "Gamma", "Gumbel", "Laplace", "Normal"}},
    {"Exponential", nullptr, {"Gumbel", "Laplace", "Normal"}},
    {"Gamma", nullptr, {"Gumbel", "Laplace", "Normal"}},
    {"Bernoulli", nullptr, {"Poisson"}},
    {"Binomial", nullptr, {"Poisson"}},
};

/// The least and the greatest number of a support.
std::pair<Tensor, Tensor> ends_of(const Member& member) {
  const Constraint support = member.support();
  const ConstraintDefinition& set = support.definition();
  const auto end = [&](std::size_t side, double otherwise) {
    return side < set.bounds.size() ? *set.bounds[side].tensor() : member.parameters.filled(otherwise);
  };
  return {end(0, set.name == "real" ? -kInfinity : 0), end(1, set.name == "unit_interval" ? 1 : kInfinity)};
}

Tensor kl_by_cross_entropy(const CrossDivergence& row, const Member& p, const Member& q) {
  if (row.cross_entropy == nullptr) return p.parameters.filled(kInfinity) + q.parameters.filled(0);
  const auto [p_low, p_high] = ends_of(p);
  const auto [q_low, q_high] = ends_of(q);
  return infinite_where((p_low < q_low) | (p_high > q_high), row.cross_entropy(p, q) - p.entropy());
}

std::string_view kl_name(const Member& member) {
  return member.name == "OneHotCategoricalStraightThrough" ? "OneHotCategorical" : member.family.name;
}

struct RegisteredDivergences {
  std::mutex mutex;
  std::map<std::string, std::function<Tensor(const Distribution&, const Distribution&)>> by_names;
};

RegisteredDivergences& registered_divergences() {
  static RegisteredDivergences registry;
  return registry;
}

}  // namespace

std::vector<std::pair<std::string_view, std::string_view>> kl_pairs() {
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  for (const OwnDivergence& row : kOwnDivergences) pairs.emplace_back(row.family, row.family);
  for (const CrossDivergence& row : kCrossDivergences)
    for (const char* p : row.ps)
      if (p != nullptr) pairs.emplace_back(p, row.q);
  return pairs;
}

Tensor kl_of_members(const Member& p, const Member& q) {
  for (const OwnDivergence& row : kOwnDivergences)
    if (row.family == kl_name(p) && row.family == kl_name(q)) return row.formula(p.parameters, q.parameters);
  for (const CrossDivergence& row : kCrossDivergences)
    for (const char* name : row.ps)
      if (name != nullptr && row.q == q.name && name == p.name) return kl_by_cross_entropy(row, p, q);
  return {};
}

void register_kl(const std::string& p_name, const std::string& q_name,
                 std::function<Tensor(const Distribution&, const Distribution&)> formula) {
  if (!formula) fail<ValueError>("register_kl: the formula is empty");
  const std::lock_guard lock(registered_divergences().mutex);
  registered_divergences().by_names[p_name + '\n' + q_name] = std::move(formula);
}

Tensor kl_divergence(const Distribution& p, const Distribution& q) {
  std::unique_lock lock(registered_divergences().mutex);
  const auto& by_names = registered_divergences().by_names;
  const auto found = by_names.find(p.name() + '\n' + q.name());
  const auto formula = found != by_names.end() ? found->second : nullptr;
  lock.unlock();
  if (formula) return formula(p, q);

  const auto* member_p = dynamic_cast<const Member*>(&p.definition());
  const auto* member_q = dynamic_cast<const Member*>(&q.definition());
  Tensor kl = member_p != nullptr && member_q != nullptr ? kl_of_members(*member_p, *member_q) : kl_of_bases(p, q);
  if (!kl.defined())
    fail<NotImplementedError>("kl_divergence: has no formula for this {} and this {}; give it one with register_kl",
                              p.name(), q.name());
  return kl;
}

}  // namespace plait::distributions
