// Holds each of the CPU's kernels against its composed twin.

#include <filesystem>
#include <fstream>
#include <list>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "backends/cpu/inference/kernels.hpp"
#include "backends/cpu/quantized/kernels.hpp"
#include "kernels/wrapped_backend.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using Inputs = const std::vector<Tensor>&;

struct Row {
  /// The descriptors whose kernels must run, forward or for the gradient.
  std::vector<std::string> kernels;
  /// Of the random inputs.
  std::vector<Shape> shapes;
  Tensor (*compute)(Inputs x);
};

Tensor small_integers(const Tensor& x) { return (abs(x.detach()) * 3).to(int64); }
Tensor repeated_places() { return tensor({2, 0, 2, 4}); }

const Row kRows[] = {
    {{"biased_product"}, {{2, 5, 7}, {6, 7}, {6}}, [](Inputs x) { return F::linear(x[0], x[1], x[2]); }},
    {{"biased_product"},
     {{5, 2, 7}, {6, 7}, {6}},
     [](Inputs x) { return F::linear(x[0].transpose(0, 1), x[1], x[2]); }},
    // Signs are as exact in 8 bits as they are in the twin.
    {{"quantized_product", "interleave_blocks"},
     {{5, 40}, {20, 40}, {20}},
     [](Inputs x) { return F::linear(sign(x[0].detach()), quantize(x[1]), x[2].detach()); }},
    {{"rotary_embedding"},
     {{2, 3, 8}, {3, 4}, {3, 4}},
     [](Inputs x) { return F::rotary_embedding(x[0].detach(), x[1].detach(), x[2].detach()); }},
    {{"added_product"},
     {{730, 730}, {730, 2}, {2, 730}},
     [](Inputs x) { return addmm(x[0], x[1], x[2], {.beta = 0.5, .alpha = 2}); }},
    {{"added_product"},
     {{730, 730}, {730, 2}, {2, 730}},
     [](Inputs x) { return x[0].detach().clone().addmm_(x[1].detach(), x[2].detach()); }},
    {{"softmax", "softmax_gradient"}, {{6, 40}}, [](Inputs x) { return softmax(x[0], -1); }},
    {{"softmax", "softmax_gradient"}, {{40, 6}}, [](Inputs x) { return log_softmax(x[0].t(), 1); }},
    {{"norm", "norm_gradient"},
     {{300, 40}, {40}, {40}},
     [](Inputs x) { return F::layer_norm(x[0], {40}, {.weight = x[1], .bias = x[2]}); }},
    {{"norm", "norm_gradient"}, {{6, 40}, {40}}, [](Inputs x) { return F::rms_norm(x[0], {40}, {.weight = x[1]}); }},
    {{"attention", "attention_gradient"},
     {{2, 3, 30, 8}, {2, 3, 30, 8}, {2, 3, 30, 5}},
     [](Inputs x) { return F::scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true}); }},
    {{"attention", "attention_gradient"},
     {{2, 4, 1, 8}, {2, 2, 9, 8}, {2, 2, 9, 5}},
     [](Inputs x) { return F::scaled_dot_product_attention(x[0], x[1], x[2], {.enable_gqa = true}); }},
    {{"recurrence", "recurrence_gradient"},
     {{5, 3, 4}, {2, 3, 3}, {2, 3, 6}},
     [](Inputs x) {
       return nn::LSTM(4, 6, {.bidirectional = true, .proj_size = 3})(x[0], {x[1], x[2]}).output;
     }},
    {{"recurrence", "recurrence_gradient"}, {{5, 3, 4}}, [](Inputs x) { return nn::GRU(4, 70)(x[0]).state; }},
    {{"alignment"},
     {{9, 2, 5}},
     [](Inputs x) {
       return F::ctc_loss(x[0], tensor({1, 1, 3, 2}), tensor({9, 7}), tensor({3, 1}));
     }},
    {{"routed_sums"},
     {{5, 3}},
     [](Inputs x) {
       return F::embedding_bag(repeated_places().view({2, 2}), x[0]);
     }},
    {{"routed_winners"},
     {{5, 3}},
     [](Inputs x) {
       return F::embedding_bag(repeated_places().view({2, 2}), x[0], {.mode = "max"});
     }},
    {{"convolution", "transposed_convolution", "correlation"},
     {{2, 4, 9, 8}, {6, 2, 3, 3}},
     [](Inputs x) { return F::conv2d(x[0], x[1], {.stride = 2, .groups = 2}); }},
    {{"convolution", "transposed_convolution", "correlation"},
     {{2, 4, 7, 5, 6}, {6, 2, 3, 2, 3}, {6}},
     [](Inputs x) { return F::conv3d(x[0], x[1], {.bias = x[2], .stride = 2, .padding = 1, .groups = 2}); }},
    // Which convolution gives the input's gradient depends on the processor.
    {{"transposed_convolution", "correlation"},
     {{2, 90, 4, 3, 5}, {90, 5, 4, 1, 1}},
     [](Inputs x) {
       return F::conv_transpose3d(x[0], x[1], {.stride = {3, 1, 1}, .dilation = 2});
     }},
    {{"convolution", "transposed_convolution", "correlation"},
     {{1, 3, 6, 4, 4}, {100, 3, 3, 1, 1}},
     [](Inputs x) { return F::conv3d(x[0], x[1]); }},
    {{"pixel_convolution"},
     {{2, 6, 19, 18}, {40, 3, 3, 2}},
     [](Inputs x) { return F::conv2d(x[0], x[1], {.padding = 1, .groups = 2}); }},
    {{"extension"},
     {{2, 3, 9, 8}},
     [](Inputs x) {
       return F::pad(x[0], {2, 3, -1, 4}, {.mode = "reflect"});
     }},
    {{"extension"},
     {{2, 3, 9, 8}},
     [](Inputs x) {
       return F::pad(x[0], {0, 3, 1, 2, 2, 1}, {.mode = "circular"});
     }},
    {{"class_terms"},
     {{4, 5}, {5}},
     [](Inputs x) {
       return F::nll_loss(x[0].detach(), repeated_places(), {.weight = abs(x[1].detach()), .ignore_index = 0});
     }},
    {{"class_terms"},
     {{2, 5, 2}},
     [](Inputs x) {
       return F::cross_entropy(x[0].detach(), repeated_places().view({2, 2}), {.reduction = "none"});
     }},
    {{"gamma_share"},
     {{400}, {400}},
     [](Inputs x) {
       const Tensor a = exp(3 * x[0].detach());
       return stack({igamma(a, a * exp(x[1].detach() / 4)), igammac(a, exp(x[1].detach()))});
     }},
    {{"common_divisor"},
     {{400}, {400}},
     [](Inputs x) { return gcd((x[0].detach() * 40).to(int16), (x[1].detach() * 9).to(int16)); }},
    {{"window_maxima", "window_maxima_gradient"},
     {{2, 3, 9, 8}},
     [](Inputs x) {
       return F::max_pool2d(x[0], {3, 2});
     }},
    {{"window_maxima"},
     {{2, 6, 8, 16}},
     [](Inputs x) {
       return F::max_pool2d(x[0].detach().movedim(3, 1), {2, 2});
     }},
    {{"window_sums"},
     {{2, 3, 9, 8}},
     [](Inputs x) {
       return F::avg_pool2d(x[0], {3, 2});
     }},
    {{"window_sums"},
     {{2, 3, 9, 9}},
     [](Inputs x) {
       return F::avg_pool2d(x[0], {3, 4});
     }},
    {{"window_sums"},
     {{2, 6, 8, 16}},
     [](Inputs x) {
       return F::avg_pool2d(x[0].movedim(3, 1), {2, 2});
     }},
    {{"plain_pool"},
     {{2, 4, 5, 4}},
     [](Inputs x) {
       const Tensor steps = round(x[0].detach());
       const auto [values, places] = F::max_pool3d_with_indices(steps, 3, {2, 1, {1, 2, 1}, true});
       return stack({values, places.to(float32)});
     }},
    {{"plain_pool"},
     {{2, 4, 5, 4}},
     [](Inputs x) {
       const auto means = [&](bool counts_padding) {
         return F::avg_pool3d(x[0].detach(), 3, {2, 1, true, counts_padding});
       };
       return stack({means(true), means(false)});
     }},
    {{"plain_pool"}, {{2, 3, 7}}, [](Inputs x) { return F::avg_pool2d(x[0].detach(), 2, {.divisor_override = 3}); }},
    {{"plain_pool"},
     {{2, 3, 9, 8}},
     [](Inputs x) {
       return F::fractional_max_pool2d_with_indices(x[0].detach(), 2, {{4, 5}}).indices;
     }},
    {{"plain_pool"},
     {{3, 7, 9, 8}},
     [](Inputs x) {
       return F::fractional_max_pool3d_with_indices(x[0].detach(), 2, {{3, 4, 5}}).indices;
     }},
    {{"margin_losses"},
     {{4, 5}, {5}},
     [](Inputs x) {
       return F::multi_margin_loss(x[0].detach(), repeated_places(), {2, 0.5, x[1].detach(), "none"});
     }},
    {{"margin_losses"},
     {{3, 4}},
     [](Inputs x) {
       return F::multilabel_margin_loss(x[0].detach(), tensor({{3, 0, -1, 1}, {-1, 2, 2, 2}, {1, 1, 2, 0}}), {"none"});
     }},
    {{"pair_distances"},
     {{5, 3}},
     [](Inputs x) {
       return stack({F::pdist(x[0].detach(), 1), F::pdist(x[0].detach()), F::pdist(x[0].detach(), 0.7)});
     }},
    {{"box_argmax"},
     {{2, 20, 21, 23}},
     [](Inputs x) {
       return F::adaptive_max_pool3d_with_indices(round(x[0].detach()), {2, 2, 3}).indices;
     }},
    {{"box_argmax"},
     {{2, 5, 9, 8}},
     [](Inputs x) {
       return F::adaptive_max_pool3d(round(x[0]).detach() + (x[0] - x[0].detach()), {2, 4, 3});
     }},
    {{"box_sums"},
     {{2, 3, 9, 8}},
     [](Inputs x) {
       return F::adaptive_avg_pool2d(x[0], {4, 3});
     }},
    {{"resize"},
     {{2, 3, 5, 4}},
     [](Inputs x) {
       return F::interpolate(x[0], {.size = {7, 9}, .mode = "bilinear"});
     }},
    {{"resize"},
     {{2, 5, 4, 3}},
     [](Inputs x) {
       return F::interpolate(x[0].movedim(3, 1), {.size = {10, 8}});
     }},
    {{"filter"},
     {{2, 3, 9, 21}},
     [](Inputs x) {
       return F::interpolate(x[0], {.size = {4, 30}, .mode = "bicubic", .antialias = true});
     }},
    {{"grid_sample", "grid_sample_gradient"},
     {{2, 3, 5, 4}, {2, 9, 8, 2}},
     [](Inputs x) { return F::grid_sample(x[0], x[1]); }},
    {{"grid_sample", "grid_sample_gradient"},
     {{2, 19, 5, 4}, {2, 3, 3, 2}},
     [](Inputs x) { return F::grid_sample(x[0], x[1], {.mode = "bicubic", .padding_mode = "reflection"}); }},
    {{"grid_sample", "grid_sample_gradient"},
     {{2, 1, 3, 5, 4}, {2, 2, 3, 3, 3}},
     [](Inputs x) { return F::grid_sample(x[0], x[1], {.padding_mode = "border", .align_corners = true}); }},
    {{"mask_places"}, {{6, 9}}, [](Inputs x) { return nonzero(x[0] > 0); }},
    {{"mask_elements"}, {{6, 9}}, [](Inputs x) { return masked_select(x[0].detach(), x[0] > 0); }},
    {{"mask_spread"}, {{6, 9}, {60}}, [](Inputs x) { return masked_scatter(x[0], x[0] > 0, x[1]); }},
    {{"count_values"}, {{50}}, [](Inputs x) { return bincount(small_integers(x[0])); }},
    {{"repeat_places"}, {{20}}, [](Inputs x) { return repeat_interleave(x[0], small_integers(x[0])); }},
    {{"sort_first"}, {{3, 80}}, [](Inputs x) { return topk(x[0], 4).values; }},
    {{"select_rank"}, {{3, 81}}, [](Inputs x) { return median(x[0], 1).values; }},
    {{"search_sorted"}, {{3, 20}, {3, 7}}, [](Inputs x) { return searchsorted(sort(x[0]).values, x[1]); }},
    {{"distances", "weighted_gaps"}, {{2, 6, 5}, {2, 7, 5}}, [](Inputs x) { return cdist(x[0], x[1]); }},
    {{"distances"}, {{6, 5}, {7, 5}}, [](Inputs x) { return cdist(x[0], x[1], 1); }},
    {{"product_gradient"}, {{6, 4}}, [](Inputs x) { return cumprod(x[0], 0); }},
    {{"product_gradient"}, {{4, 6}}, [](Inputs x) { return prod(x[0], 1); }},
    {{"draws", "log_gamma_slope"}, {{400}}, [](Inputs x) { return standard_gamma(exp(2 * x[0])); }},
    {{"draws", "log_gamma_slope"}, {{400}}, [](Inputs x) { return log_standard_gamma(exp(2 * x[0])); }},
    {{"draws"}, {{400}}, [](Inputs x) { return poisson(20 * abs(x[0].detach())); }},
    {{"draws"},
     {{400}, {400}},
     [](Inputs x) { return binomial(floor(90 * abs(x[0].detach())), sigmoid(x[1].detach())); }},
    {{"scatter"}, {{5, 3}, {4, 3}}, [](Inputs x) { return index_reduce(x[0], 0, repeated_places(), x[1], "amax"); }},
    {{"scatter"}, {{5, 3}, {4, 3}}, [](Inputs x) { return index_reduce(x[0], 0, repeated_places(), x[1], "amin"); }},
    {{"running_extremes"}, {{3, 21}}, [](Inputs x) { return cummax(x[0], 1).values; }},
    {{"running_extremes"}, {{2, 21, 300}}, [](Inputs x) { return cummin(small_integers(x[0]), 1).indices; }},
    {{"running_log_sums"}, {{21, 3}}, [](Inputs x) { return logcumsumexp(x[0], 0); }},
    {{"scatter"}, {{5}, {4}}, [](Inputs x) { return scatter(x[0], 0, repeated_places(), x[1]); }},
    {{"scatter"},
     {{5}, {4}},
     [](Inputs x) { return scatter(x[0].detach(), 0, repeated_places(), x[1].detach(), {.reduce = "multiply"}); }},
    {{"scatter"},
     {{5, 3}, {4, 3}},
     [](Inputs x) { return index_add(x[0].detach(), 0, repeated_places(), x[1].detach(), {.alpha = 3}); }},
};

