// Convolution, pooling and resampling, beside plain loops.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;

using Pair = std::array<int64_t, 2>;

Dims dims(Pair pair) { return {pair[0], pair[1]}; }

struct Filters {
  Shape input;
  Shape weight;
  Pair stride = {1, 1};
  Pair padding = {0, 0};
  Pair dilation = {1, 1};
  int64_t groups = 1;
  /// Added after the padding of a convolution, or to the result of a transposed one.
  Pair extra = {0, 0};
};

/// Adds each product of an input and a weight to the output that it belongs to.
Values filter_reference(Ref x, const Filters& f, bool is_transposed) {
  const Shape& kernel = f.weight;
  Shape shape{f.input[0], is_transposed ? kernel[1] * f.groups : kernel[0], 0, 0};
  for (int d = 0; d < 2; ++d) {
    const int64_t excess = (kernel[d + 2] - 1) * f.dilation[d] - 2 * f.padding[d];
    shape[d + 2] = is_transposed ? (f.input[d + 2] - 1) * f.stride[d] + excess + f.extra[d] + 1
                                 : (f.input[d + 2] + f.extra[d] - excess - 1) / f.stride[d] + 1;
  }
  Values y = tabulate(x[0].dtype, shape, [&](const Shape& at) { return x.size() > 2 ? x[2].at({at[1]}) : 0; });
  y.error.resize(y.data.size());
  std::transform(y.data.begin(), y.data.end(), y.error.begin(), [](Real bias) { return std::fabs(bias); });
  const Shape& wide = is_transposed ? shape : f.input;
  for_each_place(is_transposed ? f.input : shape, [&](const Shape& narrow) {
    for_each_place({kernel[1], kernel[2], kernel[3]}, [&](const Shape& tap) {
      Shape far{narrow[0], narrow[1] / (kernel[0] / f.groups) * kernel[1] + tap[0], 0, 0};
      for (int d = 0; d < 2; ++d) {
        far[d + 2] = narrow[d + 2] * f.stride[d] + tap[d + 1] * f.dilation[d] - f.padding[d];
        if (far[d + 2] < 0 || far[d + 2] >= wide[d + 2]) return;
      }
      const Real term = x[0].at(is_transposed ? narrow : far) * x[1].at({narrow[1], tap[0], tap[1], tap[2]});
      const int64_t target = y.position(is_transposed ? far : narrow);
      y.data[target] += term;
      y.error[target] += std::fabs(term);
    });
  });
  const int64_t terms = count(kernel) / std::max<int64_t>(shape[1], 1) + 1;
  for (Real& error : y.error) error *= is_floating_point(y.dtype) ? terms : 0;
  return y;
}

Tensor bias_in(In x) { return x.size() > 2 ? x[2] : Tensor(); }

TEST(Convolution, MatchesTheReference) {
  const Filters all[] = {{{2, 2, 4, 5}, {3, 2, 3, 3}, {1, 1}, {1, 1}},
                         {{1, 4, 6, 7}, {2, 2, 3, 2}, {2, 3}, {1, 0}, {1, 2}, 2},
                         {{2, 2, 5, 4}, {4, 1, 2, 3}, {1, 2}, {3, 1}, {2, 1}, 2},
                         {{2, 3, 3, 4}, {2, 3, 1, 1}},
                         {{1, 2, 1, 2}, {2, 2, 1, 1}, {3, 4}, {2, 2}},
                         {{1, 2, 2, 3}, {2, 2, 1, 2}, {1, 1}, {2, 3}},
                         {{0, 2, 3, 3}, {2, 2, 2, 2}},
                         {{3, 5, 25, 23}, {7, 5, 3, 3}, {2, 1}, {1, 1}}};
  for (bool has_bias = true; const Filters& f : all) {
    std::vector<Argument> arguments{{f.input}, {f.weight}};
    if (std::exchange(has_bias, !has_bias)) arguments.push_back({{f.weight[0]}});
    const auto run = [&](In x) {
      return conv2d(x[0], x[1], {bias_in(x), dims(f.stride), dims(f.padding), dims(f.dilation), f.groups});
    };
    check({"conv2d", arguments, run, [&](Ref x) { return filter_reference(x, f, false); }, {}, Takes::numbers});
  }
}

