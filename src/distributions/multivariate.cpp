// Continuous distributions of vectors and matrices.

#include "distributions/family.hpp"

namespace plait::distributions {
namespace {

Tensor dirichlet_log_norm(In a) { return sum(lgamma(a), -1) - lgamma(sum(a, -1)); }

constexpr Family kDirichlet{
    .name = "Dirichlet",
    .rules = {{{"concentration", &Parameters::concentration,
                [] { return constraints::independent(constraints::positive(), 1); }}}},
    .parameter_dims = 1,
    .support = constraints::simplex,
    .rsample = [](Of d, const Shape& shape) { return sample_dirichlet(d.concentration.expand(shape)); },
    .log_prob = [](Of d, In x) { return sum(xlogy(d.concentration - 1, x), -1) - dirichlet_log_norm(d.concentration); },
    .mean = [](Of d) { return d.concentration / sum(d.concentration, -1, true); },
    .mode =
        [](Of d) {
          // Where the density is infinite in every corner, the first stands for them.
          In a = d.concentration;
          const Tensor is_first = counting(a.size(-1), a) == 0;
          const Tensor excess = where((a < 1).all(-1, true), is_first.to(a.dtype()), clamp(a - 1, 0));
          return excess / sum(excess, -1, true);
        },
    .variance =
        [](Of d) {
          const Tensor total = sum(d.concentration, -1, true);
          return d.concentration * (total - d.concentration) / (square(total) * (total + 1));
        },
    .entropy =
        [](Of d) {
          In a = d.concentration;
          return dirichlet_log_norm(a) - sum((a - 1) * (digamma(a) - digamma(sum(a, -1, true))), -1);
        },
};

constexpr Family kExpRelaxedCategorical{
    .name = "ExpRelaxedCategorical",
    .rules = {kTemperature, kClassProbs, kClassLogits},
    .parameter_dims = 1,
    .support = constraints::real_vector,
    .rsample =
        [](Of d, const Shape& shape) {
          return log_softmax((d.logits() - log(d.exponential_draws(shape))) / d.temperature, -1);
        },
    .log_prob =
        [](Of d, In x) {
          const auto classes = static_cast<double>(d.any().size(-1));
          const Tensor log_norm = (classes - 1) * log(d.temperature) + lgamma(d.any().new_full({}, classes));
          return sum(log_softmax(d.logits() - x * d.temperature, -1), -1) + log_norm;
        },
};

void arrange_multivariate_normal(Parameters& d) {
  constexpr const char* kName = "MultivariateNormal";
  const Shape& shape = d.scale_tril.shape();
  if (only_last(kName, shape, 2) != joined(d.event_shape, d.event_shape))
    fail<ShapeError>("{}: a scale_tril of shape {} does not suit a loc of shape {}", kName, shape, d.loc.shape());
  d.batch_shape = broadcast_shapes(kName, d.batch_shape, batch_shape(shape));
  d.loc = spread(d.loc, joined(d.batch_shape, d.event_shape));
}

Tensor normal_log_norm(Of d) { return log_det_of_triangle(d.scale_tril) + d.loc.size(-1) * kLogRootTwoPi; }

constexpr Family kMultivariateNormal{
    .name = "MultivariateNormal",
    .rules = {{{"loc", &Parameters::loc, constraints::real_vector},
               {"scale_tril", &Parameters::scale_tril, constraints::lower_cholesky, false}}},
    .parameter_dims = 1,
    .arrange = arrange_multivariate_normal,
    .support = constraints::real_vector,
    .rsample =
        [](Of d, const Shape& shape) {
          return d.loc + matmul(d.normal_draws(shape).unsqueeze(-2), d.scale_tril.mT()).squeeze(-2);
        },
    .log_prob =
        [](Of d, In x) {
          return sum_rightmost(square(solve_rows(d.scale_tril, (x - d.loc).unsqueeze(-2))), 2) / -2 -
                 normal_log_norm(d);
        },
    .mean = [](Of d) { return d.loc; },
    .mode = [](Of d) { return d.loc; },
    .variance = [](Of d) { return spread(sum(square(d.scale_tril), -1), d.loc.shape()); },
    .entropy = [](Of d) { return spread(normal_log_norm(d) + d.loc.size(-1) / 2.0, d.batch_shape); },
};

/// For each row of the factor, half the degrees of freedom of its diagonal element.
Tensor lkj_row_shapes(Of d) {
  return d.concentration.unsqueeze(-1) + (d.count - 1 - counting(d.count, d.concentration)) / 2;
}

constexpr Family kLKJCholesky{
    .name = "LKJCholesky",
    .rules = {{{"dim", nullptr, nullptr, false}, kConcentration}},
    .arrange =
        [](Parameters& d) {
          if (d.count < 2) fail<ValueError>("LKJCholesky: dim must be at least 2, not {}", d.count);
          d.event_shape = {d.count, d.count};
        },
    .support = constraints::corr_cholesky,
    // The rows of Bartlett's factor of a Wishart matrix, scaled to length 1.
    .sample =
        [](Of d, const Shape& shape) {
          const Tensor diagonal = sqrt(2 * standard_gamma(lkj_row_shapes(d).expand(without_last("sample", shape, 1))));
          const Tensor rows = tril(d.normal_draws(shape), -1) + diag_embed(diagonal);
          return rows / norm(rows, 2, -1, true);
        },
    .log_prob =
        [](Of d, In x) {
          const Tensor shapes = lkj_row_shapes(d), half_row = counting(d.count, shapes) / 2;
          const Tensor log_norm = half_row * kLogPi + lgamma(shapes) - lgamma(shapes + half_row);
          const Tensor of_rows = (2 * shapes - 2) * log(diagonal(x, 0, -2, -1)) - log_norm;
          return sum(of_rows.narrow(-1, 1, d.count - 1), -1);
        },
};

constexpr Family kMultivariateFamilies[] = {kDirichlet, kMultivariateNormal, kExpRelaxedCategorical, kLKJCholesky};

}  // namespace

Tensor solve_rows(In lower, In rows) {
  const NoAutocast no_autocast;
  const int64_t size = lower.size(-1), half = size / 2;
  if (size <= 1) return size == 0 ? rows : rows / lower;
  const Tensor below = lower.narrow(-2, half, size - half);
  const Tensor first = solve_rows(lower.narrow(-2, 0, half).narrow(-1, 0, half), rows.narrow(-1, 0, half));
  const Tensor rest = rows.narrow(-1, half, size - half) - matmul(first, below.narrow(-1, 0, half).mT());
  return cat({first, solve_rows(below.narrow(-1, half, size - half), rest)}, -1);
}

Tensor log_det_of_triangle(In lower) { return sum(log(diagonal(lower, 0, -2, -1)), -1); }

Tensor precision_of(In scale_tril) {
  const Tensor root = solve_rows(scale_tril, eye(scale_tril.size(-1), {scale_tril.dtype(), scale_tril.device()}));
  return matmul(root, root.mT());
}

std::span<const Family> multivariate_families() { return kMultivariateFamilies; }

}  // namespace plait::distributions
