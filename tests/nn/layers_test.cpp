// Linear layers, embeddings, padding and the norms.

#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;

Tensor optional(In x, std::size_t i) { return i < x.size() ? x[i] : Tensor(); }

Values linear_reference(Ref x) {
  const bool has_outputs = x[1].rank() == 2;
  Shape shape = x[0].shape;
  shape.back() = x[1].shape[0];
  if (!has_outputs) shape.erase_at(shape.size() - 1);
  return tabulate(x[0].dtype, shape, [&](const Shape& place) -> Approx {
    Shape from = place;
    if (!has_outputs) from.push_back(0);
    const int64_t output = from.back();
    Real sum = x.size() > 2 ? x[2].at(place) : 0;
    Real size = std::fabs(sum);
    for (from.back() = 0; from.back() < x[0].shape.back(); ++from.back()) {
      const Real term = x[0].at(from) * x[1].at({output, from.back()});
      sum += term;
      size += std::fabs(term);
    }
    if (!is_floating_point(x[0].dtype)) return sum;
    // A GPU rounds a half-precision product before it adds the bias.
    const Real early = on_gpu() && element_size(x[0].dtype) == 2 ? ulp(x[0].dtype, size) / FLT_EPSILON : 0;
    return {sum, size * (x[0].shape.back() + 1) + early};
  });
}

TEST(Linear, MatchesTheReference) {
  const std::vector<std::vector<Shape>> all_shapes = {
      {{2, 3}, {4, 3}},         {{3}, {4, 3}, {4}}, {{2, 2, 3}, {4, 3}, {4}},
      {{2, 3}, {4, 3}, {2, 1}}, {{3}, {3}, {}},     {{0, 3}, {4, 3}, {4}},
      {{2, 0}, {4, 0}, {4}},    {{2, 3}, {3}, {2}}, {{9, 40, 30}, {33, 30}, {33}}};
  for (const std::vector<Shape>& shapes : all_shapes) {
    std::vector<Argument> arguments;
    arguments.reserve(shapes.size());
    for (const Shape& shape : shapes) arguments.push_back({shape});
    check({.name = "linear",
           .arguments = arguments,
           .run = [](In x) { return linear(x[0], x[1], optional(x, 2)); },
           .reference = linear_reference,
           .takes = Takes::numbers});
  }
}

TEST(Linear, RefusesBadArguments) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(ShapeError, linear(x, zeros({3, 4})), "linear", "[2, 3]", "[3, 4]");
  EXPECT_ERROR(ShapeError, linear(x, zeros({4, 3}), zeros({3})), "linear", "bias", "[2, 4]");
  EXPECT_ERROR(DimensionError, linear(x, zeros({1, 4, 3})), "linear", "[1, 4, 3]");
  EXPECT_ERROR(TypeError, linear(x, x, arange(2)), "linear", "int64");
}

TEST(Embedding, MatchesTheReference) {
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{2, 3}, Shape{50, 70}}) {
    const auto reference = [](Ref x) {
      Shape result = x[1].shape;
      result.push_back(3);
      return remap(x[0], result, [&](const Shape& place) {
        return Shape{static_cast<int64_t>(x[1].at(Shape(place.begin(), place.end() - 1))), place.back()};
      });
    };
    check({"embedding", {{{4, 3}}, places(shape, 4)}, [](In x) { return embedding(x[1], x[0]); }, reference});
  }
}

TEST(Embedding, PaddingAndFrequencyShapeTheGradient) {
  const Tensor weight = tensor({{1.}, {2.}, {3.}, {4.}}, {.requires_grad = true});
  const auto gradient = [&](const EmbeddingOptions& options) {
    const Tensor y = embedding(tensor({0, 1, 1, 3, 3}), weight, options);
    expect_elements(y, {1, 2, 2, 4, 4});
    return autograd::grad({y}, {weight}, {.grad_outputs = {tensor({{1.}, {2.}, {4.}, {kInf}, {8.}})}})[0];
  };
  expect_elements(gradient({.padding_idx = -1}), {1, 6, 0, 0});
  expect_elements(gradient({.padding_idx = 0, .scale_grad_by_freq = true}), {0, 3, 0, kInf});
  const Tensor squares = embedding(tensor({0, 1, 1}), weight, {.padding_idx = 0}).square();
  const Tensor first = autograd::grad({squares}, {weight}, {.create_graph = true})[0];
  expect_elements(autograd::grad({first}, {weight})[0], {0, 4, 0, 0});
}