TEST(ConvolutionOfOneSample, MatchesTheReference) {
  // An even kernel, for which "same" puts the odd place last.
  const Filters f{{1, 2, 1, 6}, {3, 2, 1, 4}, {1, 1}, {0, 1}, {1, 1}, 1, {0, 1}};
  const auto run = [](In x) { return conv1d(x[0], x[1], {.bias = x[2], .padding = "same"}); };
  const auto reference = [&](Ref x) {
    return reshaped(filter_reference({reshaped(x[0], f.input), reshaped(x[1], f.weight), x[2]}, f, false), {3, 6});
  };
  check({"conv1d", {{{2, 6}}, {{3, 2, 4}}, {{3}}}, run, reference, {}, Takes::numbers});
}

TEST(TransposedConvolution, MatchesTheReference) {
  const Filters all[] = {{{2, 2, 3, 2}, {2, 3, 3, 3}, {2, 2}, {1, 1}, {1, 1}, 1, {1, 0}},
                         {{1, 4, 3, 4}, {4, 1, 2, 3}, {1, 1}, {1, 3}, {2, 2}, 2, {1, 1}},
                         {{2, 2, 2, 3}, {2, 2, 2, 2}, {2, 2}},
                         {{1, 2, 2, 3}, {2, 1, 2, 3}, {3, 2}, {0, 1}, {2, 3}, 2, {2, 2}},
                         {{0, 2, 2, 2}, {2, 2, 2, 2}, {2, 1}}};
  for (bool has_bias = true; const Filters& f : all) {
    std::vector<Argument> arguments{{f.input}, {f.weight}};
    if (std::exchange(has_bias, !has_bias)) arguments.push_back({{f.weight[1] * f.groups}});
    const auto run = [&](In x) {
      return conv_transpose2d(x[0], x[1],
                              {bias_in(x), dims(f.stride), dims(f.padding), dims(f.extra), f.groups, dims(f.dilation)});
    };
    const auto reference = [&](Ref x) { return filter_reference(x, f, true); };
    check({"conv_transpose2d", arguments, run, reference, {}, Takes::numbers});
  }
}

TEST(Convolution, PadsInEachMode) {
  const Tensor x = tensor({{1., 2., 4.}});
  const Tensor digits = tensor({{{100., 10., 1.}}});
  expect_elements(conv1d(x, digits, {.padding = 1, .padding_mode = "reflect"}), {212, 124, 242});
  expect_elements(conv1d(x, digits, {.padding = "same", .padding_mode = "replicate"}), {112, 124, 244});
  expect_elements(conv1d(x, digits, {.padding = 1, .padding_mode = "circular"}), {412, 124, 241});
  expect_elements(conv1d(x, digits, {.padding = "valid"}), {124});
}

