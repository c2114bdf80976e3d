// The losses over classes, and attention.

#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using nn::functional::nll_loss;
using nn::functional::scaled_dot_product_attention;

// A result here is a sum of at most a few dozen terms, each of a few math functions of numbers below 10.
Approx composed(Real y, Real magnitude) { return {y, 16 * math_ulps() * magnitude}; }

struct Loss {
  std::string_view reduction;
  bool is_weighted = false;
  double smoothing = 0;
  int64_t ignored = -100;
  bool takes_logits = true;
};

// The inputs are the scores, with the classes along dimension 1 if there is one, the targets and the classes' weights.
Values loss_reference(Ref x, const Loss& loss) {
  const Values& scores = x[0];
  const std::size_t dim = scores.rank() == 1 ? 0 : 1;
  const int64_t classes = scores.shape[dim];
  const bool is_soft = is_floating_point(x[1].dtype);
  Shape shape = scores.shape;
  shape.erase_at(dim);

  Real weight_sum = 0;
  Values each = tabulate(scores.dtype, shape, [&](const Shape& sample) -> Approx {
    const int64_t target = is_soft ? -1 : static_cast<int64_t>(x[1].at(sample));
    if (target == loss.ignored) return 0;
    const auto weight = [&](int64_t c) { return loss.is_weighted ? x[2].data[c] : 1; };
    weight_sum += is_soft ? 1 : weight(target);
    Shape place = sample;
    place.insert_at(dim, 0);
    Real partition = 0;
    for (place[dim] = 0; place[dim] < classes; ++place[dim]) partition += std::exp(scores.at(place));
    Real y = 0;
    for (place[dim] = 0; place[dim] < classes; ++place[dim]) {
      const Real share =
          (1 - loss.smoothing) * (is_soft ? x[1].at(place) : place[dim] == target) + loss.smoothing / classes;
      y -= weight(place[dim]) * share * (scores.at(place) - (loss.takes_logits ? std::log(partition) : 0));
    }
    return composed(y, std::fabs(y) + 1);
  });
  if (loss.reduction == "none") return each;
  const Real divisor = loss.reduction == "mean" ? weight_sum : 1;
  Real sum = 0;
  for (const Real y : each.data) sum += y;
  Values result{scores.dtype, {}};
  result.push(composed(sum / divisor, (std::fabs(sum) + each.data.size()) / divisor));
  return result;
}

void check_loss(const Loss& loss, const Shape& shape, bool is_soft = false) {
  const std::size_t dim = shape.size() == 1 ? 0 : 1;
  Shape samples = shape;
  samples.erase_at(dim);
  std::vector<Argument> arguments = {{shape, {-4, loss.takes_logits ? 4. : 0.}},
                                     is_soft ? Argument{shape, {0, 1}} : places(samples, shape[dim])};
  if (loss.is_weighted) arguments.push_back({{shape[dim]}, {0.5, 2}});
  const auto run = [&](In x) {
    const Tensor weight = loss.is_weighted ? x[2] : Tensor();
    return loss.takes_logits ? cross_entropy(x[0], x[1], {weight, loss.ignored, loss.reduction, loss.smoothing})
                             : nll_loss(x[0], x[1], {weight, loss.ignored, loss.reduction});
  };
  check({.name = (loss.takes_logits ? "cross_entropy " : "nll_loss ") + std::string(loss.reduction) + " smoothed by " +
                 std::to_string(loss.smoothing) + " ignoring " + std::to_string(loss.ignored),
         .arguments = arguments,
         .run = run,
         .reference = [&](Ref x) { return loss_reference(x, loss); },
         .takes = Takes::floats,
         .smooth = count(shape) > 0});
}