TEST(Embedding, MaxNormShortensTheChosenRowsOnce) {
  const Tensor weight = tensor({{30., 40.}, {1., 1.}, {60., 80.}}, {.requires_grad = true});
  expect_close(embedding(tensor({0, 1, 0}), weight, {.max_norm = 5}), {3, 4, 1, 1, 3, 4});
  expect_close(weight, {3, 4, 1, 1, 60, 80});
  expect_close(embedding(tensor(2), weight, {.max_norm = 7, .norm_type = 1}), {3, 4});
}

TEST(Embedding, RefusesBadArguments) {
  const Tensor weight = zeros({3, 2});
  EXPECT_ERROR(IndexError, embedding(tensor({3}), weight), "embedding", "3");
  EXPECT_ERROR(IndexError, embedding(tensor({-1}), weight), "embedding", "-1");
  EXPECT_ERROR(IndexError, embedding(tensor({0}), weight, {.padding_idx = -4}), "padding_idx", "-4");
  EXPECT_ERROR(TypeError, embedding(weight, weight), "embedding", "float32");
  EXPECT_ERROR(DimensionError, embedding(tensor({0}), zeros({3})), "embedding", "[3]");
}

TEST(OneHot, MarksEachClass) {
  expect_values(one_hot(tensor({{2}, {0}})), {int64, {2, 1, 3}, {0, 0, 1, 1, 0, 0}});
  expect_values(one_hot(tensor(1, {.dtype = uint8}), 3), {int64, {3}, {0, 1, 0}});
  expect_filled(one_hot(arange(0), 2), int64, {0, 2}, 0);
  EXPECT_ERROR(ValueError, one_hot(arange(0)), "one_hot", "num_classes");
  EXPECT_ERROR(ValueError, one_hot(tensor({0, 3}), 3), "one_hot", "not 3");
  EXPECT_ERROR(ValueError, one_hot(tensor({1, -1})), "one_hot", "not -1");
  EXPECT_ERROR(ValueError, one_hot(tensor({INT64_MAX})), "one_hot");
  EXPECT_ERROR(TypeError, one_hot(zeros({2})), "one_hot", "float32");
}

Values pad_reference(const Values& x, const Shape& widths, std::string_view mode, Real value) {
  Shape shape = x.shape;
  for (std::size_t i = 0; i < widths.size(); ++i) shape[x.rank() - 1 - i / 2] += widths[i];
  return tabulate(x.dtype, shape, [&](Shape place) -> Approx {
    for (std::size_t i = 0; i < widths.size(); i += 2) {
      const int64_t size = x.shape[x.rank() - 1 - i / 2];
      int64_t& p = place[x.rank() - 1 - i / 2];
      p -= widths[i];
      const int64_t first = std::max<int64_t>(-widths[i], 0);
      const int64_t circle = size - first - std::max<int64_t>(-widths[i + 1], 0);
      if (mode == "reflect") p = p < size ? std::abs(p) : 2 * (size - 1) - p;
      if (mode == "replicate") p = std::clamp<int64_t>(p, 0, size - 1);
      if (mode == "circular") p = first + (p - first + circle) % circle;
      if (p < 0 || p >= size) return value;
    }
    return x.at(place);
  });
}

TEST(Pad, MatchesTheReference) {
  const auto check_pad = [](std::string_view mode, const Shape& shape, const Shape& widths) {
    const int value = mode == "constant";
    check({"pad " + std::string(mode) + to_string(widths),
           {{shape}},
           [&](In x) {
             return pad(x[0], widths, {mode, value});
           },
           [&](Ref x) { return pad_reference(x[0], widths, mode, value); }});
  };
  for (const char* mode : {"constant", "reflect", "replicate", "circular"}) {
    for (const Shape& widths : {Shape{}, Shape{0, 0}, Shape{3, 1}, Shape{-1, 2, 1, -1}, Shape{-2, -2}, Shape{0, -1}})
      check_pad(mode, {2, 3, 4}, widths);
    check_pad(mode, {0, 3}, {1, 2});
    check_pad(mode, {3, 60, 50}, {2, 3, 4, 1});
  }
  check_pad("constant", {2, 0}, {1, 2, 0, 1});
  check_pad("constant", {3}, {-3, 2});
  check_pad("reflect", {1, 4}, {-5, 3});
  check_pad("replicate", {1, 4}, {6, -5});
  check_pad("circular", {1, 4}, {4, 4});
}