TEST(Convolution, RefusesBadArguments) {
  const Tensor x = ones({1, 4, 5, 5});
  const Tensor w = ones({2, 4, 3, 3});
  EXPECT_ERROR(DimensionError, conv2d(ones({5, 5}), w), "conv2d", "[5, 5]");
  EXPECT_ERROR(DimensionError, conv2d(x, ones({2, 4, 3})), "conv2d", "[2, 4, 3]");
  EXPECT_ERROR(ShapeError, conv2d(x, w, {.groups = 2}), "4 channels", "takes 8");
  EXPECT_ERROR(ShapeError, conv2d(ones({1, 0, 5, 5}), ones({2, 0, 3, 3})), "no channels");
  EXPECT_ERROR(ShapeError, conv2d(x, w, {.groups = 4}), "4 groups");
  EXPECT_ERROR(ShapeError, conv2d(x, w, {.bias = ones({3})}), "bias [3]");
  EXPECT_ERROR(ShapeError, conv2d(x, w, {.dilation = 3}), "spans 7");
  EXPECT_ERROR(ShapeError, conv2d(ones({1, 4, 0, 5}), w, {.padding = 2}), "no places");
  EXPECT_ERROR(ShapeError, conv2d(x, w, {.padding = INT32_MAX}), "conv2d");
  EXPECT_ERROR(TypeError, conv2d(x, w.to(float64)), "conv2d", "float64");
  EXPECT_ERROR(ValueError, conv2d(x, w, {.stride = 0}), "stride", "[0]");
  EXPECT_ERROR(ValueError, conv2d(x, w, {.stride = {1, 1, 1}}), "stride", "[1, 1, 1]");
  EXPECT_ERROR(ValueError, conv2d(x, w, {.stride = 2, .padding = "same"}), "stride 1");
  EXPECT_ERROR(ValueError, conv2d(x, w, {.padding = "full"}), "full");
  EXPECT_ERROR(ValueError, conv2d(x, w, {.padding_mode = "mirror"}), "mirror");
  EXPECT_ERROR(ValueError, conv_transpose2d(x, ones({4, 1, 3, 3}), {.output_padding = 1}), "output_padding");
  EXPECT_ERROR(ShapeError, conv_transpose2d(x, ones({4, 1, 3, 3}), {.padding = 4}), "leaves nothing");
}

struct Pool {
  Shape input;
  Pair output;
  Pair kernel;
  Pair stride;
  Pair padding = {0, 0};
  bool ceil_mode = false;
  Pair dilation = {1, 1};
};

const Pool kPools[] = {{{2, 2, 4, 6}, {2, 3}, {2, 2}, {2, 2}},
                       {{2, 5, 6}, {3, 3}, {3, 3}, {2, 2}, {1, 1}},
                       {{1, 2, 5, 5}, {3, 2}, {2, 3}, {2, 3}, {1, 0}, true},
                       {{1, 1, 4, 7}, {3, 2}, {3, 1}, {2, 4}, {1, 0}, true},
                       {{0, 2, 4, 4}, {3, 3}, {2, 2}, {1, 1}},
                       {{3, 5, 31, 33}, {31, 17}, {3, 3}, {1, 2}, {1, 1}}};

/// Calls `f` with each window's elements, their places in the image, and its size with the padding.
Values pool_reference(const Values& x, DType dtype, const Pool& p,
                      const std::function<Approx(const Reals&, const std::vector<int64_t>&, int64_t)>& f) {
  const int64_t d = x.rank() - 2;
  Shape shape = x.shape;
  std::copy(p.output.begin(), p.output.end(), shape.begin() + d);
  return tabulate(dtype, shape, [&](const Shape& place) {
    Reals elements;
    std::vector<int64_t> places;
    int64_t size = 0;
    for_each_place({p.kernel[0], p.kernel[1]}, [&](const Shape& tap) {
      Shape at = place;
      for (int i = 0; i < 2; ++i) at[d + i] = place[d + i] * p.stride[i] + tap[i] * p.dilation[i] - p.padding[i];
      size += at[d] < x.shape[d] + p.padding[0] && at[d + 1] < x.shape[d + 1] + p.padding[1] ? 1 : 0;
      if (at[d] < 0 || at[d] >= x.shape[d] || at[d + 1] < 0 || at[d + 1] >= x.shape[d + 1]) return;
      elements.push_back(x.at(at));
      places.push_back(at[d] * x.shape[d + 1] + at[d + 1]);
    });
    return f(elements, places, size);
  });
}