/// The result, and if it has a history the gradient of each input.
std::vector<Tensor> outcome(const Row& row) {
  manual_seed(1);
  std::vector<Tensor> inputs;
  for (const Shape& shape : row.shapes) inputs.push_back(randn(shape).requires_grad_());
  std::vector results{row.compute(inputs)};
  if (results[0].requires_grad()) {
    (results[0] * randn(results[0].shape())).sum().backward();
    for (const Tensor& x : inputs) results.push_back(x.grad());
  }
  return results;
}

/// A kernel that notes whether it has run.
struct Watched {
  std::string name;
  ir::Kernel kernel;
  bool has_run = false;

  static bool run(const void* descriptor, ir::Launch& launch) {
    auto& self = *static_cast<Watched*>(launch.context);
    launch.context = self.kernel.context;
    self.has_run = self.kernel.run(descriptor, launch);
    return self.has_run;
  }
};

/// These are held against the gguf package, in the Python tests.
const std::set<std::string> kWithoutTwins{"dequantize", "deinterleave_blocks"};

TEST(Twins, EachKernelAgreesWithItsTwin) {
  for (const Row& row : kRows) {
    SCOPED_TRACE("row " + std::to_string(&row - kRows) + ", " + row.kernels[0]);
    if (row.kernels[0] == std::string_view("pixel_convolution") && cpu::inference::kernels() == nullptr) continue;
    if (row.kernels[0] == std::string_view("quantized_product") && cpu::quantized::kernel_sets()[0] == nullptr)
      continue;
    std::list<Watched> offered;
    bool declines = false;
    const WrappedBackend backend(Device(), [&](const ir::Request& request, Backend& inner) {
      const ir::Kernel kernel =
          declines && !kWithoutTwins.contains(request.name) ? ir::Kernel() : inner.kernel_for(request);
      if (!kernel) return kernel;
      offered.push_back({request.name, kernel});
      return ir::Kernel{Watched::run, kernel.needs, &offered.back()};
    });
    const std::vector<Tensor> by_kernels = outcome(row);
    for (const std::string& name : row.kernels)
      EXPECT_TRUE(std::ranges::any_of(offered, [&](const Watched& w) { return w.name == name && w.has_run; })) << name;
    declines = true;
    const std::vector<Tensor> by_twins = outcome(row);
    ASSERT_EQ(by_kernels.size(), by_twins.size());
    for (std::size_t i = 0; i < by_twins.size(); ++i) {
      ASSERT_TRUE(by_kernels[i].shape() == by_twins[i].shape() && by_kernels[i].dtype() == by_twins[i].dtype()) << i;
      const Tensor found = by_kernels[i].to(float64), expected = by_twins[i].to(float64);
      EXPECT_LE(abs(found - expected).max().item<double>(), 1e-5 * abs(expected).max().item<double>()) << i;
    }
  }
}

TEST(Twins, EachDescriptorHasARow) {
  std::multiset<std::string> declared;
  constexpr std::string_view kMark = "kName = \"";
  for (const auto& header : std::filesystem::directory_iterator(PLAIT_DESCRIPTORS)) {
    std::ifstream file(header.path());
    for (std::string line; std::getline(file, line);) {
      const std::size_t mark = line.find(kMark);
      if (mark != std::string::npos) declared.insert(line.substr(0, line.rfind('"')).substr(mark + kMark.size()));
    }
  }
  std::set<std::string> tested = kWithoutTwins;
  for (const Row& row : kRows) tested.insert(row.kernels.begin(), row.kernels.end());
  EXPECT_EQ(declared, std::multiset(tested.begin(), tested.end()));
}

}  // namespace
}  // namespace plait::test