TEST(Pad, RefusesBadArguments) {
  const Tensor x = zeros({2, 3}, {.dtype = uint8});
  EXPECT_ERROR(ValueError, pad(x, {1}), "pad", "[1]");
  EXPECT_ERROR(DimensionError, pad(x, {1, 1, 1, 1, 1, 1}), "pad", "[2, 3]");
  EXPECT_ERROR(ShapeError, pad(x, {-2, -2}), "pad", "4");
  EXPECT_ERROR(ShapeError, pad(x, {INT64_MAX, INT64_MIN}), "pad", "too large");
  EXPECT_ERROR(ShapeError, pad(x, {3, 0}, {"reflect"}), "pad", "reflect");
  EXPECT_ERROR(ShapeError, pad(x, {0, 4}, {"circular"}), "pad", "circular");
  EXPECT_ERROR(ShapeError, pad(zeros({2, 0}), {0, 1}, {"replicate"}), "pad", "replicate");
  EXPECT_ERROR(ValueError, pad(x, {1, 1}, {"wrap"}), "pad", "wrap");
  EXPECT_ERROR(ValueError, pad(x, {1, 1}, {"reflect", 1}), "pad", "value");
  EXPECT_ERROR(ValueError, pad(x, {1, 1}, {.value = 300}), "pad", "300");
}

// Large enough to bound the result of a few close numbers, which would magnify their rounding.
constexpr double kEps = 0.25;

struct Norm {
  std::string name;
  Shape shape;
  Shape parameter_shape;
  Operation run;
  /// Elements with the same key share their statistics.
  std::function<int64_t(const Shape&)> key;
  bool is_by_channel = true;
  bool centres = true;
};

Values norm_reference(Ref x, const Norm& norm) {
  struct Sums {
    Real count = 0;
    Real values = 0;
    Real squares = 0;
  };
  std::map<int64_t, Sums> groups;
  for_each_place(x[0].shape, [&](const Shape& place) {
    Sums& sums = groups[norm.key(place)];
    const Real value = x[0].at(place);
    sums = {sums.count + 1, sums.values + value, sums.squares + value * value};
  });
  return tabulate(x[0].dtype, x[0].shape, [&](const Shape& place) -> Approx {
    const Sums& sums = groups[norm.key(place)];
    const Real mean = norm.centres ? sums.values / sums.count : 0;
    Real y = (x[0].at(place) - mean) / std::sqrt(sums.squares / sums.count - mean * mean + kEps);
    const Shape own = norm.is_by_channel ? Shape{place[1]} : place;
    if (x.size() > 1) y *= x[1].at(own);
    if (x.size() > 2) y += x[2].at(own);
    return {y, 8 * math_ulps() * (std::fabs(y) + 2)};
  });
}

void check_norm(const Norm& norm) {
  std::vector<Argument> arguments = {{norm.shape}};
  while (arguments.size() <= (norm.centres ? 3U : 2U)) {
    check({norm.name, arguments, norm.run, [&](Ref x) { return norm_reference(x, norm); }, {}, Takes::floats});
    arguments.push_back({norm.parameter_shape, {-2, 2}});
  }
}

TEST(Norm, MatchesTheReference) {
  for (const Shape& shape : {Shape{2, 4, 3}, Shape{3, 4, 1}, Shape{0, 4, 3}, Shape{2, 4, 0}, Shape{23, 6, 71}}) {
    const Shape last_two{shape[1], shape[2]};
    const auto sample = [](const Shape& place) { return place[0]; };
    const auto row = [](const Shape& place) { return place[0] * 6 + place[1]; };
    const auto options = [](In x) { return NormOptions{optional(x, 1), optional(x, 2), kEps}; };
    check_norm(
        {"layer_norm", shape, last_two, [&](In x) { return layer_norm(x[0], last_two, options(x)); }, sample, false});
    const auto rms = [&](In x) { return rms_norm(x[0], {shape[2]}, {optional(x, 1), kEps}); };
    check_norm({"rms_norm", shape, {shape[2]}, rms, row, false, false});
    const auto half = [&](const Shape& place) { return place[0] * 2 + place[1] / (shape[1] / 2); };
    check_norm({"group_norm", shape, {shape[1]}, [&](In x) { return group_norm(x[0], 2, options(x)); }, half});
    const auto batch = [](In x) { return batch_norm(x[0], {}, {}, {optional(x, 1), optional(x, 2), true, 0.1, kEps}); };
    check_norm({"batch_norm", shape, {shape[1]}, batch, [](const Shape& place) { return place[1]; }});
  }
}