TEST(MaxPool, MatchesTheReference) {
  std::vector<Pool> pools(std::begin(kPools), std::end(kPools));
  pools.push_back({{1, 2, 6, 7}, {4, 3}, {3, 2}, {1, 2}, {1, 1}, false, {2, 3}});
  for (const Pool& p : pools) {
    const MaxPoolOptions options{dims(p.stride), dims(p.padding), dims(p.dilation), p.ceil_mode};
    const auto reference = [&](bool gives_index) {
      return [&p, gives_index](Ref x) {
        const auto choose = [&](const Reals& elements, const std::vector<int64_t>& places, int64_t) -> Approx {
          std::size_t best = 0;
          for (std::size_t i = 0; i < elements.size(); ++i)
            if (elements[i] > elements[best] || std::isnan(elements[i])) best = i;
          return gives_index ? places[best] : elements[best];
        };
        return pool_reference(x[0], gives_index ? int64 : x[0].dtype, p, choose);
      };
    };
    const auto values = [&](In x) { return max_pool2d(x[0], dims(p.kernel), options); };
    const auto indices = [&](In x) { return max_pool2d_with_indices(x[0], dims(p.kernel), options).indices; };
    check({"max_pool2d", {{p.input}}, values, reference(false), {}, Takes::numbers, false, count(p.input) < 100});
    for (const Domain& domain : {kTies, kEdges})
      check({"max_pool2d indices", {{p.input, domain}}, indices, reference(true), {}, Takes::numbers});
  }
}

TEST(MaxPool, GivesTheGradientToTheFirstOfTiesAndNoneToPadding) {
  const Tensor x = full({1, 2, 2}, -kInf, {.requires_grad = true});
  max_pool2d(x, 2, {.stride = 1, .padding = 1}).sum().backward();
  expect_elements(x.grad(), {4, 2, 2, 1});
}

Approx mean_of(const Reals& elements, int64_t divisor) {
  const Approx sum = total(elements);
  return {sum.value / divisor, (2 * sum.error + std::fabs(sum.value)) / std::abs(divisor)};
}

TEST(AvgPool, MatchesTheReference) {
  for (const Pool& p : kPools) {
    for (const int variant : {0, 1, 2}) {
      const AvgPoolOptions options{dims(p.stride), dims(p.padding), p.ceil_mode, variant == 0,
                                   variant == 2 ? std::optional<int64_t>(-5) : std::nullopt};
      const auto average = [&](const Reals& elements, const std::vector<int64_t>&, int64_t size) {
        return mean_of(elements, options.divisor_override.value_or(variant == 0 ? size : std::ssize(elements)));
      };
      // Of the integers, int64 is taken.
      const auto run = [&](In x) {
        return avg_pool2d(x[0].dtype() == int64 ? x[0].to(int32) : x[0], dims(p.kernel), options);
      };
      const auto reference = [&](Ref x) { return pool_reference(x[0], x[0].dtype, p, average); };
      check({"avg_pool2d " + std::to_string(variant), {{p.input}}, run, reference, {}, Takes::floats});
    }
  }
  expect_elements(avg_pool2d(tensor({{{1, 2, -1, -2}}}), {1, 2}), {1, -1});
}

TEST(AdaptiveAvgPool, MatchesTheReference) {
  for (const Pair size : {Pair{1, 1}, Pair{2, 3}, Pair{3, 4}, Pair{7, 1}, Pair{0, 2}}) {
    const auto reference = [&](Ref x) {
      return tabulate(x[0].dtype, {2, size[0], size[1]}, [&](const Shape& place) {
        Reals elements;
        for_each_place({4, 6}, [&](const Shape& at) {
          const auto overlaps = [&](int d) {
            const int64_t length = x[0].shape[d + 1];
            return at[d] * size[d] < (place[d + 1] + 1) * length && place[d + 1] * length < (at[d] + 1) * size[d];
          };
          if (overlaps(0) && overlaps(1)) elements.push_back(x[0].at({place[0], at[0], at[1]}));
        });
        return mean_of(elements, std::ssize(elements));
      });
    };
    const auto run = [&](In x) { return adaptive_avg_pool2d(x[0], dims(size)); };
    check({"adaptive_avg_pool2d " + std::to_string(size[0]), {{{2, 4, 6}}}, run, reference, {}, Takes::floats});
  }
}

