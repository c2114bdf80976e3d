// The C++ interface. tests/python/test_distributions.py checks the formulas, which both languages share.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::distributions {
namespace {

using std::numbers::pi;

Tensor number(double value) { return full({}, value, {float64}); }
double read(const Tensor& x) { return x.item<double>(); }

TEST(Distributions, EachConstructorTakesItsParametersInOrder) {
  const Tensor two = number(2), weights = tensor({1., 3.}, {float64});
  const std::pair<Distribution, double> means[] = {
      {Normal(two, 3), 2},
      {Laplace(two, 3), 2},
      {Gumbel(two, 3), 2 + 3 * std::numbers::egamma},
      {StudentT(two, 5, 3), 5},
      {Uniform(two, 3), 2.5},
      {VonMises(two, 3), 2},
      {GeneralizedPareto(two, 3, 0.5), 8},
      {Exponential(two), 0.5},
      {Gamma(two, 4), 0.5},
      {Chi2(two), 2},
      {InverseGamma(two, 4), 4},
      {FisherSnedecor(two, 4), 2},
      {LogNormal(two, 4), std::exp(10)},
      {HalfNormal(two), 2 * std::sqrt(2 / pi)},
      {Pareto(two, 3), 3},
      {Weibull(two, 1), 2},
      {Beta(two, 6), 0.25},
      {Kumaraswamy(two, 1), 2. / 3},
      {ContinuousBernoulli({.logits = number(0)}), 0.5},
      {Bernoulli({.probs = number(0.25)}), 0.25},
      {Binomial(8, {.probs = number(0.25)}), 2},
      {NegativeBinomial(6, {.probs = number(0.25)}), 2},
      {Geometric({.probs = number(0.25)}), 3},
      {Poisson(two), 2},
      {OneHotCategorical({.probs = weights}), 0.25},
      {OneHotCategoricalStraightThrough({.logits = weights.log()}), 0.25},
      {Multinomial(8, {.probs = weights}), 2},
      {Dirichlet(weights), 0.25},
      {MultivariateNormal(weights, eye(2, {float64})), 1},
  };
  for (const auto& [distribution, mean] : means)
    EXPECT_NEAR(read(distribution.mean().flatten()[0]), mean, 1e-12 * mean) << distribution.name();

  const Distribution others[] = {Cauchy(two, 3),
                                 HalfCauchy(two),
                                 Categorical({.probs = weights}),
                                 LKJCholesky(3),
                                 LogisticNormal(0, 1),
                                 RelaxedBernoulli(0.5, {.probs = 0.25}),
                                 RelaxedOneHotCategorical(0.5, {.probs = weights})};
  manual_seed(0);
  for (const Distribution& distribution : others) {
    const Tensor log_probs = distribution.expand({2}).log_prob(distribution.sample({5, 1}));
    EXPECT_EQ(log_probs.shape(), Shape({5, 2})) << distribution.name();
    EXPECT_TRUE(log_probs.isfinite().all().item<bool>()) << distribution.name();
  }
  EXPECT_DOUBLE_EQ(read(GeneralizedPareto(two, 1, 0).log_survival_function(number(902))), -900);
}

TEST(Distributions, OnlyRsampleHasAGradient) {
  const Tensor loc = zeros({3}, {.requires_grad = true});
  const Independent policy(Normal(loc, 2), 1);
  EXPECT_FALSE(policy.sample({4}).requires_grad());
  policy.rsample({4}).sum().backward();
  test::expect_elements(loc.grad(), {4, 4, 4});
  EXPECT_EQ(policy.event_shape(), Shape({3}));
}

TEST(Distributions, CompoundsHaveTheDensitiesOfTheirClosedForms) {
  const Tensor x = number(1.5), weights = tensor({1., 3.}, {float64});
  const Normal base(number(0.5), 2);
  const TransformedDistribution stretched(base, {ExpTransform(), AffineTransform(0, 3)});
  const LogNormal closed(number(0.5 + std::log(3)), 2);
  EXPECT_NEAR(read(stretched.log_prob(x)), read(closed.log_prob(x)), 1e-14);
  EXPECT_NEAR(read(TransformedDistribution(closed, {ExpTransform().inv(), AffineTransform(std::log(3), -1)}).cdf(x)),
              1 - read(base.cdf(-x)), 1e-14);

  const MixtureSameFamily mixture(Categorical({.probs = weights}), Exponential(weights));
  EXPECT_NEAR(read(mixture.log_prob(x).exp()), std::exp(-1.5) / 4 + 9 * std::exp(-4.5) / 4, 1e-14);
  EXPECT_NEAR(read(mixture.mean()), 0.5, 1e-14);
  EXPECT_EQ(mixture.expand({7}).sample({2}).shape(), Shape({2, 7}));
}

TEST(Distributions, ACacheInvertsWhatHasRoundedToOne) {
  const Transform squash = TanhTransform().with_cache();
  const Tensor x = tensor({30.f});
  EXPECT_TRUE(squash.inv()(squash(x)).is_same(x));
  test::expect_elements(squash.inv()(zeros({1})), {0});
}

TEST(Distributions, TheRegistriesMapOntoTheirConstraints) {
  namespace c = constraints;
  const Tensor x = linspace(-2, 2, 9, {float64}).reshape({3, 3});
  for (const Constraint& set :
       {c::real(), c::real_vector(), c::positive(), c::unit_interval(), c::greater_than(5), c::less_than(-5),
        c::interval(number(3), 4), c::half_open_interval(3, 4), c::simplex(), c::corr_cholesky(),
        c::independent(c::positive(), 2), c::cat({c::positive(), c::less_than(0)}, 1, {1, 2}),
        c::stack({c::positive(), c::less_than(0), c::unit_interval()})}) {
    const Transform onto = biject_to(set);
    EXPECT_TRUE(set.check(onto(x)).all().item<bool>()) << set.definition().description();
    EXPECT_TRUE(set.check(transform_to(set)(x)).all().item<bool>()) << set.definition().description();
    EXPECT_TRUE(allclose(onto.inv()(onto(x)), x)) << set.definition().description();
  }
  EXPECT_TRUE(c::lower_cholesky().check(transform_to(c::lower_cholesky())(x)).item<bool>());
  EXPECT_ERROR(NotImplementedError, biject_to(c::boolean()), "boolean");
}

struct PointMass : DistributionDefinition {
  explicit PointMass(const Tensor& place) : DistributionDefinition("PointMass", place.shape()), place(place) {}
  Tensor rsample(const Shape&) const override { return place * 1; }
  Tensor mean() const override { return place; }
  Tensor place;
};

TEST(Distributions, DivergencesGoThroughCompoundsToRegisteredFormulas) {
  const Tensor locs = tensor({1., 3.}, {float64});
  const auto wrapped = [](const Distribution& base) {
    return TransformedDistribution(Independent(base, 1), {AffineTransform(1, 2)});
  };
  EXPECT_DOUBLE_EQ(read(kl_divergence(wrapped(Normal(locs, 1)), wrapped(Normal(locs * 0, 1)))), 5);
  EXPECT_ERROR(NotImplementedError,
               kl_divergence(wrapped(Normal(locs, 1)),
                             TransformedDistribution(Independent(Normal(locs, 1), 1), {AffineTransform(1, 3)})),
               "register_kl");

  const Distribution point(std::make_shared<PointMass>(locs));
  EXPECT_TRUE(equal(point.sample(), locs));
  EXPECT_ERROR(NotImplementedError, point.entropy(), "PointMass", "entropy");
  register_kl("PointMass", "Exponential",
              [](const Distribution& p, const Distribution& q) { return -q.log_prob(p.mean()); });
  EXPECT_DOUBLE_EQ(read(kl_divergence(wrapped(point), wrapped(Exponential(ones_like(locs))))), 4);
}

TEST(Distributions, BadArgumentsAreNamed) {
  EXPECT_ERROR(ValueError, Normal(0, -2), "Normal", "scale", "-2");
  EXPECT_ERROR(ValueError, Exponential(1).log_prob(number(-1)), "Exponential", "nonnegative");
  EXPECT_ERROR(ValueError, Bernoulli({.probs = 0.5, .logits = 0}), "either");
  EXPECT_ERROR(ValueError, Normal(Tensor(), 1), "undefined");
  EXPECT_ERROR(ValueError, Normal(0, 1).parameter("rate"), "rate");
  EXPECT_ERROR(ShapeError, Independent(Normal(0, 1), 1), "Independent");
  EXPECT_ERROR(ShapeError, Dirichlet(ones({3})).log_prob(ones({2})), "[2]", "[3]");
  EXPECT_TRUE(Normal(0, -2, {.validate_args = false}).expand({2}).log_prob(number(0)).isnan().all().item<bool>());
  set_default_validate_args(false);
  EXPECT_FALSE(Normal(0, -2).validates_args());
  set_default_validate_args(true);
}

}  // namespace
}  // namespace plait::distributions