TEST(Norm, TakesABiasAloneAndParametersThatAloneNeedGradients) {
  const Tensor x = tensor({{1., 3.}, {6., 2.}});
  const Tensor weight = ones({2}, {.requires_grad = true});
  const Tensor bias = tensor({10., 20.}, {.requires_grad = true});
  const Tensor shifted = layer_norm(x, {2}, {.bias = bias, .eps = 0});
  expect_close(shifted, {9, 21, 11, 19});
  const Tensor start = tensor({{1., 2.}, {4., 8.}});
  shifted.backward(start);
  expect_elements(bias.grad(), {5, 10});
  layer_norm(x, {2}, {.weight = weight, .eps = 0}).backward(start);
  expect_close(weight.grad(), {3, -6});
}

TEST(Norm, HoldsFarFromZero) {
  expect_filled(layer_norm(full({2, 1001}, 1e6 + 0.1), {1001}), float32, {2, 1001}, 0);
  expect_close(layer_norm(tensor({1e7 + 1, 1e7 + 3}), {2}, {.eps = 0}), {-1, 1});
  const Tensor large = tensor({-6e4, 6e4}, {.dtype = float16});
  expect_values(layer_norm(large, {2}, {.weight = ones({2})}), {float16, {2}, {-1, 1}});
  expect_elements(rms_norm(large, {2}), {-1, 1});
  // The default eps is float32's, which is an eighth of this square.
  expect_close(rms_norm(tensor({0x1p-10}, {.dtype = float16}), {1}), {std::sqrt(8 / 9.L)});
}

TEST(BatchNorm, UpdatesTheRunningStatisticsInTrainingAlone) {
  const Tensor mean = tensor({8., 0.});
  const Tensor variance = tensor({4., 1.});
  const Tensor x = tensor({{1., 0.}, {2., 6.}, {3., 6.}}, {.requires_grad = true});
  batch_norm(x, mean, variance, {.training = true, .momentum = 0.25}).backward();
  (void)batch_norm(x, mean, variance);
  (void)batch_norm(zeros({0, 2}), mean, variance, {.training = true});
  expect_close(mean, {6.5, 1});
  expect_close(variance, {3.25, 3.75});
  expect(!mean.requires_grad() && !variance.requires_grad());
}

TEST(BatchNorm, EvaluatesWithTheRunningStatistics) {
  const auto reference = [](Ref x) {
    return tabulate(x[0].dtype, x[0].shape, [&](const Shape& place) -> Approx {
      const auto own = [&](int i) { return x[i].data[place[1]]; };
      const Real y = (x[0].at(place) - own(1)) / std::sqrt(own(2) + kEps) * own(3);
      return {y + own(4), 2 * math_ulps() * (std::fabs(y) + 4)};
    });
  };
  const auto run = [](In x) { return batch_norm(x[0], x[1], x[2], {.weight = x[3], .bias = x[4], .eps = kEps}); };
  for (const Shape& shape : {Shape{1, 3}, Shape{2, 3, 2, 2}})
    check(
        {"batch_norm evaluating", {{shape}, {{3}}, {{3}, {0.5, 2}}, {{3}}, {{3}}}, run, reference, {}, Takes::floats});
}