TEST(Pooling, RefusesBadArguments) {
  const Tensor x = ones({1, 4, 4});
  EXPECT_ERROR(DimensionError, max_pool2d(ones({4, 4}), 2), "max_pool2d", "[4, 4]");
  EXPECT_ERROR(ShapeError, max_pool2d(x, 5), "spans 5");
  EXPECT_ERROR(ShapeError, avg_pool2d(ones({1, 0, 4, 4}), 2), "no channels");
  EXPECT_ERROR(ValueError, max_pool2d(x, 0), "kernel_size");
  EXPECT_ERROR(ValueError, max_pool2d(x, 3, {.padding = 2}), "at most half");
  EXPECT_ERROR(ValueError, avg_pool2d(x, 2, {.divisor_override = 0}), "divisor_override");
  EXPECT_ERROR(ValueError, adaptive_avg_pool2d(x, -1), "output_size");
  EXPECT_ERROR(ShapeError, adaptive_avg_pool2d(x, INT32_MAX), "too many elements");
}

TEST(Interpolate, MatchesTheReference) {
  const Shape input{1, 2, 3, 4};
  for (const Pair size : {Pair{6, 12}, Pair{5, 3}, Pair{1, 4}}) {
    const Shape output{1, 2, size[0], size[1]};
    for (const bool is_exact : {false, true}) {
      const auto source = [&](Shape at) {
        for (int d = 2; d < 4; ++d) at[d] = (2 * at[d] + (is_exact ? 1 : 0)) * input[d] / (2 * output[d]);
        return at;
      };
      const auto run = [&](In x) {
        return interpolate(x[0], {.size = dims(size), .mode = is_exact ? "nearest-exact" : "nearest"});
      };
      check({"interpolate nearest", {{input}}, run, [&](Ref x) { return remap(x[0], output, source); }});
    }
    for (const bool aligns : {false, true}) {
      const auto reference = [&](Ref x) {
        return tabulate(x[0].dtype, output, [&](const Shape& place) -> Approx {
          const auto weight = [&](int d, int64_t at) {
            const Real centre = aligns ? place[d] * (input[d] - 1.L) / std::max<int64_t>(output[d] - 1, 1)
                                       : (place[d] + 0.5L) * input[d] / output[d] - 0.5L;
            return std::max<Real>(1 - std::fabs(std::clamp<Real>(centre, 0, input[d] - 1) - at), 0);
          };
          Real sum = 0;
          for_each_place({3, 4}, [&](const Shape& at) {
            sum += weight(2, at[0]) * weight(3, at[1]) * x[0].at({0, place[1], at[0], at[1]});
          });
          // A place below 4 is rounded twice, between neighbours that differ by at most 8.
          return {sum, 64};
        });
      };
      const auto run = [&](In x) {
        // Bytes are the one integer dtype that is taken. Their fixed-point arithmetic is tested from Python.
        const Tensor images = x[0].dtype() == uint8 ? x[0].to(int8) : x[0];
        return interpolate(images, {.size = dims(size), .mode = "bilinear", .align_corners = aligns});
      };
      check({"interpolate bilinear", {{input}}, run, reference, {}, Takes::floats});
    }
  }
}

TEST(Interpolate, SamplesByTheFactorUnlessItIsRecomputed) {
  const Tensor x = tensor({{{0., 1., 2., 3., 4.}}});
  expect_close(interpolate(x, {.scale_factor = {0.5}, .mode = "linear"}), {0.5, 2.5});
  expect_close(interpolate(x, {.scale_factor = {0.5}, .mode = "linear", .recompute_scale_factor = true}), {0.75, 3.25});
  EXPECT_ERROR(ValueError, interpolate(x, {}), "size or scale_factor");
  EXPECT_ERROR(ValueError, interpolate(x, {.scale_factor = {0.1}}), "5 places into 0");
  EXPECT_ERROR(ValueError, interpolate(x, {.size = 2, .align_corners = true}), "align_corners");
  EXPECT_ERROR(ValueError, interpolate(x, {.size = 2, .mode = "quintic"}), "quintic");
  EXPECT_ERROR(DimensionError, interpolate(x, {.size = 2, .mode = "bilinear"}), "[1, 1, 5]");
}

}  // namespace
}  // namespace plait::test