TEST(Loss, MatchesTheReference) {
  for (const char* reduction : {"mean", "sum", "none"}) {
    for (const Shape& shape : {Shape{4}, Shape{5, 3}, Shape{2, 3, 2, 2}, Shape{0, 3}, Shape{901, 10}}) {
      const int64_t ignored = shape.size() == 1 ? -100 : 1;
      check_loss({reduction}, shape);
      check_loss({reduction, true, 0.25, ignored}, shape);
      check_loss({reduction, true, 0.25}, shape, true);
      check_loss({reduction, true, 0, ignored, false}, shape);
    }
  }
  check_loss({"mean"}, {30'011, 10});
  check_loss({"mean"}, {5, 3}, true);
  check_loss({.reduction = "mean", .takes_logits = false}, {5, 3});
}

TEST(Loss, HoldsForLargeAndMaskedLogits) {
  const Tensor logits = tensor({{1000., 0., -kInf}, {-kInf, 5., 5.}, {-kInf, kNaN, 0.}});
  const Tensor each = cross_entropy(logits, tensor({1, 2, -100}), {.reduction = "none"});
  expect_close(each, {1000, std::log(2.L), 0});
  const Tensor x = tensor(logits[slice(0, 2)], {.requires_grad = true});
  cross_entropy(x, tensor({1, 2}), {.reduction = "sum"}).backward();
  expect_close(x.grad(), {1, -1, 0, 0, 0.5, -0.5});
}

TEST(Loss, TheMeanOfOnlyIgnoredTargetsIsNaNWithZeroGradient) {
  const Tensor x = zeros({2, 3}, {.requires_grad = true});
  const Tensor loss = cross_entropy(x, tensor({-100, -100}));
  expect_elements(loss, {kNaN});
  loss.backward();
  expect_filled(x.grad(), float32, {2, 3}, 0);
}

TEST(Loss, AHalfPrecisionMeanDoesNotOverflow) {
  expect_close(cross_entropy(zeros({70'000, 4}, {.dtype = float16}), zeros({70'000}, {.dtype = uint8})),
               {std::log(4.L)});
}

TEST(Loss, RefusesBadArguments) {
  const Tensor x = zeros({2, 3});
  const Tensor target = tensor({0, 1});
  EXPECT_ERROR(IndexError, cross_entropy(x, tensor({0, 3})), "cross_entropy", "3");
  EXPECT_ERROR(IndexError, nll_loss(x, tensor({0, -1})), "nll_loss", "-1");
  EXPECT_ERROR(ShapeError, cross_entropy(x, tensor({0})), "cross_entropy", "[2, 3]", "[1]");
  EXPECT_ERROR(ShapeError, cross_entropy(x, target, {.weight = ones({2})}), "cross_entropy", "[2]");
  EXPECT_ERROR(TypeError, nll_loss(x, zeros({2})), "nll_loss", "float32");
  EXPECT_ERROR(ValueError, cross_entropy(x, target, {.reduction = "max"}), "cross_entropy", "max");
  EXPECT_ERROR(ValueError, cross_entropy(x, target, {.label_smoothing = 1.5}), "cross_entropy", "1.5");
  EXPECT_ERROR(DimensionError, cross_entropy(tensor(1.), tensor(0)), "cross_entropy");
}

// The inputs are the query, the key, the value and perhaps a mask, each of rank 3 or less.
Values attention_reference(Ref x, bool is_causal, Real scale) {
  const int64_t keys = x[1].shape[1];
  return tabulate(x[0].dtype, {x[0].shape[0], x[0].shape[1], x[2].shape[2]}, [&](const Shape& i) {
    Real sum = 0;
    Real partition = 0;
    for (int64_t k = 0; k < keys && (!is_causal || k <= i[1]); ++k) {
      Real score = 0;
      for (int64_t d = 0; d < x[0].shape[2]; ++d) score += x[0].at({i[0], i[1], d}) * x[1].at({i[0], k, d});
      const Real masking = x.size() < 4 ? 0 : x[3].at({i[0], i[1], k});
      const Real weight =
          x.size() == 4 && x[3].dtype == bool_ ? masking * std::exp(score * scale) : std::exp(score * scale + masking);
      sum += weight * x[2].at({i[0], k, i[2]});
      partition += weight;
    }
    return composed(partition == 0 ? 0 : sum / partition, 4);
  });
}

TEST(Attention, MatchesTheReference) {
  for (const auto& [queries, keys] : {std::pair<int64_t, int64_t>{2, 3}, {3, 2}, {0, 2}, {2, 0}, {67, 71}}) {
    const auto check_attention = [](const std::string& variant, const std::vector<Argument>& arguments, bool is_causal,
                                    std::optional<double> scale) {
      const auto run = [&](In x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], {x.size() > 3 ? x[3] : Tensor(), 0, is_causal, scale});
      };
      check({"scaled_dot_product_attention " + variant,
             arguments,
             run,
             [&](Ref x) { return attention_reference(x, is_causal, scale.value_or(0.5)); },
             {},
             Takes::floats});
    };
    const Argument query{{2, queries, 4}, {-1, 1}};
    const Argument key{{1, keys, 4}, {-1, 1}};
    const Argument value{{2, keys, 3}};
    check_attention("plain", {query, key, value}, false, {});
    check_attention("causal", {query, key, value}, true, 0.75);
    check_attention("masked", {query, key, value, mask({queries, keys})}, false, {});
    check_attention("biased", {query, key, value, {{2, 1, keys}}}, false, {});
  }
}