TEST(Norm, RefusesBadArguments) {
  const Tensor x = zeros({2, 3});
  const Tensor each = ones({3});
  EXPECT_ERROR(ShapeError, layer_norm(x, {2}), "layer_norm", "[2, 3]", "[2]");
  EXPECT_ERROR(ShapeError, layer_norm(x, {}), "layer_norm", "normalized_shape");
  EXPECT_ERROR(ShapeError, rms_norm(x, {1, 2, 3}), "rms_norm", "[1, 2, 3]");
  EXPECT_ERROR(ShapeError, layer_norm(x, {3}, {.bias = ones({1})}), "layer_norm", "bias", "[1]");
  EXPECT_ERROR(TypeError, layer_norm(x, {3}, {.weight = arange(3)}), "layer_norm", "int64");
  EXPECT_ERROR(ShapeError, group_norm(x, 2), "group_norm", "3 channels");
  EXPECT_ERROR(ValueError, group_norm(x, 0), "group_norm", "0");
  EXPECT_ERROR(ValueError, group_norm(zeros({1, 3}), 3), "group_norm", "more than 1");
  EXPECT_ERROR(DimensionError, batch_norm(each, each, each), "batch_norm", "[3]");
  EXPECT_ERROR(ValueError, batch_norm(x, {}, {}), "batch_norm", "training");
  EXPECT_ERROR(ValueError, batch_norm(x, each, {}, {.training = true}), "batch_norm", "both");
  EXPECT_ERROR(ValueError, batch_norm(zeros({1, 3}), {}, {}, {.training = true}), "batch_norm", "[1, 3]");
  EXPECT_ERROR(ValueError, batch_norm(x, {}, {}, {.training = true, .eps = 0}), "batch_norm", "eps");
  EXPECT_ERROR(DimensionError, normalize(each), "normalize", "1");
  EXPECT_ERROR(ShapeError, cosine_similarity(x, zeros({2})), "cosine_similarity", "[2]");
  EXPECT_ERROR(ValueError, cosine_similarity(x, x, {.eps = -1}), "cosine_similarity", "-1");
}

TEST(Normalize, MatchesTheReference) {
  for (const double p : {1., 2., 3.5}) {
    const auto unit = [p](const Reals& line) {
      Real sum = 0;
      for (const Real value : line) sum += std::pow(std::fabs(value), p);
      std::vector<Approx> result;
      for (const Real value : line) result.emplace_back(value / std::pow(sum, 1.L / p), 4 * math_ulps());
      return result;
    };
    for (const Shape& shape : {Shape{2, 3, 2}, Shape{2, 0}, Shape{300, 31}})
      check({.name = "normalize " + std::to_string(p),
             .arguments = {{shape}},
             .run = [p](In x) { return normalize(x[0], {.p = p}); },
             .reference = [&](Ref x) { return map_lines(x[0].dtype, x[0], 1, shape[1], unit); },
             .takes = Takes::floats});
  }
  expect_close(normalize(tensor({{0., 0.}, {0.3, 0.4}}), {.eps = 2}), {0, 0, 0.15, 0.2});
  expect_elements(normalize(zeros({2}, {.dtype = float16}), {.dim = 0}), {0, 0});
}

TEST(CosineSimilarity, MatchesTheReference) {
  const auto reference = [](Ref x) {
    const Shape both = broadcast(x[0].shape, x[1].shape);
    return tabulate(x[0].dtype, {both[0]}, [&](const Shape& row) -> Approx {
      const auto dot = [&](int a, int b) {
        Real sum = 0;
        for (int64_t k = 0; k < both[1]; ++k) sum += x[a].at({row[0], k}) * x[b].at({row[0], k});
        return sum;
      };
      return {both[1] == 0 ? 0 : dot(0, 1) / std::sqrt(dot(0, 0) * dot(1, 1)), 4 * math_ulps()};
    });
  };
  const std::pair<Shape, Shape> pairs[] = {
      {{2, 3}, {2, 3}}, {{2, 3}, {3}}, {{2, 1}, {1, 3}}, {{2, 0}, {2, 0}}, {{300, 31}, {1, 31}}};
  for (const auto& [a, b] : pairs)
    check({"cosine_similarity",
           {{a}, {b}},
           [](In x) { return cosine_similarity(x[0], x[1]); },
           reference,
           {},
           Takes::floats});
  const Tensor origin = zeros({2}, {.requires_grad = true});
  const Tensor cosine = cosine_similarity(origin, tensor({3., 4.}), {.dim = 0, .eps = 0.5});
  expect_elements(cosine, {0});
  cosine.backward();
  expect_close(origin.grad(), {1.2, 1.6});
}

}  // namespace
}  // namespace plait::test
