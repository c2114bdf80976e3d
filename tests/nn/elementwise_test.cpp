// The activations, dropout, and the losses that take one element at a time.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;

Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real log_logistic(Real x) { return x < -40 ? x - std::exp(x) : -std::log1p(std::exp(-x)); }

Tensor gradient_of(const std::function<Tensor(const Tensor&)>& f, const Tensor& at, int order = 1) {
  const Tensor x = tensor(at, {.requires_grad = true});
  Tensor y = f(x);
  for (; order > 0; --order) y = autograd::grad({y}, {x}, {.create_graph = true})[0];
  return y;
}

struct Activation {
  const char* name;
  Tensor (*run)(const Tensor&);
  Real (*reference)(Real);
  /// How much an error in the argument of the exponential is magnified in the lower tail.
  Real (*condition)(Real) = [](Real) -> Real { return 0; };
};

const Activation kActivations[] = {
    {"elu", [](const Tensor& x) { return elu(x, 1.5); }, [](Real x) { return x > 0 ? x : 1.5 * std::expm1(x); }},
    {"gelu", [](const Tensor& x) { return gelu(x); }, [](Real x) { return x / 2 * std::erfc(-x / std::sqrt(2.L)); },
     [](Real x) { return x * x; }},
    {"gelu by tanh", [](const Tensor& x) { return gelu(x, {"tanh"}); },
     [](Real x) { return x * logistic(std::sqrt(8 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x)); },
     [](Real x) { return -x * (4 + x * x / 5); }},
    {"silu", silu, [](Real x) { return x * logistic(x); }},
    {"softplus", [](const Tensor& x) { return softplus(x); }, [](Real x) { return x > 20 ? x : -log_logistic(-x); }},
    {"softplus steeply", [](const Tensor& x) { return softplus(x, {.beta = 2, .threshold = 5}); },
     [](Real x) { return x > 2.5 ? x : -log_logistic(-2 * x) / 2; }},
    {"logsigmoid", logsigmoid, log_logistic},
};

TEST(Activation, MatchesTheReference) {
  for (const Activation& a : kActivations) {
    const auto reference = [&](Ref x) {
      return elementwise(x[0].dtype, x, [&](const Reals& v) -> Approx {
        const Real y = a.reference(v[0]);
        if (!std::isfinite(y) || y == 0) return y;
        return {y, std::fabs(y) * (2 * math_ulps() + (v[0] < 0 ? a.condition(v[0]) : 0))};
      });
    };
    const auto check_on = [&](const std::string& label, const Shape& shape, Domain domain, bool smooth) {
      check({.name = a.name + label,
             .arguments = {{shape, domain}},
             .run = [&](In x) { return a.run(x[0]); },
             .reference = reference,
             .takes = Takes::floats,
             .smooth = smooth});
    };
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{3, 5}, Shape{8, 1031}}) check_on("", shape, {}, true);
    check_on(" in the tails", {300}, {-9, 30}, false);
    check_on(" densely", {30'011}, {-9, 4}, false);
    check_on(" at the edges", {kEdgeCount}, kEdges, false);
  }
}

TEST(Activation, DerivativesHoldAtExtremes) {
  const Tensor x = tensor({-3e38, -1e20, -200., 200., 1e20, 3e38});
  for (const Activation& a : kActivations) {
    SCOPED_TRACE(a.name);
    const Real falls = a.run == logsigmoid;
    expect_elements(gradient_of(a.run, x), {falls, falls, falls, 1 - falls, 1 - falls, 1 - falls});
    expect_elements(gradient_of(a.run, tensor({-200., 200.}), 2), {0, 0});
  }
  const auto unbounded = [](const Tensor& x) { return softplus(x, {.threshold = kInf}); };
  expect_elements(unbounded(tensor({500.})), {500});
  expect_elements(gradient_of(unbounded, tensor({500., kInf})), {1, 1});
}

TEST(Activation, TakesPyTorchsSideOfAKink) {
  expect_elements(gradient_of([](const Tensor& x) { return elu(x, 2); }, tensor({0., kNaN})), {2, kNaN});
  expect_close(gradient_of([](const Tensor& x) { return gelu(x); }, tensor(0.), 2), {std::sqrt(2 / std::numbers::pi)});
  expect_close(gradient_of(logsigmoid, tensor(0.)), {0.5});
  expect_close(gradient_of(logsigmoid, tensor(0.), 2), {-0.25});
  expect_close(softplus(tensor(1.), {.threshold = 1}), {std::log1p(std::exp(1.L))});
  EXPECT_ERROR(ValueError, gelu(ones({1}), {"fast"}), "gelu", "fast");
}