TEST(Attention, AKeyOrValueHeadServesARunOfQueryHeads) {
  const auto reference = [](Ref given) {
    std::vector<Values> x = given;
    for (const int i : {1, 2}) {
      const int64_t run = 6 / given[i].shape[0];
      x[i] = remap(given[i], {6, 3, given[i].shape[2]}, [&](const Shape& p) { return Shape{p[0] / run, p[1], p[2]}; });
    }
    return attention_reference(x, true, 0.5);
  };
  const auto run = [](In x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true, .enable_gqa = true});
  };
  const std::vector<Argument> arguments = {{{6, 2, 4}, {-1, 1}}, {{2, 3, 4}, {-1, 1}}, {{3, 3, 2}}};
  check({"scaled_dot_product_attention grouped", arguments, run, reference, {}, Takes::floats});
  EXPECT_ERROR(ShapeError, run({zeros({3, 1, 1}), zeros({2, 1, 1}), zeros({1, 1, 1})}), "attention", "3 heads", "2");
  EXPECT_ERROR(DimensionError, run({eye(2), eye(2), eye(2)}), "attention", "3 dimensions");
}

TEST(Attention, AQueryThatSeesNoKeyGivesZerosAndNoGradient) {
  const Tensor allowed = tensor({{false, false}, {false, true}});
  for (const Tensor& attn_mask : {allowed, where(allowed, 0., -kInf)}) {
    const Tensor query = tensor({{1.}, {2.}}, {.requires_grad = true});
    const Tensor value = tensor({{3.}, {5.}}, {.requires_grad = true});
    const Tensor out = scaled_dot_product_attention(query, query, value, {.attn_mask = attn_mask});
    expect_close(out, {0, 5});
    out.backward();
    expect_elements(query.grad(), {0, 0});
    expect_close(value.grad(), {0, 1});
  }
}

TEST(Attention, DropoutZeroesWeightsAndScalesTheRest) {
  manual_seed(1);
  const Tensor weights = scaled_dot_product_attention(zeros({5000, 1}), zeros({4, 1}), eye(4), {.dropout_p = 0.75});
  expect(static_cast<bool>(((weights == 0) | isclose(weights, tensor(1.))).all()));
  EXPECT_NEAR(weights.mean().item<double>(), 0.25, 5 * std::sqrt(0.25 * 0.75 / 20'000));
  expect_elements(scaled_dot_product_attention(ones({1, 1}), ones({1, 1}), ones({1, 1}), {.dropout_p = 1}), {0});
}

TEST(Attention, RefusesBadArguments) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(DimensionError, scaled_dot_product_attention(x[0], x, x), "attention");
  EXPECT_ERROR(ShapeError, scaled_dot_product_attention(x, x.t(), x), "attention", "[2, 3]", "[3, 2]");
  EXPECT_ERROR(ShapeError, scaled_dot_product_attention(x, x, x, {.attn_mask = x}), "attention", "[2, 3]");
  EXPECT_ERROR(TypeError, scaled_dot_product_attention(x, x, x, {.attn_mask = arange(2)}), "attention", "int64");
  EXPECT_ERROR(ValueError, scaled_dot_product_attention(x, x, x, {.dropout_p = 2}), "attention", "2");
}

}  // namespace
}  // namespace plait::test