TEST(Dropout, ZeroesAShareAndScalesTheRestAndTheGradient) {
  manual_seed(2);
  const Tensor x = full({40'000}, 3., {.requires_grad = true});
  const Tensor y = dropout(x, 0.75);
  expect(static_cast<bool>(((y == 0) | (y == 12)).all()));
  EXPECT_NEAR((y == 0).sum().item<double>(), 30'000, 5 * std::sqrt(40'000 * 0.25 * 0.75));
  y.backward();
  expect(equal(x.grad() * 3, y));
  // A bfloat16 random number is below 0.001 once in 128 times.
  const Tensor rare = dropout(ones({100'000}, {.dtype = bfloat16}), 0.001);
  EXPECT_EQ(rare.dtype(), bfloat16);
  EXPECT_NEAR((rare == 0).sum().item<double>(), 100, 50);
}

TEST(Dropout, HasPyTorchsEdges) {
  const Tensor x = tensor({1., kInf, kNaN});
  expect(dropout(x, 0).is_same(x) && dropout(x, 0.5, false).is_same(x));
  expect_elements(dropout(x, 1), {0, kNaN, kNaN});
  EXPECT_ERROR(ValueError, dropout(x, 1.5, false), "dropout", "1.5");
  EXPECT_ERROR(ValueError, dropout(x, kNaN), "dropout", "nan");
  EXPECT_ERROR(TypeError, dropout(arange(3)), "dropout", "int64");
}

struct ElementLoss {
  const char* name;
  Tensor (*run)(In, std::string_view reduction);
  /// Of the input, the target, and what follows them.
  Real (*reference)(const Reals&);
  std::vector<Domain> domains = {{}, {}};
  /// Whether a mean divides by the sum of the third argument.
  bool has_weighted_mean = false;
};

constexpr Domain kWeights{0.5, 2};
constexpr Domain kChances{0.05, 0.95};

// clang-format off
const ElementLoss kLosses[] = {
    {"mse_loss", [](In x, std::string_view r) { return mse_loss(x[0], x[1], {r}); },
     [](const Reals& v) { return (v[0] - v[1]) * (v[0] - v[1]); }},
    {"mse_loss weighted", [](In x, std::string_view r) { return mse_loss(x[0], x[1], {r, x[2]}); },
     [](const Reals& v) { return (v[0] - v[1]) * (v[0] - v[1]) * v[2]; }, {{}, {}, kWeights}, true},
    {"l1_loss weighted", [](In x, std::string_view r) { return l1_loss(x[0], x[1], {r, x[2]}); },
     [](const Reals& v) { return std::fabs(v[0] - v[1]) * v[2]; }, {{}, {}, kWeights}, true},
    {"smooth_l1_loss", [](In x, std::string_view r) { return smooth_l1_loss(x[0], x[1], {r, 2.5}); },
     [](const Reals& v) { const Real d = std::fabs(v[0] - v[1]); return d < 2.5 ? d * d / 5 : d - 1.25; }},
    {"smooth_l1_loss sharp", [](In x, std::string_view r) { return smooth_l1_loss(x[0], x[1], {r, 0}); },
     [](const Reals& v) { return std::fabs(v[0] - v[1]); }},
    {"kl_div", [](In x, std::string_view r) { return kl_div(x[0], x[1], {r}); },
     [](const Reals& v) { return v[1] * (std::log(v[1]) - v[0]); }, {{-4, 0}, kChances}},
    {"kl_div of logarithms", [](In x, std::string_view r) { return kl_div(x[0], x[1], {r, true}); },
     [](const Reals& v) { return std::exp(v[1]) * (v[1] - v[0]); }, {{-4, 0}, {-4, 0}}},
    {"binary_cross_entropy_with_logits",
     [](In x, std::string_view r) { return binary_cross_entropy_with_logits(x[0], x[1], {.reduction = r}); },
     [](const Reals& v) { return -v[1] * log_logistic(v[0]) - (1 - v[1]) * log_logistic(-v[0]); }, {{}, kChances}},
    {"binary_cross_entropy_with_logits weighted",
     [](In x, std::string_view r) { return binary_cross_entropy_with_logits(x[0], x[1], {x[2], r, x[3]}); },
     [](const Reals& v) { return v[2] * (-v[3] * v[1] * log_logistic(v[0]) - (1 - v[1]) * log_logistic(-v[0])); },
     {{}, kChances, kWeights, kWeights}},
};
// clang-format on

Values element_loss_reference(Ref x, const ElementLoss& loss, std::string_view reduction) {
  Values each = elementwise(x[0].dtype, x, [&](const Reals& v) -> Approx {
    const Real y = loss.reference(v);
    return {y, 4 * math_ulps() * (std::fabs(y) + 1)};
  });
  if (reduction == "none") return each;
  Approx sum = total(each.data);
  for (const Real error : each.error) sum.error += error;
  const Real divisor = reduction == "sum" ? 1 : loss.has_weighted_mean ? total(x[2].data).value : each.data.size();
  Values result{each.dtype, {}};
  result.push({sum.value / divisor, 2 * sum.error / divisor});
  return result;
}

TEST(ElementLoss, MatchesTheReference) {
  for (const ElementLoss& loss : kLosses) {
    for (const char* reduction : {"mean", "sum", "none"}) {
      for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{2, 3}, Shape{8, 1031}}) {
        std::vector<Argument> arguments;
        for (const Domain& domain : loss.domains) arguments.push_back({shape, domain});
        if (arguments.size() == 4 && !shape.empty()) arguments[3].shape = {shape.back()};
        check({.name = loss.name + std::string(" ") + reduction,
               .arguments = arguments,
               .run = [&](In x) { return loss.run(x, reduction); },
               .reference = [&](Ref x) { return element_loss_reference(x, loss, reduction); },
               .takes = Takes::floats,
               .smooth = count(shape) > 0});
      }
    }
  }
}

TEST(ElementLoss, BroadcastsAndPromotes) {
  expect_filled(mse_loss(tensor({{1}, {3}}), tensor({1., 2.}, {.dtype = float16})), float16, {}, 1.5);
  expect_filled(l1_loss(tensor({1., 2.}, {.dtype = float16}), tensor(4.)), float32, {}, 2.5);
  expect_elements(kl_div(full({2, 3}, -1.), ones({3}), {"batchmean"}), {3});
  expect_elements(mse_loss(full({70'000}, 2., {.dtype = float16}), zeros({70'000}, {.dtype = float16})), {4});
}

TEST(ElementLoss, HoldsAtKinksAndExtremes) {
  const Tensor gaps = tensor({0., 1., -1., -kInf, 3e38, kNaN});
  const auto smooth = [](const Tensor& x) { return smooth_l1_loss(x, zeros_like(x), {"none"}); };
  expect_elements(smooth(gaps), {0, 0.5, 0.5, kInf, 3e38, kNaN});
  expect_elements(gradient_of(smooth, gaps), {0, 1, -1, -1, 1, kNaN});
  expect_elements(gradient_of([](const Tensor& x) { return l1_loss(x, zeros({2}), {"sum"}); }, tensor({0., -2.})),
                  {0, -1});
  expect_elements(kl_div(tensor({-2., -2.}), tensor({0., -1.}), {"none"}), {0, kNaN});

  const Tensor logits = tensor({-20., 20., -1e30, 1e30, 0.});
  const auto binary = [](const Tensor& x) {
    return binary_cross_entropy_with_logits(x, tensor({0., 1., 1., 0., 0.25}), {.reduction = "none"});
  };
  expect_close(binary(logits), {-log_logistic(20), -log_logistic(20), 1e30, 1e30, std::log(2.L)});
  expect_close(gradient_of(binary, logits), {logistic(-20), -logistic(-20), -1, 1, 0.25});
}

TEST(ElementLoss, RefusesBadArguments) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(ShapeError, mse_loss(x, zeros({2})), "mse_loss", "[2, 3]", "[2]");
  EXPECT_ERROR(ShapeError, l1_loss(x, x, {.weight = ones({3})}), "l1_loss", "[3]");
  EXPECT_ERROR(ValueError, mse_loss(x, x, {"batchmean"}), "mse_loss", "batchmean");
  EXPECT_ERROR(ValueError, smooth_l1_loss(x, x, {.beta = -1}), "smooth_l1_loss", "-1");
  EXPECT_ERROR(ShapeError, binary_cross_entropy_with_logits(x, zeros({3})), "with_logits", "[3]");
  EXPECT_ERROR(ShapeError, binary_cross_entropy_with_logits(x, x, {.pos_weight = ones({2})}), "pos_weight", "[2]");
}

}  // namespace
}  // namespace plait::test
